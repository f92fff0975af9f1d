#pragma once

#include "engine/plan/plan.hpp"

namespace grayhound::engine {

/// Opens a job's input again. A pipe is copied for that, when it is first needed. So is a member of
/// a compressed archive, which would otherwise be decompressed from the archive's start.
class Rereading {
 public:
  /// Nothing may have been read from `input`. Once it is copied, only its header may have been.
  Rereading(const Job& job, const io::ReadOptions& options, io::Input& input);

  [[nodiscard]] bool needs_copy() const { return needs_copy_; }
  /// The result must not outlive the input. Throws FileError.
  io::Input open();

 private:
  const Job& job_;
  const io::ReadOptions& options_;
  io::Input& input_;
  bool needs_copy_;
  io::ByteVector head_;  ///< The copy lacks the bytes that had been read by then.
};

}  // namespace grayhound::engine
