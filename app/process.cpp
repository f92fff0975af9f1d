#include "app/process.hpp"

#include <fcntl.h>
#include <malloc.h>

#include <csignal>

#include "io/file/descriptor.hpp"
#include "io/file/part_file.hpp"
#include "io/modules/module.hpp"

namespace grayhound::app {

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
  io::module::prepare_environment();
  // Codec state and strips are reused from file to file, with no page faults, while whole images go
  // back to the system at once and so keep to the memory budget. A refusal costs only speed.
  static_cast<void>(::mallopt(M_MMAP_THRESHOLD, 4 << 20));
  static_cast<void>(::mallopt(M_TRIM_THRESHOLD, 8 << 20));
}

}  // namespace grayhound::app
