#include "engine/measure/measurer.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "cpu/kernels.hpp"

namespace grayhound::engine {
namespace {

using Sums = Reduction::Sums;

// A table of this size costs less than opening a file does.
constexpr std::size_t kMostTabledSlots = 2048;
// With fewer items than this for each level, a table of all levels costs more than it saves.
constexpr std::uint64_t kLeastItemsPerLevel = 2;

std::uint32_t slot_of_opaque(const Binning& binning) {
  return visit_dtype(binning.type(),
                     [&]<class T>(T) { return slot_of(opaque_sample<T>(), binning.rule()); });
}

/// Gives bins that each hold one level of a narrow integer type.
const Binning& bin_for_each_level(DType type) {
  return visit_dtype(type, [&]<class T>(T) -> const Binning& {
    static const Binning binning(type, sizeof(T) == 1 ? 256 : 65536);
    return binning;
  });
}

}  // namespace

Measurer::Measurer(const ValueMap& map, const Measure& measure, std::optional<std::uint64_t> items)
    : map_(map), sources_(map.sources()) {
  reduction_.spec.type = map.type();
  reduction_.sums = measure.sums;
  if (measure.checks_range && !is_narrow_integer(map.type())) reduction_.sums = Sums::moments;
  if (measure.binnings != nullptr) reduction_.binning = &measure.binnings->of(map.type());
  if (measure.leading_digits && map.channels() <= Selection::kMostLeadingChannels)
    reduction_.digits = Selection::leading_digits(map.type());
  if (measure.selection != nullptr) {
    // Each channel of the result has its own prefixes, even where one gray channel feeds three.
    reduction_.digits = measure.selection->rule();
    sources_.resize(measure.selection->channels(), -1);
  } else {
    needs_arranging_ = sources_.size() > 1;
    sources_.resize(map.channels());
    std::iota(sources_.begin(), sources_.end(), 0);
  }
  reduction_.channels = static_cast<int>(sources_.size());
  const std::size_t slots = reduction_.slots();
  reduction_.lists = measure.may_list && slots > kMostTabledSlots && items && *items < slots / 2 &&
                     slots * map.sources().size() <= std::numeric_limits<std::uint32_t>::max();
  if (map.has_plain_levels() && !try_levels_as_values()) try_counting(items.value_or(0));
}

bool Measurer::try_levels_as_values() {
  const DType type = map_.level_type();
  const bool counts = reduction_.slots() > 0;
  std::optional<MissingNumbers> missing = map_.missing_levels();
  if (!missing || (counts && map_.exact_scale())) return false;
  if (!needs_arranging_ && map_.sources().size() > 1) return false;
  if (!missing->empty() && map_.channels() > 1) return false;
  const bool had_nan = std::exchange(missing->has_nan, false);
  // The sums leave out one fill themselves, which spares a copy if nothing else is missing.
  const bool has_one_fill = missing->fills.size() == 1 && !missing->has_limits();
  const SumSpec spec = has_one_fill && !counts ? missing->take_fill() : SumSpec{.type = type};
  // Bytes, and narrow integers that are to be counted anyway, are sooner counted than removed.
  const bool removes = !missing->empty();
  if (removes && (map_.gray() || size_of(type) == 1 || (counts && is_narrow_integer(type))))
    return false;
  route_ = removes ? Route::present : Route::whole;
  missing_ = *missing;
  scale_ = map_.exact_scale();
  nan_is_fill_ = had_nan;
  reduction_.spec = spec;
  reduction_.gray = map_.gray();
  return true;
}

void Measurer::try_counting(std::uint64_t items) {
  const DType type = map_.level_type();
  if (!is_narrow_integer(type) || items < kLeastItemsPerLevel << 8 * size_of(type)) return;
  route_ = Route::counted;
  reduction_.lists = false;
  counting_ = {.spec = {type},
               .channels = map_.channels(),
               .gray = map_.gray(),
               .binning = &bin_for_each_level(type)};
}

void Measurer::add(Values items, Worker& worker, Backend& offered) const {
  Backend& backend = reduction_.lists ? worker.cpu() : offered;
  if (items.count == 0 || (reduction_.sums == Sums::none && reduction_.slots() == 0)) return;
  if (route_ == Route::whole || route_ == Route::counted) {
    const auto [data, count] = map_.levels(items, worker);
    backend.reduce(route_ == Route::counted ? counting_ : reduction_, data, count, {});
    return;
  }
  // A mapped chunk is larger than the cache, in which the copies of each step should stay.
  const std::size_t most = divide_up(backend.chunk_bytes(), map_.item_bytes());
  for (std::size_t done = 0; done < items.count; done += most)
    add_copies({items.data + done * map_.item_bytes(), std::min(most, items.count - done)}, worker,
               backend);
}

const Reduction* Measurer::reduction_of_items() const {
  if (!map_.has_items_as_levels() || reduction_.lists ||
      (reduction_.sums == Sums::none && reduction_.slots() == 0))
    return nullptr;
  return route_ == Route::whole ? &reduction_ : route_ == Route::counted ? &counting_ : nullptr;
}

void Measurer::add_copies(Values items, Worker& worker, Backend& backend) const {
  if (route_ == Route::present) {
    std::byte* const kept = worker.kept.reserve(items.count * size_of(missing_.type));
    const std::size_t count =
        cpu::copy_valid(missing_, map_.levels(items, worker).data, items.count, kept);
    if (count > 0) backend.reduce(reduction_, kept, count, {});
    return;
  }
  map_.for_each_plane(items, worker, backend, [&](int source, const Plane& plane) {
    if (plane.missing == plane.values.count) return;
    const auto [data, count] = present_values(plane, size_of(map_.type()), worker.kept);
    for (int channel = 0; channel < reduction_.channels; ++channel) {
      if (sources_[channel] == source) backend.reduce(reduction_, data, count, channel);
    }
  });
}

Tally Measurer::finish(Tally collected, std::uint64_t items) const {
  if (route_ != Route::counted) return complete(std::move(collected), items);
  collected.reserve_counts(counting_.slots() * counting_.channels);
  return complete(of_counts(collected.counts, counting_.slots()), items);
}

Tally Measurer::complete(Tally tally, std::uint64_t items) const {
  const std::size_t all_slots = reduction_.slots() * reduction_.channels;
  if (reduction_.lists) {
    tally.listed_slots = all_slots;
  } else {
    tally.reserve_counts(all_slots);
  }
  if (reduction_.sums == Sums::moments) tally.reserve_moments(reduction_.channels);
  if (nan_is_fill_) {
    Accumulator& sum = tally.moments.empty() ? tally.sum : tally.moments[0].sum;
    sum.count -= std::exchange(sum.nans, 0);
    const std::size_t nan_slot = reduction_.slots() - kOutsideSlots + kNan;
    std::erase_if(tally.listed, [&](SlotCount entry) { return entry.slot == nan_slot; });
    if (reduction_.binning != nullptr && !reduction_.lists) tally.counts[nan_slot] = 0;
  }
  if (scale_) {
    tally.sum = Moments{tally.sum}.scaled(*scale_).sum;
    for (Moments& moments : tally.moments) moments = moments.scaled(*scale_);
  }
  std::uint64_t left_out = 0;
  if (map_.declares_missing() && (reduction_.sums != Sums::none || reduction_.binning != nullptr)) {
    left_out = items * map_.channels() - tally.sum.count;
    for (const Moments& channel : tally.moments) left_out -= channel.sum.count;
    if (reduction_.sums == Sums::none) left_out -= tally.counted();
  }
  if (needs_arranging_) tally = arranged(tally);
  tally.origin = map_.origin();
  tally.left_out = left_out;
  return tally;
}

Tally Measurer::arranged(const Tally& own) const {
  constexpr std::size_t kAlpha = 3;
  const std::size_t slots = reduction_.slots();
  const std::vector<int> sources = map_.sources();
  Tally result;
  result.listed_slots = slots * sources.size();
  if (!reduction_.lists) result.reserve_counts(std::exchange(result.listed_slots, 0));
  if (!own.moments.empty()) result.reserve_moments(sources.size());
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (sources[i] < 0) continue;
    const std::size_t first = sources[i] * slots;
    if (!reduction_.lists)
      std::copy_n(own.counts.data() + first, slots, result.counts.data() + i * slots);
    for (const auto& [slot, count] : own.listed) {
      if (slot - first < slots) add_count(result, i * slots + slot - first, count);
    }
    if (!own.moments.empty()) result.moments[i] = own.moments[sources[i]];
  }
  // In a histogram beside images that have alpha, this one is opaque.
  if (reduction_.binning != nullptr && map_.origin().colours == kAlpha)
    add_count(result, kAlpha * slots + slot_of_opaque(*reduction_.binning), own.counted(slots));
  return result;
}

