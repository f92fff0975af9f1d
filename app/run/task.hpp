#pragma once

#include <functional>
#include <optional>

#include "app/plan/plan.hpp"
#include "app/run/outcome.hpp"
#include "app/run/worker.hpp"
#include "core/jpeg/batch.hpp"
#include "io/image/image.hpp"

namespace grayhound::app {

/// A file that the GPU has decoded.
struct DecodedJpeg {
  const io::ImageInfo& info;
  JpegOutput kind;  ///< Of the result's output.
  JpegResult result;
};

/// What a command does with a JPEG on the GPU.
struct JpegTask {
  JpegRequest request;
  /// Optional. Whether the job would read its input at all.
  std::function<bool(const Job&)> reads;
  /// What the GPU is to make of the picture. With nothing, the job goes to Task::process.
  std::function<std::optional<JpegOutput>(const Job&, const io::ImageInfo&)> output;
  std::function<Outcome(const Job&, Worker&, const DecodedJpeg&)> finish;
};

/// What a command does with each job.
struct Task {
  /// On any thread. May throw whatever attempt() catches.
  std::function<Outcome(const Job&, Worker&)> process;
  std::optional<JpegTask> jpeg;
  /// Optional. In input order, in the process that reports, for failures too.
  std::function<void(const Job&, const Outcome&)> print;
  bool uses_kernels = true;
  /// No note, error or summary is printed.
  bool is_silent = false;
};

/// Runs `use` on a job's input. If the file changed under it, that is the error, whatever `use`
/// said. Unless only a part was to be read, the input's checksum must hold too.
Outcome with_input(const Job& job, const io::ReadOptions& read,
                   const std::function<Outcome(io::Input&)>& use);

}  // namespace grayhound::app
