#pragma once

#include <functional>
#include <optional>

#include "core/image_batch.hpp"
#include "engine/plan/plan.hpp"
#include "engine/run/outcome.hpp"
#include "engine/run/worker.hpp"
#include "io/image/indexed_image.hpp"

namespace grayhound::engine {

/// A file that the GPU has decoded.
struct DecodedImage {
  const io::Format& format;
  const io::ImageInfo& info;
  ImageOutput kind;  ///< Of the result's output.
  ImageResult result;
};

/// What a command does with an image on the GPU.
struct BatchOperation {
  BatchRequest request;
  /// Unless this is set, the rest of the work takes so long that only the user starts a GPU.
  bool may_pay = true;
  /// Whether the job would read its input at all.
  std::function<bool(const Job&)> reads = [](const Job&) { return true; };
  /// What the GPU is to make of the picture. With nothing, the job goes to Operation::process,
  /// which for a PNG or a TIFF gets the decoded pixels.
  std::function<std::optional<ImageOutput>(const Job&, const io::IndexedImage&)> output;
  std::function<Outcome(const Job&, Worker&, const DecodedImage&)> finish;
};

/// What a command does with each job.
struct Operation {
  /// On any thread. May throw whatever attempt() catches.
  std::function<Outcome(const Job&, Worker&)> process;
  std::optional<BatchOperation> batch;
  bool uses_kernels = true;
  /// About the size of an outcome. Each thread may have one that waits for an earlier job.
  std::uint64_t outcome_bytes = 0;
  /// The part of the memory budget that the operation keeps for its tables.
  std::uint64_t table_bytes = 0;
  /// Whether the ranks of a cluster must send each job's counts, and not only their total.
  bool delivers_counts = false;
};

/// Runs `use` on a job's input. If the file changed under it, that is the error, whatever `use`
/// said. Unless only a part was to be read, the input's checksum must hold too. An array of text
/// that the user did not name is passed over.
Outcome with_input(const Job& job, const io::ReadOptions& read,
                   const std::function<Outcome(io::Input&)>& use);

}  // namespace grayhound::engine
