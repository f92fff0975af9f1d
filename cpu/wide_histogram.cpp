#include "cpu/wide_histogram.hpp"

#include <algorithm>
#include <limits>

#include "core/dispatch.hpp"
#include "cpu/kernels.hpp"

// Highway compiles the rest of this file once for each SIMD target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/wide_histogram.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// Histograms by bin and by digit. Vectors find the slots of a block, and a plain loop counts them.
HWY_BEFORE_NAMESPACE();
namespace grayhound::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t kBlock = 512;
// A whole number of vectors on every target.
constexpr std::size_t kGroup = 16;

/// Calls `count(channel, elements, size)` for blocks of one channel each.
template <class T>
void for_each_block(const T* data, std::size_t pixels, int channels, const auto& count) {
  T plane[kBlock];
  for (std::size_t done = 0; done < pixels; done += kBlock) {
    const std::size_t size = std::min(kBlock, pixels - done);
    const T* const block = data + done * channels;
    for (std::size_t i = 0; i < kBlock; i += 64 / sizeof(T)) __builtin_prefetch(block + kBlock + i);
    for (int channel = 0; channel < channels; ++channel) {
      for (std::size_t i = 0; i < size && channels > 1; ++i)
        plane[i] = block[i * channels + channel];
      count(channel, channels > 1 ? plane : block, size);
    }
  }
}

/// A value's place is its distance from the range's start, in bins. Where that is too near an edge
/// to be sure of, the edges decide.
template <class T>
void count_bins(const BinRule& rule, const T* elements, std::size_t size, std::uint64_t* counts) {
  using Limits = std::numeric_limits<double>;
  const hn::CappedTag<double, kGroup> doubles;
  const hn::Rebind<std::int32_t, decltype(doubles)> integers;
  const double error =
      Limits::epsilon() * std::max(-rule.range.low, rule.range.high) + Limits::denorm_min();
  const auto doubt =
      hn::Set(doubles, std::isnormal(rule.bins_per_unit) ? 16 * error * rule.bins_per_unit : 1);
  const auto low = hn::Set(doubles, rule.range.low), scale = hn::Set(doubles, rule.bins_per_unit);
  const auto bins = hn::Set(doubles, rule.bins);
  HWY_ALIGN double values[kBlock];
  HWY_ALIGN std::int32_t slots[kBlock];
  for (std::size_t i = 0; i < size; ++i) values[i] = static_cast<double>(elements[i]);
  std::fill(values + size, values + divide_up(size, kGroup) * kGroup, 0);
  for (std::size_t i = 0; i < size; i += hn::Lanes(doubles)) {
    const auto place = hn::Mul(hn::Sub(hn::Load(doubles, values + i), low), scale);
    const auto least = hn::Floor(hn::Sub(place, doubt));
    auto slot = hn::IfThenElse(hn::Ge(least, bins), hn::Set(doubles, rule.bins + kAbove), least);
    slot = hn::IfThenElse(hn::Lt(least, hn::Zero(doubles)), hn::Set(doubles, rule.bins + kBelow),
                          slot);
    // The difference is NaN for a value that is not finite.
    const auto is_sure = hn::Lt(hn::Sub(hn::Add(place, doubt), least), hn::Set(doubles, 1));
    hn::StoreU(hn::DemoteTo(integers, hn::IfThenElse(is_sure, slot, hn::Set(doubles, -1))),
               integers, slots + i);
  }
  for (std::size_t i = 0; i < size; ++i)
    ++counts[slots[i] >= 0 ? slots[i] : slot_of(elements[i], rule)];
}

template <class T>
void count_digits(DigitRule rule, int channel, const T* elements, std::size_t size,
                  std::uint64_t* counts) {
  // Past this many prefixes, a search for each element is quicker than trying them all.
  constexpr std::uint32_t kMostPrefixes = 24;
  using Word = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  HWY_ALIGN std::uint32_t slots[kBlock];
  std::fill_n(slots, divide_up(size, kGroup) * kGroup, kNoSlot);
  if (rule.as_doubles || rule.prefix_count > kMostPrefixes) {
    for (std::size_t i = 0; i < size; ++i) slots[i] = slot_of(elements[i], channel, rule);
  } else {
    // A key's prefix and digit, and all ones for an element that is not finite.
    Word heads[kBlock], excluded[kBlock];
    for (std::size_t i = 0; i < size; ++i) {
      heads[i] = Word{key_of(elements[i])} >> rule.shift;
      excluded[i] = is_finite(elements[i]) ? 0 : ~Word{0};
    }
    const std::uint64_t* const prefixes = rule.prefixes + std::size_t{rule.prefix_count} * channel;
    for (std::uint32_t index = rule.prefix_count; index-- > 0;) {
      const auto first = static_cast<Word>(prefixes[index] << rule.bits);
      for (std::size_t i = 0; i < size; ++i) {
        const Word digit = (heads[i] - first) | excluded[i];
        slots[i] = digit >> rule.bits == 0 ? static_cast<std::uint32_t>(index << rule.bits | digit)
                                           : slots[i];
      }
    }
  }
  const hn::CappedTag<std::uint32_t, kGroup> words;
  for (std::size_t i = 0; i < size; i += hn::Lanes(words)) {
    // After the first reading, few elements have a slot.
    if (hn::AllTrue(words, hn::Eq(hn::Load(words, slots + i), hn::Set(words, kNoSlot)))) continue;
    for (std::size_t j = 0; j < hn::Lanes(words); ++j) {
      if (slots[i + j] != kNoSlot) ++counts[slots[i + j]];
    }
  }
}

void count_wide_on_target(const Binning& binning, int channels, const void* data,
                          std::size_t pixels, std::uint64_t* slots) {
  visit_dtype(binning.type(), [&, rule = binning.rule()]<class T>(T) {
    if constexpr (sizeof(T) > 2) {
      for_each_block(static_cast<const T*>(data), pixels, channels,
                     [&](int channel, const T* block, std::size_t size) {
                       count_bins(rule, block, size, slots + channel * binning.slots());
                     });
    }
  });
}

void count_digits_on_target(DType type, const DigitRule& rule, int channels, const void* data,
                            std::size_t pixels, std::uint64_t* slots) {
  visit_dtype(type, [&]<class T>(T) {
    for_each_block(static_cast<const T*>(data), pixels, channels,
                   [&](int channel, const T* block, std::size_t size) {
                     count_digits(rule, channel, block, size,
                                  slots + std::size_t{rule.slots()} * channel);
                   });
  });
}

}  // namespace
}  // namespace grayhound::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grayhound::cpu {

void count_wide(const Binning& binning, int channels, const void* data, std::size_t pixels,
                std::uint64_t* slots) {
  GRAYHOUND_DISPATCH(count_wide_on_target)(binning, channels, data, pixels, slots);
}

void count_digits(DType type, const DigitRule& rule, int channels, const void* data,
                  std::size_t pixels, std::uint64_t* slots) {
  GRAYHOUND_DISPATCH(count_digits_on_target)(type, rule, channels, data, pixels, slots);
}

}  // namespace grayhound::cpu
#endif
