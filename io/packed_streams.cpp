#include "io/packed_streams.hpp"

namespace grayhound::io {
namespace {

/// The wrapper has `head` bytes before the data, and `tail` bytes after it.
std::optional<PackedStream> unwrapped(PackedStream::Coding coding, Bytes stored,
                                      std::uint64_t offset, std::size_t head, std::size_t tail,
                                      std::uint64_t bytes) {
  if (stored.size() <= head + tail || offset + stored.size() > PackedStream::kMostDataBytes ||
      bytes == 0 || bytes > PackedStream::kMostBytes)
    return std::nullopt;
  return PackedStream{coding, static_cast<std::uint32_t>(8 * (offset + head)),
                      static_cast<std::uint32_t>(8 * (offset + stored.size() - tail)),
                      static_cast<std::uint32_t>(bytes)};
}

}  // namespace

std::optional<PackedStream> zlib_stream(Bytes stored, std::uint64_t offset, std::uint64_t bytes) {
  constexpr unsigned kDeflate = 8, kHasDictionary = 32;
  auto stream = unwrapped(PackedStream::Coding::zlib, stored, offset, 2, 4, bytes);
  if (!stream || (stored[0] & 0x8fU) != kDeflate || (stored[1] & kHasDictionary) != 0 ||
      number_at(stored, 0, 2, Endian::big) % 31 != 0)
    return std::nullopt;
  stream->checksum = number_at(stored.last(4), 0, 4, Endian::big);
  return stream;
}

std::optional<PackedStream> gzip_stream(Bytes stored, std::uint64_t offset, std::uint64_t bytes) {
  using namespace std::string_view_literals;
  auto stream = unwrapped(PackedStream::Coding::gzip, stored, offset, 10, 8, bytes);
  // The fourth byte would announce further fields.
  if (!stream || !has_at(stored, 0, "\x1f\x8b\x08\0"sv) ||
      number_at(stored.last(4), 0, 4, Endian::little) != bytes)
    return std::nullopt;
  stream->checksum = number_at(stored.last(8), 0, 4, Endian::little);
  return stream;
}

std::optional<PackedStream> lzw_stream(Bytes stored, std::uint64_t offset, std::uint64_t bytes) {
  return unwrapped(PackedStream::Coding::lzw, stored, offset, 0, 0, bytes);
}

}  // namespace grayhound::io
