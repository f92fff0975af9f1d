#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cctype>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <semaphore>
#include <string>
#include <string_view>
#include <thread>

// Preloaded into the program under test, to make the system fail on cue. FAULT lists how:
//   no-tmpfile      as on NFS: no nameless files, and a lock needs the matching access mode
//   disk-full       writes to files fail once 64 KiB have been written
//   lost-write      a write to a file reports success, but only its first half arrives
//   read-error      reads past FAULT_OFFSET fail
//   one-bad-read    one read fails, after FAULT_OFFSET others, and says so on standard error
//   shrink, vanish  FAULT_FILE is cut to FAULT_OFFSET bytes, or removed, once reading has begun
//   kill-at-rename  the process is killed just before it replaces a file
//   signal-at-part  another thread gets SIGTERM while a slow file system makes a part file
//   ignore-case     as on exFAT: stat() finds a file with a lower-case name under any spelling
//   no-threads      no thread can be started
//   threads-first   a new thread runs to its end before its maker goes on
//   virtual-clock   time passes only in sleeps, and by one tick at each reading of the clock
namespace {

constexpr std::chrono::milliseconds kSlowCall(100);
constexpr long kSecondNs = 1'000'000'000;
constexpr long kTickNs = 100'000;

bool fault_is(std::string_view name) {
  const char* const fault = std::getenv("FAULT");
  return fault != nullptr && std::string_view(fault).find(name) != std::string_view::npos;
}

long fault_offset() {
  const char* const offset = std::getenv("FAULT_OFFSET");
  return offset != nullptr ? std::strtol(offset, nullptr, 10) : 0;
}

long fail_with(int error) {
  errno = error;
  return -1;
}

timespec advance_virtual_clock(long nanoseconds) {
  static std::atomic<long> elapsed = 0;
  const long now = elapsed += nanoseconds;
  return {now / kSecondNs, now % kSecondNs};
}

void disturb_input() {
  const char* const file = std::getenv("FAULT_FILE");
  if (file != nullptr && fault_is("shrink") && truncate(file, fault_offset()) != 0) std::abort();
  if (file != nullptr && fault_is("vanish")) unlink(file);
}

/// An unlink that starts with the signal misses the file, and ends before its maker knows of it.
long name_file(std::string_view path, const auto& call) {
  if (!fault_is("signal-at-part") || !path.ends_with(".part")) return call();
  static std::binary_semaphore running(0);
  std::thread([] {
    sigset_t none;
    if (sigemptyset(&none) != 0 || pthread_sigmask(SIG_SETMASK, &none, nullptr) != 0) std::abort();
    running.release();
    if (raise(SIGTERM) != 0) std::abort();
  }).detach();
  running.acquire();
  std::this_thread::sleep_for(kSlowCall / 2);
  const long result = call();
  std::this_thread::sleep_for(kSlowCall * 2);
  return result;
}

}  // namespace

extern "C" {

int fake_open(const char* path, int flags, int mode) asm("open");
int fake_open(const char* path, int flags, int mode) {
  if ((flags & O_TMPFILE) == O_TMPFILE && fault_is("no-tmpfile"))
    return static_cast<int>(fail_with(EOPNOTSUPP));
  return static_cast<int>(
      name_file(path, [&] { return syscall(SYS_openat, AT_FDCWD, path, flags, mode); }));
}

int fake_stat(const char* path, struct stat* status) asm("stat");
int fake_stat(const char* path, struct stat* status) {
  if (!fault_is("ignore-case")) return fstatat(AT_FDCWD, path, status, 0);
  std::string name = path;
  for (std::size_t i = name.rfind('/') + 1; i < name.size(); ++i)
    name[i] = static_cast<char>(std::tolower(name[i]));
  return fstatat(AT_FDCWD, name.c_str(), status, 0);
}

int flock(int fd, int operation) noexcept {
  const int lacking = (operation & LOCK_EX) != 0 ? O_RDONLY : O_WRONLY;
  if (fault_is("no-tmpfile") && (fcntl(fd, F_GETFL) & O_ACCMODE) == lacking)
    return static_cast<int>(fail_with(EBADF));
  return static_cast<int>(syscall(SYS_flock, fd, operation));
}

int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) noexcept {
  return static_cast<int>(
      name_file(to, [&] { return syscall(SYS_linkat, from_folder, from, to_folder, to, flags); }));
}

int unlink(const char* path) noexcept {
  const int result = unlinkat(AT_FDCWD, path, 0);
  if (fault_is("signal-at-part")) std::this_thread::sleep_for(kSlowCall);
  return result;
}

ssize_t pread(int fd, void* to, size_t size, off_t offset) {
  if (fault_is("read-error") && offset + static_cast<off_t>(size) > fault_offset())
    return fail_with(EIO);
  static std::atomic<long> reads = 0;
  // A pass through a file repeats one large read, so failing its first two stands for the rest.
  constexpr size_t kLarge = size_t{1} << 20U;
  static std::atomic<size_t> last_size = 0;
  static std::atomic<off_t> last_end = 0;
  const bool goes_on = last_end.exchange(offset + static_cast<off_t>(size)) == offset;
  const size_t previous = last_size.exchange(goes_on ? size : 0);
  const bool repeats = size >= kLarge && goes_on && previous == size;
  if (fault_is("one-bad-read") && !repeats && reads++ == fault_offset()) {
    if (std::fputs("bad read\n", stderr) == EOF) std::abort();
    return fail_with(EIO);
  }
  const ssize_t got = syscall(SYS_pread64, fd, to, size, offset);
  disturb_input();
  return got;
}

ssize_t pwrite(int fd, const void* from, size_t size, off_t offset) {
  static std::atomic<size_t> written = 0;
  written += size;
  if (fault_is("disk-full") && written > 65536) return fail_with(ENOSPC);
  if (fault_is("lost-write") && syscall(SYS_pwrite64, fd, from, size / 2, offset) >= 0)
    return static_cast<ssize_t>(size);
  return syscall(SYS_pwrite64, fd, from, size, offset);
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*work)(void*),
                   void* argument) noexcept {
  static const auto real =
      reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  if (fault_is("no-threads")) return EAGAIN;
  if (!fault_is("threads-first")) return real(thread, attributes, work, argument);
  work(argument);
  // Something to join.
  return real(thread, attributes, [](void*) -> void* { return nullptr; }, nullptr);
}

int fake_clock_gettime(clockid_t clock, timespec* now) asm("clock_gettime");
int fake_clock_gettime(clockid_t clock, timespec* now) {
  if (clock != CLOCK_MONOTONIC || !fault_is("virtual-clock"))
    return static_cast<int>(syscall(SYS_clock_gettime, clock, now));
  *now = advance_virtual_clock(kTickNs);
  return 0;
}

int fake_nanosleep(const timespec* duration, timespec* left) asm("nanosleep");
int fake_nanosleep(const timespec* duration, timespec* left) {
  static const auto real = reinterpret_cast<decltype(&nanosleep)>(dlsym(RTLD_NEXT, "nanosleep"));
  if (!fault_is("virtual-clock")) return real(duration, left);
  advance_virtual_clock(duration->tv_sec * kSecondNs + duration->tv_nsec);
  return 0;
}

int rename(const char* from, const char* to) noexcept {
  if (fault_is("kill-at-rename")) kill(getpid(), SIGKILL);
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
}
