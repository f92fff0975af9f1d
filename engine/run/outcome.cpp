#include "engine/run/outcome.hpp"

#include "io/file/output.hpp"

namespace grayhound::engine {

Outcome attempt(const std::function<Outcome()>& work) {
  Outcome failure;
  failure.status = Outcome::Status::failed;
  try {
    return work();
  } catch (const io::OutputError& error) {
    failure.error = error.what();
    failure.failed_output = error.path;
  } catch (const FileError& error) {
    failure.error = error.what();
  } catch (const std::bad_alloc&) {
    failure.error = "out of memory; a lower --memory or -j leaves more for each file";
  } catch (const std::length_error&) {
    failure.error = "out of memory: the file is past the limit of what can be addressed";
  }
  return failure;
}

}  // namespace grayhound::engine
