#pragma once

#include <span>
#include <vector>

#include "core/jpeg_engine.hpp"
#include "gpu/runtime.hpp"

namespace grayhound::gpu {

/// One file of a batch, as the kernel sees it.
struct SurveyedFile {
  ScanCodes codes;
  std::size_t offset;
  std::size_t first_piece;
  std::size_t pieces;
};

/// Runs survey_piece() on every piece of every file. All pointers are device pointers.
void launch_survey(const SurveyedFile* files, unsigned count, std::size_t most_pieces,
                   const std::uint8_t* bytes, const ScanPiece* pieces, PieceReport* reports,
                   cudaStream_t stream);

/// Finds out which files of a batch are intact. On the CPU, this costs a third of decoding them.
class ScanChecker {
 public:
  /// The tasks' files lie in one block of pinned memory, in order.
  std::vector<bool> check(std::span<const JpegTask> tasks, const Stream& stream);

 private:
  PinnedBuffer host_;
  DeviceBuffer device_;
  DeviceBuffer bytes_;
};

}  // namespace grayhound::gpu
