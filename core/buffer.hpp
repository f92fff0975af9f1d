#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>

namespace grayhound {

/// Reusable memory that is never zeroed and never shrinks.
template <class Allocator>
class BasicBuffer {
 public:
  /// At least `bytes` of memory. Growing loses the contents.
  template <class T = std::byte>
  T* reserve(std::size_t bytes) {
    if (bytes > capacity_ || !memory_) {
      // Growing by half at least keeps slowly rising sizes from allocating every time.
      capacity_ = std::max({bytes, memory_ ? capacity_ + capacity_ / 2 : 0, std::size_t{1}});
      memory_.reset();
      memory_.reset(Allocator::allocate(capacity_));
    }
    return data<T>();
  }

  template <class T = std::byte>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(memory_.get());
  }

 private:
  struct Release {
    void operator()(void* memory) const { Allocator::release(memory); }
  };

  std::unique_ptr<void, Release> memory_;
  std::size_t capacity_ = 0;
};

struct HostAllocator {
  static constexpr std::align_val_t kCacheLine{64};
  static void* allocate(std::size_t bytes) { return ::operator new(bytes, kCacheLine); }
  static void release(void* memory) { ::operator delete(memory, kCacheLine); }
};

using Buffer = BasicBuffer<HostAllocator>;

}  // namespace grayhound
