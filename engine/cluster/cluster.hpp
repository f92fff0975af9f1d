#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace grayhound::engine {

/// The processes that share a run. Every rank makes the same calls, in the same order.
class Cluster {
 public:
  Cluster() = default;
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  virtual ~Cluster() = default;

  /// Gives every rank the bytes of rank 0.
  virtual void broadcast(std::string& bytes) = 0;
  /// Gives rank 0 the bytes of every rank.
  virtual std::vector<std::string> gather(const std::string& bytes) = 0;
  /// Gives every rank the sums of all ranks' numbers.
  virtual void add_up(std::span<std::int64_t> numbers) = 0;
  /// The last call: after it, the process may end.
  virtual void leave() = 0;
  /// Ends every rank. Any one may call it, at any time.
  virtual void abort(int exit_code) = 0;

  unsigned rank = 0;
  unsigned size = 1;
  unsigned local_rank = 0;  ///< Among the ranks on this machine.
  unsigned local_size = 1;
};

}  // namespace grayhound::engine
