#include "engine/devices/jpeg_rates.hpp"

#include <algorithm>

namespace grayhound::engine {

JpegRates::JpegRates(JpegSpeeds expected, unsigned cores, double work)
    : cores_(cores),
      left_(work),
      core_work_(expected.core * kCoreTrust),
      gpu_work_(expected.gpu * kGpuTrust) {}

void JpegRates::cpu_did(double work, double seconds) {
  core_work_ += work;
  core_seconds_ += seconds;
}

void JpegRates::gpu_gets(double work, double now) {
  if (on_gpu_ > 0) gpu_seconds_ += now - counted_until_;
  counted_until_ = now;
  on_gpu_ += work;
}

void JpegRates::gpu_returns(double work, double done, double now) {
  gpu_gets(-work, now);
  gpu_work_ += done;
}

// The time counts while work is out, so a GPU that returns nothing looks ever slower.
double JpegRates::gpu_rate(double now) const {
  return gpu_work_ / (gpu_seconds_ + (on_gpu_ > 0 ? now - counted_until_ : 0));
}

Estimate JpegRates::estimate(double now) const {
  return {left_ / (core_rate() * cores_), left_ / gpu_rate(now)};
}

bool JpegRates::another_gpu_pays(double now) const {
  // A second GPU at best halves what is left once it has started.
  const double seconds = left_ / (gpu_rate(now) + core_rate() * cores_);
  return Estimate{seconds, seconds / 2}.gpu_pays();
}

bool JpegRates::suits_gpu(double work, double now) const {
  return (on_gpu_ + work) / gpu_rate(now) <= std::max(work / core_rate(), estimate(now).on_cpu);
}

bool JpegRates::fits_beside_gpu(double work, double now) const {
  return work / core_rate() <= on_gpu_ / gpu_rate(now);
}

bool JpegRates::gpu_is_overdue(double now) const {
  return now > start_time_ + 2 * kGpuStartSeconds;
}

}  // namespace grayhound::engine
