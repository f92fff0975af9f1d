#include "io/colour/tone_mapping.hpp"

#include <array>

#include "core/luma.hpp"
#include "io/colour/level_map.hpp"
#include "io/colour/spaces.hpp"

namespace grayhound::io {
namespace {

// Luminances are in cd/m².
constexpr double kReferenceWhite = 203, kPqPeak = 10000, kHlgPeak = 1000;
/// The system gamma of HLG on a display with that peak.
constexpr double kHlgGamma = 1.2;

constexpr double kPqM1 = 2610.0 / 16384, kPqM2 = 2523.0 / 32;
constexpr double kPqC1 = 3424.0 / 4096, kPqC2 = 2413.0 / 128, kPqC3 = 2392.0 / 128;

double pq_luminance(double value) {
  const double root = power(value, 1 / kPqM2);
  return kPqPeak * power((root - kPqC1) / (kPqC2 - kPqC3 * root), 1 / kPqM1);
}

double pq_value(double luminance) {
  const double root = power(luminance / kPqPeak, kPqM1);
  return power((kPqC1 + kPqC2 * root) / (1 + kPqC3 * root), kPqM2);
}

/// Goes from 0 to 1. For PQ it is the display's light, and for HLG the scene's.
double coded_light(int transfer, double value) {
  if (transfer == kPqTransfer) return pq_luminance(value) / kPqPeak;
  constexpr double kA = 0.17883277, kB = 0.28466892, kC = 0.55991073;
  return value <= 0.5 ? value * value / 3 : (exponential((value - kC) / kA) + kB) / 12;
}

/// The EETF. It takes a part of the source's peak, and gives a part of reference white.
double compressed_light(int transfer, double light) {
  static const double white = pq_value(kReferenceWhite), hlg_top = pq_value(kHlgPeak);
  const bool is_pq = transfer == kPqTransfer;
  const double luminance = light * (is_pq ? kPqPeak : kHlgPeak);
  const double top = is_pq ? 1 : hlg_top;
  const double knee = 1.5 * white - 0.5 * top;
  const double t = (pq_value(luminance) - knee) / (top - knee);
  if (t <= 0) return luminance / kReferenceWhite;
  // With that knee, the Hermite spline of the standard reduces to this cubic.
  const double rest = 1 - t;
  return pq_luminance(white - (white - knee) * rest * rest * rest) / kReferenceWhite;
}

struct HdrTables {
  explicit HdrTables(int transfer)
      : light([=](double value) { return coded_light(transfer, value); }),
        level([=](double part) { return srgb::from_linear(compressed_light(transfer, part)); }) {}

  FloatTable light, level;
};

const HdrTables& hdr_tables(int transfer) {
  if (transfer == kPqTransfer) {
    static const HdrTables pq(kPqTransfer);
    return pq;
  }
  static const HdrTables hlg(kHlgTransfer);
  return hlg;
}

using Rgb = std::array<float, 3>;

/// The rows give the red, green and blue of BT.709. HDR has BT.2020's primaries unless it names
/// those of BT.709 or of P3.
std::array<Rgb, 3> matrix_to_bt709(int primaries) {
  if (primaries == 1) return {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  if (primaries == 11 || primaries == 12) {
    return {{{1.224940F, -0.224940F, 0},
             {-0.042057F, 1.042057F, 0},
             {-0.019638F, -0.078636F, 1.098274F}}};
  }
  return {{{1.660491F, -0.587641F, -0.072850F},
           {-0.124550F, 1.132900F, -0.008350F},
           {-0.018151F, -0.100579F, 1.118730F}}};
}

float weighted(const Rgb& weights, const Rgb& colour) {
  return weights[0] * colour[0] + weights[1] * colour[1] + weights[2] * colour[2];
}

template <class T>
void tone_map_pixels(CodePoints space, const T* from, std::size_t pixels, int channels, T* to) {
  static const FloatTable hlg_gain([](double light) { return power(light, kHlgGamma - 1); });
  constexpr Rgb kLuminance{0.2126F, 0.7152F, 0.0722F};
  constexpr float kMost = kWhite<T>;
  constexpr float kRounding = std::is_integral_v<T> ? 0.5F : 0;
  const HdrTables& tables = hdr_tables(space.transfer);
  const std::array<Rgb, 3> matrix = matrix_to_bt709(space.primaries);
  for (std::size_t i = 0; i < pixels; ++i, from += channels, to += channels) {
    Rgb coded{}, light{};
    for (int c = 0; c < 3; ++c) coded[c] = tables.light(from[c] / kMost);
    for (int c = 0; c < 3; ++c) light[c] = weighted(matrix[c], coded);
    const float gain = space.transfer == kHlgTransfer ? hlg_gain(weighted(kLuminance, light)) : 1;
    for (int c = 0; c < 3; ++c)
      to[c] = static_cast<T>(tables.level(light[c] * gain) * kMost + kRounding);
    if (channels == 4) to[3] = from[3];
  }
}

}  // namespace

double tone_mapped_light(int transfer, double value) {
  const double light = coded_light(transfer, value);
  return compressed_light(transfer, transfer == kHlgTransfer ? power(light, kHlgGamma) : light);
}

void tone_map(CodePoints space, DType type, const std::byte* from, std::size_t pixels, int channels,
              std::byte* to) {
  visit_sample_type(type, [&]<class T>(T) {
    tone_map_pixels(space, reinterpret_cast<const T*>(from), pixels, channels,
                    reinterpret_cast<T*>(to));
  });
}

}  // namespace grayhound::io
