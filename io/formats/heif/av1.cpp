#include "io/formats/heif/coding.hpp"
#include "io/modules/photo.hpp"

namespace grayhound::io::heif {
namespace {

/// AV1 data ends in a set bit, and its decoders take zeros in its place for pixels.
ByteVector av1_stream_of(const Item& item) {
  constexpr std::size_t kMostPadding = 16;
  ByteVector stream = item.data();
  const std::size_t used = as_text(stream).find_last_not_of('\0') + 1;
  if (used == 0 || stream.size() - used > kMostPadding)
    throw FileError("damaged AVIF: zeros stand in place of its pixel data");
  return stream;
}

CodedFormat format_of_av1(const Tile& tile) {
  // These are the flags in the third byte of an AV1CodecConfigurationRecord.
  constexpr std::uint32_t kHighBitDepth = 0x40, kTwelveBits = 0x20, kMonochrome = 0x10;
  BoxFields configuration(tile.item->required("av1C"));
  configuration.bytes(2);
  const std::uint32_t flags = configuration.number(1);
  CodedFormat format{.is_gray = (flags & kMonochrome) != 0};
  if ((flags & kHighBitDepth) != 0) format.bits = 10;
  if ((flags & kTwelveBits) != 0) format.bits = 12;
  format.cicp =
      tile.cicp ? *tile.cicp
                : module::describe(module::Library::avif, av1_stream_of(*tile.item), 0, {}).cicp;
  return format;
}

void decode_av1(const Tile& tile, unsigned threads, const Coding::FrameSink& take) {
  module::FrameOptions options{.max_pixels = padded_pixels(tile.coded), .threads = threads};
  options.layer.spatial_id = tile.item->layer().value_or(-1);
  if (const auto selector = tile.item->property("a1op")) {
    constexpr int kOperatingPoints = 32;
    options.layer.operating_point = static_cast<int>(BoxFields(*selector).number(1));
    if (options.layer.operating_point >= kOperatingPoints)
      throw_damaged("its operating point does not exist");
  }
  module::decode_frame(module::Library::avif, av1_stream_of(*tile.item), options,
                       [&](const module::Frame& frame) {
                         if (Size{frame.width, frame.height} != tile.coded) throw_other_size();
                         take(frame);
                       });
}

}  // namespace

const Coding kAv1{format_of_av1, decode_av1, false};

}  // namespace grayhound::io::heif
