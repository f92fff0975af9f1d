#include "io/containers/tar_blocks.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <numeric>
#include <string>

#include "io/containers/compression.hpp"
#include "io/containers/zip_format.hpp"

namespace grayhound::io {
namespace {

constexpr std::uint64_t kEndMarkerBlocks = 2;
// An archive is padded to a record, and old writers leave there whatever their buffer held.
constexpr std::uint64_t kRecordBlocks = 20;

bool is_all_zeros(Bytes bytes) {
  return std::ranges::all_of(bytes, [](std::uint8_t byte) { return byte == 0; });
}

/// Looks for the magic of POSIX or of GNU at any place, since junk may have any length.
bool has_tar_magic(std::string_view text) {
  return text.find(std::string_view("ustar\00000", 8)) != std::string_view::npos ||
         text.find(std::string_view("ustar  \0", 8)) != std::string_view::npos;
}

/// Reads the rest of the archive, which begins with the `size` bytes of junk in `block`.
bool junk_hides_members(Input& input, TarBlock& block, std::size_t size, bool follows_end_marker) {
  constexpr std::size_t kOverlap = 7;
  // `cat` may have joined a compressed tar or a zip to this one.
  const Bytes head = Bytes(block).first(size);
  if (compression_of_content(head) || has_at(head, 0, zip::kLocalHeader)) return true;
  std::string text;
  std::uint64_t blocks = 0, junk_blocks = 0;
  for (; size > 0; size = input.read(block.data(), block.size())) {
    const Bytes bytes = Bytes(block).first(size);
    text.erase(0, text.size() - std::min(text.size(), kOverlap)).append(as_text(bytes));
    if (has_tar_magic(text) || is_tar_header(bytes)) return true;
    ++blocks;
    if (size < block.size() || !is_all_zeros(bytes)) junk_blocks = blocks;
  }
  // Junk that has an end marker of its own is the data of a last member whose header is gone.
  return blocks - junk_blocks >= kEndMarkerBlocks &&
         (!follows_end_marker || junk_blocks > kRecordBlocks);
}

}  // namespace

bool is_tar_header(Bytes bytes) {
  constexpr std::size_t kChecksum = 148, kChecksumBytes = 8;
  if (bytes.size() < kTarBlockBytes) return false;
  const Bytes header = bytes.first(kTarBlockBytes),
              field = bytes.subspan(kChecksum, kChecksumBytes);
  const long stated = std::strtol(std::string(as_text(field)).c_str(), nullptr, 8);
  // The checksum is the sum of the bytes, with spaces in its own place. Some writers give the
  // bytes a sign.
  const auto sum_of = [](Bytes part) { return std::accumulate(part.begin(), part.end(), 0); };
  const auto is_high = [](std::uint8_t byte) { return byte >= 128; };
  const int sum = sum_of(header) - sum_of(field) + static_cast<int>(kChecksumBytes * ' ');
  return stated > 0 &&
         (stated == sum || stated == sum - 256 * std::ranges::count_if(header, is_high));
}

std::size_t read_tar_block(Input& input, TarBlock& block) {
  if (!input.size()) return input.read(block.data(), block.size());
  // read() would also fetch what follows a header, which is about to be skipped.
  const std::uint64_t offset = input.position();
  const std::size_t size = input.skip(block.size());
  input.read_at(offset, block.data(), size);
  return size;
}

bool find_tar_header(Input& input, TarBlock& block, bool is_first) {
  const std::uint64_t offset = input.position();
  std::uint64_t zero_blocks = 0;
  std::size_t size = read_tar_block(input, block);
  for (; size == block.size() && is_all_zeros(block); ++zero_blocks)
    size = input.read(block.data(), block.size());
  const Bytes bytes = Bytes(block).first(size);
  const bool follows_end_marker = zero_blocks >= kEndMarkerBlocks;

  if (is_tar_header(bytes)) {
    if (zero_blocks == 0 || follows_end_marker) return true;
  } else if (zero_blocks == 0 && size < block.size()) {
    throw_truncated();
  } else if (is_all_zeros(bytes)) {
    return false;
  } else if (!is_first) {
    try {
      if (!junk_hides_members(input, block, size, follows_end_marker)) return false;
    } catch (StreamError& error) {
      // Damaged data often decodes to junk until it runs out, which only looks like a cut.
      error.is_cut = false;
      throw;
    }
  }
  throw FileError(
      fmt::format("the tar archive is cut or damaged: the header at byte {} is not valid", offset));
}

}  // namespace grayhound::io
