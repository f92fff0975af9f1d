// grayhound._core: DLPack arrays as ArrayViews, and the calls on them. _core.pyi describes it.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/binning.hpp"
#include "core/luma.hpp"
#include "gpu/array_device.hpp"
#include "grayhound/array.hpp"
#include "grayhound/version.hpp"

namespace grayhound {
namespace {

namespace nb = nanobind;

DType type_of(nb::dlpack::dtype type) {
  using Code = nb::dlpack::dtype_code;
  const auto code = static_cast<Code>(type.code);
  for (std::size_t i = 0; i < kDTypes; ++i) {
    const auto ours = static_cast<DType>(i);
    const Code wanted = ours == DType::bf16       ? Code::Bfloat
                        : is_float(ours)          ? Code::Float
                        : is_signed_integer(ours) ? Code::Int
                                                  : Code::UInt;
    if ((code == Code::Bool ? Code::UInt : code) == wanted && type.bits == 8 * size_of(ours) &&
        type.lanes == 1)
      return ours;
  }
  throw nb::type_error(
      "grayhound: elements must be booleans, integers or real floats of 16, 32 or 64 bits; convert "
      "the array to one of those");
}

std::optional<int> gpu_of(const nb::ndarray<nb::ro>& array) {
  const int kind = array.device_type();
  if (kind == nb::device::cpu::value || kind == nb::device::cuda_host::value) return std::nullopt;
  if (kind == nb::device::cuda::value || kind == nb::device::cuda_managed::value)
    return array.device_id();
  throw nb::value_error("grayhound: the array must be on the CPU or a CUDA GPU; move it to one");
}

/// Keeps an array's memory alive, and describes it.
class View {
 public:
  explicit View(nb::handle exported) {
    if (!nb::try_cast(exported, owner_, false) || !owner_.is_valid()) {
      throw nb::type_error(
          "grayhound: expected an array of numbers that speaks DLPack or the buffer protocol, in "
          "the machine's byte order; numpy.asarray() makes one");
    }
    view_ = {owner_.data(), type_of(owner_.dtype()), {}, {}, gpu_of(owner_)};
    for (std::size_t i = 0; i < owner_.ndim(); ++i) {
      view_.shape.push_back(static_cast<std::int64_t>(owner_.shape(i)));
      // CuPy 14 divides a negative stride as an unsigned number, and this product undoes that.
      view_.strides.push_back(static_cast<std::int64_t>(
          static_cast<std::uint64_t>(owner_.stride(i)) * owner_.itemsize()));
    }
  }

  [[nodiscard]] const ArrayView& input() const { return view_; }
  /// The package has made the array, or has checked that it may be written.
  [[nodiscard]] MutableArrayView output() const {
    return {const_cast<void*>(view_.data), view_.type, view_.shape, view_.strides, view_.gpu};
  }
  [[nodiscard]] bool is_boolean() const {
    return owner_.dtype().code == static_cast<std::uint8_t>(nb::dlpack::dtype_code::Bool);
  }
  [[nodiscard]] std::size_t size() const { return owner_.size(); }

