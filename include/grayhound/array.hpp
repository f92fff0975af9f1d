// The kernels on arrays of any type, shape and strides, on the host or on a GPU. The work runs
// where the data is, and gives the same bits as the command line.
//
// On a GPU, gray, histogram, sum and write_stats only queue kernels: they neither allocate device
// memory nor synchronise, so a CUDA graph can capture them. exact_sum and stats return their
// results to the host, and so wait for the stream.
//
// Bad arguments throw std::invalid_argument, and CUDA failures std::runtime_error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "grayhound/types.hpp"

namespace grayhound {

// NOLINTBEGIN(readability-redundant-member-init): with `{}`, omitting a member gives no warning.

/// Elements that the caller owns. `Void` is `const void` for an input, and `void` for an output.
template <class Void>
struct BasicArrayView {
  Void* data = nullptr;  ///< The element whose indices are all 0.
  DType type = DType::u8;
  std::vector<std::int64_t> shape;
  /// In bytes, and of any sign. Empty means contiguous in C order, which an output must be.
  std::vector<std::int64_t> strides{};
  /// The number of the CUDA device that holds the data. Empty for host memory.
  std::optional<int> gpu{};
  /// With the type u8, this makes the elements booleans: every byte but 0 counts as 1.
  bool boolean = false;
};

using ArrayView = BasicArrayView<const void>;
using MutableArrayView = BasicArrayView<void>;

/// The axes to reduce, as in NumPy: negative ones count from the end. std::nullopt means all.
using Axes = std::optional<std::vector<int>>;

/// What a call may use.
struct Execution {
  /// On the host, the most threads to use. 0 means one for each core that the process may use.
  /// They sleep between calls, and the child of a fork() starts its own.
  unsigned threads = 0;
  /// On a GPU, the cudaStream_t that takes the work.
  void* stream = nullptr;
  /// On a GPU, gives at least this many bytes of device memory, aligned to 16. The work that is
  /// queued from then on uses them, and no longer any memory that was given before.
  std::function<void*(std::size_t bytes)> scratch{};
  /// The calling thread calls this between the pieces of the work, so it should be quick. An
  /// exception from it ends the call, and leaves the output unfinished.
  std::function<void()> poll{};
};

// NOLINTEND(readability-redundant-member-init)

struct GrayOptions {
  /// It has 3 colours or 1 gray sample, and may have alpha after them, which is ignored.
  int channel_axis = -1;
  bool bgr = false;
  /// "bt601", "pillow", "bt709" or "linear", as `grayhound gray --luma` takes it.
  std::string_view luma = "bt601";
};

/// `out` has the image's shape without the channel axis. u8 and u16 keep their type, and every
/// float type gives f32. Gray samples pass through, and may be integers of any type. An image of
/// two axes whose channel axis has neither 3 nor 4 samples is gray already, and keeps its shape.
void gray(const ArrayView& image, const MutableArrayView& out, const GrayOptions& options = {},
          const Execution& execution = {});

/// `out` is i64. It has the axes that are not reduced, and then one of 1 to 1,048,576 equal bins.
/// The range includes both ends, and is by default that of the integer type, or 0 to 1 for floats.
/// Values outside it, and NaN, are not counted.
void histogram(const ArrayView& values, const MutableArrayView& out,
               std::optional<std::pair<double, double>> range = {}, const Axes& axes = {},
               const Execution& execution = {});

/// What sum() writes for an integer total that i64 cannot hold. exact_sum() can hold any total.
inline constexpr std::int64_t kSumOverflow = std::numeric_limits<std::int64_t>::min();

/// `out` has the axes that are not reduced. It is i64 for integers. For floats it is f64, and
/// holds the exact sum, rounded once.
void sum(const ArrayView& values, const MutableArrayView& out, const Axes& axes = {},
         const Execution& execution = {});

/// A sum for each index of the axes that are not reduced, in C order.
[[nodiscard]] std::vector<ExactSum> exact_sum(const ArrayView& values, const Axes& axes = {},
                                              const Execution& execution = {});

/// The columns of `grayhound stats`. All but `nan` and `inf` cover only the finite values. With
/// none of those, the sum is 0 and the other floats are NaN.
struct Stats {
  std::uint64_t count = 0;
  std::uint64_t nan = 0;
  std::uint64_t inf = 0;
  /// A long double holds every 64-bit integer.
  long double min = 0;
  long double max = 0;
  ExactSum sum;
  double mean = 0;
  double std = 0;  ///< Of the population.
  std::vector<long double> percentiles;
  /// Whether all the values were integers, as the sum and the extremes then are.
  bool integers = false;
  /// The exact sum of the squares, in a form that only the library reads.
  // NOLINTNEXTLINE(readability-redundant-member-init): with `{}`, omitting it gives no warning.
  std::vector<std::int64_t> squares{};

  /// Merges a partial result, and gives the bits of one call over all the data. A default Stats is
  /// the result of no data. Percentiles cannot be merged, so neither side may have any.
  Stats& operator+=(const Stats& other);
};

/// A result for each index of the axes that are not reduced, in C order. `percentiles` lie from 0
/// to 100, and are interpolated as by NumPy's default.
[[nodiscard]] std::vector<Stats> stats(const ArrayView& values,
                                       std::span<const double> percentiles = {},
                                       const Axes& axes = {}, const Execution& execution = {});

/// The columns of Stats as arrays, each of which has the axes that are not reduced.
struct StatsArrays {
  MutableArrayView count, nan, inf;  ///< These are i64.
  /// These are f64 for floats and for an input without elements, u64 for u64, and otherwise i64.
  MutableArrayView min, max;
  MutableArrayView sum;        ///< It has the type and the overflow marker of sum()'s output.
  MutableArrayView mean, std;  ///< These are f64.
};

/// Writes the figures of stats() to arrays on the input's device. With many results, that is far
/// faster.
void write_stats(const ArrayView& values, const StatsArrays& out, const Axes& axes = {},
                 const Execution& execution = {});

}  // namespace grayhound
