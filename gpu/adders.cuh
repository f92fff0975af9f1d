#pragma once

#include <limits>
#include <type_traits>

#include "core/moments.hpp"
#include "gpu/digit_table.cuh"
#include "gpu/windows.cuh"

// A thread's exact sum of finite values, and of their squares if those are wanted. An adder names
// its block's Tables, takes values in `add`, and leaves all it holds in the tables in `flush`.
namespace grayhound::gpu {

/// Where the sums' digits lie. Squares of numbers in row r of the one lie in row r of the other.
template <int FirstBit, int SumGroups, int SquareGroups, int Columns, bool Squares>
struct SumTables {
  DigitTable<int, FirstBit, 8, SumGroups, Columns> sum;
  DigitTable<unsigned, 2 * FirstBit, 16, Squares ? SquareGroups : 1, Columns> squares;

  /// The margin is for a thread's share of the ragged ends, and for its window.
  static constexpr std::size_t kMostPerThread = decltype(sum)::kMostAddsPerThread - 32;

  /// Adds value * 2^exponent to the sum. The magnitude must be below 2^55.
  __device__ void add(std::int64_t value, int exponent) {
    const unsigned bit = exponent + Accumulator::kUnitBit - FirstBit;
    sum.add(bit / 8, value << bit % 8);
  }

  /// Adds value * 2^exponent to the squares. The value must be below 2^113.
  __device__ void add_squares(__uint128_t value, int exponent) {
    const unsigned bit = exponent + SquareSum::kUnitBit - 2 * FirstBit;
    squares.add(bit / 16, value << bit % 16);
  }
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

/// This and FloatAdder keep nothing in registers, so their speed does not depend on the values.
template <bool Squares>
struct DoubleAdder {
  // Two tables of 32 columns would not fit the shared memory that every card grants.
  using Tables = SumTables<Accumulator::kUnitBit - 1075, 66, 133, Squares ? 16 : 32, Squares>;
  static constexpr std::size_t kMostPerThread = Tables::kMostPerThread;

  template <int N>
  __device__ static void add(const double (&values)[N], Tables& tables) {
#pragma unroll
    for (const double value : values) {
      const unsigned high = __double2hiint(value) & 0x7fffffff;
      const unsigned bit = max(high >> 20, 1U);
      // Taking one less than the exponent away leaves the implicit bit.
      const std::uint64_t mantissa =
          std::uint64_t{high - ((bit - 1) << 20)} << 32 | unsigned(__double2loint(value));
      const std::uint64_t number = mantissa << bit % 8;
      tables.sum.add(bit / 8, static_cast<std::int64_t>(number), sign_of(value));
      if constexpr (Squares) tables.squares.add(bit / 8, __uint128_t{number} * number);
    }
  }

  __device__ static void flush(Tables&) {}
};

/// For f32 and the narrower floats. It needs no FP64, which is slow on most cards.
template <bool Squares>
struct FloatAdder {
  static constexpr int kLeastExponent = -150;
  using Tables = SumTables<Accumulator::kUnitBit + kLeastExponent, 9, 19, 32, Squares>;
  static constexpr std::size_t kMostPerThread = Tables::kMostPerThread;

  /// The top five bits of the exponent pick the row, in whose unit the value has 31 bits.
  template <int N>
  __device__ static void add(const float (&values)[N], Tables& tables) {
#pragma unroll
    for (const float value : values) {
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
        tables.squares.add(exponent >> 26,
                           static_cast<std::uint64_t>(std::int64_t{number} * number));
      }
    }
  }

  __device__ static void flush(Tables&) {}
};

/// Lays a window (see windows.cuh) over the largest values so far. Its `add` is for the vectors
/// that do not fit the window, and takes them to the tables by way of the Fallback adder.
template <class Window, class Fallback>
class WindowAdder {
 public:
  using Tables = typename Fallback::Tables;
  static constexpr std::size_t kMostPerThread = Fallback::kMostPerThread;
  static_assert(kMostPerThread <= Window::kMostValues);

  Window window{Window::kLowestUnit};

  template <class Value, int N>
  __device__ void add(const Value (&values)[N], Tables& tables) {
    Fallback::add(values, tables);
    if (N == 1) return;
    const int unit = min(top_of(values) - Window::kBits, Window::kHighestUnit - Window::kHeadroom);
    if (unit <= window.unit) return;
    flush(tables);
    window = Window{unit + Window::kHeadroom};
  }

  __device__ void flush(Tables& tables) const { window.add_to(tables); }

 private:
  /// Gives the exponent of a power of two that is above all of the values.
  template <class Value, int N>
  __device__ static int top_of(const Value (&values)[N]) {
    unsigned field = 0;
#pragma unroll
    for (const Value value : values) field = max(field, exponent_field(value));
#if __CUDA_ARCH__ >= 800
    // The whole warp waits for a lane that moves its window, so lanes move together if they can.
    field = __reduce_max_sync(__activemask(), field);
#endif
    return static_cast<int>(field) + 2 - std::numeric_limits<Value>::max_exponent;
  }
};

/// The tables keep up with memory for two digits in four bytes, and the windows are for the rest.
template <class T, bool Squares>
inline constexpr bool kHasWindow = !std::is_integral_v<T> && (Squares || sizeof(T) == 2);

template <class T, bool Squares>
using TableAdder = std::conditional_t<sizeof(T) == 8, DoubleAdder<Squares>, FloatAdder<Squares>>;

template <class T, bool Squares>
using WindowOf = std::conditional_t<sizeof(T) == 2, HalfWindow<Squares>,
                                    std::conditional_t<sizeof(T) == 4, FloatWindow, DoubleWindow>>;

template <class T, bool Squares>
using Adder = std::conditional_t<
    kHasWindow<T, Squares>, WindowAdder<WindowOf<T, Squares>, TableAdder<T, Squares>>,
    std::conditional_t<std::is_integral_v<T>, IntegerAdder<T, Squares>, TableAdder<T, Squares>>>;

}  // namespace grayhound::gpu
