#pragma once

#include <functional>
#include <optional>

#include "app/plan/plan.hpp"
#include "app/run/outcome.hpp"
#include "app/run/worker.hpp"
#include "io/formats/jpeg/jpeg.hpp"

namespace grayhound::app {

/// A file that the hardware has decoded.
struct DecodedJpeg {
  const io::ImageInfo& info;
  const JpegTask& task;
  JpegLane& lane;
  std::size_t index;  ///< In the lane's batch.
};

/// What a command does with a JPEG on the GPU.
struct HardwareTask {
  JpegRequest request;
  /// Optional. A job that is refused goes to Task::process.
  std::function<bool(const Job&, const io::ImageInfo&)> accepts;
  std::function<Outcome(const Job&, Worker&, const DecodedJpeg&)> finish;
};

/// What a command does with each job.
struct Task {
  /// On any thread. May throw whatever attempt() catches.
  std::function<Outcome(const Job&, Worker&)> process;
  std::optional<HardwareTask> hardware;
  /// Optional. In input order, in the process that reports, for failures too.
  std::function<void(const Job&, const Outcome&)> print;
  bool uses_kernels = true;
};

/// Runs `use` on a job's input. If the file changed under it, that is the error, whatever `use`
/// said.
Outcome with_input(const Job& job, const std::function<Outcome(io::Input&)>& use);

}  // namespace grayhound::app
