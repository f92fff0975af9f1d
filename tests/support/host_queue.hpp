#pragma once

#include <array>

#include "core/buffer.hpp"
#include "gpu/batch/queue.hpp"
#include "gpu/batch/stages.hpp"

namespace grayhound::test {

/// Runs the codecs' kernels on the calling thread, where every index into a slice is checked.
class HostQueue : public gpu::batch::Queue {
 public:
  std::byte* pinned_memory(unsigned which, std::size_t bytes) override;
  std::byte* device_memory(std::size_t bytes) override;
  void copy(void* to, const void* from, std::size_t bytes) override;
  void clear(void* memory, std::size_t bytes) override;
  void launch(const gpu::batch::Work& work) override;
  bool is_idle() override { return true; }
  void wait() override {}

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(std::byte* memory) const;
  };

  std::array<Buffer, kPinnedBuffers> pinned_;
  /// Mapped, because a sanitizer's allocator would touch all of it.
  std::unique_ptr<std::byte, Unmap> device_{nullptr, Unmap{0}};
};

}  // namespace grayhound::test
