#include "io/formats/heif/canvas.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <cstring>

#include "core/dispatch.hpp"
#include "core/orientation.hpp"
#include "io/bytes.hpp"

namespace grayhound::io::heif {
namespace {

using Matrix = std::array<std::array<double, 3>, 3>;

Matrix of_luma_weights(double red, double blue) {
  const double green = 1 - red - blue;
  return {{{1, 0, 2 * (1 - red)},
           {1, -2 * blue * (1 - blue) / green, -2 * red * (1 - red) / green},
           {1, 2 * (1 - blue), 0}}};
}

/// From Y, Cb and Cr to R, G and B, by table 4 of ITU-T H.273.
Matrix matrix_of(const module::Cicp& cicp) {
  constexpr int kFromPrimaries = 12, kDisplayP3 = 12;
  if (cicp.matrix == kFromPrimaries && cicp.primaries == kDisplayP3)
    return of_luma_weights(0.229, 0.0793);
  switch (cicp.matrix == kFromPrimaries && (cicp.primaries == 1 || cicp.primaries == 9)
              ? cicp.primaries
              : cicp.matrix) {
    case 0: return {{{0, 0, 1}, {1, 0, 0}, {0, 1, 0}}};
    case 1: return of_luma_weights(0.2126, 0.0722);
    case 2:
    case 5:
    case 6: return of_luma_weights(0.299, 0.114);
    case 4: return of_luma_weights(0.3, 0.11);
    case 7: return of_luma_weights(0.212, 0.087);
    case 8: return {{{1, -1, 1}, {1, 1, 0}, {1, -1, -1}}};
    case 9: return of_luma_weights(0.2627, 0.0593);
    default:
      throw FileError(fmt::format("its colour matrix, number {}, is not supported", cicp.matrix));
  }
}

/// One output channel as a weighted sum of the three planes. The offset includes the rounding.
struct Mix {
  float y, cb, cr, offset;
};

std::array<Mix, 3> mixes_of(const module::Frame& frame) {
  const Matrix matrix =
      frame.cb.data != nullptr ? matrix_of(frame.cicp) : Matrix{{{1, 0, 0}, {1, 0, 0}, {1, 0, 0}}};
  const double step = std::ldexp(1, frame.bits - 8), most = 256 * step - 1;
  const bool full = frame.cicp.full_range, is_rgb = frame.cicp.matrix == 0;
  const double luma_gain = full ? 1 : most / (219 * step), black = full ? 0 : 16 * step;
  const double chroma_gain = full || is_rgb ? luma_gain : most / (224 * step);
  const double neutral = is_rgb ? black : 128 * step;
  std::array<Mix, 3> mixes{};
  std::ranges::transform(matrix, mixes.begin(), [&](const std::array<double, 3>& row) {
    const double y = row[0] * luma_gain, cb = row[1] * chroma_gain, cr = row[2] * chroma_gain;
    return Mix{static_cast<float>(y), static_cast<float>(cb), static_cast<float>(cr),
               static_cast<float>(0.5 - y * black - (cb + cr) * neutral)};
  });
  return mixes;
}

template <class T>
const T* sample_at(const module::Plane& plane, std::size_t x, std::size_t y) {
  return reinterpret_cast<const T*>(plane.data + y * plane.row_bytes) + x;
}

/// What the chroma adds to a channel, for each pixel of a row. Halved chroma is repeated.
template <class T>
void mix_chroma(Mix mix, const T* cb, const T* cr, int shift, std::span<float> terms) {
  const auto term = [&](std::size_t i) { return mix.cb * cb[i] + mix.cr * cr[i] + mix.offset; };
  if (shift == 0) {
    for (std::size_t x = 0; x < terms.size(); ++x) terms[x] = term(x);
    return;
  }
  for (std::size_t x = 0; x < terms.size() / 2; ++x) terms[2 * x] = terms[2 * x + 1] = term(x);
  terms.back() = term((terms.size() - 1) / 2);
}

template <class T>
void mix_luma(float weight, const T* luma, std::span<const float> terms, int most, T* to) {
  for (std::size_t x = 0; x < terms.size(); ++x) {
    to[x] = static_cast<T>(std::clamp(static_cast<int>(weight * luma[x] + terms[x]), 0, most));
  }
}

template <std::size_t kChannels, class T>
void interleave(const T* planar, std::size_t width, T* __restrict to) {
  for (std::size_t x = 0; x < width; ++x) {
    for (std::size_t c = 0; c < kChannels; ++c) to[x * kChannels + c] = planar[c * width + x];
  }
}

}  // namespace

Canvas::Canvas(Size size, int channels, int bits)
    : width_(size.width), height_(size.height), channels_(channels), bits_(bits) {
  pixels_.reserve(checked_product(checked_product(width_, height_), pixel_bytes()));
}

template <class T>
void Canvas::paint_rows(const module::Frame& frame, const Rectangle& source,
                        const Rectangle& target) const {
  const std::array<Mix, 3> mixes = mixes_of(frame);
  const std::size_t colours = channels_ < 3 ? 1 : 3, width = source.width;
  const int most = (1 << bits_) - 1;
  // A crop may begin at the second of two pixels that share their chroma.
  const std::size_t chroma_x = source.left >> frame.chroma_shift_x;
  const std::size_t lead = source.left - (chroma_x << frame.chroma_shift_x);
  std::vector<float> terms(colours * (lead + width), mixes[0].offset);
  std::vector<T> planar(channels_ * width, static_cast<T>(most));
  for (std::size_t row = 0; row < source.height; ++row) {
    const std::size_t y = source.top + row, chroma_y = y >> frame.chroma_shift_y;
    const bool has_new_chroma =
        frame.cb.data != nullptr && (row == 0 || chroma_y << frame.chroma_shift_y == y);
    for (std::size_t c = 0; c < colours; ++c) {
      const std::span<float> chroma(&terms[c * (lead + width)], lead + width);
      if (has_new_chroma)
        mix_chroma(mixes[c], sample_at<T>(frame.cb, chroma_x, chroma_y),
                   sample_at<T>(frame.cr, chroma_x, chroma_y), frame.chroma_shift_x, chroma);
      mix_luma<T>(mixes[c].y, sample_at<T>(frame.y, source.left, y), chroma.subspan(lead), most,
                  &planar[c * width]);
    }
    T* const to = reinterpret_cast<T*>(at(target.left, target.top + row));
    if (channels_ == 1) interleave<1>(planar.data(), width, to);
    if (channels_ == 2) interleave<2>(planar.data(), width, to);
    if (channels_ == 3) interleave<3>(planar.data(), width, to);
    if (channels_ == 4) interleave<4>(planar.data(), width, to);
  }
}

void Canvas::paint_unturned(const module::Frame& frame, const Rectangle& source,
                            const Rectangle& target) const {
  if (bits_ > 8) return paint_rows<std::uint16_t>(frame, source, target);
  cpu::with_avx2([&] { paint_rows<std::uint8_t>(frame, source, target); });
}

void Canvas::paint(const module::Frame& frame, const Tile& tile) const {
  if (frame.bits != bits_ || (channels_ < 3 && frame.cb.data != nullptr))
    throw FileError("its pixel data has another depth or other channels than its header gives");
  const int orientation = tile.turn.orientation();
  if (orientation == 1) return paint_unturned(frame, tile.source, tile.target);

  const Canvas unturned({tile.source.width, tile.source.height}, channels_, bits_);
  unturned.paint_unturned(frame, tile.source, {});
  const auto width = static_cast<std::int64_t>(tile.source.width);
  const auto height = static_cast<std::int64_t>(tile.source.height);
  const Placement where = placement_of(orientation, width, height,
                                       static_cast<std::int64_t>(width_ - tile.target.width));
  const std::size_t size = pixel_bytes();
  std::byte* const corner = at(tile.target.left, tile.target.top);
  for (std::int64_t y = 0; y < height; ++y) {
    for (std::int64_t x = 0; x < width; ++x) {
      std::memcpy(corner + (where.origin + x * where.x_step + y * where.y_step) * size,
                  unturned.at(x, y), size);
    }
  }
}

void Canvas::fill() const {
  const std::uint64_t samples = width_ * height_ * channels_;
  if (bits_ > 8) {
    std::fill_n(reinterpret_cast<std::uint16_t*>(at(0, 0)), samples,
                static_cast<std::uint16_t>((1U << bits_) - 1));
  } else {
    std::fill_n(at(0, 0), samples, std::byte{0xff});
  }
}

void Canvas::take_alpha(const Canvas& alpha) const {
  const std::uint32_t most = (1U << bits_) - 1, alpha_most = (1U << alpha.bits_) - 1;
  for (std::uint64_t y = 0; y < height_; ++y) {
    const std::uint64_t alpha_y = y * alpha.height_ / height_;
    for (std::uint64_t x = 0; x < width_; ++x) {
      const std::byte* const from =
          alpha.at(alpha.width_ == width_ ? x : x * alpha.width_ / width_, alpha_y);
      std::uint32_t value = alpha.bits_ > 8 ? *reinterpret_cast<const std::uint16_t*>(from)
                                            : std::to_integer<std::uint32_t>(*from);
      if (most != alpha_most) value = (value * most + alpha_most / 2) / alpha_most;
      if (bits_ > 8) {
        reinterpret_cast<std::uint16_t*>(at(x, y))[channels_ - 1] =
            static_cast<std::uint16_t>(value);
      } else {
        at(x, y)[channels_ - 1] = static_cast<std::byte>(value);
      }
    }
  }
}

}  // namespace grayhound::io::heif
