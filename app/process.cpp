#include "app/process.hpp"

#include <fcntl.h>
#include <malloc.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "io/file/descriptor.hpp"
#include "io/file/mapping.hpp"
#include "io/file/part_file.hpp"
#include "io/modules/crash_notice.hpp"
#include "io/modules/module.hpp"

namespace grayhound::app {

void prepare_cuda(const engine::Request& request, const engine::Plan& plan) {
  const bool has_batches = std::ranges::any_of(plan.jobs, [&](const engine::Job& job) {
    const io::Format* const format = presumed_format(request, job);
    return format != nullptr ? format->index != nullptr : job.is_plain_file();
  });
  const bool may_have_chunks = std::ranges::any_of(plan.jobs, [&](const engine::Job& job) {
    return presumed_format(request, job) == &io::kArrayMember;
  });
  // Each hardware queue adds 20 ms to CUDA's start and end. Only the decoders gain from several.
  const char* const queues = has_batches ? "8" : may_have_chunks ? "4" : "1";
  static_cast<void>(::setenv("CUDA_DEVICE_MAX_CONNECTIONS", queues, 0));
}

void prepare_allocator(const engine::RuntimeOptions& options) {
  if (!options.memory || *options.memory >= std::uint64_t{1} << 30U) return;
  // A refusal costs only memory.
  static_cast<void>(::mallopt(M_MMAP_THRESHOLD, 512 << 10));
  static_cast<void>(::mallopt(M_TRIM_THRESHOLD, 1 << 20));
}

void prepare_process() {
  // Were a standard stream closed, the next file opened would take its place and our messages.
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0 &&
        ::open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) != fd)
      io::throw_errno();
  }
  // A write past the file size limit then fails like any other.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  io::PartFile::remove_all_on_signals();
  io::Mapping::allow();
  io::module::CrashNotice::allow();
  io::module::prepare_environment();
  // Codec state and strips are reused from file to file, with no page faults, while whole images go
  // back to the system at once and so keep to the memory budget. A refusal costs only speed.
  static_cast<void>(::mallopt(M_MMAP_THRESHOLD, 4 << 20));
  static_cast<void>(::mallopt(M_TRIM_THRESHOLD, 8 << 20));
}

}  // namespace grayhound::app
