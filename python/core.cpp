// The extension grayhound._core, which _core.pyi describes. The package checks the arguments, and
// has the array's own library allocate the result. It wraps both arrays in a View (view.hpp), and
// the functions here pass those to the library's calls, which run without the GIL (call.hpp).
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>

#include "core/binning.hpp"
#include "core/luma.hpp"
#include "engine/arrays/records.hpp"
#include "gpu/array_device.hpp"
#include "grayhound/array.hpp"
#include "grayhound/version.hpp"
#include "python/call.hpp"
#include "python/files.hpp"
#include "python/results.hpp"
#include "python/view.hpp"

namespace grayhound::python {
namespace {

namespace nb = nanobind;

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
  // The marker of an overflow is also a total that fits, and the exact sum tells the two apart.
  const std::vector<ExactSum> exact = exact_sum(input, axes, execution);
  for (std::size_t i = 0; i < totals.size(); ++i) {
    if (totals[i] == kSumOverflow && exact[i].to_string() != std::to_string(kSumOverflow))
      throw std::overflow_error(
          "grayhound: the sum does not fit in int64; exact_sum() can hold it");
  }
}

/// Gives the records of a table that write_stats has filled, and waits for a GPU to do so.
nb::list read_records(nb::handle library, const View& table) {
  const ArrayView& input = table.input();
  std::span words(static_cast<const std::int64_t*>(input.data), table.size());
  std::vector<std::int64_t> copy(input.gpu ? words.size() : 0);
  if (input.gpu) {
    run(table, library, [&](const Execution& execution) {
      if (!gpu::download(*input.gpu, execution.stream, words.data(),
                         std::as_writable_bytes(std::span(copy))))
        throw std::invalid_argument(
            "grayhound: a CUDA graph cannot capture adding or copying Stats; do that after each "
            "replay");
    });
    words = copy;
  }
  return records_of(words, static_cast<std::size_t>(input.shape.at(1)));
}

void define_view(nb::module_& module) {
  nb::class_<View>(module, "View")
      .def(nb::init<nb::handle>(), nb::arg("exported").none())
      .def_prop_ro("shape", [](const View& view) { return view.input().shape; })
      .def_prop_ro("gpu", [](const View& view) { return view.input().gpu; })
      .def_prop_ro("type", [](const View& view) {
        return view.input().boolean ? "bool" : name_of(view.input().type);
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
    return rows_of(results);
  });
  module.def(
      "write_stats",
      [](nb::handle library, const View& values, const std::array<const View*, 8>& out,
         const View* records, const std::vector<int>& axes) {
        const auto [count, nan, inf, min, max, sum, mean, deviation] = out;
        const StatsArrays arrays{count->output(), nan->output(),      inf->output(),
                                 min->output(),   max->output(),      sum->output(),
                                 mean->output(),  deviation->output()};
        const MutableArrayView table = records != nullptr ? records->output() : MutableArrayView{};
        const View& totals = *sum;
        run(values, library, [&](const Execution& execution) {
          engine::write_stats_and_records(values.input(), arrays,
                                          records != nullptr ? &table : nullptr, axes, execution);
          check_totals(values, totals, axes, execution);
        });
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def("record_words",
             [](const View& values) { return engine::record_words(values.input().type); });
  module.def("read_records", read_records);
  module.def("row_of_total", row_of_total);
  module.def("set_thread_limit", set_thread_limit);
  module.def("thread_limit", thread_limit);
  module.def("call_on_gpu", call_on_gpu);
  module.def("weights", [](std::string_view luma) {
    const std::optional<Weights> weights = Weights::named(luma);
    return weights ? std::vector(weights->real, weights->real + 3) : std::vector<float>{};
  });
}

}  // namespace
}  // namespace grayhound::python

NB_MODULE(_core, module) {
  module.attr("VERSION") = GRAYHOUND_VERSION;
  module.attr("MOST_BINS") = grayhound::Binning::kMostBins;
  // A daemon thread keeps its Views past the exit, which nanobind would report as a leak.
  nanobind::set_leak_warnings(false);
  grayhound::python::prepare_for_exit();
  grayhound::python::define_view(module);
  grayhound::python::define_calls(module);
#ifdef GRAYHOUND_READS_FILES
  grayhound::python::define_files(module);
#endif
}
