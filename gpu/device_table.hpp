#pragma once

#include <span>

#include "gpu/runtime.hpp"

namespace grayhound::gpu {

/// The device's copy of the last constant table that it was asked for.
template <class T>
class DeviceTable {
 public:
  /// Tables are told apart by their address, so they must never go away.
  const T* on_device(std::span<const T> table, const Stream& stream) {
    if (table.data() != source_) {
      stream.copy(copy_.reserve(table.size_bytes()), table.data(), table.size_bytes());
      source_ = table.data();
    }
    return copy_.data<T>();
  }

 private:
  const T* source_ = nullptr;
  DeviceBuffer copy_;
};

}  // namespace grayhound::gpu
