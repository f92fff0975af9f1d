#pragma once

#include <cstddef>

#include "core/layout.hpp"
#include "core/window.hpp"

namespace grayhound {

/// A reduction as the kernels for any axis see it. They read the array where it lies, and take the
/// results in the order of memory, so that neighbouring results share their cache lines. A result's
/// number in that order is its place.
struct AxisWalk {
  const std::byte* data;
  DType type;
  bool boolean;
  /// Gives the offset of a result's first element by its place.
  IndexSpace results;
  /// Gives the index of a result in the output by its place.
  IndexSpace indices;
  /// The elements of each result.
  IndexSpace pixels;

  /// The layout must have a result.
  explicit AxisWalk(const ReductionLayout& layout);

  /// The number of results in a run that lie closer together than the elements of each. It is the
  /// number of columns where a matrix is reduced along its first axis, and 1 along its last.
  [[nodiscard]] std::size_t neighbours() const;
};

/// Calls `visitor` with a zero of the Addend of `type`.
decltype(auto) visit_addend(DType type, const auto& visitor) {
  return visit_dtype(type, [&]<class T>(T) { return visitor(Addend<T>{}); });
}

/// Calls `visitor` with a zero of the type in which the walk's elements are stored. That is `bool`
/// for booleans. Value must be their Addend.
template <class Value>
GRAYHOUND_SHARED void visit_stored_type(const AxisWalk& walk, const auto& visitor) {
  if constexpr (std::is_same_v<Value, float>) {
    if (walk.type == DType::f32) return visitor(float{});
    if (walk.type == DType::f16) return visitor(Half{});
    visitor(BFloat{});
  } else if constexpr (std::is_same_v<Value, std::int32_t>) {
    if (walk.boolean) return visitor(bool{});
    if (walk.type == DType::u8) return visitor(std::uint8_t{});
    if (walk.type == DType::i8) return visitor(std::int8_t{});
    if (walk.type == DType::u16) return visitor(std::uint16_t{});
    visitor(std::int16_t{});
  } else if constexpr (std::is_same_v<Value, std::int64_t>) {
    if (walk.type == DType::u32) return visitor(std::uint32_t{});
    if (walk.type == DType::i32) return visitor(std::int32_t{});
    visitor(std::int64_t{});
  } else {
    visitor(Value{});
  }
}

/// The element of the stored type T that has these bits.
template <class T>
GRAYHOUND_SHARED Addend<T> addend_of(KeyOf<T> bits) {
  if constexpr (std::is_same_v<T, bool>) {
    return bits != 0 ? 1 : 0;
  } else {
    return widen(bits_as<T>(bits));
  }
}

}  // namespace grayhound
