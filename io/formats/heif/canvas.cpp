#include "io/formats/heif/canvas.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>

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
const T* row_of(const module::Plane& plane, std::size_t y) {
  return reinterpret_cast<const T*>(plane.data + y * plane.row_bytes);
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

#ifdef __x86_64__
[[gnu::target("avx2"), gnu::flatten]] void with_avx2(const auto& work) { work(); }
#endif

/// SSE2 cannot interleave three channels. Nothing is fused, so wider vectors give the same bits.
void with_wide_vectors(const auto& work) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return with_avx2(work);
#endif
  work();
}

}  // namespace

Canvas::Canvas(std::uint64_t width, std::uint64_t height, int channels, int bits)
    : width_(width), height_(height), channels_(channels), bits_(bits) {
  pixels_.reserve(checked_product(checked_product(width, height), pixel_bytes()));
}

template <class T>
void Canvas::paint_rows(const module::Frame& frame, const Cell& cell) const {
  const std::array<Mix, 3> mixes = mixes_of(frame);
  const std::size_t colours = channels_ < 3 ? 1 : 3, width = cell.width;
  const int most = (1 << bits_) - 1;
  std::vector<float> terms(colours * width, mixes[0].offset);
  std::vector<T> planar(channels_ * width, static_cast<T>(most));
  for (std::size_t y = 0; y < cell.height; ++y) {
    const std::size_t chroma_y = y >> frame.chroma_shift_y;
    const bool has_new_chroma = frame.cb.data != nullptr && chroma_y << frame.chroma_shift_y == y;
    for (std::size_t c = 0; c < colours; ++c) {
      const std::span<float> row(&terms[c * width], width);
      if (has_new_chroma)
        mix_chroma(mixes[c], row_of<T>(frame.cb, chroma_y), row_of<T>(frame.cr, chroma_y),
                   frame.chroma_shift_x, row);
      mix_luma<T>(mixes[c].y, row_of<T>(frame.y, y), row, most, &planar[c * width]);
    }
    if (frame.alpha.data != nullptr && channels_ % 2 == 0)
      std::copy_n(row_of<T>(frame.alpha, y), width, &planar[colours * width]);
    T* const to = reinterpret_cast<T*>(at(cell.left, cell.top + y));
    if (channels_ == 1) interleave<1>(planar.data(), width, to);
    if (channels_ == 2) interleave<2>(planar.data(), width, to);
    if (channels_ == 3) interleave<3>(planar.data(), width, to);
    if (channels_ == 4) interleave<4>(planar.data(), width, to);
  }
}

void Canvas::paint(const module::Frame& frame, const Cell& cell) const {
  if (cell.left >= width_ || cell.top >= height_) return;
  // Cells at the edges of a grid reach past the image.
  const Cell inside{cell.left, cell.top, std::min(cell.width, width_ - cell.left),
                    std::min(cell.height, height_ - cell.top)};
  if (frame.width < inside.width || frame.height < inside.height)
    throw FileError("its pixel data has another size than its header gives");
  if (frame.bits != bits_ || (channels_ < 3 && frame.cb.data != nullptr))
    throw FileError("its pixel data has another depth or other channels than its header gives");
  if (bits_ > 8) return paint_rows<std::uint16_t>(frame, inside);
  with_wide_vectors([&] { paint_rows<std::uint8_t>(frame, inside); });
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
