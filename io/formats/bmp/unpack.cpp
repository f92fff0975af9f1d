#include "io/formats/bmp/unpack.hpp"

namespace grayhound::io::bmp {

namespace {

[[noreturn]] void throw_damaged() {
  throw FileError("damaged BMP: its run-length data is truncated or has a piece missing");
}

}  // namespace

ByteVector unpack_runs(Bytes& data, const ImageInfo& info, unsigned bits) {
  enum Escape : std::uint8_t { kEndOfRow, kEndOfImage, kMove };
  ByteVector indices(info.pixels());
  std::uint64_t x = 0;
  std::uint64_t y = 0;
  const auto take = [&](std::size_t size) {
    const Bytes taken = slice(data, 0, size);
    data = data.subspan(size);
    return taken;
  };
  // Some writers encode a row's padding too.
  const std::uint64_t padded_width = divide_up<std::uint64_t>(info.width * bits, 32) * 32 / bits;
  const auto put = [&](std::uint8_t byte, unsigned place) {
    if (x >= padded_width) throw_damaged();
    if (x < info.width)
      indices[y * info.width + x] = bits == 8 ? byte : byte >> (place % 2 == 0 ? 4 : 0) & 15;
    ++x;
  };
  while (y < info.height && (y + 1 < info.height || x < info.width)) {
    const Bytes pair = take(2);
    if (pair[0] > 0) {
      for (unsigned i = 0; i < pair[0]; ++i) put(pair[1], i);
    } else if (pair[1] == kEndOfImage) {
      return indices;
    } else if (pair[1] == kEndOfRow) {
      x = 0;
      ++y;
    } else if (pair[1] == kMove) {
      x += take(1)[0];
      y += take(1)[0];
    } else {
      const Bytes literal = take(divide_up<std::size_t>(pair[1] * bits, 16) * 2);
      for (unsigned i = 0; i < pair[1]; ++i) put(literal[i * bits / 8], i);
    }
  }
  // Zeros read as ends of rows, which leave those rows blank. A writer that skips rows so ends its
  // data with the marker, which zeros are not.
  const bool painted_to_end = y < info.height;
  if (has_at(data, 0, {"\0\0", 2}) && (painted_to_end || has_at(data, 2, {"\0\1", 2}))) take(2);
  if (has_at(data, 0, {"\0\1", 2})) {
    take(2);
  } else if (!painted_to_end) {
    throw_damaged();
  }
  return indices;
}

ByteVector unpack_fields(Bytes data, const ImageInfo& info, unsigned bits,
                         const std::array<std::uint32_t, 4>& masks) {
  const std::uint64_t stride = divide_up<std::uint64_t>(info.width * bits, 32) * 4;
  slice(data, (info.height - 1) * stride, info.width * bits / 8);
  ByteVector samples;
  samples.reserve(info.bytes());
  for (std::uint64_t y = 0; y < info.height; ++y) {
    for (std::uint64_t x = 0; x < info.width; ++x) {
      const std::uint32_t pixel =
          number_at(data, y * stride + x * bits / 8, bits / 8, Endian::little);
      for (const std::uint64_t mask : std::span(masks).first(info.channels)) {
        samples.push_back(mask == 0 ? 0 : ((pixel & mask) * 255 + mask / 2) / mask);
      }
    }
  }
  return samples;
}

}  // namespace grayhound::io::bmp
