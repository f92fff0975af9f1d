#pragma once

#include <type_traits>

#include "core/moments.hpp"
#include "gpu/digit_table.cuh"

// A thread's exact sum of finite values, and of their squares if those are wanted. An adder names
// its block's Tables, takes values in `add`, and leaves all it holds in the tables in `flush`.
namespace grayhound::gpu {

/// Where the sums' digits lie. Squares of numbers in row r of the one lie in row r of the other.
template <int FirstBit, int SumGroups, int SquareGroups, int Columns, bool Squares>
struct SumTables {
  DigitTable<int, FirstBit, 8, SumGroups, Columns> sum;
  DigitTable<unsigned, 2 * FirstBit, 16, Squares ? SquareGroups : 1, Columns> squares;

  /// The margin is for a thread's share of the ragged ends.
  static constexpr std::size_t kMostPerThread = decltype(sum)::kMostAddsPerThread - 32;
};

template <class T, bool Squares>
class IntegerAdder {
 public:
  using Tables = SumTables<Accumulator::kUnitBit, 3, 6, 32, Squares>;
  static constexpr std::size_t kMostPerThread = 1 << 20;

  template <int N>
  __device__ void add(const T (&values)[N], Tables&) {
    std::conditional_t<sizeof(T) <= 2, std::int32_t, std::int64_t> low = 0;
    std::conditional_t<sizeof(T) == 1, std::uint32_t, std::uint64_t> short_squares = 0;
#pragma unroll
    for (const T value : values) {
      if constexpr (sizeof(T) == 8) {
        low += value & 0xffffffff;
        high_ += value >> 32;
      } else {
        low += value;
      }
      if constexpr (Squares && sizeof(T) <= 2) {
        short_squares += static_cast<std::uint32_t>(value) * static_cast<std::uint32_t>(value);
      } else if constexpr (Squares) {
        add_square(value);
      }
    }
    low_ += low;
    squares_[0] += short_squares;
  }

  __device__ void flush(Tables& tables) {
    tables.sum.add(0, low_);
    if constexpr (sizeof(T) == 8) tables.sum.add(4, high_);
    if constexpr (Squares) tables.squares.add(0, squares_[0]);
    if constexpr (Squares && sizeof(T) == 8) {
      tables.squares.add(2, 2 * squares_[1]);
      tables.squares.add(4, squares_[2]);
    }
  }

 private:
  __device__ void add_square(T value) {
    KeyOf<T> magnitude = value;
    if constexpr (std::is_signed_v<T>) magnitude = value < 0 ? 0 - magnitude : magnitude;
    const std::uint64_t low = magnitude & 0xffffffff;
    squares_[0] += low * low;
    if constexpr (sizeof(T) == 8) {
      squares_[1] += (magnitude >> 32) * low;
      squares_[2] += (magnitude >> 32) * (magnitude >> 32);
    }
  }

  std::int64_t low_ = 0, high_ = 0;
  __uint128_t squares_[3] = {};
};

template <bool Squares>
class DoubleAdder {
 public:
  // Two tables of 32 columns would not fit the shared memory that every card grants.
  using Tables = SumTables<0, 66, 133, Squares ? 16 : 32, Squares>;
  static constexpr std::size_t kMostPerThread = Tables::kMostPerThread;

  template <int N>
  __device__ void add(const double (&values)[N], Tables& tables) {
#pragma unroll
    for (const double value : values) {
      const Decomposed parts = decompose(value);
      const unsigned bit = parts.exponent + Accumulator::kUnitBit;
      const std::int64_t number = parts.mantissa << bit % 8;
      tables.sum.add(bit / 8, number);
      if constexpr (Squares)
        tables.squares.add(bit / 8, static_cast<__uint128_t>(__int128_t{number} * number));
    }
  }

  __device__ void flush(Tables&) {}
};

/// For f32 and the narrower floats. Adding 1.5 times a large power of two rounds a float to a fixed
/// place, and leaves an integer in the sum's bits. That needs no FP64, which is slow on most cards.
///
/// `Windowed` keeps a fixed-point number in registers, laid over the largest values so far. Only
/// vectors that do not fit it then go to the tables.
template <bool Squares, bool Windowed>
class FloatAdder {
 public:
  static constexpr int kLeastExponent = -150;
  using Tables = SumTables<Accumulator::kUnitBit + kLeastExponent, 9, 19, 32, Squares>;
  static constexpr std::size_t kMostPerThread = Tables::kMostPerThread;

