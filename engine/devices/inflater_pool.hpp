#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <vector>

#include "core/inflater.hpp"
#include "engine/devices/cost_model.hpp"

namespace grayhound::engine {

class Accelerator;

/// The inflaters of the first GPU, for compressed arrays. Only an input's reader finds out whether
/// it is deflated, so each offers its work here. Once the offers together would have paid for the
/// GPU's start, that is started. Thread-safe.
class InflaterPool final : public InflaterSource {
 public:
  explicit InflaterPool(Accelerator& accelerator) : accelerator_(accelerator) {}

  /// Returns whether the GPU is to inflate chunks that give so many bytes. `try_on_cpu` inflates a
  /// few of them, and returns their bytes. That is done once, when the speed first matters.
  bool offer_chunks(double bytes, const std::function<double()>& try_on_cpu);
  /// After an offer that was taken. Gives null if all are lent.
  std::shared_ptr<Inflater> lend();

  std::shared_ptr<Inflater> lend_for_stream(double bytes, double seconds) override;
  void count(std::uint64_t streams) override { streams_ += streams; }
  [[nodiscard]] std::uint64_t streams() const { return streams_; }

 private:
  /// It may wait for the GPU's start, because busy cores would delay that by more than they could
  /// save. Call it with `mutex_` held.
  bool offer(Estimate work);

  Accelerator& accelerator_;
  std::atomic<std::uint64_t> streams_ = 0;
  std::mutex mutex_;
  Estimate offered_;
  double untried_bytes_ = 0;
  std::optional<double> seconds_per_byte_;
  /// So many more may be made. The first loan finds that out.
  std::optional<std::size_t> unmade_;
  std::vector<std::unique_ptr<Inflater>> idle_;
};

}  // namespace grayhound::engine
