#pragma once

#include <map>
#include <mutex>

#include "cpu/tables.hpp"
#include "engine/cluster/cluster.hpp"
#include "engine/measure/measure.hpp"
#include "engine/measure/value_map.hpp"

namespace grayhound::engine {

/// What a reduction along axes may use.
struct TableMeans {
  Runtime& runtime;
  std::uint64_t table_bytes;

  /// Calls `task` with each index below `tasks`, on this thread and any that are idle.
  void for_each(std::size_t tasks, const std::function<void(std::size_t)>& task) const {
    parallel_for(runtime.pool, runtime.pool.size(), tasks, task);
  }
};

struct TileSize {
  std::uint64_t entries;
  std::size_t entry_bytes;
  std::size_t held;  ///< See cpu::MomentTable.
};

/// The tables of some results, for all channels and types. The first reading takes their moments or
/// their histograms, and any later ones find their percentiles.
class Tile {
 public:
  /// Says how many of `results` fit at once, for values of these kinds.
  ///
  /// For each channel and type, sums or statistics take 110 to 350 bytes for integers of up to 16
  /// bits, and 200 to 730 bytes for other types. A bin takes 8 bytes, and a percentile 1,200. Two
  /// costs are outside the budget: about 25 bytes for each ten decades that a result's values span
  /// beyond the first ten, and about 50 bytes for each coordinate value.
  static TileSize size_for(const Request& request, const TableMeans& means, const Origin& origin,
                           std::uint64_t results);

  /// Without `binnings`, it takes moments.
  Tile(const Request& request, Binnings* binnings, const TableMeans& means, std::size_t entries,
       std::size_t held)
      : request_(request), binnings_(binnings), means_(means), entries_(entries), held_(held) {}

  /// Thread-safe.
  void add(std::size_t channel, const Block& block, Backend& backend);
  /// Collects what the GPU and the other ranks hold. `origin` is that of the first reading.
  void end_reading(const Origin& origin, Cluster* cluster);
  [[nodiscard]] bool is_first_reading() const { return readings_ == 0; }
  [[nodiscard]] bool needs_reading() const;
  /// Adds up the histograms of all entries.
  void add_counts_to(Tally& total) const;

  /// One result of a tile that needs no more readings.
  class Entry final : public Result {
   public:
    Entry(const Tile& tile, std::size_t entry, const Origin& kinds)
        : Result(kinds), tile_(tile), entry_(entry) {}

    [[nodiscard]] Moments moments(std::size_t channel) const override;
    [[nodiscard]] Summary summary(std::size_t channel) const override;
    [[nodiscard]] std::vector<Number> percentiles(std::size_t channel) const override;
    [[nodiscard]] std::vector<std::uint64_t> counts() const override;

   private:
    const Tile& tile_;
    std::size_t entry_;
  };

 private:
  struct Channel {
    std::map<DType, std::unique_ptr<cpu::MomentTable>> moments;
    /// These count the bins of a histogram, or the digits that the selection asks for.
    std::vector<std::uint64_t> counts;
    /// The percentiles come from one of these two.
    std::optional<Selection> selection;
    std::unique_ptr<cpu::ValueTable> values;
    std::vector<std::uint64_t> finite_values;  ///< What the value table must get, for each entry.
    /// The tables that last for one reading, by the type of their blocks.
    std::map<DType, std::unique_ptr<Table>> open_tables;
  };

  /// Gives null if the channel needs no further reading.
  Table* table_for(std::size_t number, DType type, Backend& backend);
  cpu::MomentTable& moments_of(Channel& channel, DType type) const;
  void start_percentiles(Channel& channel, const Origin& origin, Cluster* cluster) const;
  void gather_moments(Channel& channel, const Origin& origin, Cluster& cluster) const;
  [[nodiscard]] std::size_t slots() const { return request_.bins + kOutsideSlots; }

  const Request& request_;
  Binnings* binnings_;
  const TableMeans& means_;
  std::size_t entries_;
  std::size_t held_;
  int readings_ = 0;  ///< The number that have ended.
  std::mutex mutex_;
  std::map<std::size_t, Channel> channels_;
};

}  // namespace grayhound::engine
