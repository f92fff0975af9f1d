// The calls on files. File names cross as bytes, because they need not be UTF-8.
#include "python/files.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "app/library/library.hpp"
#include "python/call.hpp"
#include "python/results.hpp"

namespace grayhound::python {
namespace {

namespace nb = nanobind;
using app::Command;
using Sources = std::vector<files::Source>;
using ByteOptions = std::vector<std::pair<std::string, nb::bytes>>;

nb::object text_of_name(const std::string& name) {
  PyObject* const text = PyUnicode_DecodeFSDefaultAndSize(name.data(), std::ssize(name));
  if (text == nullptr) throw nb::python_error();
  return nb::steal(text);
}

std::string name_of_bytes(const nb::bytes& bytes) {
  std::string name(bytes.c_str(), bytes.size());
  if (name.find('\0') != std::string::npos)
    throw nb::value_error("grayhound: a path holds a null byte");
  return name;
}

nb::list texts_of(std::span<const std::string> names) {
  nb::list texts;
  for (const std::string& name : names) texts.append(text_of_name(name));
  return texts;
}

nb::tuple pair_of(const files::Error& error) {
  return nb::make_tuple(text_of_name(error.name), text_of_name(error.cause));
}

nb::list pairs_of(std::span<const files::Error> errors) {
  nb::list pairs;
  for (const files::Error& error : errors) pairs.append(pair_of(error));
  return pairs;
}

files::Options options_of(const ByteOptions& given) {
  files::Options options;
  for (const auto& [name, value] : given) options.emplace_back(name, name_of_bytes(value));
  return options;
}

Command command_of(const std::string& name) {
  if (name == "read") return Command::gray;
  if (name == "info") return Command::info;
  if (name == "histogram") return Command::hist;
  return name == "sum" ? Command::sum : Command::stats;
}

/// Host memory that NumPy takes over by its address.
struct Elements {
  std::shared_ptr<void> memory;
};

template <class Value>
Elements elements_of(std::vector<Value> values) {
  values.reserve(1);
  const auto owner = std::make_shared<std::vector<Value>>(std::move(values));
  return {{owner, owner->data()}};
}

template <class Value>
nb::dict dict_of(const files::Results<Value>& results, nb::handle values) {
  nb::dict dict;
  dict["values"] = values;
  dict["shape"] = results.shape;
  dict["notes"] = texts_of(results.notes);
  dict["failures"] = pairs_of(results.failures);
  dict["has_floats"] = results.has_floats;
  dict["is_fitted"] = results.range.has_value();
  return dict;
}

void define_errors(nb::module_& module) {
  // The package words these for Python. A message may name a file, and so is no valid UTF-8 either.
  nb::handle failure = PyErr_NewException("grayhound._core.files.Failure", nullptr, nullptr);
  module.attr("Failure") = failure;
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const files::Error& error) {
          PyErr_SetObject(static_cast<PyObject*>(type), pair_of(error).ptr());
        } catch (const FileError& error) {
          PyErr_SetObject(static_cast<PyObject*>(type), pair_of({"", error.what()}).ptr());
        } catch (const UsageError& error) {
          PyErr_SetObject(PyExc_ValueError, text_of_name(error.what()).ptr());
        }
      },
      failure.ptr());
}

void define_sources(nb::module_& module) {
  nb::class_<files::Source>(module, "Source")
      .def("__init__", [](files::Source* self,
                          const nb::bytes& path) { new (self) files::Source(name_of_bytes(path)); })
      .def("__init__",
           [](files::Source* self, const nb::bytes& name, const View& contents) {
             const auto* const first = static_cast<const std::uint8_t*>(contents.input().data);
             new (self) files::Source(name_of_bytes(name), {first, first + contents.size()});
           })
      .def_prop_ro("is_in_stream", app::is_in_stream)
      .def_prop_ro("note",
                   [](const files::Source& self) { return self.place ? self.place->note : ""; })
      .def(
          "framed",
          [](files::Source source, std::optional<std::array<double, 4>> box, bool flip) {
            if (box) source.box = {(*box)[0], (*box)[1], (*box)[2], (*box)[3]};
            source.flip = flip;
            return source;
          },
          nb::arg().none(), nb::arg());
  nb::class_<files::ReadOptions>(module, "ReadOptions")
      .def(nb::init())
      .def("set_options", [](files::ReadOptions& self,
                             const ByteOptions& given) { self.options = options_of(given); })
      .def("set_type",
           [](files::ReadOptions& self, const std::string& name) {
             self.type = parse_dtype(name).value_or(DType::i8);
           })
      .def_rw("rgb", &files::ReadOptions::rgb)
      .def_rw("planar", &files::ReadOptions::planar)
      .def_rw("mean", &files::ReadOptions::mean)
      .def_rw("std", &files::ReadOptions::std)
      .def_rw("gpu", &files::ReadOptions::gpu, nb::for_setter(nb::arg().none()))
      .def_rw("gpu_memory", &files::ReadOptions::gpu_memory)
      .def_rw("skips_failed", &files::ReadOptions::skips_failed)
      .def_rw("labels", &files::ReadOptions::labels)
      .def("check", app::check_read_options);
  module.def("list_images", [](const Sources& sources, const files::ReadOptions& options) {
    Sources images;
    run_on_host([&](const Execution&) { images = files::list_images(sources, options); });
    return images;
  });
}