 private:
  nb::ndarray<nb::ro> owner_;
  ArrayView view_;
};

/// Runs `work(execution)` without the GIL, with the stream and the memory of a Library.
void run(const View& values, nb::handle library, const auto& work) {
  const std::optional<int> gpu = values.input().gpu;
  Execution execution;
  std::optional<View> scratch;
  bool waits = false;
  if (gpu) {
    execution.stream = std::bit_cast<void*>(nb::cast<std::uintptr_t>(library.attr("stream")()));
    execution.scratch = [&](std::size_t bytes) {
      const nb::gil_scoped_acquire acquire;
      if (!scratch || scratch->size() < bytes) scratch.emplace(library.attr("scratch")(bytes));
      return scratch->output().data;
    };
    waits = nb::cast<bool>(library.attr("waits"));
  }
  const nb::gil_scoped_release release;
  work(execution);
  if (gpu && waits) gpu::download(*gpu, execution.stream, nullptr, {});
}

/// Throws std::overflow_error for a total that `out` could not hold. On a GPU that takes a wait, so
/// it is done only where the type and the size allow such a total, and not in a graph.
void check_totals(const View& values, const View& out, const Axes& axes,
                  const Execution& execution) {
  const ArrayView& input = values.input();
  if (is_float(input.type) || values.size() == 0 ||
      std::bit_width(values.size() / out.size()) + 8 * size_of(input.type) < 64)
    return;
  std::span totals(static_cast<const std::int64_t*>(out.input().data), out.size());
  std::vector<std::int64_t> copy(input.gpu ? totals.size() : 0);
  if (input.gpu) {
    if (!gpu::download(*input.gpu, execution.stream, totals.data(),
                       std::as_writable_bytes(std::span(copy))))
      return;
    totals = copy;
  }
  if (std::ranges::count(totals, kSumOverflow) == 0) return;
  // The marker is also a total that fits.
  const std::vector<ExactSum> exact = exact_sum(input, axes, execution);
  for (std::size_t i = 0; i < totals.size(); ++i) {
    if (totals[i] == kSumOverflow && exact[i].to_string() != std::to_string(kSumOverflow))
      throw std::overflow_error(
          "grayhound: the sum does not fit in int64; exact_sum() can hold it");
  }
}

/// Integers keep every digit, which a float could not.
nb::object number_of(long double value, bool integers) {
  if (!integers || value != std::floor(value) || value >= 0x1p64L)
    return nb::float_(static_cast<double>(value));
  return value < 0 ? nb::int_(static_cast<std::int64_t>(value))
                   : nb::int_(static_cast<std::uint64_t>(value));
}

nb::list row_of(const Stats& stats, bool integers) {
  nb::list row;
  for (const std::uint64_t count : {stats.count, stats.nan, stats.inf}) row.append(count);
  row.append(number_of(stats.min, integers));
  row.append(number_of(stats.max, integers));
  if (integers) {
    row.append(nb::int_(nb::cast(stats.sum.to_string())));
  } else {
    row.append(stats.sum.to_double());
  }
  row.append(stats.mean);
  row.append(stats.std);
  for (const long double value : stats.percentiles) row.append(number_of(value, integers));
  return row;
}

void define_view(nb::module_& module) {
  nb::class_<View>(module, "View")
      .def(nb::init<nb::handle>(), nb::arg("exported").none())
      .def_prop_ro("shape", [](const View& view) { return view.input().shape; })
      .def_prop_ro("gpu", [](const View& view) { return view.input().gpu; })
      .def_prop_ro("type", [](const View& view) {
        return view.is_boolean() ? "bool" : name_of(view.input().type);
      });
}

void define_calls(nb::module_& module) {
  using Limits = std::optional<std::pair<double, double>>;
  module.def("gray", [](nb::handle library, const View& image, const View& out, int channel_axis,
                        bool bgr, std::string_view luma) {
    run(image, library, [&](const Execution& execution) {
      gray(image.input(), out.output(), {channel_axis, bgr, luma}, execution);
    });
  });
  module.def(
      "histogram",
      [](nb::handle library, const View& values, const View& out, const std::vector<int>& axes,
         Limits range) {
        run(values, library, [&](const Execution& execution) {
          histogram(values.input(), out.output(), range, axes, execution);
        });
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("sum", [](nb::handle library, const View& values, const View& out,
                       const std::vector<int>& axes) {
    run(values, library, [&](const Execution& execution) {
      sum(values.input(), out.output(), axes, execution);
      check_totals(values, out, axes, execution);
    });
  });
  module.def("exact_sum", [](nb::handle library, const View& values) {
    ExactSum total;
    run(values, library, [&](const Execution& execution) {
      total = exact_sum(values.input(), {}, execution).front();
    });
    return std::pair(total.to_string(), total.count());
  });
  module.def("stats", [](nb::handle library, const View& values, const std::vector<int>& axes,
                         const std::vector<double>& percentiles) {
    std::vector<Stats> results;
    run(values, library, [&](const Execution& execution) {
      results = stats(values.input(), percentiles, axes, execution);
    });
    nb::list rows;
    for (const Stats& result : results) rows.append(row_of(result, !is_float(values.input().type)));
    return rows;
  });
  module.def("weights", [](std::string_view luma) {
    const std::optional<Weights> weights = Weights::named(luma);
    return weights ? std::vector(weights->real, weights->real + 3) : std::vector<float>{};
  });
}

}  // namespace
}  // namespace grayhound

NB_MODULE(_core, module) {
  module.attr("VERSION") = GRAYHOUND_VERSION;
  module.attr("MOST_BINS") = grayhound::Binning::kMostBins;
  grayhound::define_view(module);
  grayhound::define_calls(module);
}
