#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>

#include "bench/kernels/harness.cuh"
#include "bench/kernels/workload.hpp"
#include "core/selection.hpp"

// Every element type, on 1 GiB.
namespace grayhound::bench {
namespace {

constexpr std::size_t kResultBytes = 1 << 20;
constexpr Spread kUsualSpreads[] = {Spread::normal, Spread::skewed, Spread::lognormal,
                                    Spread::twelve_bits};

void* peer_result() {
  static DeviceBuffer buffer;
  return buffer.reserve(kResultBytes);
}

/// `cub` is called as CUB's functions are, first for the size of its scratch memory.
void race_workload(const std::string& what, Workload& work,
                   const std::function<cudaError_t(void*, std::size_t&)>& cub = {},
                   const std::function<bool()>& cub_is_right = {}) {
  DeviceBuffer scratch;
  std::size_t scratch_bytes = 0;
  Launch peer;
  if (cub) {
    check(cub(nullptr, scratch_bytes), "size CUB's memory");
    scratch.reserve(scratch_bytes);
    peer = [&] { check(cub(scratch.data(), scratch_bytes), "run CUB"); };
  }
  race(work.label(what),
       {{"grayhound", [&] { work.launch(); }, [&] { return work.is_right(); }},
        {"Plain read", [&] { plain_read(work.data(), kWorkloadBytes); }, {}},
        {"CUB", peer, cub_is_right}},
       peer_result(), kResultBytes);
}

template <class Total>
struct Plus {
  template <class A, class B>
  __device__ Total operator()(A a, B b) const {
    return static_cast<Total>(a) + static_cast<Total>(b);
  }
};

/// CUB adds integers modulo 2^64, and floats with rounding.
template <class T, class Total>
void race_sum(DType type, Spread spread = Spread::normal) {
  Workload work({.spec = {type}, .sums = Reduction::Sums::sum}, spread);
  auto* const total = static_cast<Total*>(peer_result());
  race_workload(
      std::string(name_of(type)), work,
      [&](void* scratch, std::size_t& bytes) {
        return cub::DeviceReduce::Reduce(scratch, bytes, static_cast<const T*>(work.data()), total,
                                         static_cast<int>(work.pixels()), Plus<Total>{}, Total{});
      },
      [&] {
        const Accumulator& exact = work.expected().sum;
        const Total got = download(total, 1)[0];
        constexpr int kUnit = Accumulator::kUnitBit / 32;
        if constexpr (std::is_integral_v<Total>) {
          return got == exact.limbs[kUnit] + (static_cast<Total>(exact.limbs[kUnit + 1]) << 32);
        } else {
          const double size = static_cast<double>(work.pixels()) + std::abs(exact.to_double());
          return std::abs(got - exact.to_double()) < 1e-4 * size;
        }
      });
}

template <class T, int Channels = 1>
void race_histogram(DType type, unsigned bins, const std::string& what) {
  using Level = std::conditional_t<std::is_integral_v<T>, int, T>;
  const Binning binning(type, bins, is_float(type) ? std::optional(Range{-4, 4}) : std::nullopt);
  auto* const counts = static_cast<unsigned*>(peer_result());
  cuda::std::array<unsigned*, Channels> tables;
  cuda::std::array<int, Channels> levels;
  cuda::std::array<Level, Channels> lows, highs;
  for (int i = 0; i < Channels; ++i) tables[i] = counts + i * bins;
  levels.fill(static_cast<int>(bins) + 1);
  lows.fill(static_cast<Level>(binning.range().low));
  highs.fill(static_cast<Level>(binning.range().high));
  std::vector spreads{Spread::uniform, Spread::normal, Spread::skewed, Spread::constant};
  if (type == DType::u16) spreads.insert(spreads.end(), {Spread::coarse, Spread::twelve_bits});
  for (const Spread spread : spreads) {
    Workload work({.spec = {type}, .channels = Channels, .binning = &binning}, spread);
    race_workload(
        what, work,
        [&](void* scratch, std::size_t& bytes) {
          return cub::DeviceHistogram::MultiHistogramEven<Channels, Channels>(
              scratch, bytes, static_cast<const T*>(work.data()), tables, levels, lows, highs,
              static_cast<int>(work.pixels()));
        },
        [&] {
          // CUB rounds a float's place, and so moves a few values to the next bin.
          const std::vector<unsigned> got = download(counts, Channels * bins);
          double moved = 0;
          for (std::size_t i = 0; i < got.size(); ++i)
            moved += std::abs(1.0 * got[i] -
                              work.expected().counts[i / bins * binning.slots() + i % bins]);
          return moved <= (is_float(type) ? 1e-3 * work.pixels() : 0);
        });
  }
}

void race_usual_histogram(DType type, Spread spread) {
  std::optional<Range> range;
  if (is_float(type)) range = Range{-4, 4};
  if (spread == Spread::twelve_bits) range = Range{0, 4096};
  const Binning binning(type, 256, range);
  Workload work({.spec = {type}, .binning = &binning}, spread);
  race_workload(std::string(name_of(type)) + ", 256 bins", work);
}

}  // namespace

void race_typed_sums() {
  using Wide = unsigned long long;
  begin_table("Sum of 1 GiB");
  for (const Spread spread : kUsualSpreads) {
    race_sum<double, double>(DType::f64, spread);
    race_sum<float, float>(DType::f32, spread);
    race_sum<__half, float>(DType::f16, spread);
    race_sum<__nv_bfloat16, float>(DType::bf16, spread);
  }
  for (const DType type : {DType::f64, DType::f32, DType::bf16}) {
    for (const Spread spread : {Spread::wide, Spread::gaps}) {
      Workload work({.spec = {type}, .sums = Reduction::Sums::sum}, spread);
      race_workload(std::string(name_of(type)), work);
    }
  }
  race_sum<std::uint8_t, Wide>(DType::u8);
  race_sum<std::int8_t, Wide>(DType::i8);
  race_sum<std::uint16_t, Wide>(DType::u16);
  race_sum<std::int16_t, Wide>(DType::i16);
  race_sum<std::uint32_t, Wide>(DType::u32);
  race_sum<std::int32_t, Wide>(DType::i32);
  race_sum<std::uint64_t, Wide>(DType::u64);
  race_sum<std::int64_t, Wide>(DType::i64);
}

void race_typed_histograms() {
  begin_table("Histogram of 1 GiB");
  race_histogram<std::uint8_t, 3>(DType::u8, 256, "RGB u8");
  race_histogram<std::uint16_t>(DType::u16, 256, "u16, 256 bins");
  race_histogram<std::uint16_t>(DType::u16, 65536, "u16, 65,536 bins");
  race_histogram<float>(DType::f32, 256, "f32, 256 bins");
  race_histogram<float>(DType::f32, 2048, "f32, 2,048 bins");
  for (const DType type : {DType::u8, DType::u16}) {
    const Binning binning(type);
    Workload work(
        {.spec = {type}, .gray = GraySpec{.type = type, .channels = 3}, .binning = &binning},
        Spread::normal);
    race_workload("Gray of RGB " + std::string(name_of(type)), work);
  }
  for (const DType type : {DType::f16, DType::bf16, DType::i32, DType::i64, DType::f64}) {
    for (const Spread spread : kUsualSpreads) race_usual_histogram(type, spread);
  }
  race_usual_histogram(DType::f32, Spread::twelve_bits);
}

void race_stats() {
  begin_table("Statistics of 1 GiB");
  const auto race_one = [](DType type, Spread spread) {
    Workload work({.spec = {type}, .sums = Reduction::Sums::moments}, spread);
    race_workload(std::string(name_of(type)), work);
  };
  for (std::size_t index = 0; index < kDTypes; ++index) {
    const auto type = static_cast<DType>(index);
    for (const Spread spread : kUsualSpreads) {
      if (is_float(type) || spread == Spread::normal) race_one(type, spread);
    }
    if (is_float(type) && type != DType::f16) race_one(type, Spread::wide);
    if (is_float(type)) race_one(type, Spread::gaps);
  }
}

void race_digits() {
  begin_table("Each reading of 1 GiB for the percentiles 1, 50 and 99");
  const std::vector<double> percents{1, 50, 99};
  for (const DType type : {DType::u8, DType::u16, DType::f16, DType::i32, DType::f32, DType::f64}) {
    for (const Spread spread :
         {Spread::normal, Spread::skewed, Spread::twelve_bits, Spread::uniform}) {
      Workload work({.spec = {type}, .sums = Reduction::Sums::moments}, spread);
      Tally first = work.expected();
      first.origin.add(type);
      Selection selection(percents, first);
      for (int reading = 1; !selection.done(); ++reading) {
        work.change_to({.spec = {type}, .digits = selection.rule()});
        race_workload(std::string(name_of(type)) + ", digit " + std::to_string(reading), work);
        if (!selection.narrow(work.expected().counts))
          throw std::runtime_error(std::string(kDataChanged));
      }
    }
  }
}

}  // namespace grayhound::bench
