#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "gpu/batch/thread_block.hpp"

// The parts of a batch's device memory.
namespace grayhound::gpu::batch {

struct Work;
class Queue;

/// Hands out memory in order. Without a base, it only measures.
class Region {
 public:
  static constexpr std::size_t kAlignment = 128;

  static std::size_t aligned(std::size_t bytes) {
    return divide_up(bytes, kAlignment) * kAlignment;
  }

  template <class T>
  Slice<T> take(std::size_t count) {
    std::byte* const start = base != nullptr ? base + size : nullptr;
    size += aligned(count * sizeof(T));
    return {reinterpret_cast<T*>(start), static_cast<std::uint32_t>(count)};
  }

  std::byte* base = nullptr;
  std::size_t size = 0;
};

/// In the order of their addresses.
struct Regions {
  Region data;         ///< Uploaded.
  Region descriptors;  ///< Uploaded.
  Region results;      ///< Cleared, and downloaded.
  Region cleared;
  Region scratch;
  Region pixels;   ///< Downloaded, some pictures at a time.
  Region encoded;  ///< Downloaded, as far as it was used.

  [[nodiscard]] std::size_t size() const;
  /// Gives empty regions that begin at `device`, and have room for what these have measured.
  [[nodiscard]] Regions placed_at(std::byte* device) const;

  /// Gives the host's copy of a result, where `copy` is that of the whole region.
  template <class T>
  T* in_copy(std::byte* copy, const T* result) const {
    return reinterpret_cast<T*>(copy + (reinterpret_cast<const std::byte*>(result) - results.base));
  }
};

/// Writes the host's copy of the descriptors, by their addresses on the device.
class DescriptorWriter {
 public:
  DescriptorWriter(Region& region, std::byte* host) : region_(region), host_(host) {}

  template <class T>
  std::remove_const_t<T>* on_host(Slice<T> slice) const {
    return reinterpret_cast<std::remove_const_t<T>*>(
        host_ + (reinterpret_cast<const std::byte*>(slice.data) - region_.base));
  }

  template <class T>
  Slice<const T> add(std::span<const T> values) {
    const Slice<const T> slice = region_.take<const T>(values.size());
    std::ranges::copy(values, on_host(slice));
    return slice;
  }

 private:
  Region& region_;
  std::byte* host_;
};

/// Completes work whose items have been written. For each stage, that takes at most a word for each
/// item from the descriptors.
void write_launches(Work& work, DescriptorWriter& writer);

/// Queues work whose data is on its way: the upload of the descriptors, and then the kernels.
void start_work(Queue& queue, const Regions& regions, const std::byte* descriptors,
                const Work& work);

}  // namespace grayhound::gpu::batch
