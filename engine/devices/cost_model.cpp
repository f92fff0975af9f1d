#include "engine/devices/cost_model.hpp"

#include <fmt/core.h>

#include <algorithm>

// The figures were measured on Hopper GPUs with 16 Xeon cores; see docs/performance.md.
namespace grayhound::engine {

// The margin keeps to the CPU where the two are close, since these figures are rough.
bool Estimate::gpu_pays() const { return with_gpu() < 0.85 * on_cpu; }

std::string Estimate::describe() const {
  if (on_cpu == 0) return "reading and writing bound this work, and the GPU would speed up neither";
  return fmt::format("about {:.2f} s on the CPU alone, and {:.2f} s with the GPU", on_cpu,
                     with_gpu());
}

Estimate estimate_arrays(Command command, unsigned cores, std::uint64_t bytes, bool counts_sliced) {
  const double core_counts = command == Command::sum                      ? 6e9
                             : command == Command::stats || counts_sliced ? 4e9
                                                                          : 1.4e9;
  constexpr double kCoreFeeds = 4e9, kLink = 43e9;
  const auto size = static_cast<double>(bytes);
  return {size / (core_counts * cores), size / std::min(kCoreFeeds * cores, kLink)};
}

Estimate estimate_chunks(unsigned cores, unsigned at_once, double bytes, double seconds) {
  constexpr double kCoreFeeds = 4e9, kGpuInflates = 30e9, kRoundTripSeconds = 0.003;
  return {seconds / cores,
          bytes / std::min(kCoreFeeds * cores, kGpuInflates) + kRoundTripSeconds / at_once};
}

Estimate estimate_stream(unsigned at_once, double bytes, double seconds) {
  constexpr double kCoreTakes = 3e9, kFirstPieceSeconds = 0.03;
  return {seconds / at_once, (bytes / kCoreTakes + kFirstPieceSeconds) / at_once};
}

DecodeSpeeds expected_decode_speeds(Command command, unsigned cores) {
  if (command == Command::gray) return {40e6, std::min(0.7e9 * cores, 6e9)};
  return {60e6, std::min(1.5e9 * cores, 10e9)};
}

DecodeRates::DecodeRates(DecodeSpeeds expected, unsigned cores, double work)
    : cores_(cores),
      left_(work),
      core_work_(expected.core * kCoreTrust),
      gpu_work_(expected.gpu * kGpuTrust) {}

void DecodeRates::cpu_did(double work, double seconds) {
  core_work_ += work;
  core_seconds_ += seconds;
}

void DecodeRates::gpu_gets(double work, double now) {
  if (on_gpu_ > 0) gpu_seconds_ += now - counted_until_;
  counted_until_ = now;
  on_gpu_ += work;
}

void DecodeRates::gpu_returns(double work, double done, double now) {
  gpu_gets(-work, now);
  gpu_work_ += done;
}

// The time counts while work is out, so a GPU that returns nothing looks ever slower.
double DecodeRates::gpu_rate(double now) const {
  return gpu_work_ / (gpu_seconds_ + (on_gpu_ > 0 ? now - counted_until_ : 0));
}

Estimate DecodeRates::estimate(double now) const {
  return {left_ / (core_rate() * cores_), left_ / gpu_rate(now)};
}

bool DecodeRates::another_gpu_pays(double now) const {
  // A second GPU at best halves what is left once it has started.
  const double seconds = left_ / (gpu_rate(now) + core_rate() * cores_);
  return Estimate{seconds, seconds / 2}.gpu_pays();
}

bool DecodeRates::suits_gpu(double work, double now) const {
  return (on_gpu_ + work) / gpu_rate(now) <= std::max(work / core_rate(), estimate(now).on_cpu);
}

bool DecodeRates::fits_beside_gpu(double work, double now) const {
  return work / core_rate() <= on_gpu_ / gpu_rate(now);
}

bool DecodeRates::gpu_is_overdue(double now) const {
  return now > start_time_ + 2 * kGpuStartSeconds;
}

}  // namespace grayhound::engine
