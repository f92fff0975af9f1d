#include "io/formats/boxes.hpp"

namespace grayhound::io {
namespace {

[[noreturn]] void throw_short() {
  throw FileError("the file is damaged: a box is shorter than its contents");
}

}  // namespace

std::optional<IsoBox> take_box(Bytes& rest) {
  if (rest.size() < 8) return std::nullopt;
  // A length of 1 announces one of 64 bits, and 0 means the rest of the file.
  std::uint64_t size = number_at(rest, 0, 4, Endian::big);
  const std::size_t header = size == 1 ? 16 : 8;
  if (rest.size() < header) return std::nullopt;
  if (size == 1) size = number_at<std::uint64_t>(rest, 8, 8, Endian::big);
  if (size == 0) size = rest.size();
  const IsoBox box{as_text(rest.subspan(4, 4)), rest.subspan(header)};
  if (size < header || size > rest.size() || box.type.front() == '\0') return std::nullopt;
  rest = rest.subspan(size);
  return IsoBox{box.type, box.data.first(size - header)};
}

std::vector<IsoBox> boxes_in(Bytes data) {
  std::vector<IsoBox> boxes;
  while (const auto box = take_box(data)) boxes.push_back(*box);
  if (std::ranges::any_of(data, [](std::uint8_t byte) { return byte != 0; })) throw_short();
  return boxes;
}

bool is_listed(std::string_view type, std::string_view types) {
  for (std::size_t at = 0; at < types.size(); at += 5) {
    if (types.substr(at, 4) == type) return true;
  }
  return false;
}

Bytes BoxFields::bytes(std::uint64_t size) {
  if (size > rest_.size()) throw_short();
  return std::exchange(rest_, rest_.subspan(size)).first(size);
}

std::string_view BoxFields::text() {
  const std::string_view text = as_text(rest_).substr(0, as_text(rest_).find('\0'));
  rest_ = rest_.subspan(std::min(text.size() + 1, rest_.size()));
  return text;
}

void take_boxed_exif(Bytes data, ImageInfo& info) {
  Metadata& metadata = info.metadata;
  if (data.size() >= 4 && metadata.exif.empty()) {
    const std::size_t start = 4 + std::size_t{number_at(data, 0, 4, Endian::big)};
    // Some writers leave the offset out.
    if (metadata.set_exif(start < data.size() ? data.subspan(start) : data)) return;
  }
  info.lose(Loss::metadata, "EXIF that is damaged or comes twice is left out");
}

}  // namespace grayhound::io
