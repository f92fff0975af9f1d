#include "engine/run/operation.hpp"

#include "io/array/npy_header.hpp"

namespace grayhound::engine {

Outcome with_input(const Job& job, const io::ReadOptions& read,
                   const std::function<Outcome(io::Input&)>& use) {
  io::Input input = job.source.open(read);
  // The plan would need another pass over every array to find these.
  if (!job.is_named && !read.raw && job.source.extension() == "npy" && io::is_npy_of_text(input))
    return {.status = Outcome::Status::passed_over};
  Outcome outcome;
  try {
    outcome = use(input);
  } catch (const FileError&) {
    input.verify();
    throw;
  }
  // --count spares the rest of a file or an endless pipe, but a member's checksum covers its start
  // too.
  if (read.header_only || (read.count && !job.source.member)) {
    input.verify();
  } else {
    input.finish();
  }
  return outcome;
}

}  // namespace grayhound::engine
