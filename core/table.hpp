// A reduction along the axes of files keeps a table, which has an entry for each index of the axes
// that are not reduced. The files arrive as blocks, on many threads and in any order, and each
// block is added to the entries that it covers. No addition rounds, so the order changes no bit.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "core/binning.hpp"
#include "core/digit_rule.hpp"
#include "core/layout.hpp"
#include "core/moments.hpp"

namespace grayhound {

/// Some values of an array, in host memory, and the entries of a table that they belong to. Those
/// entries form rows, and the entries of a row are neighbours in the table.
struct Block {
  DType type;
  /// All the values lie without gaps in this memory.
  std::span<const std::byte> memory;
  /// This is null, or has a byte for each value in the memory. A byte of 1 leaves its value out.
  const std::uint8_t* missing = nullptr;

  // Offsets and strides in the memory count bytes.
  std::ptrdiff_t start = 0;
  IndexSpace rows;
  IndexSpace::Axis columns{1, 0};
  /// The values of one entry.
  IndexSpace pixels;

  std::size_t first_entry = 0;
  /// The same axes as `rows`, with strides that count entries.
  IndexSpace row_entries;

  [[nodiscard]] GRAYHOUND_SHARED std::ptrdiff_t offset_of(std::size_t row,
                                                          std::size_t column) const {
    return start + rows.offset_of(row) + static_cast<std::ptrdiff_t>(column) * columns.stride;
  }
  [[nodiscard]] GRAYHOUND_SHARED std::size_t entry_of(std::size_t row, std::size_t column) const {
    return first_entry + row_entries.offset_of(row) + column;
  }
};

/// Takes blocks on one device. Thread-safe.
class Table {
 public:
  Table() = default;
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  virtual ~Table() = default;

  /// `binning` is that of the block's type, where the table counts bins.
  virtual void add(const Block& block, const Binning* binning) = 0;
  /// A GPU's table waits for its kernels, and moves all that it holds to the host.
  virtual void flush() {}
};

/// Says what a GPU's table holds, and where flush() adds that on the host.
struct TableSpec {
  std::size_t entries = 0;

  // A table of moments takes blocks of one type.
  DType type = DType::u8;
  std::function<void(std::size_t entry, const Moments&)> add_moments;

  // A table of counts has the same number of slots for each entry.
  std::span<std::uint64_t> counts;
  /// It has prefixes for each entry. Without it, the table counts bins.
  std::optional<DigitRule> digits;
};

/// Gives a sum of integers exactly, or an infinity if its magnitude needs more than 64 bits.
Number integer_total(const Accumulator& sum);

/// The statistics of some values, each rounded once. All but `nan` and `inf` cover the finite ones.
/// With none of those, the sum is 0 and the other floats are NaN.
struct Summary {
  std::int64_t count, nan, inf;
  Number min, max;
  Number sum;  ///< For integers, this is what integer_total() gives.
  double mean, std;

  static Summary of(const Moments& moments, bool integers);
};

}  // namespace grayhound
