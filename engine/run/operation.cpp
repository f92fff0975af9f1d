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
  read.header_only || read.count ? input.verify() : input.finish();
  return outcome;
}

}  // namespace grayhound::engine
