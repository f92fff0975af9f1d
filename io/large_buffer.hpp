#pragma once

#include "core/buffer.hpp"

namespace grayhound::io {

/// Is a Buffer that asks for huge pages where its memory is likely to be new to the process. The
/// faults of small pages would cost about as much as decoding the pixels that fill them.
class LargeBuffer {
 public:
  template <class T = std::byte>
  T* reserve(std::size_t bytes) {
    if (bytes > capacity_ || start_ == nullptr) allocate(bytes);
    return data<T>();
  }

  template <class T = std::byte>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(start_);
  }

 private:
  void allocate(std::size_t bytes);

  Buffer memory_;
  void* start_ = nullptr;
  std::size_t capacity_ = 0;
};

}  // namespace grayhound::io
