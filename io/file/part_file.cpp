#include "io/file/part_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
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

// The paths that a signal handler must remove. Each worker writes one file at a time.
std::array<std::atomic<const char*>, 2048> registered;
std::atomic<bool> ending;

void on_signal(int signal) {
  ending = true;
  for (const auto& slot : registered) {
    if (const char* const path = slot) ::unlink(path);
  }
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

/// Once the handler runs, no path may be freed under it and no new file may outlive it.
void stop_if_ending(const std::string& path) {
  if (!ending) return;
  ::unlink(path.c_str());
  for (;;) ::pause();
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
bool try_lock(const Descriptor& file) {
  return ::flock(file.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

[[noreturn]] void throw_contested() { throw FileError("another process is writing this file"); }

void remove_unless_locked(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (file && try_lock(file)) ::unlink(path.c_str());
}

}  // namespace

PartFile::PartFile(const std::string& output)
    : path_(part_path(output)), slot_(registered.size()) {}

PartFile::~PartFile() {
  if (is_ours()) ::unlink(path_.c_str());
  release();
}

/// Where locks do not work, another process may have put its own file under the name.
bool PartFile::is_ours() const { return file_ && status_of(path_).id == *file_; }

void PartFile::claim(const Descriptor& file, const auto& make) {
  for (slot_ = 0; slot_ < registered.size(); ++slot_) {
    const char* vacant = nullptr;
    if (registered[slot_].compare_exchange_strong(vacant, path_.c_str())) break;
  }
  stop_if_ending(path_);
  bool made = make();
  if (!made && errno == EEXIST) {
    remove_unless_locked(path_);
    made = make();
  }
  if (!made && errno == EEXIST) throw_contested();
  if (!made) throw_errno("cannot create");
  file_ = status_of(file.get()).id;
  stop_if_ending(path_);
}

void PartFile::release() {
  if (slot_ < registered.size()) registered[std::exchange(slot_, registered.size())] = nullptr;
  stop_if_ending(path_);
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
  if (std::rename(path_.c_str(), output.c_str()) != 0) throw_errno("cannot replace");
  file_.reset();
  release();
}

void PartFile::remove_stale(const std::string& output) { remove_unless_locked(part_path(output)); }

bool link_nameless(const Descriptor& file, const std::string& path) {
  const std::string self = fmt::format("/proc/self/fd/{}", file.get());
  return ::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

void remove_part_files_on_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGQUIT, SIGXCPU, SIGUSR1, SIGUSR2}) {
    // What nohup or a shell's & has turned off stays off. A closed pipe always ends us quietly.
    if (std::signal(signal, on_signal) == SIG_IGN && signal != SIGPIPE) {
      static_cast<void>(std::signal(signal, SIG_IGN));
    }
  }
}

}  // namespace grayhound::io
