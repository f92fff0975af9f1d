#include "io/formats/heif/hevc_image.hpp"

#include <fmt/core.h>

#include <array>

#include "io/codec_threads.hpp"
#include "io/formats/heif/reader.hpp"
#include "io/modules/photo.hpp"

namespace grayhound::io::heif {
namespace {

using namespace std::string_view_literals;

// Offsets in an HEVCDecoderConfigurationRecord of ISO/IEC 14496-15.
constexpr std::size_t kChromaFormat = 16, kLengthSize = 21;

Bytes required(const Item& item, std::string_view property) {
  const auto data = item.property(property);
  if (!data) throw_damaged(fmt::format("an image has no '{}' property", property));
  return *data;
}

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
  BoxFields configuration(required(tile, "hvcC"));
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

}  // namespace

HevcImage::HevcImage(const Container& file, const Item& image) {
  // An identity item only gives another image a new crop or turn.
  const auto inputs = image.targets("dimg");
  const Item& source = image.type == "iden" && inputs.size() == 1 ? file.item(inputs[0]) : image;
  if (source.type == "grid") {
    read_grid(file, source);
  } else {
    tiles_.push_back(&source);
  }
  for (const Item* const tile : tiles_) {
    if (tile->type != "hvc1" || tile->is_opaque) {
      throw FileError(fmt::format(
          "a HEIF image of {}type '{}' is not supported; convert it to PNG or TIFF first",
          tile->is_opaque ? "protected " : "", tile->type));
    }
  }
  const Item& first = *tiles_.front();
  BoxFields size(required(first, "ispe"));
  size.version();
  tile_width = size.number(4);
  tile_height = size.number(4);
  if (source.type != "grid") {
    width = tile_width;
    height = tile_height;
  }
  if (columns_ * tile_width < width || tiles_.size() / columns_ * tile_height < height)
    throw_damaged("its tiles do not cover the image");
  BoxFields configuration(required(first, "hvcC"));
  configuration.bytes(kChromaFormat);
  is_gray = (configuration.number(1) & 3U) == 0;
  bits = 8 + static_cast<int>(configuration.number(1) & 7U);
  for (const Item* const item : {&first, &source, &image}) read_colours(*item);
}

void HevcImage::read_grid(const Container& file, const Item& grid) {
  const ByteVector data = grid.data();
  BoxFields fields(data);
  const std::size_t size_bytes = (fields.number(2) & 1U) != 0 ? 4 : 2;
  const std::uint64_t rows = fields.number(1) + 1;
  columns_ = fields.number(1) + 1;
  width = fields.number(size_bytes);
  height = fields.number(size_bytes);
  for (const std::uint32_t id : grid.targets("dimg")) tiles_.push_back(&file.item(id));
  if (tiles_.size() != rows * columns_) throw_damaged("its grid has the wrong number of tiles");
}

void HevcImage::read_colours(const Item& item) {
  for (const auto& [type, data] : item.properties) {
    if (type != "colr") continue;
    BoxFields fields(data);
    const std::string_view kind = as_text(fields.bytes(4));
    if (kind == "prof" || kind == "rICC") profile = fields.rest();
    if (kind != "nclx") continue;
    const auto code = [&] { return static_cast<int>(fields.number(2)); };
    cicp = module::Cicp{code(), code(), code(), fields.number(1) >= 0x80};
  }
}

std::uint64_t HevcImage::held_bytes() const {
  // A picture and its filtered copy, and the decoder's notes on each block.
  return checked_product(
      padded_pixels(tile_width, tile_height),
      (bits > 8 ? 14 : 8) * std::min<std::uint64_t>(tiles_.size(), CodecThreads::slots()));
}

void HevcImage::paint(const Canvas& canvas, bool as_alpha) const {
  CodecThreads::for_each(tiles_.size(), [&](std::size_t index, unsigned /*slot*/) {
    const Canvas::Cell cell{index % columns_ * tile_width, index / columns_ * tile_height,
                            tile_width, tile_height};
    module::decode_frame(module::Library::hevc, byte_stream_of(*tiles_[index]),
                         padded_pixels(tile_width, tile_height), [&](module::Frame frame) {
                           frame.cicp = cicp.value_or(frame.cicp);
                           if (as_alpha) {
                             frame.cb = frame.cr = {};
                             frame.cicp.full_range = true;
                           }
                           canvas.paint(frame, cell);
                         });
  });
}

}  // namespace grayhound::io::heif
