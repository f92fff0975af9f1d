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
  // A checksum at the end also covers the part that --count takes, but a pipe may never end.
  if (read.header_only || (read.count && input.is_stream())) {
    input.verify();
  } else {
    input.finish();
  }
  return outcome;
}

}  // namespace grayhound::engine
