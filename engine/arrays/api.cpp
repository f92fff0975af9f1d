#include "core/api.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>
#include <string>

#include "core/axis_walk.hpp"
#include "core/error.hpp"
#include "core/selection.hpp"
#include "core/stats.hpp"
#include "engine/arrays/host_device.hpp"
#include "engine/arrays/records.hpp"
#include "engine/arrays/views.hpp"
#include "gpu/array_device.hpp"

namespace grayhound {
namespace {

using engine::Shape;

std::unique_ptr<ArrayDevice> device_of(const ArrayView& view, const Execution& execution) {
  return view.gpu ? gpu::make_array_device(*view.gpu, execution)
                  : engine::make_host_device(execution);
}

/// A loop asks for the same bins again and again, and 16-bit ones take long to make. The result is
/// shared because Execution::poll may make another call on this thread.
std::shared_ptr<const Binning> binning_for(DType type, std::uint32_t bins, Range range) {
  thread_local std::shared_ptr<const Binning> last;
  if (!last || last->type() != type || last->rule().bins != bins || last->range() != range)
    last = std::make_shared<Binning>(type, bins, range);
  return last;
}

DType sum_type(DType type) { return is_float(type) ? DType::f64 : DType::i64; }

[[noreturn]] void refuse_changed() {
  throw std::runtime_error("grayhound: the array changed while it was being read");
}

/// Reads a layout of one result until the selection is done.
std::vector<Number> finish(Selection& selection, ArrayDevice& device,
                           const ReductionLayout& layout) {
  while (!selection.done()) {
    std::vector<DigitSearch> searches = selection.searches();
    const std::uint64_t set_bits = device.find_digits(layout, selection.rule(), searches, nullptr);
    if (!selection.narrow(searches, set_bits)) refuse_changed();
  }
  return selection.percentiles(0);
}

/// The layout has one result, whose other figures are `known`.
std::vector<Number> find_percentiles(ArrayDevice& device, const ReductionLayout& layout,
                                     std::span<const double> percents, const Stats& known) {
  Tally first;
  first.origin.add(layout.type);
  Moments& moments = *first.reserve_moments(1);
  moments.sum.count = static_cast<std::int64_t>(known.count);
  if (known.count > 0) moments.include(known.min, known.max);
  if (layout.boolean && known.count > 0) {
    // The sum tells how often each value occurs, so the selection needs no reading.
    std::uint64_t* const counts = first.reserve_counts(256);
    counts[1] = std::stoull(known.sum.to_string());
    counts[0] = known.count - counts[1];
  }
  Selection selection(percents, first);
  return finish(selection, device, layout);
}

/// Whether the leading digits are worth counting with the moments. Their table is large beside a
/// small array, and the extremes of wide integers usually tell them without a count.
bool starts_with_digits(const ReductionLayout& layout) {
  constexpr std::size_t kLeastElements = 1 << 18;
  return layout.results() == 1 && layout.pixels.size() >= kLeastElements && !layout.boolean &&
         (is_float(layout.type) || size_of(layout.type) <= 2);
}

Stats stats_from_digits(ArrayDevice& device, const ReductionLayout& layout,
                        std::span<const double> percents) {
  Tally first;
  first.origin.add(layout.type);
  std::vector<DigitSearch> searches = Selection::leading_searches(percents);
  const std::uint64_t set_bits = device.find_digits(layout, Selection::leading_digits(layout.type),
                                                    searches, first.reserve_moments(1));
  Selection selection(percents, first);
  if (!selection.narrow_leading(searches, set_bits)) refuse_changed();
  return stats_of(first.moments[0], !is_float(layout.type), finish(selection, device, layout));
}

}  // namespace

void gray(const ArrayView& image, const MutableArrayView& out, const GrayOptions& options,
          const Execution& execution) {
  const DefaultFloatMode mode;
  const std::optional<Weights> weights = Weights::named(options.luma);
  if (!weights) {
    throw UsageError("grayhound: luma must be bt601, pillow, bt709 or linear, not '" +
                     std::string(options.luma) + "'");
  }
  GraySpec spec{.type = is_float(image.type) ? DType::f32 : image.type,
                .bgr = options.bgr,
                .weights = *weights};
  Shape shape;
  ImageLayout layout = engine::image_layout(image, options.channel_axis, shape, spec.channels);
  const bool has_colours = spec.channels > 2;
  if (has_colours && !is_sample_type(spec.type))
    throw UsageError("grayhound: pixels must be u8, u16 or floats, not " +
                     std::string(name_of(image.type)));
  engine::require_output(out, spec.type, shape, image);
  if (layout.pixels.size() == 0) return;
  if (!has_colours) return device_of(image, execution)->pass_gray(layout, out.data);
  // Channels that a view has reversed, to swap BGR and RGB, are read in their stored order.
  if (layout.channel_stride < 0 && spec.channels == 3) {
    layout.data += 2 * layout.channel_stride;
    layout.channel_stride = -layout.channel_stride;
    spec.bgr = !spec.bgr;
  }
  device_of(image, execution)->gray(spec, layout, out.data);
}

void histogram(const ArrayView& values, const MutableArrayView& out,
               std::optional<std::pair<double, double>> range, const Axes& axes,
               const Execution& execution) {
  const DefaultFloatMode mode;
  Shape shape;
  const ReductionLayout layout = engine::reduction_layout(values, axes, shape);
  const std::int64_t bins = shape.emplace_back(out.shape.empty() ? 0 : out.shape.back());
  if (bins < 1 || bins > Binning::kMostBins)
    throw UsageError("grayhound: there must be from 1 to 1048576 bins");
  Range limits = Binning::default_range(values.type);
  if (range) {
    if (!std::isfinite(range->first) || !std::isfinite(range->second) ||
        range->first >= range->second)
      throw UsageError("grayhound: the range must be two finite numbers, the lower one first");
    limits = Range{range->first, range->second}.rounded_to(values.type);
  }
  engine::require_output(out, DType::i64, shape, values);
  if (layout.results() == 0) return;
  device_of(values, execution)
      ->histogram(layout, *binning_for(values.type, static_cast<std::uint32_t>(bins), limits),
                  static_cast<std::uint64_t*>(out.data));
}

void sum(const ArrayView& values, const MutableArrayView& out, const Axes& axes,
         const Execution& execution) {
  const DefaultFloatMode mode;
  Shape shape;
  const ReductionLayout layout = engine::reduction_layout(values, axes, shape);
  engine::require_output(out, sum_type(values.type), shape, values);
  if (layout.results() > 0)
    device_of(values, execution)->figures(layout, {static_cast<std::int64_t*>(out.data)});
}

std::vector<ExactSum> exact_sum(const ArrayView& values, const Axes& axes,
                                const Execution& execution) {
  const DefaultFloatMode mode;
  Shape shape;
  const ReductionLayout layout = engine::reduction_layout(values, axes, shape);
  std::vector<ExactSum> sums(layout.results());
  if (sums.empty()) return sums;
  device_of(values, execution)
      ->moments(layout, Reduction::Sums::sum, [&](std::size_t result, const Moments& moments) {
        sums[result] = std::bit_cast<ExactSum>(moments.sum);
      });
  return sums;
}

std::vector<Stats> stats(const ArrayView& values, std::span<const double> percentiles,
                         const Axes& axes, const Execution& execution) {
  const DefaultFloatMode mode;
  if (!std::ranges::all_of(percentiles,
                           [](double percent) { return percent >= 0 && percent <= 100; }))
    throw UsageError("grayhound: percentiles must lie from 0 to 100");
  Shape shape;
  const ReductionLayout layout = engine::reduction_layout(values, axes, shape);
  std::vector<Stats> results(layout.results());
  if (results.empty()) return results;
  const auto device = device_of(values, execution);
  if (!percentiles.empty() && starts_with_digits(layout))
    return {stats_from_digits(*device, layout.part(0), percentiles)};
  device->moments(layout, Reduction::Sums::moments,
                  [&](std::size_t result, const Moments& moments) {
                    results[result] = stats_of(moments, !is_float(values.type));
                  });
  for (std::size_t i = 0; i < results.size() && !percentiles.empty(); ++i)
    results[i].percentiles = find_percentiles(*device, layout.part(i), percentiles, results[i]);
  return results;
}

void write_stats(const ArrayView& values, const StatsArrays& out, const Axes& axes,
                 const Execution& execution) {
  engine::write_stats_and_records(values, out, nullptr, axes, execution);
}

std::size_t engine::record_words(DType type) {
  return visit_addend(type, []<class Value>(Value) { return kRecordWords<Value>; });
}

void engine::write_stats_and_records(const ArrayView& values, const StatsArrays& out,
                                     const MutableArrayView* records, const Axes& axes,
                                     const Execution& execution) {
  const DefaultFloatMode mode;
  Shape shape;
  const ReductionLayout layout = engine::reduction_layout(values, axes, shape);
  const auto checked = [&](const MutableArrayView& column, DType type) {
    engine::require_output(column, type, shape, values);
    return column.data;
  };
  const auto words = [&](const MutableArrayView& column, DType type) {
    return static_cast<std::int64_t*>(checked(column, type));
  };
  DType extreme_type = values.type == DType::u64 ? DType::u64 : sum_type(values.type);
  if (layout.results() == 0 || layout.pixels.size() == 0) extreme_type = DType::f64;
  Figures figures{.sum = words(out.sum, sum_type(values.type)),
                  .count = words(out.count, DType::i64),
                  .nan = words(out.nan, DType::i64),
                  .inf = words(out.inf, DType::i64),
                  .min = words(out.min, extreme_type),
                  .max = words(out.max, extreme_type),
                  .mean = static_cast<double*>(checked(out.mean, DType::f64)),
                  .std = static_cast<double*>(checked(out.std, DType::f64))};
  if (records != nullptr) {
    const Shape table{static_cast<std::int64_t>(layout.results()),
                      static_cast<std::int64_t>(record_words(values.type))};
    engine::require_output(*records, DType::i64, table, values);
    figures.records = static_cast<std::int64_t*>(records->data);
  }
  if (layout.results() > 0) device_of(values, execution)->figures(layout, figures);
}

}  // namespace grayhound
