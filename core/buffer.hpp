#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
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

/// Gives memory that begins at a cache line.
struct HostAllocator {
  static constexpr std::size_t kCacheLine = 64;

#ifdef __SANITIZE_ADDRESS__
  // The sanitizer must know where the memory ends.
  static void* allocate(std::size_t bytes) {
    return ::operator new(bytes, std::align_val_t{kCacheLine});
  }
  static void release(void* memory) { ::operator delete(memory, std::align_val_t{kCacheLine}); }
#else
  // glibc may not reuse a freed aligned block once a small one lies beside it (its bug 14581), so
  // that a buffer for each of 20,000 files can take 800 MB. So a plain block is aligned here, and
  // the byte before the result says how far that lies from the block's start.
  static void* allocate(std::size_t bytes) {
    if (bytes > std::numeric_limits<std::ptrdiff_t>::max()) throw std::bad_alloc();
    auto* const block = static_cast<std::uint8_t*>(::operator new(bytes + kCacheLine));
    const std::size_t gap = kCacheLine - std::bit_cast<std::uintptr_t>(block) % kCacheLine;
    block[gap - 1] = static_cast<std::uint8_t>(gap);
    return block + gap;
  }
  static void release(void* memory) {
    auto* const start = static_cast<std::uint8_t*>(memory);
    ::operator delete(start - start[-1]);
  }
#endif
};

using Buffer = BasicBuffer<HostAllocator>;

}  // namespace grayhound