nb::list labels_of(const files::Batch& batch, std::size_t which) {
  nb::list labels;
  for (const auto& all : batch.labels) {
    const auto& label = all.at(which);
    labels.append(label ? nb::object(nb::bytes(label->data(), label->size())) : nb::none());
  }
  return labels;
}

void define_reading(nb::module_& module) {
  nb::class_<Elements>(module, "Elements").def_prop_ro("address", [](const Elements& self) {
    return std::bit_cast<std::uintptr_t>(self.memory.get());
  });
  nb::class_<files::Batch>(module, "Batch")
      .def_ro("shape", &files::Batch::shape)
      .def_ro("places", &files::Batch::places)
      .def_ro("decoded_on_gpu", &files::Batch::decoded_on_gpu)
      .def_prop_ro("names", [](const files::Batch& self) { return texts_of(self.names); })
      .def_prop_ro("failures", [](const files::Batch& self) { return pairs_of(self.failures); })
      .def("labels", labels_of)
      .def("write",
           [](files::Batch& self, nb::handle library, const View& out) {
             run(out, library,
                 [&](const Execution& execution) { self.write(out.output(), execution); });
           })
      .def("take_elements", [](files::Batch& self) {
        Elements elements;
        run_on_host([&](const Execution&) { elements.memory = self.take_elements(); });
        return elements;
      });
  module.def("read", [](const Sources& sources, const files::ReadOptions& options) {
    files::Batch batch;
    run_on_host(
        [&](const Execution& execution) { batch = files::read(sources, options, execution); });
    return batch;
  });
  module.def("release_idle_loaders", files::release_idle_loaders);
  nb::class_<files::Batches>(module, "Batches")
      .def("__init__",
           [](files::Batches* self, const files::ReadOptions& options) {
             run_on_host([&](const Execution& execution) {
               new (self) files::Batches(options, execution.threads);
             });
           })
      .def_prop_ro("queued", &files::Batches::queued)
      .def_prop_ro("is_hungry", &files::Batches::is_hungry)
      .def("add",
           [](files::Batches& self, const Sources& batch) {
             run_on_host([&](const Execution&) { self.add(batch); });
           })
      .def("next",
           [](files::Batches& self) {
             std::optional<files::Batch> batch;
             run_on_host([&](const Execution& execution) { batch = self.next(execution); });
             return batch;
           })
      .def("stop",
           [](files::Batches& self) { run_on_host([&](const Execution&) { self.stop(); }); });
}

/// Binds a measure. `values_of` makes the Python object for its values.
void define_measure(nb::module_& module, const char* name, auto measure, auto values_of) {
  module.def(name, [=](const Sources& sources, const ByteOptions& given) {
    const files::Options options = options_of(given);
    decltype(measure(sources, options, {})) results;
    run_on_host(
        [&](const Execution& execution) { results = measure(sources, options, execution); });
    return dict_of(results, values_of(std::move(results.values)));
  });
}

void define_measures(nb::module_& module) {
  const auto as_elements = [](auto values) { return nb::cast(elements_of(std::move(values))); };
  const auto figures_for = [](Command command) {
    return [command](const Sources& sources, const files::Options& options,
                     const Execution& execution) {
      return app::figures_of_files(command, sources, options, execution);
    };
  };
  define_measure(module, "histogram", files::histogram, as_elements);
  define_measure(module, "sum_figures", figures_for(Command::sum), as_elements);
  define_measure(module, "stats_figures", figures_for(Command::stats), as_elements);
  define_measure(module, "stats", files::stats,
                 [](const std::vector<Stats>& all) { return rows_of(all); });
  define_measure(module, "exact_sum", files::sum, [](const std::vector<ExactSum>& all) {
    nb::list pairs;
    for (const ExactSum& total : all)
      pairs.append(nb::make_tuple(total.to_string(), total.count()));
    return pairs;
  });
  module.def("info", [](const Sources& sources, const ByteOptions& given) {
    const files::Options options = options_of(given);
    app::Descriptions found;
    run_on_host([&](const Execution& execution) {
      found = app::describe_files(sources, options, execution);
    });
    return std::pair(found.objects, found.is_batch);
  });
}

}  // namespace

void define_files(nb::module_& module) {
  nb::module_ files = module.def_submodule("files");
  files.def("takes_option", [](const std::string& call, const std::string& name) {
    return app::takes_option(command_of(call), name);
  });
  define_errors(files);
  define_sources(files);
  define_reading(files);
  define_measures(files);
}

}  // namespace grayhound::python
