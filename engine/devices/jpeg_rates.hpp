#pragma once

#include <cstdint>

#include "engine/devices/cost_model.hpp"

namespace grayhound::engine {

/// Shares a run's JPEGs between the CPU and the GPUs for --device auto. It begins with the cost
/// model's speeds, and soon goes by those that it sees. Times are seconds on any one clock.
class JpegRates {
 public:
  /// The measure of work: a file's bytes, and some for opening it.
  static double work_of(std::uint64_t file_bytes) { return static_cast<double>(file_bytes) + 2048; }

  /// `cores` can decode at once.
  JpegRates(JpegSpeeds expected, unsigned cores, double work);

  // What happens. Work that is put back is taken with a minus.
  void take(double work) { left_ -= work; }
  void cpu_did(double work, double seconds);
  void gpu_starts(double now) { start_time_ = now; }
  void gpu_gets(double work, double now);
  /// `done` is the part of `work` that it did not just give back.
  void gpu_returns(double work, double done, double now);

  /// For the work that nobody has taken.
  [[nodiscard]] Estimate estimate(double now) const;
  [[nodiscard]] bool another_gpu_pays(double now) const;
  /// Whether the GPU would finish a job before the CPU could finish all that is left.
  [[nodiscard]] bool suits_gpu(double work, double now) const;
  /// Whether a core can decode a job before the GPU needs more from it.
  [[nodiscard]] bool fits_beside_gpu(double work, double now) const;
  /// Until then the cores wait: at work, they would delay the start by more than they could save.
  [[nodiscard]] bool gpu_is_overdue(double now) const;

 private:
  // The expected speeds count as if they had been seen for this long.
  static constexpr double kCoreTrust = 0.2;
  static constexpr double kGpuTrust = 0.05;

  [[nodiscard]] double core_rate() const { return core_work_ / core_seconds_; }
  [[nodiscard]] double gpu_rate(double now) const;

  unsigned cores_;
  double left_;
  double core_work_, core_seconds_ = kCoreTrust;
  double gpu_work_, gpu_seconds_ = kGpuTrust;
  double on_gpu_ = 0;
  double counted_until_ = 0;
  double start_time_ = 0;
};

}  // namespace grayhound::engine
