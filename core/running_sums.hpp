// The exact sums of one result while its elements are read, on the CPU or the GPU. Most elements go
// to a Window, which RunningSums lays over the largest ones so far. The rest go to a Spill, which
// has room for every exponent of the type but is slower: the elements far below the window, and the
// window's own contents when it moves or fills up. figures.hpp turns the two into the result.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <type_traits>

#include "core/accumulator.hpp"
#include "core/window.hpp"

namespace grayhound {

/// Those limbs of an Accumulator and a SquareSum that the sums of 2^63 Values can reach.
template <class Value, bool Squares>
struct Spill {
  static constexpr int kUnitLimb = Accumulator::kUnitBit / 32;
  static constexpr int kFirstLimb = std::is_integral_v<Value> ? kUnitLimb
                                    : sizeof(Value) == 4      ? kUnitLimb - 5
                                                              : 0;
  static constexpr int kLimbs = std::is_integral_v<Value> ? 5
                                : sizeof(Value) == 4      ? 13
                                                          : Accumulator::kLimbs;
  /// The exponent of the last place.
  static constexpr int kUnit = 32 * (kFirstLimb - kUnitLimb);

  bool used = false;
  /// These are cleared at the first use, since most results need none.
  LimbSums<kLimbs, Squares> limbs;

  // NOLINTNEXTLINE(modernize-use-equals-default): a defaulted one would let `{}` clear the limbs.
  GRAYHOUND_SHARED Spill() {}

  GRAYHOUND_SHARED void use() {
    if (!used) limbs = {};
    used = true;
  }

  /// Call carry() at least once in 2^28 additions.
  GRAYHOUND_SHARED_COLD void add(Window<Value, Squares> window) {
    use();
    const auto other = window.limbs();
    const int position = window.unit - kUnit;
    add_shifted(other.sum, position, [&](int i, std::int64_t piece) { limbs.sum[i] += piece; });
    if constexpr (Squares) {
      add_shifted(other.squares, 2 * position,
                  [&](int i, std::int64_t piece) { limbs.squares[i] += piece; });
    }
  }

  GRAYHOUND_SHARED_COLD void carry() {
    carry_limbs(limbs.sum);
    carry_limbs(limbs.squares);
  }
};

/// What is known of some elements besides their sums.
template <class Value>
struct Survey {
  std::int64_t nans = 0;
  std::int64_t positive_infinities = 0;
  std::int64_t negative_infinities = 0;
  /// The keys (ordered_key.hpp) of the least and the greatest finite element.
  KeyOf<Value> least = std::numeric_limits<KeyOf<Value>>::max();
  KeyOf<Value> greatest = 0;

  [[nodiscard]] GRAYHOUND_SHARED std::int64_t not_finite() const {
    return nans + positive_infinities + negative_infinities;
  }
};

/// Stands for the threads that share a result and so want the same window, where there is only one.
struct LoneThread {
  [[nodiscard]] GRAYHOUND_SHARED static bool any(bool own) { return own; }
  [[nodiscard]] GRAYHOUND_SHARED static std::uint32_t max(std::uint32_t own) { return own; }
};

/// The Spill is an object apart, because on a GPU its limbs would pull the rest out of registers.
/// The extremes are kept only with Squares.
template <class Value, bool Squares>
class RunningSums {
 public:
  using Sums = Window<Value, Squares>;
  using Values = std::span<Value>;
  using OwnSpill = Spill<Value, Squares>;

  Sums window;
  Survey<Value> survey;

  /// Takes up to Window::kMostAtOnce values, and may overwrite them. Those from `valid` on are
  /// zeros that only pad the span. Call spill_window() at least once in Window::kMostHeld values.
  template <std::size_t Extent>
  GRAYHOUND_SHARED void add(std::span<Value, Extent> values, std::size_t valid,
                            Spill<Value, Squares>& spill, const auto& threads) {
    if constexpr (std::is_integral_v<Value>) {
      add_extremes<false>(values, valid);
    } else {
      Magnitudes found = magnitudes_of(values);
      if (found.largest < kInfinity) {
        add_extremes<false>(values, valid);
      } else {
        add_extremes<true>(values, valid);
        take_out_not_finite(values);
        found = magnitudes_of(values);
      }
      if (threads.any(found.largest > reach_.largest))
        move_window(threads.max(found.largest), spill);
      if (found.largest > reach_.largest || found.below_smallest < reach_.below_smallest)
        take_out_strays(values, spill);
    }
    window.add(values);
  }

