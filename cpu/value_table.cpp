#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/selection.hpp"
#include "cpu/stash.hpp"

namespace grayhound::cpu {
namespace {

/// Gives the keys of the ranks `rank` and `rank + 1`, where there is such a one. It bisects the
/// keys' range by counting, which vectorises. std::nth_element would mispredict most branches.
template <class Key>
std::array<Key, 2> keys_from_rank(std::span<const Key> keys, std::size_t rank) {
  constexpr Key kTop = std::numeric_limits<Key>::max();
  Key low = kTop, high = 0;
  for (const Key key : keys) {
    low = std::min(low, key);
    high = std::max(high, key);
  }
  while (low < high) {
    const Key middle = low + (high - low) / 2;
    std::uint32_t count = 0;
    for (const Key key : keys) count += key <= middle ? 1 : 0;
    high = count > rank ? middle : high;
    low = count > rank ? low : middle + 1;
    if (count == rank + 1) break;
  }
  // The key of that rank is now the greatest one up to `high`.
  Key below = 0, above = kTop;
  std::uint32_t count = 0;
  for (const Key key : keys) {
    const Key mask = key <= high ? kTop : 0;
    below = std::max<Key>(below, key & mask);
    above = std::min<Key>(above, key | mask);
    count += mask & 1U;
  }
  return {below, count > rank + 1 ? below : above};
}

template <class Value>
class ValuesOf final : public ValueTable {
 public:
  /// The stash has one row more, whose use shows that the data has changed.
  ValuesOf(std::size_t entries, std::size_t values)
      : stash_(entries, values + 1), stripes_(divide_up(entries, kStripe)) {}

  void add(const Block& block, const Binning* /*binning*/) override {
    for_each_locked_stripe(block, stripes_,
                           [&](std::size_t row, std::size_t column, std::size_t count) {
                             Stripe& stripe = stripes_[block.entry_of(row, column) / kStripe];
                             if (stripe.has_overflowed) return;
                             stash_.add_run(block, row, column, count, [&] {
                               stripe.has_overflowed = true;
                               throw FileError(std::string(kDataChanged));
                             });
                           });
  }

  std::size_t find_percentiles(std::size_t entry, std::span<const double> percents,
                               std::span<Number> found) const override {
    using Key = KeyOf<Value>;
    std::array<Value, kMostValues + 1> values;
    std::array<Key, kMostValues + 1> keys;
    std::size_t size = 0;
    for (const Value value : stash_.copy(entry, values.data())) {
      keys[size] = key_of(value);
      size += is_finite(value) ? 1 : 0;
    }
    std::ranges::fill(found, std::numeric_limits<Number>::quiet_NaN());
    for (std::size_t i = 0; i < percents.size() && size > 0; ++i) {
      const auto [below, above] = ranks_of_percentile(percents[i], size);
      const auto [low, next] = keys_from_rank<Key>({keys.data(), size}, below);
      found[i] =
          percentile_between(value_of_key<Value>(low),
                             value_of_key<Value>(above == below ? low : next), percents[i], size);
    }
    return size;
  }

 private:
  struct Stripe {
    std::mutex mutex;
    bool has_overflowed = false;
  };

  Stash<Value> stash_;
  std::vector<Stripe> stripes_;
};

}  // namespace

std::size_t ValueTable::entry_bytes(DType type, std::size_t values) {
  return (values + 1) * visit_addend(type, [](auto zero) { return sizeof zero; });
}

std::unique_ptr<ValueTable> ValueTable::make(DType type, std::size_t entries, std::size_t values) {
  return visit_addend(type, [&]<class Value>(Value) -> std::unique_ptr<ValueTable> {
    return std::make_unique<ValuesOf<Value>>(entries, values);
  });
}

}  // namespace grayhound::cpu
