#include "io/image/upright.hpp"

#include <array>
#include <cstring>

#include "core/buffer.hpp"
#include "io/large_buffer.hpp"

namespace grayhound::io {
namespace {

// Turning a tile of this many rows at a time uses whole cache lines on both sides.
constexpr std::int64_t kTileRows = 32;

// Bytes are transposed in squares of this side, whose rows fit a vector.
constexpr std::int64_t kSquare = 16;
using Square = std::array<std::byte, kSquare * kSquare>;

/// Rotates the eight bits of each byte's index by one. The compiler makes vector code of it.
Square interleave_halves(const Square& square) {
  Square mixed;
  for (std::size_t i = 0; i < square.size() / 2; ++i) {
    mixed[2 * i] = square[i];
    mixed[2 * i + 1] = square[square.size() / 2 + i];
  }
  return mixed;
}

/// Each pitch is the distance from one row to the next.
void transpose_square(const std::byte* from, std::int64_t from_pitch, std::byte* to,
                      std::int64_t to_pitch) {
  Square square;
  for (int y = 0; y < kSquare; ++y) {
    std::memcpy(&square[y * kSquare], from + y * from_pitch, kSquare);
    // The processor cannot foresee the places of the next column of squares.
    __builtin_prefetch(to + (kSquare + y) * to_pitch, 1);
  }
  square = interleave_halves(interleave_halves(interleave_halves(interleave_halves(square))));
  for (int x = 0; x < kSquare; ++x) std::memcpy(to + x * to_pitch, &square[x * kSquare], kSquare);
}

/// Takes at least one square. The last squares of each direction overlap those before them.
void transpose_bytes(const std::byte* from, std::int64_t width, std::int64_t rows, Placement where,
                     std::byte* to) {
  for (std::int64_t left = 0; left < width; left += kSquare) {
    const std::int64_t x = std::min(left, width - kSquare);
    for (std::int64_t top = 0; top < rows; top += kSquare) {
      // The first row of a square is the one that comes first in the upright picture's rows.
      const std::int64_t y = std::min(top, rows - kSquare) + (where.y_step > 0 ? 0 : kSquare - 1);
      transpose_square(from + y * width + x, where.y_step * width,
                       to + where.origin + x * where.x_step + y * where.y_step, where.x_step);
    }
  }
}

template <std::size_t PixelBytes>
void place_rows(const std::byte* from, std::int64_t width, std::int64_t rows, Placement where,
                std::byte* to) {
  if (PixelBytes == 1 && std::abs(where.y_step) == 1 && std::min(width, rows) >= kSquare)
    return transpose_bytes(from, width, rows, where, to);
  constexpr auto kSize = static_cast<std::int64_t>(PixelBytes);
  const std::int64_t tile = where.x_step == 1 || where.x_step == -1 ? 1 : kTileRows;
  for (std::int64_t top = 0; top < rows; top += tile) {
    const std::int64_t bottom = std::min(top + tile, rows);
    for (std::int64_t x = 0; x < width; ++x) {
      for (std::int64_t y = top; y < bottom; ++y) {
        std::memcpy(to + (where.origin + x * where.x_step + y * where.y_step) * kSize,
                    from + (y * width + x) * kSize, PixelBytes);
      }
    }
  }
}

auto placer_for(std::size_t pixel_bytes) {
  switch (pixel_bytes) {
    case 1: return &place_rows<1>;
    case 2: return &place_rows<2>;
    case 3: return &place_rows<3>;
    case 4: return &place_rows<4>;
    case 6: return &place_rows<6>;
    case 12: return &place_rows<12>;
    default: return &place_rows<8>;
  }
}

class UprightWriter final : public ImageWriter {
 public:
  explicit UprightWriter(std::unique_ptr<ImageWriter> next) : next_(std::move(next)) {}

  void start(const ImageInfo& stored) override {
    info_ = upright(stored);
    turns_ = stored.metadata.turn() != 1;
    width_ = stored.width;
    where_ = placement_of(stored.metadata.turn(), static_cast<std::int64_t>(width_),
                          static_cast<std::int64_t>(stored.height));
    next_->start(info_);
    if (turns_) pixels_.reserve(info_.bytes());
  }

  void write(const std::byte* from, std::size_t pixels) override {
    if (!turns_) return next_->write(from, pixels);
    place_upright(from, info_.pixel_bytes(), width_, pixels / width_, where_, pixels_.data());
  }

  void finish() override {
    // In strips, as writers size their buffers by what they are given.
    constexpr std::uint64_t kStripRows = 64;
    for (std::uint64_t row = 0; turns_ && row < info_.height; row += kStripRows) {
      next_->write(pixels_.data() + row * info_.row_bytes(),
                   std::min(kStripRows, info_.height - row) * info_.width);
    }
    next_->finish();
  }

 private:
  std::unique_ptr<ImageWriter> next_;
  ImageInfo info_;
  bool turns_ = false;
  std::uint64_t width_ = 0;
  Placement where_{};
  LargeBuffer pixels_;
};

}  // namespace

void place_upright(const std::byte* from, std::size_t pixel_bytes, std::uint64_t width,
                   std::uint64_t rows, Placement& where, std::byte* to) {
  placer_for(pixel_bytes)(from, static_cast<std::int64_t>(width), static_cast<std::int64_t>(rows),
                          where, to);
  where.origin += static_cast<std::int64_t>(rows) * where.y_step;
}

ImageInfo upright(const ImageInfo& stored) {
  ImageInfo info = stored;
  if (is_transposed(stored.metadata.turn())) std::swap(info.width, info.height);
  info.metadata = stored.metadata.upright();
  return info;
}

std::unique_ptr<ImageWriter> write_upright(std::unique_ptr<ImageWriter> next) {
  return std::make_unique<UprightWriter>(std::move(next));
}

}  // namespace grayhound::io