  GRAYHOUND_SHARED void spill_window(Spill<Value, Squares>& spill) {
    spill.add(window);
    spill.carry();
    window = {window.unit};
  }

 private:
  using Limits = std::numeric_limits<Value>;
  using Key = KeyOf<Value>;

  /// A magnitude is a float's top 32 bits without the sign, and this many of those are mantissa.
  static constexpr int kFraction = sizeof(Value) == 4 ? 23 : 20;
  static constexpr int kBias = Limits::max_exponent - 1;
  static constexpr std::uint32_t kInfinity = std::uint32_t{2 * kBias + 1} << kFraction;
  /// The window has room for elements this many binades above the largest so far.
  static constexpr int kHeadroom = 8;
  static constexpr int kLowestUnit = Limits::min_exponent - Limits::digits;
  /// Up to this unit, the constant that cuts the top digit is finite.
  static constexpr int kHighestUnit =
      kBias - kFractionBits<Value> - Sums::kBits + Sums::kDigitBits - 1;

  struct Magnitudes {
    std::uint32_t largest = 0;
    /// One less than the smallest, so that zero wraps to the top and is never the smallest.
    std::uint32_t below_smallest = ~0U;
  };

  GRAYHOUND_SHARED static std::uint32_t magnitude_of(Value value) {
    const auto bits = bits_as<KeyOf<Value>>(value) & ~kSignBit<Value>;
    if constexpr (sizeof(Value) == 4) return bits;
    // The lowest bit stands for the lower word, so that only zero gives 0.
    return static_cast<std::uint32_t>((std::uint64_t{bits} >> 32U) |
                                      (static_cast<std::uint32_t>(bits) != 0 ? 1U : 0U));
  }

  /// A mask stands in for the branch, which would keep a loop from vectorising.
  GRAYHOUND_SHARED static Value zero_unless(bool keep, Value value) {
    return bits_as<Value>(bits_as<KeyOf<Value>>(value) & (keep ? ~KeyOf<Value>{0} : 0));
  }

  GRAYHOUND_SHARED static Magnitudes magnitudes_of(auto values) {
    std::uint32_t largest = 0, below_smallest = ~0U;
    GRAYHOUND_UNROLL
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::uint32_t magnitude = magnitude_of(values[i]);
      largest = magnitude > largest ? magnitude : largest;
      below_smallest = magnitude - 1 < below_smallest ? magnitude - 1 : below_smallest;
    }
    return {largest, below_smallest};
  }

  template <bool Screened>
  GRAYHOUND_SHARED void add_extremes(auto values, std::size_t valid) {
    if constexpr (Squares) {
      Key least = survey.least, greatest = survey.greatest;
      // On a GPU the length must be a constant, and on the CPU the loop must have no second test.
      const bool fixed = values.extent != std::dynamic_extent;
      GRAYHOUND_UNROLL
      for (std::size_t i = 0; i < (fixed ? values.size() : valid); ++i) {
        const bool counts = (!fixed || i < valid) && (!Screened || is_finite(values[i]));
        const Key key = key_of(values[i]), mask = counts ? ~Key{0} : 0;
        least = (key | ~mask) < least ? key | ~mask : least;
        greatest = (key & mask) > greatest ? key & mask : greatest;
      }
      survey.least = least;
      survey.greatest = greatest;
    }
  }

  GRAYHOUND_SHARED void take_out_not_finite(auto values) {
    int all = 0, positive = 0, negative = 0;
    GRAYHOUND_UNROLL
    for (std::size_t i = 0; i < values.size(); ++i) {
      const bool finite = is_finite(values[i]);
      all += finite ? 0 : 1;
      positive += bits_as<Key>(values[i]) == bits_as<Key>(Limits::infinity()) ? 1 : 0;
      negative += bits_as<Key>(values[i]) == bits_as<Key>(-Limits::infinity()) ? 1 : 0;
      values[i] = zero_unless(finite, values[i]);
    }
    survey.nans += all - positive - negative;
    survey.positive_infinities += positive;
    survey.negative_infinities += negative;
  }

