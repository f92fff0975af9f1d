#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "cpu/strips.hpp"
#include "cpu/tables.hpp"

namespace grayhound::cpu {

/// One lock guards this many neighbouring entries of a table that has a Stash.
inline constexpr std::size_t kStripe = 256;

/// Calls `visitor` with a zero of the stored type, whose Addend must be Value.
template <class Value>
void visit_stored(DType type, const auto& visitor) {
  visit_dtype(type, [&]<class T>(T) {
    if constexpr (std::is_same_v<Addend<T>, Value>) visitor(T{});
  });
}

/// Calls `visit(row, column, count)` for each run of a block's entries, with the mutex of its
/// stripe held. A stripe that is busy waits until the end. Otherwise all threads would queue behind
/// the one that has found the stash full, and that one would empty all of it.
void for_each_locked_stripe(const Block& block, auto& stripes, const auto& visit) {
  std::vector<std::array<std::size_t, 3>> busy;
  for_each_stripe(block, kStripe, [&](std::size_t row, std::size_t column, std::size_t count) {
    const std::unique_lock lock(stripes[block.entry_of(row, column) / kStripe].mutex,
                                std::try_to_lock);
    if (lock) return visit(row, column, count);
    busy.push_back({row, column, count});
  });
  for (const auto [row, column, count] : busy) {
    const std::scoped_lock lock(stripes[block.entry_of(row, column) / kStripe].mutex);
    visit(row, column, count);
  }
}

/// Holds up to `depth` values for each entry of a table. The nth values of all entries form a row,
/// so a time step of a map is written to consecutive addresses, and unused rows take no memory.
/// Threads may work on different entries at once.
template <class Value>
class Stash {
 public:
  Stash(std::size_t entries, std::size_t depth)
      // The padding keeps the rows from competing for the same sets of the cache.
      : pitch_(divide_up(entries, kStripe) * kStripe + kStrip), depth_(depth), sizes_(entries) {
    constexpr std::size_t kHugePage = std::size_t{2} << 20U;
    const std::size_t bytes = pitch_ * depth * sizeof(Value);
    void* first = rows_.reserve(bytes);
    std::size_t room = bytes;
    // Faults of small pages would take longer than the copying. A refusal costs only speed.
    if (std::align(kHugePage, kHugePage, first, room) != nullptr)
      static_cast<void>(::madvise(first, room / kHugePage * kHugePage, MADV_HUGEPAGE));
  }

  /// Takes the values of a run of a block's entries. Whenever one of those has `depth` values, it
  /// calls `on_full`, which must empty them or throw.
  void add_run(const Block& block, std::size_t row, std::size_t column, std::size_t count,
               const auto& on_full) {
    const std::ptrdiff_t start = block.offset_of(row, column);
    const std::size_t first = block.entry_of(row, column), pixels = block.pixels.size();
    visit_stored<Value>(block.type, [&]<class T>(T) {
      for (std::size_t pixel = 0; pixel < pixels; ++pixel) {
        if (append<T>(block, start + block.pixels.offset_of(pixel), first, count) == depth_)
          on_full();
      }
    });
  }

  std::span<Value> copy(std::size_t entry, Value* to) const {
    for (std::size_t i = 0; i < sizes_[entry]; ++i) to[i] = rows_.data<Value>()[i * pitch_ + entry];
    return {to, sizes_[entry]};
  }

  /// Copies all rows of up to kStrip entries, as cpu::copy_strip() does.
  void copy_strip(std::size_t first, std::size_t count, Value* to) const {
    IndexSpace rows;
    rows.append({depth_, static_cast<std::ptrdiff_t>(pitch_ * sizeof(Value))});
    std::array<const std::byte*, kStrip> starts{};
    for (std::size_t i = 0; i < count; ++i) starts[i] = rows_.data() + (first + i) * sizeof(Value);
    // The hardware cannot follow this many rows at once.
    for (std::size_t row = 0; row < depth_; ++row)
      __builtin_prefetch(starts[0] + (row * pitch_ + 2 * kStrip) * sizeof(Value), 0, 2);
    cpu::copy_strip<Value, Value>(rows, std::span(starts).first(count), 0, depth_, to);
  }

  /// Empties an entry, and gives the number of values that it had.
  std::size_t take_size(std::size_t entry) { return std::exchange(sizes_[entry], 0); }

 private:
  /// Gives one value to each entry, unless it is missing. Returns the most that any now has.
  template <class T>
  std::size_t append(const Block& block, std::ptrdiff_t offset, std::size_t first,
                     std::size_t count) {
    Value* __restrict const to = rows_.data<Value>() + first;
    std::uint16_t* __restrict const sizes = &sizes_[first];
    const std::byte* const from = block.memory.data() + offset;
    const std::ptrdiff_t step = block.columns.stride;
    const std::size_t pitch = pitch_;
    const std::uint8_t* const missing =
        block.missing != nullptr ? block.missing + offset / sizeof(T) : nullptr;
    std::uint16_t uneven = step != sizeof(T) ? 1 : 0;
    for (std::size_t i = 0; i < count; ++i) uneven |= sizes[i] ^ sizes[0];
    if (uneven == 0 && (missing == nullptr || std::memchr(missing, 1, count) == nullptr)) {
      const std::size_t row = sizes[0];
      for (std::size_t i = 0; i < count; ++i)
        to[row * pitch + i] = load_addend<T>(from + i * sizeof(T));
      std::fill_n(sizes, count, row + 1);
      return row + 1;
    }
    for (std::ptrdiff_t i = 0; i < static_cast<std::ptrdiff_t>(count); ++i) {
      to[sizes[i] * pitch + i] = load_addend<T>(from + i * step);
      sizes[i] += missing != nullptr ? 1 - missing[i * step / std::ptrdiff_t{sizeof(T)}] : 1;
    }
    std::uint16_t most = 0;
    for (std::size_t i = 0; i < count; ++i) most = std::max(most, sizes[i]);
    return most;
  }

  std::size_t pitch_;
  std::size_t depth_;
  Buffer rows_;
  std::vector<std::uint16_t> sizes_;
};

}  // namespace grayhound::cpu
