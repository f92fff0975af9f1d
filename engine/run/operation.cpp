#include "engine/run/operation.hpp"

namespace grayhound::engine {

Outcome with_input(const Job& job, const io::ReadOptions& read,
                   const std::function<Outcome(io::Input&)>& use) {
  io::Input input = job.source.open(read);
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
