#include "io/trailer.hpp"

#include <algorithm>
#include <cstring>

#include "io/format.hpp"
#include "io/formats/jpeg/trailer.hpp"

namespace grayhound::io {
namespace {

constexpr std::string_view kFurtherImages =
    "further images follow the first, and only the first is used";

std::size_t padding_at_start(Bytes bytes) {
  // Padding can be megabytes of one value, which memcmp passes far faster than a search does.
  constexpr std::size_t kRun = 4096;
  std::size_t at = 0;
  while (bytes.size() - at > kRun && std::memcmp(&bytes[at], &bytes[at + 1], kRun) == 0) at += kRun;
  constexpr std::string_view kPadding("\0\xff \t\r\n", 6);
  if (at > 0 && kPadding.find(static_cast<char>(bytes[0])) == std::string_view::npos) return 0;
  return std::min(as_text(bytes).find_first_not_of(kPadding, at), bytes.size());
}

bool has_image_signature(Bytes bytes) {
  const Bytes head = bytes.first(std::min(bytes.size(), kHeadBytes));
  return format_of_content(head, "", Match::likely) != nullptr;
}

}  // namespace

void refuse_several_images() {
  throw FileError(
      "the pipe brings several images, and only one could be used; save them as files, or send raw "
      "frames with --size, which every measure and the formats npy and raw take");
}

void require_one_image_in_pipe(Input& input, const Format& format, const ImageInfo& finished) {
  if (!input.is_stream()) return;
  // These formats have no pages, so their readers count the files that follow as such.
  const bool pages_are_files = format.name == "PNM" || format.name == "PFM";
  if ((pages_are_files && finished.pages > 1) ||
      (&format == &kJpeg && jpeg::is_followed_by_file(FileView(input), finished)) ||
      std::ranges::count(finished.losses, kFurtherImages, &Loss::text) > 0)
    refuse_several_images();
}

bool begins_image(Bytes bytes) {
  // Some signatures begin with what looks like padding.
  return has_image_signature(bytes) || has_image_signature(bytes.subspan(padding_at_start(bytes)));
}

bool is_padding(Bytes bytes) { return padding_at_start(bytes) == bytes.size(); }

ByteVector data_between(const FileView& file, std::uint64_t begin, std::uint64_t end) {
  constexpr std::uint64_t kStep = std::uint64_t{1} << 20U;
  for (ByteVector room; begin < end; begin += kStep) {
    const Bytes part = file.look(begin, std::min(end - begin, kStep + kHeadBytes), room);
    if (padding_at_start(part) < std::min(kStep, part.size())) return {part.begin(), part.end()};
  }
  return {};
}

ByteVector trailer_at(Input& input, std::uint64_t offset) {
  const auto size = input.size();
  if (!size) {
    // More would wait for a pipe's next frame to come.
    constexpr std::size_t kSignatureBytes = 16;
    const Bytes next = input.peek(kSignatureBytes);
    return {next.begin(), next.end()};
  }
  for (; offset < *size; offset += kHeadBytes) {
    ByteVector part(std::min<std::uint64_t>(*size - offset, kHeadBytes));
    input.read_at(offset, part.data(), part.size());
    if (!is_padding(part)) return part;
  }
  return {};
}

void lose_trailer(Bytes trailer, ImageInfo& info) {
  if (is_padding(trailer)) return;
  if (begins_image(trailer)) {
    info.lose(Loss::samples, std::string(kFurtherImages));
  } else {
    info.lose(Loss::content, std::string(kTrailerLoss));
  }
}

}  // namespace grayhound::io