void Measurer::add_count(Tally& tally, std::size_t slot, std::uint64_t count) const {
  if (!reduction_.lists) {
    tally.counts[slot] += count;
  } else if (count > 0) {
    tally.listed.push_back({static_cast<std::uint32_t>(slot), static_cast<std::uint32_t>(count)});
  }
}

std::vector<Tally> Measurer::of_rows(const std::byte* data, Rows rows, Worker& worker,
                                     Backend& backend) const {
  std::vector<Tally> tallies;
  if (route_ == Route::whole) {
    const Values values = map_.levels({data, rows.count * rows.pixels}, worker);
    tallies = backend.reduce_rows(reduction_, values.data, rows);
  } else {
    for (std::size_t row = 0; row < rows.count; ++row) {
      add({data + row * rows.pixels * map_.item_bytes(), rows.pixels}, worker, backend);
      tallies.push_back(backend.collect());
    }
  }
  for (Tally& tally : tallies) tally = finish(std::move(tally), rows.pixels);
  return tallies;
}

void Measurer::add_counted(const Plane& plane, std::span<const std::uint64_t> counts, int channel,
                           Tally& tally) const {
  visit_dtype(map_.type(), [&]<class T>(T) {
    for (std::size_t i = 0; i < plane.values.count; ++i) {
      if (plane.missing > 0 && plane.marks[i] != 0) continue;
      const T value = reinterpret_cast<const T*>(plane.values.data)[i];
      std::uint32_t slot = kNoSlot;
      if (reduction_.binning != nullptr) slot = slot_of(value, reduction_.binning->rule());
      if (reduction_.digits) slot = slot_of(value, channel, *reduction_.digits);
      if (slot != kNoSlot) add_count(tally, channel * reduction_.slots() + slot, counts[i]);
      if (reduction_.sums != Sums::none)
        tally.moments[channel].add(static_cast<double>(widen(value)), counts[i]);
    }
  });
}