  /// The unit of a window that holds this magnitude, and `room` binades above it.
  GRAYHOUND_SHARED static int unit_for(std::uint32_t largest, int room) {
    const int unit = static_cast<int>(largest >> kFraction) - kBias + 1 + room - Sums::kBits;
    return unit < kLowestUnit ? kLowestUnit : unit;
  }

  /// The magnitudes that a window with this unit holds.
  GRAYHOUND_SHARED static Magnitudes reach_of(int unit) {
    const auto below = [](int exponent) {
      return (static_cast<std::uint32_t>(exponent + kBias) << kFraction) - 1;
    };
    return {below(unit + Sums::kBits), unit > kLowestUnit ? below(unit + kFractionBits<Value>) : 0};
  }

  GRAYHOUND_SHARED static bool holds(Magnitudes reach, Value value) {
    const std::uint32_t magnitude = magnitude_of(value);
    return (magnitude <= reach.largest) & (magnitude - 1 >= reach.below_smallest);
  }

  GRAYHOUND_SHARED void move_window(std::uint32_t largest, Spill<Value, Squares>& spill) {
    if (largest <= reach_.largest) return;
    int unit = unit_for(largest, kHeadroom);
    unit = unit > kHighestUnit ? kHighestUnit : unit;
    if (unit != window.unit && !window.is_zero()) spill_window(spill);
    window.unit = unit;
    reach_ = reach_of(unit);
  }

  /// Moves the values that the window does not hold to the spill.
  template <std::size_t Extent>
  GRAYHOUND_SHARED void take_out_strays(std::span<Value, Extent> values,
                                        Spill<Value, Squares>& spill) const {
    Value strays[std::min(Extent, std::size_t{Sums::kMostAtOnce})];
    const Magnitudes kept = reach_;
    GRAYHOUND_UNROLL
    for (std::size_t i = 0; i < values.size(); ++i) {
      strays[i] = zero_unless(!holds(kept, values[i]), values[i]);
      values[i] = zero_unless(holds(kept, values[i]), values[i]);
    }
    add_strays(std::span<Value, Extent>(strays, values.size()), spill);
  }

  /// Adds values through windows of their own, from the largest down. Each of those takes one pass,
  /// which costs less than adding its values to limbs one by one.
  template <std::size_t Extent>
  GRAYHOUND_COLD_ON_GPU static void add_strays(std::span<Value, Extent> strays,
                                               Spill<Value, Squares>& spill) {
    // A GPU can keep a copy in registers, because the spill cannot overlap it.
    Value memory[2][std::min(Extent, std::size_t{Sums::kMostAtOnce})];
    const std::span<Value, Extent> left(memory[0], strays.size()), part(memory[1], strays.size());
    GRAYHOUND_UNROLL
    for (std::size_t i = 0; i < left.size(); ++i) left[i] = strays[i];
    for (std::uint32_t largest = magnitudes_of(left).largest; largest != 0;
         largest = magnitudes_of(left).largest) {
      const int unit = unit_for(largest, 0);
      const Magnitudes reach = reach_of(unit);
      // The very largest floats are scaled down while they are cut into digits.
      const int lowered = unit > kHighestUnit ? 32 : 0;
      const Value scale = lowered > 0 ? 0x1p-32F : 1;
      GRAYHOUND_UNROLL
      for (std::size_t i = 0; i < left.size(); ++i) {
        part[i] = zero_unless(holds(reach, left[i]), left[i]) * scale;
        left[i] = zero_unless(!holds(reach, left[i]), left[i]);
      }
      Sums other{unit - lowered};
      other.add(part);
      other.unit = unit;
      spill.add(other);
    }
  }

  /// The window holds the magnitudes above `below_smallest` and up to `largest`, and zero.
  Magnitudes reach_{0, 0};
};

}  // namespace grayhound
