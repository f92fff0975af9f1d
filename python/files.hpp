#pragma once

#include <nanobind/nanobind.h>

namespace grayhound::python {

/// Adds the submodule `files`, which _files_core.pyi describes.
void define_files(nanobind::module_& module);

}  // namespace grayhound::python
