#include "io/file/region.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>

#include <atomic>
#include <mutex>

#include "core/buffer.hpp"

namespace grayhound::io {
namespace {

constexpr std::uint64_t kMostScratchMemory = std::uint64_t{32} << 20U;
std::atomic<std::uint64_t> scratch_memory_in_use;

struct ScratchMemory {
  explicit ScratchMemory(std::uint64_t size) : bytes(size) { scratch_memory_in_use += size; }
  ScratchMemory(const ScratchMemory&) = delete;
  ScratchMemory& operator=(const ScratchMemory&) = delete;
  ~ScratchMemory() { scratch_memory_in_use -= bytes.size(); }

  ByteVector bytes;
};

/// A part of the one scratch file. Thousands of parts may be in use, and descriptors are scarce.
class ScratchExtent {
 public:
  explicit ScratchExtent(std::uint64_t size) {
    constexpr std::uint64_t kPageBytes = 4096;
    static std::mutex mutex;
    static std::weak_ptr<const Descriptor> shared;
    static std::uint64_t end = 0;
    const std::scoped_lock lock(mutex);
    file = shared.lock();
    if (!file) {
      file = std::make_shared<Descriptor>(open_temporary_file());
      if (!*file) throw_errno("cannot create a temporary file in TMPDIR");
      shared = file;
      end = 0;
    }
    // Other programs need the folder too, so it is never filled up.
    struct statvfs room{};
    if (::fstatvfs(file->get(), &room) != 0) throw_errno("cannot use a temporary file");
    if (size > room.f_bavail * room.f_frsize / 4 * 3)
      throw FileError("the temporary folder is too small for it; set TMPDIR to another");
    extent = {end, size + (kPageBytes - 1 - (size + kPageBytes - 1) % kPageBytes)};
    end += extent.size;
  }
  ScratchExtent(const ScratchExtent&) = delete;
  ScratchExtent& operator=(const ScratchExtent&) = delete;

  ~ScratchExtent() {
    // Where a file cannot have holes, the room comes back when the file is closed.
    static_cast<void>(::fallocate(file->get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                  static_cast<off_t>(extent.begin),
                                  static_cast<off_t>(extent.size)));
  }

  std::shared_ptr<const Descriptor> file;
  Extent extent{};
};

}  // namespace

Region Region::part(Extent extent) const {
  if (extent.begin > size || extent.size > size - extent.begin) throw_truncated();
  return {file, memory, offset + extent.begin, extent.size};
}

std::unique_ptr<ByteSource> Region::bytes() const {
  if (file) return file_bytes(file, offset, size);
  return memory_bytes(Bytes(*memory).subspan(offset, size), memory);
}

Scratch::Scratch(std::uint64_t size) {
  if (size <= kMostScratchMemory && scratch_memory_in_use + size <= kMostScratchMemory) {
    const auto owner = std::make_shared<ScratchMemory>(size);
    memory_ = owner->bytes.data();
    region_ = {.memory = {owner, &owner->bytes}, .size = size};
  } else {
    const auto owner = std::make_shared<ScratchExtent>(size);
    region_ = {.file = {owner, owner->file.get()}, .offset = owner->extent.begin, .size = size};
  }
}

Region Scratch::take(Input& input, std::uint64_t size) {
  constexpr std::uint64_t kStepBytes = std::uint64_t{256} << 10U;
  Region taken = region_.part({used_, size});
  Buffer buffer;
  for (std::uint64_t done = 0; done < size;) {
    const std::size_t step = std::min(size - done, kStepBytes);
    void* const to = taken.file ? buffer.reserve<void>(step) : memory_ + used_ + done;
    input.read_exactly(to, step);
    if (taken.file) write_fully(taken.file->get(), to, step, taken.offset + done);
    done += step;
  }
  used_ += size;
  return taken;
}

}  // namespace grayhound::io
