#pragma once

#include <cstdint>

namespace grayhound::engine {

/// While one of these lives, a fork() waits. Reading a file takes locks that the whole process
/// shares, and a child would find them locked for good. Programs do fork while a loader works
/// ahead, as PyTorch does for the workers of a DataLoader. A thread must not hold two.
class ForkGate {
 public:
  ForkGate();
  ForkGate(const ForkGate&) = delete;
  ForkGate& operator=(const ForkGate&) = delete;
  ~ForkGate();

  /// This number changes in the child of each fork(), where the parent's threads do not exist.
  static std::uint64_t generation();
};

}  // namespace grayhound::engine
