#pragma once

#include <cstdint>
#include <string>

#include "engine/request.hpp"

// The arithmetic of --device auto. It begins with the speeds that were measured once, and for
// decoding and inflating it corrects them by what it sees during the run.
namespace grayhound::engine {

/// CUDA adds these times to the start and the end of a process.
inline constexpr double kGpuStartSeconds = 0.3;
inline constexpr double kGpuEndSeconds = 0.1;

/// Seconds for a piece of work.
struct Estimate {
  double on_cpu = 0;
  double on_gpu = 0;  ///< This leaves out the GPU's start and end.

  [[nodiscard]] double with_gpu() const { return kGpuStartSeconds + on_gpu + kGpuEndSeconds; }
  [[nodiscard]] bool gpu_pays() const;
  [[nodiscard]] std::string describe() const;
};

/// Estimates the work on files that are summed or counted as they are. `counts_sliced` says that
/// the CPU has the faster of its two histogram kernels.
Estimate estimate_arrays(Command command, unsigned cores, std::uint64_t bytes, bool counts_sliced);

/// Each estimates the inflating of one input that gives so many bytes, and takes one core so many
/// seconds. The result is its share of a run that works on `at_once` inputs side by side.
Estimate estimate_chunks(unsigned cores, unsigned at_once, double bytes, double seconds);
Estimate estimate_stream(unsigned at_once, double bytes, double seconds);

/// These are amounts of DecodeRates' work a second.
struct DecodeSpeeds {
  double core;
  double gpu;
};

DecodeSpeeds expected_decode_speeds(Command command, unsigned cores);

/// Keeps account of a run's decoding, and of how fast the CPU and the GPUs have done it. Times are
/// seconds on any one clock.
class DecodeRates {
 public:
  /// Work is measured in the bytes of a JPEG, with a fixed amount for opening the file. A byte of a
  /// lossless file takes either device less time.
  static double work_of(std::uint64_t file_bytes, bool is_jpeg = true) {
    return static_cast<double>(file_bytes) * (is_jpeg ? 1 : 0.4) + 2048;
  }

  /// `cores` is the number of files that the CPU can decode at once.
  DecodeRates(DecodeSpeeds expected, unsigned cores, double work);

  // These record events. Work that is put back is taken as a negative amount.
  void take(double work) { left_ -= work; }
  void cpu_did(double work, double seconds);
  void gpu_starts(double now) { start_time_ = now; }
  void gpu_gets(double work, double now);
  /// `done` is the part of `work` that the GPU has decoded.
  void gpu_returns(double work, double done, double now);

  /// Estimates the work that has not been taken yet.
  [[nodiscard]] Estimate estimate(double now) const;
  [[nodiscard]] bool another_gpu_pays(double now) const;
  /// Whether the GPU would finish a job before the CPU could finish all that is left.
  [[nodiscard]] bool suits_gpu(double work, double now) const;
  /// Whether a core can decode a job before the GPU needs more from it.
  [[nodiscard]] bool fits_beside_gpu(double work, double now) const;
  /// The cores wait for a GPU's start until it is overdue, because busy cores would delay it by
  /// more than they could save.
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
