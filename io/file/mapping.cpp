#include "io/file/mapping.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

#include "io/file/descriptor.hpp"

namespace grayhound::io {
namespace {

/// What the signal handler knows of a mapping.
struct Slot {
  std::atomic<bool> taken;
  std::atomic<const std::uint8_t*> begin;
  std::atomic<const std::uint8_t*> end;
  std::atomic<bool> faulted;
};

std::array<Slot, 1024> slots;
const auto kPageSize = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));

/// The whole pages under `part`.
std::span<std::uint8_t> pages_of(Bytes part) {
  const std::size_t before = reinterpret_cast<std::uintptr_t>(part.data()) % kPageSize;
  return {const_cast<std::uint8_t*>(part.data()) - before, part.size() + before};
}

void on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  const auto* const address = static_cast<const std::uint8_t*>(info->si_addr);
  for (Slot& slot : slots) {
    const std::uint8_t* const end = slot.end;
    if (address >= end || address < slot.begin || end != slot.end) continue;
    slot.faulted = true;
    const auto rest = pages_of({address, end});
    if (::mmap(rest.data(), rest.size(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
               0) != MAP_FAILED) {
      return;
    }
  }
  // Not ours: die as the process would have.
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

bool has_bus_handler = false;

}  // namespace

void Mapping::allow() {
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  has_bus_handler = ::sigaction(SIGBUS, &action, nullptr) == 0;
}

std::unique_ptr<Mapping> Mapping::open(int fd, std::uint64_t offset, std::size_t size) {
  const std::size_t before = offset % kPageSize;
  for (std::size_t i = 0; has_bus_handler && i < slots.size(); ++i) {
    Slot& slot = slots[i];
    if (slot.taken.exchange(true)) continue;
    void* const address = ::mmap(nullptr, before + size, PROT_READ, MAP_SHARED, fd,
                                 static_cast<off_t>(offset - before));
    if (address == MAP_FAILED) {
      slot.taken = false;
      break;
    }
    const Bytes bytes(static_cast<const std::uint8_t*>(address) + before, size);
    slot.faulted = false;
    slot.begin = bytes.data();
    slot.end = bytes.data() + size;
    return std::unique_ptr<Mapping>(new Mapping(fd, offset, bytes, i));
  }
  return nullptr;
}

Mapping::~Mapping() {
  slots[slot_].end = nullptr;
  ::munmap(pages_of(bytes_).data(), pages_of(bytes_).size());
  slots[slot_].taken = false;
}

bool Mapping::faulted() const { return slots[slot_].faulted; }

void Mapping::load(Bytes part) {
  // A fault maps this much at least. MADV_POPULATE_READ would also visit every page, at twice the
  // cost.
  constexpr std::size_t kFaultBytes = std::size_t{64} << 10U;
  for (std::size_t i = 0; i < part.size(); i += kFaultBytes) {
    [[maybe_unused]] const std::uint8_t byte = *static_cast<const volatile std::uint8_t*>(&part[i]);
  }
}

void Mapping::unload(Bytes part) const {
  const auto pages = pages_of(part);
  // A refusal costs only memory.
  static_cast<void>(::madvise(pages.data(), pages.size(), MADV_DONTNEED));
  // That leaves the page tables, 2 MiB for each GiB. Mapping a GiB afresh frees those too.
  constexpr std::size_t kGibibyte = std::size_t{1} << 30U;
  const auto offset = static_cast<std::size_t>(part.data() - bytes_.data());
  if (offset < kGibibyte || offset % kGibibyte + part.size() < kGibibyte) return;
  const std::size_t behind = (offset / kGibibyte - 1) * kGibibyte;
  if (::mmap(pages_of(bytes_).data() + behind, kGibibyte, PROT_READ, MAP_SHARED | MAP_FIXED, fd_,
             static_cast<off_t>(offset_ - offset_ % kPageSize + behind)) == MAP_FAILED) {
    throw_errno("cannot map");
  }
}

void Mapping::evict(Bytes part) const {
  // A refusal costs only time.
  static_cast<void>(::posix_fadvise(fd_,
                                    static_cast<off_t>(offset_) + (part.data() - bytes_.data()),
                                    static_cast<off_t>(part.size()), POSIX_FADV_DONTNEED));
}

}  // namespace grayhound::io