  template <int N>
  __device__ void add(const float (&values)[N], Tables& tables) {
    if (Windowed && N > 1 && add_in_window(values)) return;
    float largest = 0;
#pragma unroll
    for (const float value : values) {
      add_in_tables(value, tables);
      largest = fmaxf(largest, fabsf(value));
    }
    if (Windowed && N > 1 && largest >= top() && unit_ < kHighestUnit) {
      flush(tables);
      // Room above for values a few times as large.
      unit_ = min((__float_as_int(largest) >> 23) - 127 + 3 - 2 * kHalf, kHighestUnit);
    }
  }

  __device__ void flush(Tables& tables) {
    if (!Windowed) return;
    const unsigned bit = unit_ - kLeastExponent;
    tables.sum.add(bit / 8, sum_ << bit % 8);
    if constexpr (Squares) {
      const __int128_t squares =
          (__int128_t{highs_} << 2 * kHalf) + (__int128_t{crosses_} << (kHalf + 1)) + lows_;
      tables.squares.add(bit / 8, static_cast<__uint128_t>(squares) << 2 * (bit % 8));
    }
    sum_ = highs_ = crosses_ = lows_ = 0;
  }

 private:
  /// The window has two halves of this many bits.
  static constexpr int kHalf = 22;
  static constexpr int kHighestUnit = 81;

  /// Rounds to multiples of 2^unit.
  __device__ static float rounder(int unit) { return __int_as_float((unit + 150) << 23 | 1 << 22); }

  __device__ float top() const { return __int_as_float((unit_ + 2 * kHalf + 127) << 23); }

  /// The top five bits of the exponent pick the row, in whose unit the value has 31 bits.
  __device__ static void add_in_tables(float value, Tables& tables) {
    const unsigned exponent = __float_as_uint(value) & 0x7c000000;
    const float scale = __uint_as_float(0x7f000000 - exponent);
    const float upper = fmaf(value, scale, rounder(-7));
    const float lower = fmaf(value, scale, rounder(-7) - upper) + rounder(-23);
    const int high = __float_as_int(upper) - __float_as_int(rounder(-7));
    const int low = __float_as_int(lower) - __float_as_int(rounder(-23));
    tables.sum.add_digit(exponent >> 26, 0, low);
    tables.sum.add_digit(exponent >> 26, 1, high);
    if constexpr (Squares) {
      const auto number = static_cast<int>((static_cast<unsigned>(high) << 16) + low);
      tables.squares.add(exponent >> 26, static_cast<std::uint64_t>(std::int64_t{number} * number));
    }
  }

  /// Adds all of the values, or none if one does not fit.
  template <int N>
  __device__ bool add_in_window(const float (&values)[N]) {
    const float to_high = rounder(unit_ + kHalf);
    const float to_low = rounder(unit_);
    int high[N], low[N];
    bool fits = true;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const float upper = values[i] + to_high;
      const float rest = values[i] - (upper - to_high);
      const float lower = rest + to_low;
      fits &= (fabsf(values[i]) < top()) & (lower - to_low == rest);
      high[i] = __float_as_uint(upper) - __float_as_uint(to_high);
      low[i] = __float_as_uint(lower) - __float_as_uint(to_low);
    }
    if (!fits) return false;
    int high_sum = 0, low_sum = 0;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      high_sum += high[i];
      low_sum += low[i];
      if constexpr (Squares) {
        highs_ += std::int64_t{high[i]} * high[i];
        crosses_ += std::int64_t{high[i]} * low[i];
        lows_ += std::int64_t{low[i]} * low[i];
      }
    }
    sum_ += std::int64_t{high_sum} * (1 << kHalf) + low_sum;
    return true;
  }

  int unit_ = kLeastExponent + 1;  ///< The exponent of the window's last place.
  std::int64_t sum_ = 0;
  /// The three products of the halves.
  std::int64_t highs_ = 0, crosses_ = 0, lows_ = 0;
};

/// The tables keep up with memory for two digits in four bytes, and the window is for the rest.
template <class T, bool Squares>
using Adder =
    std::conditional_t<std::is_integral_v<T>, IntegerAdder<T, Squares>,
                       std::conditional_t<sizeof(T) == 8, DoubleAdder<Squares>,
                                          FloatAdder<Squares, Squares || sizeof(T) == 2>>>;

}  // namespace grayhound::gpu
