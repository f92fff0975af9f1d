// The tables of core/table.hpp in host memory. All threads share one table, because a map of a
// million entries is too large to copy for each. A lock guards each stripe of neighbouring entries.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/buffer.hpp"
#include "core/table.hpp"

namespace grayhound::cpu {

/// Holds the exact moments of each entry, for blocks of one type. Its const functions are
/// thread-safe once nothing more is added.
class MomentTable : public Table {
 public:
  /// An entry takes this much memory, and `held` values wait in it to be added together.
  static std::size_t entry_bytes(DType type, std::size_t held);
  /// With more waiting values, the table is no faster.
  static constexpr std::size_t kMostHeld = 64;
  static std::unique_ptr<MomentTable> make(DType type, std::size_t entries, std::size_t held);

  virtual void add_moments(std::size_t entry, const Moments& moments) = 0;
  /// Appends the bytes of an entry, which merge() takes in another process of the same program.
  virtual void save(std::size_t entry, std::string& bytes) const = 0;
  virtual void merge(std::size_t entry, std::string_view& bytes) = 0;

  virtual void add_to(std::size_t entry, Moments& total) const = 0;
  /// The same as Summary::of() gives for the entry's moments, but several times sooner.
  [[nodiscard]] virtual Summary summary(std::size_t entry) const = 0;
  /// The number of values in an entry, and the number of those that are finite.
  [[nodiscard]] virtual std::pair<std::uint64_t, std::uint64_t> sizes(std::size_t entry) const = 0;
};

/// Keeps all values of each entry, for blocks of one type. Where an entry has few values, that
/// finds its percentiles in one reading, and radix selection would take several.
class ValueTable : public Table {
 public:
  static constexpr std::size_t kMostValues = 4096;
  static std::size_t entry_bytes(DType type, std::size_t values);
  /// add() throws FileError if an entry gets more than `values`.
  static std::unique_ptr<ValueTable> make(DType type, std::size_t entries, std::size_t values);

  /// Writes NaN if the entry has no finite values. Returns their number.
  virtual std::size_t find_percentiles(std::size_t entry, std::span<const double> percents,
                                       std::span<Number> found) const = 0;
};

/// Counts bins or digits, for blocks of any type, in memory that the spec provides.
class CountTable final : public Table {
 public:
  explicit CountTable(const TableSpec& spec);

  void add(const Block& block, const Binning* binning) override;

 private:
  void add_long_entry(const Block& block, const Binning* binning, std::size_t row,
                      std::size_t column);
  std::mutex& mutex_of(std::size_t entry);

  std::span<std::uint64_t> counts_;
  std::size_t slots_;
  std::optional<DigitRule> digits_;
  std::vector<std::mutex> mutexes_;
};

/// Gives the values of one entry of a block side by side, without the missing ones. They are copied
/// to `buffer` unless they lie so already. `offset` is that of the entry.
std::span<const std::byte> values_of_entry(const Block& block, std::ptrdiff_t offset,
                                           Buffer& buffer);

/// Calls `visit(row, column, count)` for runs of a block's entries, none of which crosses a
/// multiple of `stripe`.
void for_each_stripe(const Block& block, std::size_t stripe, const auto& visit) {
  for (std::size_t row = 0, rows = block.rows.size(); row < rows; ++row) {
    const std::size_t first = block.entry_of(row, 0);
    for (std::size_t column = 0, count = 0; column < block.columns.size; column += count) {
      count = std::min(block.columns.size - column, stripe - (first + column) % stripe);
      visit(row, column, count);
    }
  }
}

}  // namespace grayhound::cpu
