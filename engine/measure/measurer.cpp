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

std::uint32_t slot_of_opaque(const Binning& binning) {
  return visit_dtype(binning.type(),
                     [&]<class T>(T) { return slot_of(opaque_sample<T>(), binning.rule()); });
}

}  // namespace

Measurer::Measurer(const ValueMap& map, const Measure& measure,
                   std::optional<std::uint64_t> entries)
    : map_(map), fills_(map.fills()), nan_is_fill_(fills_.take_nan()), sources_(map.sources()) {
  reduction_.spec.type = map.type();
  reduction_.sums = measure.sums;
  if (measure.binnings != nullptr) reduction_.binning = &measure.binnings->of(map.type());
  if (measure.leading_digits && map.channels() <= Selection::kMostLeadingChannels)
    reduction_.digits = Selection::leading_digits(map.type());
  const bool splits = sources_.size() > 1;
  if (measure.selection != nullptr) {
    // Each channel of the result has its own prefixes, even where one gray channel feeds three.
    reduction_.digits = measure.selection->rule();
    sources_.resize(measure.selection->channels(), -1);
    by_channel_ = splits;
  } else {
    sources_.resize(map.channels());
    std::iota(sources_.begin(), sources_.end(), 0);
    needs_arranging_ = splits;
  }
  reduction_.channels = static_cast<int>(sources_.size());
  if (reduction_.slots() == 0) reduction_.spec = fills_.take_one();
  if (fills_.empty()) reduction_.gray = map.gray();
  by_channel_ = by_channel_ || (map.channels() > 1 && !fills_.empty());
  const std::size_t slots = reduction_.slots();
  reduction_.lists = measure.may_list && slots > kMostTabledSlots && entries &&
                     *entries < slots / 2 &&
                     slots * map.sources().size() <= std::numeric_limits<std::uint32_t>::max();
}

void Measurer::add(Values items, Worker& worker, Backend& offered) const {
  Backend& backend = reduction_.lists ? worker.cpu() : offered;
  if (reduction_.sums == Sums::none && reduction_.slots() == 0) return;
  Values values = map_.unpack(map_.drop_pixels(items, worker), worker);
  if (values.count == 0) return;
  if (const auto gray = map_.gray(); gray && !reduction_.gray)
    values.data = backend.gray(*gray, values.data, values.count);
  if (!by_channel_) {
    values = fills_.remove_from(values, worker.scratch);
    if (values.count > 0) backend.reduce(reduction_, values.data, values.count, {});
    return;
  }
  std::byte* const plane = worker.scratch.reserve(values.count * size_of(map_.type()));
  for (int channel = 0; channel < reduction_.channels; ++channel) {
    if (sources_[channel] < 0) continue;
    cpu::gather(map_.type(), values.data, values.count, map_.channels(), sources_[channel], plane);
    const Values kept = fills_.remove_from({plane, values.count}, worker.kept);
    if (kept.count > 0) backend.reduce(reduction_, kept.data, kept.count, channel);
  }
}

Tally Measurer::finish(Tally collected) const {
  const std::size_t all_slots = reduction_.slots() * reduction_.channels;
  if (reduction_.lists) {
    collected.listed_slots = all_slots;
  } else {
    collected.reserve_counts(all_slots);
  }
  if (reduction_.sums == Sums::moments) collected.reserve_moments(reduction_.channels);
  if (nan_is_fill_) {
    Accumulator& sum = collected.moments.empty() ? collected.sum : collected.moments[0].sum;
    sum.count -= std::exchange(sum.nans, 0);
    const std::size_t nan_slot = reduction_.slots() - kOutsideSlots + kNan;
    std::erase_if(collected.listed, [&](SlotCount entry) { return entry.slot == nan_slot; });
    if (reduction_.binning != nullptr && !reduction_.lists) collected.counts[nan_slot] = 0;
  }
  if (needs_arranging_) collected = arranged(collected);
  collected.origin = map_.origin();
  return collected;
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

std::vector<Tally> Measurer::of_rows(const std::byte* data, Rows rows, std::size_t item_bytes,
                                     Worker& worker, Backend& backend) const {
  std::vector<Tally> tallies;
  if (fills_.empty() && !map_.drops_pixels() && !by_channel_) {
    const Values values = map_.unpack({data, rows.count * rows.pixels}, worker);
    tallies = backend.reduce_rows(reduction_, values.data, rows);
  } else {
    for (std::size_t row = 0; row < rows.count; ++row) {
      add({data + row * rows.pixels * item_bytes, rows.pixels}, worker, backend);
      tallies.push_back(backend.collect());
    }
  }
  for (Tally& tally : tallies) tally = finish(std::move(tally));
  return tallies;
}

Tally Measurer::of_levels(std::span<const std::uint32_t> counts) const {
  Tally tally;
  if (!reduction_.lists) tally.reserve_counts(reduction_.slots() * reduction_.channels);
  if (reduction_.sums != Sums::none) tally.reserve_moments(reduction_.channels);
  for (int channel = 0; channel < reduction_.channels; ++channel) {
    for (int level = 0; level < 256 && sources_[channel] >= 0; ++level) {
      const std::uint32_t count = counts[sources_[channel] * 256 + level];
      const std::uint32_t slot =
          reduction_.binning != nullptr ? reduction_.binning->slot_by_pattern()[level]
          : reduction_.digits
              ? slot_of(static_cast<std::uint8_t>(level), channel, *reduction_.digits)
              : kNoSlot;
      if (slot != kNoSlot) add_count(tally, channel * reduction_.slots() + slot, count);
      if (reduction_.sums != Sums::none) tally.moments[channel].add(level, count);
    }
  }
  if (reduction_.sums == Sums::sum) tally.sum = std::exchange(tally.moments, {}).front().sum;
  return finish(std::move(tally));
}

std::size_t Measurer::result_bytes() const {
  const std::size_t moments = reduction_.sums == Sums::moments ? sizeof(Moments) : 0;
  return sizeof(Tally) +
         (reduction_.slots() * sizeof(std::uint64_t) + moments) * map_.sources().size();
}

}  // namespace grayhound::engine
