#include "io/modules/crash_notice.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <string_view>

#include "io/file/descriptor.hpp"

namespace grayhound::io::module {
namespace {

constexpr std::array kCrashes{SIGSEGV, SIGFPE, SIGABRT};
std::array<struct sigaction, kCrashes.size()> earlier_actions;
thread_local const char* path_in_library = nullptr;

void on_crash(int signal) {
  if (const char* const path = path_in_library) {
    for (const std::string_view part :
         {"grayhound: ", path, ": it is damaged in a way that crashes its library\n"}) {
      if (::write(STDERR_FILENO, part.data(), part.size()) < 0) break;
    }
  }
  for (std::size_t i = 0; i < kCrashes.size(); ++i)
    static_cast<void>(::sigaction(kCrashes[i], &earlier_actions[i], nullptr));
  // The signal is blocked until this returns, and then meets the earlier action.
  static_cast<void>(std::raise(signal));
}

}  // namespace

void CrashNotice::allow() {
  struct sigaction action{};
  action.sa_handler = on_crash;
  for (std::size_t i = 0; i < kCrashes.size(); ++i) {
    if (::sigaction(kCrashes[i], &action, &earlier_actions[i]) != 0) throw_errno();
  }
}

CrashNotice::CrashNotice(const char* path) { path_in_library = path; }

CrashNotice::~CrashNotice() { path_in_library = nullptr; }

}  // namespace grayhound::io::module
