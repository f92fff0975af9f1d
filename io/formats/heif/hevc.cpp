#include <array>

#include "io/formats/heif/coding.hpp"
#include "io/modules/photo.hpp"

namespace grayhound::io::heif {
namespace {

using namespace std::string_view_literals;

// Offsets in an HEVCDecoderConfigurationRecord of ISO/IEC 14496-15.
constexpr std::size_t kChromaFormat = 16, kLengthSize = 21;

/// The parameter sets and the picture, as the byte stream of ITU-T H.265, annex B.
ByteVector byte_stream_of(const Item& tile) {
  ByteVector stream;
  const auto add = [&](Bytes nal_unit) {
    // Types from 35 on, such as SEI, hold no pixels, and the decoder warns of harmless ones.
    constexpr unsigned kFirstSupplement = 35;
    if (nal_unit.empty() || (nal_unit[0] >> 1U & 63U) >= kFirstSupplement) return;
    append(stream, as_bytes("\0\0\0\1"sv));
    append(stream, nal_unit);
  };
  BoxFields configuration(tile.required("hvcC"));
  configuration.bytes(kLengthSize);
  const std::size_t length_bytes = (configuration.number(1) & 3U) + 1;
  for (std::uint32_t arrays = configuration.number(1); arrays > 0; --arrays) {
    configuration.bytes(1);
    for (std::uint32_t left = configuration.number(2); left > 0; --left)
      add(configuration.bytes(configuration.number(2)));
  }
  const ByteVector data = tile.data();
  for (BoxFields units(data); !units.rest().empty();) {
    const Bytes nal_unit = units.bytes(units.number(length_bytes));
    // HEVC escapes every run of zeros, so one that is longer than any padding is a hole.
    constexpr std::array<char, 16> kHole{};
    if (nal_unit.empty() ||
        as_text(nal_unit).find(kHole.data(), 0, kHole.size()) != std::string_view::npos)
      throw FileError("damaged HEIC: zeros stand in place of its pixel data");
    add(nal_unit);
  }
  return stream;
}

CodedFormat format_of_hevc(const Tile& tile) {
  if (tile.item->layer().value_or(0) != 0) throw_unsupported("a further layer of HEVC");
  BoxFields configuration(tile.item->required("hvcC"));
  configuration.bytes(kChromaFormat);
  const bool is_gray = (configuration.number(1) & 3U) == 0;
  return {8 + static_cast<int>(configuration.number(1) & 7U), is_gray,
          tile.cicp.value_or(module::Cicp{})};
}

void decode_hevc(const Tile& tile, unsigned /*threads*/, const Coding::FrameSink& take) {
  module::decode_frame(module::Library::hevc, byte_stream_of(*tile.item),
                       {.max_pixels = padded_pixels(tile.coded)}, [&](const module::Frame& frame) {
                         if (frame.width < tile.coded.width || frame.height < tile.coded.height)
                           throw_other_size();
                         take(frame);
                       });
}

}  // namespace

// A stream that names no range counts as limited, and libheif takes its alpha as it is coded.
const Coding kHevc{format_of_hevc, decode_hevc, true};

}  // namespace grayhound::io::heif
