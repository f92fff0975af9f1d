#include "python/view.hpp"

#include <bit>
#include <functional>
#include <memory>
#include <numeric>
#include <string_view>

#include "core/dtype.hpp"

namespace grayhound::python {
namespace {

namespace nb = nanobind;
using Code = nb::dlpack::dtype_code;

[[noreturn]] void refuse_elements() {
  throw nb::type_error(
      "grayhound: elements must be numbers: booleans, integers or real floats of 16, 32 or 64 "
      "bits; convert the array to one of those");
}

void set_type(ArrayView& view, Code code, std::size_t bits) {
  view.boolean = code == Code::Bool && bits == 8;
  if (view.boolean) code = Code::UInt;
  for (std::size_t i = 0; i < kDTypes; ++i) {
    view.type = static_cast<DType>(i);
    const Code wanted = view.type == DType::bf16       ? Code::Bfloat
                        : is_float(view.type)          ? Code::Float
                        : is_signed_integer(view.type) ? Code::Int
                                                       : Code::UInt;
    if (code == wanted && bits == 8 * size_of(view.type)) return;
  }
  refuse_elements();
}

/// Reads a buffer's format, which is in the notation of Python's struct module.
Code code_of(std::string_view format, std::size_t item_bytes) {
  const auto starts_with_any = [&](std::string_view letters) {
    return !format.empty() && letters.find(format.front()) != std::string_view::npos;
  };
  if (item_bytes > 1 && starts_with_any(std::endian::native == std::endian::little ? ">!" : "<")) {
    throw nb::type_error(
        "grayhound: the buffer must be in the machine's byte order; convert it with NumPy's "
        "astype()");
  }
  if (starts_with_any("@=<>!")) format.remove_prefix(1);
  if (format.size() != 1) refuse_elements();
  // ctypes calls a union or a packed structure of any size "B", so the size must be checked too.
  if (starts_with_any("Bc") && item_bytes == 1) return Code::UInt;
  if (starts_with_any("HILQN")) return Code::UInt;
  if (starts_with_any("bhilqn")) return Code::Int;
  if (starts_with_any("efd")) return Code::Float;
  if (starts_with_any("?")) return Code::Bool;
  refuse_elements();
}

std::optional<int> gpu_of(const nb::ndarray<nb::ro>& array) {
  const int kind = array.device_type();
  if (kind == nb::device::cpu::value || kind == nb::device::cuda_host::value) return std::nullopt;
  if (kind == nb::device::cuda::value || kind == nb::device::cuda_managed::value)
    return array.device_id();
  throw nb::value_error("grayhound: the array must be on the CPU or a CUDA GPU; move it to one");
}

}  // namespace

View::View(nb::handle exported) {
  if (PyMemoryView_Check(exported.ptr())) {
    take_memoryview(exported);
  } else {
    take_capsule(exported);
  }
}

void View::take_capsule(nb::handle capsule) {
  if (!PyCapsule_CheckExact(capsule.ptr()) || !nb::try_cast(capsule, tensor_, false))
    throw nb::type_error("grayhound: the array's __dlpack__() gave no unused DLPack capsule");
  if (tensor_.dtype().lanes != 1) refuse_elements();
  set_type(view_, static_cast<Code>(tensor_.dtype().code), tensor_.dtype().bits);
  view_.data = tensor_.data();
  view_.gpu = gpu_of(tensor_);
  for (std::size_t i = 0; i < tensor_.ndim(); ++i) {
    view_.shape.push_back(static_cast<std::int64_t>(tensor_.shape(i)));
    // CuPy 14 divides a negative stride as an unsigned number, and this product undoes that.
    view_.strides.push_back(static_cast<std::int64_t>(
        static_cast<std::uint64_t>(tensor_.stride(i)) * tensor_.itemsize()));
  }
}

// nanobind can import buffers too, but it crashes on those of ctypes, and takes a union for a
// number.
void View::take_memoryview(nb::handle memory) {
  Py_buffer buffer{};
  if (PyObject_GetBuffer(memory.ptr(), &buffer, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    throw nb::type_error("grayhound: the buffer has rows behind pointers; copy it first");
  }
  const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> release(&buffer, PyBuffer_Release);
  // The memoryview holds the exporter's buffer, and only the package can reach it to release it.
  memoryview_ = nb::borrow(memory);
  const auto item_bytes = static_cast<std::size_t>(buffer.itemsize);
  set_type(view_, code_of(buffer.format, item_bytes), 8 * item_bytes);
  view_.data = buffer.buf;
  view_.shape.assign(buffer.shape, buffer.shape + buffer.ndim);
  view_.strides.assign(buffer.strides, buffer.strides + buffer.ndim);
}

MutableArrayView View::output() const {
  return {const_cast<void*>(view_.data),
          view_.type,
          view_.shape,
          view_.strides,
          view_.gpu,
          view_.boolean};
}

std::size_t View::size() const {
  return std::accumulate(view_.shape.begin(), view_.shape.end(), std::size_t{1}, std::multiplies{});
}

}  // namespace grayhound::python
