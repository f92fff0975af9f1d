#include "engine/measure/raw_data.hpp"

#include <fmt/core.h>

#include "io/array/array_reader.hpp"
#include "io/foreign.hpp"

namespace grayhound::engine {
namespace {

void refuse_foreign(const io::ReadOptions& read, io::Input& input) {
  if (read.raw || read.dtype) return;
  const auto foreign = io::recognise_foreign(input.peek(io::kHeadBytes));
  // Bytes and words often are printable; floats are not.
  const bool may_be_text = !is_float(io::dtype_of_extension(input.path()).value_or(DType::f32));
  if (foreign && !(foreign->is_text() && may_be_text)) {
    throw FileError(fmt::format("this is {}, not raw numbers; {}", foreign->kind, foreign->remedy));
  }
}

}  // namespace

std::vector<std::string> vet_raw_data(const Request& request, io::Input& input) {
  const io::ReadOptions& read = request.read;
  std::vector<std::string> notes;
  if (!request.adds_values()) {
    if (const auto foreign = io::doubt_raw(input, read); foreign && !foreign->is_text()) {
      notes.push_back(fmt::format("its own bytes are read as raw data, but {}, or give --raw",
                                  foreign->advice()));
    }
    // Then the user has asked for bytes, or a type is not the remedy.
    if (read.raw || !notes.empty()) return notes;
  } else if (!read.fortran && read.offset == 0) {
    refuse_foreign(read, input);
    for (const io::Endian endian : {io::Endian::little, io::Endian::big}) {
      if (!io::is_framed_by_records(input, endian)) continue;
      notes.push_back(
          fmt::format("Fortran record markers frame this file and are summed too; use --fortran{}",
                      endian == io::Endian::big ? " --endian big" : ""));
      break;
    }
  }
  if (!read.dtype && !io::dtype_of_extension(input.path()) && request.command != Command::info) {
    notes.push_back(fmt::format("its elements are taken to be {}; --dtype names their type",
                                name_of(read.default_dtype)));
  }
  return notes;
}

}  // namespace grayhound::engine
