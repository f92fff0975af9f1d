#include "io/file/part_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/file.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>

#include "core/error.hpp"
#include "io/file/path.hpp"

namespace grayhound::io {
namespace {

// The files that a signal handler must remove. Each worker writes one file at a time.
std::array<std::atomic<const PartFile*>, 2048> registered;
std::atomic<int> changes_under_way;
std::atomic<bool> ending;

/// Runs `change`, which gives or takes a part file's name, wholly before a signal handler looks at
/// `registered`, or never. The handler waits for it, maybe on a thread that holds the allocator's
/// lock, so `change` may only make system calls.
bool undisturbed(const auto& change) noexcept {
  // None of these calls can fail with valid arguments, or touches errno.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, &before);
  ++changes_under_way;
  const bool done = !ending && change();
  --changes_under_way;
  while (ending) ::pause();
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return done;
}

[[noreturn]] void die_of(int signal) {
  sigset_t only;
  ::sigemptyset(&only);
  ::sigaddset(&only, signal);
  static_cast<void>(std::signal(signal, SIG_DFL));
  ::pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  static_cast<void>(std::raise(signal));
  // The first process of a container is immune to that.
  ::_exit(128 + signal);
}

std::string part_path(const std::string& output) {
  // A hash (FNV-1a), because the output's own name may be as long as a name can be.
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : file_name_of(output)) {
    hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  }
  return fmt::format("{}/.grayhound-{:016x}.part", folder_of(output), hash);
}

/// Where a file system has no locks, every part file counts as stale.
bool try_lock(const Descriptor& file, int kind = LOCK_EX) {
  return ::flock(file.get(), kind | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

[[noreturn]] void throw_contested() {
  throw ContestedError("another process is writing this file");
}

void remove_unless_locked(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  // NFS grants an exclusive lock only on a file that is open for writing. A writer's lock keeps a
  // shared one out just as well. By then the writer may have renamed its file, and another begun.
  if (file && try_lock(file, LOCK_SH) && status_of(path).id == status_of(file.get()).id)
    ::unlink(path.c_str());
}

}  // namespace

PartFile::PartFile(const std::string& output) : path_(part_path(output)) {}

PartFile::~PartFile() {
  if (!file_) return;
  undisturbed([&] {
    remove();
    release();
    return true;
  });
}

/// Where locks do not work, another process may have put its own file under the name.
bool PartFile::is_ours() const { return file_ && status_of(path_).id == *file_; }

void PartFile::remove() const {
  if (is_ours()) ::unlink(path_.c_str());
}

void PartFile::claim(const Descriptor& file, const auto& make) {
  const auto attempt = [&] {
    if (!make()) return false;
    file_ = status_of(file.get()).id;
    for (slot_ = 0; slot_ < registered.size(); ++slot_) {
      const PartFile* vacant = nullptr;
      if (registered[slot_].compare_exchange_strong(vacant, this)) break;
    }
    return true;
  };
  if (undisturbed(attempt)) return;
  if (errno == EEXIST) {
    remove_unless_locked(path_);
    if (undisturbed(attempt)) return;
  }
  if (errno == EEXIST || errno == EWOULDBLOCK) throw_contested();
  throw_errno("cannot create");
}

void PartFile::release() {
  if (slot_ < registered.size()) registered[slot_] = nullptr;
  file_.reset();
}

Descriptor PartFile::create() {
  Descriptor file;
  claim(file, [&] {
    file = Descriptor(::open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    return file && try_lock(file);
  });
  return file;
}

void PartFile::adopt(const Descriptor& file) {
  claim(file, [&] { return try_lock(file) && link_nameless(file, path_); });
}

void PartFile::rename_to(const std::string& output) {
  if (!is_ours()) throw_contested();
  const bool renamed = undisturbed([&] {
    if (std::rename(path_.c_str(), output.c_str()) != 0) return false;
    release();
    return true;
  });
  if (!renamed) throw_errno("cannot replace");
}

void PartFile::remove_stale(const std::string& output) {
  remove_unless_locked(part_path(follow_links(output)));
}

void PartFile::on_signal(int signal) {
  ending = true;
  while (changes_under_way != 0) ::poll(nullptr, 0, 1);
  for (const auto& slot : registered) {
    if (const PartFile* const part = slot) part->remove();
  }
  die_of(signal);
}

void PartFile::remove_all_on_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGQUIT, SIGXCPU, SIGUSR1, SIGUSR2}) {
    // What nohup or a shell's & has turned off stays off. A closed pipe always ends us quietly.
    struct sigaction before{};
    if (::sigaction(signal, nullptr, &before) != 0) throw_errno();
    if (before.sa_handler == SIG_IGN && signal != SIGPIPE) continue;
    if (std::signal(signal, on_signal) == SIG_ERR) throw_errno();
  }
}

bool link_nameless(const Descriptor& file, const std::string& path) {
  // On the stack, because undisturbed() forbids allocation.
  std::array<char, 32> self{};
  fmt::format_to(self.data(), "/proc/self/fd/{}", file.get());
  return ::linkat(AT_FDCWD, self.data(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace grayhound::io
