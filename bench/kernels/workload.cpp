#include "bench/kernels/workload.hpp"

#include <array>
#include <cmath>
#include <random>

#include "cpu/kernels.hpp"

namespace grayhound::bench {
namespace {

// The prime keeps a thread's stride from meeting the same few places of the period again and again.
constexpr std::size_t kPeriodBytes = std::size_t{48} * 65537;

void* memory() {
  static gpu::DeviceBuffer buffer;
  return buffer.reserve(kWorkloadBytes);
}

/// Floats are the deviate itself, and integers span -4 to 4 with their whole range.
template <class T>
T element_of(double deviate) {
  const auto bits = bits_as<std::uint32_t>(static_cast<float>(deviate));
  if constexpr (std::is_same_v<T, BFloat>) {
    return {static_cast<std::uint16_t>(bits >> 16U)};
  } else if constexpr (std::is_same_v<T, Half>) {
    const auto scaled = bits_as<std::uint32_t>(static_cast<float>(std::abs(deviate)) * 0x1p-112F);
    return {static_cast<std::uint16_t>((bits >> 16U & 0x8000U) | scaled >> 13U)};
  } else if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    return static_cast<T>(std::lerp(Number{Limits::min()}, Number{Limits::max()},
                                    std::clamp<Number>(deviate / 8 + 0.5, 0, 1)));
  } else {
    return static_cast<T>(deviate);
  }
}

template <class T>
T draw(Spread spread, std::mt19937_64& random) {
  const double normal = std::normal_distribution<double>()(random);
  switch (spread) {
    case Spread::uniform:
      return element_of<T>(std::uniform_real_distribution<double>(-4, 4)(random));
    case Spread::skewed: return element_of<T>(random() % 10 == 0 ? normal : 0.3);
    case Spread::constant: return element_of<T>(0.3);
    case Spread::lognormal: return element_of<T>(std::exp(normal));
    case Spread::wide:
      return element_of<T>(std::ldexp(normal, static_cast<int>(random() % 100) - 50));
    case Spread::twelve_bits: {
      const double level = std::clamp(std::round(2048 + 512 * normal), 0.0, 4095.0);
      if constexpr (std::is_integral_v<T>) return static_cast<T>(static_cast<int>(level));
      return element_of<T>(level);
    }
    case Spread::gaps:
      if (random() % 1000 == 0) return bits_as<T>(std::numeric_limits<KeyOf<T>>::max());
      break;
    case Spread::coarse:
    case Spread::normal: break;
  }
  T element = element_of<T>(normal);
  if constexpr (std::is_integral_v<T>) {
    if (spread == Spread::coarse) element -= element % 16;
  }
  return element;
}

std::vector<std::byte> make_period(DType type, Spread spread) {
  std::vector<std::byte> period(kPeriodBytes);
  std::mt19937_64 random(1);
  visit_dtype(type, [&]<class T>(T) {
    for (T& element : std::span(reinterpret_cast<T*>(period.data()), kPeriodBytes / sizeof(T)))
      element = draw<T>(spread, random);
  });
  return period;
}

}  // namespace

Workload::Workload(const Reduction& reduction, Spread spread)
    : spread_(spread),
      period_(make_period(reduction.spec.type, spread)),
      pixels_(kWorkloadBytes / reduction.pixel_bytes()) {
  for (std::size_t done = 0; done < kWorkloadBytes; done += kPeriodBytes) {
    gpu::check(
        cudaMemcpy(static_cast<std::byte*>(memory()) + done, done == 0 ? period_.data() : memory(),
                   std::min(kPeriodBytes, kWorkloadBytes - done), cudaMemcpyDefault),
        "copy");
  }
  change_to(reduction);
}

void Workload::change_to(const Reduction& reduction) {
  const std::size_t period_pixels = kPeriodBytes / reduction.pixel_bytes();
  Tally once;
  expected_ = {};
  cpu::reduce(reduction, period_.data(), period_pixels, {}, once);
  cpu::reduce(reduction, period_.data(), pixels_ % period_pixels, {}, expected_);
  for (std::size_t i = 0; i < pixels_ / period_pixels; ++i) expected_ += once;
  reducer_.start(reduction, 1);
}

std::string Workload::label(const std::string& what) const {
  constexpr std::array kNames{"uniform",   "normal",  "90 % equal", "constant", "multiples of 16",
                              "lognormal", "12 bits", "30 decades", "0.1 % NaN"};
  return what + ", " + kNames.at(static_cast<std::size_t>(spread_));
}

const void* Workload::data() const { return memory(); }

void Workload::launch() {
  reducer_.clear();
  reducer_.add(data(), pixels_);
}

bool Workload::is_right() {
  reducer_.download();
  gpu::check(cudaDeviceSynchronize(), "download");
  const Tally got = reducer_.take().front();
  const auto figures = [](const Moments& moments) {
    return std::tuple(moments.sum.to_decimal(), moments.deviation(), moments.least,
                      moments.greatest);
  };
  return got.counts == expected_.counts && got.sum.to_decimal() == expected_.sum.to_decimal() &&
         std::ranges::equal(got.moments, expected_.moments, {}, figures, figures);
}

}  // namespace grayhound::bench
