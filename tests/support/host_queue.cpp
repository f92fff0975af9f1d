#include "tests/support/host_queue.hpp"

#include <sys/mman.h>

#include <cstring>

namespace grayhound::test {

using namespace gpu::batch;

// What a kernel reads before anything wrote it must not pass for zeros.
constexpr int kGarbage = 0xa5;

std::byte* HostQueue::pinned_memory(unsigned which, std::size_t bytes) {
  return pinned_[which].reserve(bytes);
}

void HostQueue::Unmap::operator()(std::byte* memory) const { ::munmap(memory, bytes); }

std::byte* HostQueue::device_memory(std::size_t bytes) {
  if (bytes > device_.get_deleter().bytes) {
    void* const memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    device_ = {static_cast<std::byte*>(memory), Unmap{bytes}};
  }
  return device_.get();
}

void HostQueue::copy(void* to, const void* from, std::size_t bytes) {
  std::memcpy(to, from, bytes);
}

void HostQueue::clear(void* memory, std::size_t bytes) { std::memset(memory, 0, bytes); }

void HostQueue::launch(const Work& work) {
  for (const Picture& picture : std::span(work.pictures.data, work.pictures.size)) {
    for (const auto scratch : {picture.samples, picture.gray, picture.pieces.as<std::uint8_t>()})
      std::fill_n(scratch.data, scratch.size, kGarbage);
  }
  for (const Stream& stream : std::span(work.streams.data, work.streams.size)) {
    for (const auto scratch :
         {stream.bytes, stream.runs.as<std::uint8_t>(), stream.stretches.as<std::uint8_t>()})
      std::fill_n(scratch.data, scratch.size, kGarbage);
  }
  work.for_each_launch([&]<class Stage>(Stage, Grid<typename Stage::Item> grid, unsigned blocks) {
    typename Stage::Shared shared;
    // Thread blocks may run in any order.
    for (unsigned block = blocks; block-- > 0;) {
      std::memset(static_cast<void*>(&shared), kGarbage, sizeof shared);
      run_thread_block<Stage>(grid, block, work.settings, shared);
    }
  });
}

}  // namespace grayhound::test
