// What the CPU's reductions along axes share. They copy the elements of a few neighbouring results,
// which is a strip, to a buffer in L1. There the elements of each result are neighbours whatever
// their strides were, and a RunningSums takes them.
#pragma once

#include <algorithm>
#include <span>

#include "cpu/axes.hpp"

namespace grayhound::cpu {

// The buffer has this many elements of each result.
inline constexpr std::size_t kStripPixels = 256;
// This many neighbouring results are copied together, so that each cache line is read once.
inline constexpr std::size_t kStrip = 16;
// The padding keeps a strip's results from competing for the same sets of the cache.
inline constexpr std::size_t kStripStride = kStripPixels + 16;
inline constexpr std::size_t kCacheLine = 64;
// Rows are fetched this many bytes ahead, so that they arrive while earlier blocks are added.
inline constexpr std::size_t kRowLead = 2048;

template <class Value, bool Squares>
using AddValues = void(std::span<Value>, RunningSums<Value, Squares>&, Spill<Value, Squares>&);

/// Gives RunningSums::add for any number of values, compiled for the current SIMD target.
template <class Value, bool Squares>
AddValues<Value, Squares>* value_adder();

/// Copies four pixels of four neighbouring results, whose elements have four bytes.
void transpose_four(const std::byte* from, std::ptrdiff_t step, auto* to) {
  using Four = float __attribute__((vector_size(16)));
  Four pixels[4];
  for (int i = 0; i < 4; ++i) std::memcpy(&pixels[i], from + i * step, sizeof(Four));
  const Four pairs[] = {__builtin_shufflevector(pixels[0], pixels[1], 0, 4, 1, 5),
                        __builtin_shufflevector(pixels[2], pixels[3], 0, 4, 1, 5),
                        __builtin_shufflevector(pixels[0], pixels[1], 2, 6, 3, 7),
                        __builtin_shufflevector(pixels[2], pixels[3], 2, 6, 3, 7)};
  const Four results[] = {__builtin_shufflevector(pairs[0], pairs[1], 0, 1, 4, 5),
                          __builtin_shufflevector(pairs[0], pairs[1], 2, 3, 6, 7),
                          __builtin_shufflevector(pairs[2], pairs[3], 0, 1, 4, 5),
                          __builtin_shufflevector(pairs[2], pairs[3], 2, 3, 6, 7)};
  for (int i = 0; i < 4; ++i) std::memcpy(to + i * kStripStride, &results[i], sizeof(Four));
}

/// Copies the pixels from `first` to `end` of the results that start at `starts`.
template <class T, class Value = Addend<T>>
void copy_strip(const IndexSpace& pixels, std::span<const std::byte* const> starts,
                std::size_t first, std::size_t end, Value* to) {
  const std::ptrdiff_t step = pixels.inner().stride;
  const bool whole_strip =
      starts.size() == kStrip && std::ranges::adjacent_find(starts, [](auto* left, auto* right) {
                                   return right != left + sizeof(T);
                                 }) == starts.end();
  pixels.for_each_run(first, end, [&](std::ptrdiff_t offset, std::size_t index, std::size_t count) {
    Value* const out = to + (index - first);
    if (whole_strip) {
      const std::byte* from = starts[0] + offset;
      std::size_t i = 0;
      if constexpr (std::is_same_v<T, Value> && sizeof(T) == 4) {
        for (; i + 4 <= count; i += 4, from += 4 * step) {
          for (std::size_t j = 0; j < kStrip; j += 4)
            transpose_four(from + j * sizeof(T), step, out + j * kStripStride + i);
        }
      }
      for (; i < count; ++i, from += step) {
        for (std::size_t j = 0; j < kStrip; ++j)
          out[j * kStripStride + i] = static_cast<Value>(load_addend<T>(from + j * sizeof(T)));
      }
      return;
    }
    for (std::size_t j = 0; j < starts.size(); ++j) {
      const std::byte* const from = starts[j] + offset;
      Value* const row = out + j * kStripStride;
      if (step == sizeof(T)) {
        for (std::size_t i = 0; i < count * sizeof(T); i += kCacheLine)
          __builtin_prefetch(from + kRowLead + i, 0, 2);
        for (std::size_t i = 0; i < count; ++i)
          row[i] = static_cast<Value>(load_addend<T>(from + i * sizeof(T)));
      } else {
        for (std::size_t i = 0; i < count; ++i)
          row[i] = static_cast<Value>(load_addend<T>(from + static_cast<std::ptrdiff_t>(i) * step));
      }
    }
  });
}

/// Adds the sums of `elements` elements to `total`, and carries its limbs. The spill is used up.
template <class Value, bool Squares>
void add_to_total(const RunningSums<Value, Squares>& sums, Spill<Value, Squares>& spill,
                  std::int64_t elements, Moments& total) {
  spill.add(sums.window);
  const Survey<Value>& survey = sums.survey;
  for (int i = 0; i < spill.kLimbs; ++i)
    total.sum.limbs[spill.kFirstLimb + i] += spill.limbs.sum[i];
  total.sum.carry();
  total.sum.count += elements;
  total.sum.nans += survey.nans;
  total.sum.positive_infinities += survey.positive_infinities;
  total.sum.negative_infinities += survey.negative_infinities;
  if constexpr (Squares) {
    for (int i = 0; i < 2 * spill.kLimbs; ++i)
      total.squares.limbs[2 * spill.kFirstLimb + i] += spill.limbs.squares[i];
    total.squares.carry();
    if (survey.least <= survey.greatest)
      total.include(value_of_key<Value>(survey.least), value_of_key<Value>(survey.greatest));
  }
}

}  // namespace grayhound::cpu
