#pragma once

#include <span>

#include "gpu/runtime.hpp"

namespace grayhound::gpu {

/// The device's copy of the last constant table that it was asked for.
template <class T>
class DeviceTable {
 public:
  /// Tables are told apart by their address.
  const T* on_device(std::span<const T> table, const Stream& stream) {
    if (table.data() != source_) {
      stream.copy(copy_.reserve(table.size_bytes()), table.data(), table.size_bytes());
      source_ = table.data();
    }
    return copy_.data<T>();
  }

  /// Call when the last table may be gone, and another take its address.
  void forget() { source_ = nullptr; }

 private:
  const T* source_ = nullptr;
  DeviceBuffer copy_;
};

}  // namespace grayhound::gpu
