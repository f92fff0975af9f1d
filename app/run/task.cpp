#include "app/run/task.hpp"

namespace grayhound::app {

Outcome with_input(const Job& job, const std::function<Outcome(io::Input&)>& use) {
  io::Input input(job.input);
  Outcome outcome;
  try {
    outcome = use(input);
  } catch (const FileError&) {
    input.verify();
    throw;
  }
  input.verify();
  return outcome;
}

}  // namespace grayhound::app
