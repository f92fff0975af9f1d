#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include "grayhound/array.hpp"

namespace grayhound::python {

/// Keeps an array's memory alive, and describes it.
class View {
 public:
  /// Takes a DLPack capsule or a memoryview. The package makes those, so that no exporter's Python
  /// code runs in here (see call.hpp).
  explicit View(nanobind::handle exported);

  [[nodiscard]] const ArrayView& input() const { return view_; }
  /// The package has made the array, or has checked that it may be written.
  [[nodiscard]] MutableArrayView output() const;
  [[nodiscard]] std::size_t size() const;

 private:
  void take_capsule(nanobind::handle capsule);
  void take_memoryview(nanobind::handle memory);

  nanobind::ndarray<nanobind::ro> tensor_;
  nanobind::object memoryview_;
  ArrayView view_;
};

}  // namespace grayhound::python
