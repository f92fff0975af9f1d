#pragma once

#include "engine/run/operation.hpp"
#include "io/containers/container.hpp"

namespace grayhound::engine {

/// The archive that gray writes in place of a folder. It appears whole, at commit(), or not at all.
class ArchiveOutput {
 public:
  ArchiveOutput(const io::Container& kind, const std::string& path);

  /// Checks a member that is copied, on any thread. The outcome holds it, unless it is large.
  static Outcome prepare_copy(const Job& job);
  /// In the order of the jobs.
  void add(const Job& job, const Outcome& outcome);
  void commit();

 private:
  std::size_t prefix_;  ///< Of the jobs' outputs, which is the archive's own path.
  io::Output output_;
  std::unique_ptr<io::ArchiveWriter> writer_;
};

}  // namespace grayhound::engine
