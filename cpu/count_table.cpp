#include <algorithm>

#include "core/strided_copy.hpp"
#include "cpu/kernels.hpp"
#include "cpu/tables.hpp"

namespace grayhound::cpu {
namespace {

constexpr std::size_t kCountStripe = 16;
// Stripes that lie this far apart share a lock.
constexpr std::size_t kMostCountLocks = 4096;
// From here on, the kernels for one contiguous run make up for their fixed cost.
constexpr std::size_t kLeastLongEntry = 1024;

/// Counts the values of one entry, each of which `slot_for` gives a slot or kNoSlot.
template <class T>
void count_entry(const Block& block, std::ptrdiff_t start, std::uint64_t* counts,
                 const auto& slot_for) {
  const auto* const values = reinterpret_cast<const T*>(block.memory.data());
  constexpr auto kSize = static_cast<std::ptrdiff_t>(sizeof(T));
  const std::ptrdiff_t step = block.pixels.inner().stride / kSize;
  block.pixels.for_each_run(
      0, block.pixels.size(), [&](std::ptrdiff_t offset, std::size_t, std::size_t count) {
        for (std::ptrdiff_t at = (start + offset) / kSize; count > 0; --count, at += step) {
          if (block.missing != nullptr && block.missing[at] != 0) continue;
          if (const std::uint32_t slot = slot_for(values[at]); slot != kNoSlot) ++counts[slot];
        }
      });
}

/// Copies the items that an index space gives the offsets of, in its order.
void copy_in_order(const void* from, const IndexSpace& items, std::size_t item_bytes, void* to) {
  CopyAxis axes[IndexSpace::kMostAxes];
  auto step = static_cast<std::int64_t>(item_bytes);
  for (int i = items.rank; i-- > 0; step *= static_cast<std::int64_t>(items.axes[i].size))
    axes[i] = {items.axes[i].size, items.axes[i].stride, step};
  copy_strided(item_bytes, from, to, std::span(axes, items.rank));
}

}  // namespace

std::span<const std::byte> values_of_entry(const Block& block, std::ptrdiff_t offset,
                                           Buffer& buffer) {
  const std::size_t size = size_of(block.type), count = block.pixels.size();
  const bool is_run =
      block.pixels.rank == 1 && block.pixels.inner().stride == static_cast<std::ptrdiff_t>(size);
  const std::byte* values = block.memory.data() + offset;
  if (is_run && block.missing == nullptr) return {values, count * size};
  std::byte* const copy = buffer.reserve(count * (size + 1));
  if (!is_run) copy_in_order(std::exchange(values, copy), block.pixels, size, copy);
  if (block.missing == nullptr) return {copy, count * size};
  IndexSpace marks = block.pixels;
  for (IndexSpace::Axis& axis : marks.axes) axis.stride /= static_cast<std::ptrdiff_t>(size);
  auto* const missing = reinterpret_cast<std::uint8_t*>(copy + count * size);
  copy_in_order(block.missing + offset / size, marks, 1, missing);
  return {copy, copy_present(values, count, size, missing, copy) * size};
}

CountTable::CountTable(const TableSpec& spec)
    : counts_(spec.counts),
      slots_(spec.counts.size() / spec.entries),
      digits_(spec.digits),
      mutexes_(std::min(divide_up(spec.entries, kCountStripe), kMostCountLocks)) {}

std::mutex& CountTable::mutex_of(std::size_t entry) {
  return mutexes_[entry / kCountStripe % mutexes_.size()];
}

/// The counting takes no lock, since all threads may be at work on the same entry.
void CountTable::add_long_entry(const Block& block, const Binning* binning, std::size_t row,
                                std::size_t column) {
  thread_local Buffer buffer;
  const std::span values = values_of_entry(block, block.offset_of(row, column), buffer);
  const std::size_t entry = block.entry_of(row, column), size = values.size() / size_of(block.type);
  std::vector<std::uint64_t> own(slots_);
  if (std::optional<DigitRule> rule = digits_) {
    rule->prefixes += entry * rule->prefix_count;
    count_digits(block.type, *rule, 1, values.data(), size, own.data());
  } else {
    count(*binning, 1, values.data(), size, own.data());
  }
  const std::scoped_lock lock(mutex_of(entry));
  for (std::size_t slot = 0; slot < slots_; ++slot) counts_[entry * slots_ + slot] += own[slot];
}

void CountTable::add(const Block& block, const Binning* binning) {
  const bool is_long = block.pixels.size() >= std::max(kLeastLongEntry, slots_);
  for_each_stripe(block, kCountStripe, [&](std::size_t row, std::size_t first, std::size_t count) {
    if (is_long) {
      for (std::size_t i = 0; i < count; ++i) add_long_entry(block, binning, row, first + i);
      return;
    }
    std::size_t entry = block.entry_of(row, first);
    std::ptrdiff_t offset = block.offset_of(row, first);
    const std::scoped_lock lock(mutex_of(entry));
    visit_dtype(block.type, [&]<class T>(T) {
      for (; count > 0; --count, ++entry, offset += block.columns.stride) {
        count_entry<T>(block, offset, &counts_[entry * slots_], [&](T value) {
          if (digits_) return slot_of(value, static_cast<std::uint32_t>(entry), *digits_);
          if constexpr (sizeof(T) <= 2) return binning->slot_by_pattern()[bits_as<KeyOf<T>>(value)];
          return slot_of(value, binning->rule());
        });
      }
    });
  });
}

}  // namespace grayhound::cpu