Tally Measurer::of_counts(std::span<const std::uint64_t> counts, std::size_t stride) const {
  Tally tally;
  if (!reduction_.lists) tally.reserve_counts(reduction_.slots() * reduction_.channels);
  if (reduction_.sums != Sums::none) tally.reserve_moments(reduction_.channels);
  Buffer levels, marks, values;
  std::vector<std::uint64_t> occurrences;
  for (int channel = 0; channel < reduction_.channels; ++channel) {
    const int source = sources_[channel];
    if (source < 0) continue;
    occurrences.clear();
    visit_dtype(map_.level_type(), [&]<class T>(T) {
      if constexpr (std::is_integral_v<T> && sizeof(T) <= 2) {
        constexpr std::size_t kLevels = std::size_t{1} << 8 * sizeof(T);
        T* const occurring = levels.reserve<T>(kLevels * sizeof(T));
        for (std::size_t key = 0; key < kLevels; ++key) {
          const std::uint64_t count = counts[source * stride + key];
          if (count == 0) continue;
          occurring[occurrences.size()] = element_of_key<T>(static_cast<KeyOf<T>>(key));
          occurrences.push_back(count);
        }
      }
    });
    const std::size_t size = occurrences.size();
    add_counted(map_.values_of({levels.data(), size}, source, clear_marks(marks, size), values),
                occurrences, channel, tally);
  }
  if (reduction_.sums == Sums::sum) tally.sum = std::exchange(tally.moments, {}).front().sum;
  return tally;
}

Tally Measurer::of_levels(std::span<const std::uint32_t> counts) const {
  const std::vector<std::uint64_t> wide(counts.begin(), counts.end());
  return complete(of_counts(wide, 256), 0);
}

std::size_t Measurer::result_bytes() const {
  const std::size_t moments = reduction_.sums == Sums::moments ? sizeof(Moments) : 0;
  const std::size_t slots = reduction_.slots() + counting_.slots();
  return sizeof(Tally) + (slots * sizeof(std::uint64_t) + moments) * map_.sources().size();
}

}  // namespace grayhound::engine
