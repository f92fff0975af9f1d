#include "engine/measure/raw_data.hpp"

#include <fmt/core.h>

#include "io/array/array_reader.hpp"
#include "io/foreign.hpp"

namespace grayhound::engine {
namespace {

void refuse_text(const io::ReadOptions& read, io::Input& input) {
  if (read.raw || read.dtype || read.fortran || read.offset != 0) return;
  // Bytes and words often are printable; floats are not.
  if (!is_float(io::dtype_of_extension(input.path()).value_or(DType::f32))) return;
  const auto foreign = io::recognise_foreign(input.peek(io::kHeadBytes));
  if (foreign && foreign->is_text())
    throw FileError(fmt::format("this is text, not raw numbers; {}", foreign->remedy));
}

}  // namespace

std::vector<std::string> vet_raw_data(const Request& request, io::Input& input) {
  const io::ReadOptions& read = request.read;
  if (request.adds_values()) refuse_text(read, input);
  const bool asks_for_bytes = read.raw && !request.adds_values();
  if (asks_for_bytes || read.dtype || io::dtype_of_extension(input.path()) ||
      request.command == Command::info) {
    return {};
  }
  return {fmt::format("its elements are taken to be {}; --dtype names their type",
                      name_of(read.default_dtype))};
}

}  // namespace grayhound::engine
