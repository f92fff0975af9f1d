#include "io/formats/heif/reader.hpp"

#include <fmt/core.h>

#include <atomic>
#include <cstring>

#include "io/codec_threads.hpp"
#include "io/formats/heif/coding.hpp"
#include "io/formats/heif/inventory.hpp"
#include "io/modules/photo.hpp"

namespace grayhound::io::heif {
namespace {

const Coding& coding_of(const Tile& tile) {
  if (tile.item->type == "hvc1") return kHevc;
  if (tile.item->type == "av01") return kAv1;
  throw_unsupported(fmt::format("an item of type '{}'", tile.item->type));
}

CodedFormat format_of(const Layout& layout) {
  const Tile& first = layout.tiles.front();
  return coding_of(first).format_of(first);
}

/// A tile is decoded whole, however little of it a crop shows.
void check_sizes(const Layout& layout, std::uint64_t max_pixels) {
  check_dimensions({.width = layout.size.width, .height = layout.size.height}, max_pixels);
  // The tiles of a small image are often much larger than the image, and cost little.
  constexpr std::uint64_t kSmallTile = std::uint64_t{1} << 20U, kFewPixels = kSmallTile << 4U;
  std::uint64_t total = 0;
  for (const Tile& tile : layout.tiles) {
    check_dimensions({.width = tile.coded.width, .height = tile.coded.height},
                     std::max(max_pixels, kSmallTile));
    // Tiles that reach past the edges of an image can nearly double both of its sides.
    total += tile.coded.width * tile.coded.height / 4;
    if (total > std::max(max_pixels, kFewPixels))
      throw FileError("its tiles have more than four times the pixels that --max-pixels allows");
  }
}

/// What the decoders hold beside the canvas.
std::uint64_t held_for_tiles(const Layout& layout, int bits) {
  std::uint64_t largest = 0;
  for (const Tile& tile : layout.tiles) {
    // A decoder has a picture, its filtered copy, and notes on each block. A tile that must be
    // turned is painted apart first.
    const std::uint64_t samples = tile.turn.orientation() == 1 ? 8 : 12;
    largest = std::max(largest, checked_product(padded_pixels(tile.coded), samples));
  }
  return checked_product(
      largest,
      (bits > 8 ? 2 : 1) * std::min<std::uint64_t>(layout.tiles.size(), CodecThreads::slots()));
}

/// Decodes the tiles on all idle threads. Calls to `take` may run at once.
void decode_tiles(const Layout& layout,
                  const std::function<void(std::size_t index, module::Frame frame)>& take) {
  const unsigned threads = layout.tiles.size() == 1 ? CodecThreads::fair_share() : 1;
  CodecThreads::for_each(layout.tiles.size(), [&](std::size_t index, unsigned /*slot*/) {
    const Tile& tile = layout.tiles[index];
    coding_of(tile).decode(tile, threads, [&](const module::Frame& frame) { take(index, frame); });
  });
}

/// A picture is lossless only if all of its tiles are. Otherwise its best lossy tile sets the
/// level. Where the quality varies inside a tile, only the size tells how much finer the rest is.
Quality quality_of(const Layout& layout, std::span<const int> levels, bool varies) {
  constexpr int kUnknown = 0, kLossless = 100;
  if (std::ranges::count(levels, kUnknown) > 0) return {};
  Quality quality{.kind = Quality::lossy};
  for (const int level : levels) {
    if (level != kLossless) quality.level = std::max(quality.level.value_or(0), level);
  }
  if (!quality.level) return {.kind = Quality::lossless};
  if (varies) std::swap(quality.least_level, quality.level);
  for (const Tile& tile : layout.tiles) {
    for (const Bytes extent : tile.item->extents) quality.coded_bytes += extent.size();
  }
  return quality;
}

Quality paint_colour(const Layout& layout, const Canvas& canvas) {
  std::vector<int> levels(layout.tiles.size());
  std::atomic<bool> varies = false;
  decode_tiles(layout, [&](std::size_t index, module::Frame frame) {
    const Tile& tile = layout.tiles[index];
    frame.cicp = tile.cicp.value_or(layout.tiles.front().cicp.value_or(frame.cicp));
    canvas.paint(frame, tile);
    levels[index] = frame.quality;
    if (frame.quality_varies) varies = true;
  });
  return quality_of(layout, levels, varies);
}

Canvas paint_alpha(const Layout& layout, int bits) {
  Canvas canvas(layout.size, 1, bits);
  canvas.fill();
  decode_tiles(layout, [&](std::size_t index, module::Frame frame) {
    const Tile& tile = layout.tiles[index];
    frame.cb = frame.cr = {};
    if (coding_of(tile).has_full_range_alpha) frame.cicp.full_range = true;
    canvas.paint(frame, tile);
  });
  return canvas;
}

}  // namespace

Reader::Reader(Input& input, const ReadOptions& options)
    : file_(input.contents()), container_(file_) {
  const Item* const primary = container_.primary();
  // A file with both a still image and an animation says by its first brand which one it is for.
  if (primary == nullptr || !has_at(file_, 8, "avif")) sequence_ = sequence_in(container_, file_);
  if (sequence_) {
    image_ = derive(sequence_->items, sequence_->image);
  } else if (primary != nullptr) {
    image_ = derive(container_.items, primary->id);
  } else {
    throw FileError(
        "it is a HEIF sequence with no still image; decode it first, for instance with ffmpeg");
  }

  const Layout& colour = image_.colour;
  check_sizes(colour, options.max_pixels);
  const CodedFormat format = format_of(colour);
  bits_ = format.bits;
  module::apply_header({.raster = {static_cast<std::uint32_t>(colour.size.width),
                                   static_cast<std::uint32_t>(colour.size.height),
                                   (format.is_gray ? 1 : 3) + (image_.alpha ? 1 : 0),
                                   bits_ > 8 ? DType::u16 : DType::u8, nullptr},
                        .bits = bits_,
                        .has_alpha = image_.alpha.has_value(),
                        .premultiplied = image_.premultiplied,
                        .frames = sequence_ ? sequence_->frames : 1,
                        .cicp = format.cicp},
                       info_);
  info_.held_bytes = file_.size() + info_.bytes() + held_for_tiles(colour, bits_);
  if (const auto& alpha = image_.alpha) {
    check_sizes(*alpha, options.max_pixels);
    alpha_bits_ = format_of(*alpha).bits;
    info_.held_bytes += 2 * alpha->size.width * alpha->size.height;
  }
  info_.metadata.set_profile(image_.profile);
  take_inventory(container_, info_);
  info_.metadata.overrule_orientation(colour.turn.orientation());
}

void Reader::start() {
  const Canvas& canvas = canvas_.emplace(image_.colour.size, info_.channels, bits_);
  info_.quality = paint_colour(image_.colour, canvas);
  if (image_.alpha) canvas.take_alpha(paint_alpha(*image_.alpha, alpha_bits_));
}

std::size_t Reader::read(std::byte* to, std::size_t pixels) {
  if (!canvas_) throw std::logic_error("the reader was not started");
  std::memcpy(to, canvas_->at(0, position_ / info_.width), pixels * info_.pixel_bytes());
  position_ += pixels;
  return pixels;
}

}  // namespace grayhound::io::heif
