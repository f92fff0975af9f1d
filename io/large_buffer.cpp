#include "io/large_buffer.hpp"

#include <sys/mman.h>

#include "io/codec_threads.hpp"

namespace grayhound::io {

void LargeBuffer::allocate(std::size_t bytes) {
  constexpr std::size_t kHugePageBytes = std::size_t{2} << 20U;
  *this = {};
  // Where each thread has many files, the allocator passes a smaller block on from one to the next.
  const std::size_t least =
      CodecThreads::fair_share() > 1 ? kHugePageBytes / 2 : 2 * kHugePageBytes;
  if (bytes < least) {
    start_ = memory_.reserve(bytes);
  } else {
    const std::size_t huge_bytes = (bytes + kHugePageBytes / 2) / kHugePageBytes * kHugePageBytes;
    std::byte* const block = memory_.reserve(std::max(bytes, huge_bytes) + kHugePageBytes);
    start_ = block + -std::bit_cast<std::uintptr_t>(block) % kHugePageBytes;
    // A refusal costs only speed.
    static_cast<void>(::madvise(start_, huge_bytes, MADV_HUGEPAGE));
  }
  capacity_ = bytes;
}

}  // namespace grayhound::io
