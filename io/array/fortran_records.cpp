#include "io/array/fortran_records.hpp"

#include <fmt/core.h>

#include <array>

#include "io/array/record_chain.hpp"

namespace grayhound::io {

FortranRecords::FortranRecords(Input& input, Endian endian, std::size_t element_bytes)
    : input_(input),
      endian_(endian),
      element_bytes_(element_bytes),
      marker_bytes_(
          !RecordChain(endian, 4).frames(input) && RecordChain(endian, 8).frames(input) ? 8 : 4) {}

void FortranRecords::fail(const std::string& flaw) const {
  throw FileError(fmt::format("Fortran record {} {}{}", record_, flaw,
                              record_ == 1 ? "; check --endian, --dtype and --offset" : ""));
}

std::int64_t FortranRecords::read_marker() {
  std::array<std::uint8_t, 8> marker{};
  if (input_.read(marker.data(), marker_bytes_) != marker_bytes_) fail("is truncated");
  return value_of_marker(Bytes(marker).first(marker_bytes_), endian_);
}

bool FortranRecords::begin_part() {
  if (!continued_) {
    if (input_.peek(1).empty()) return false;
    ++record_;
    record_bytes_ = 0;
  }
  const std::int64_t marker = read_marker();
  continued_ = marker < 0;
  left_ = part_bytes_ = length_in_marker(marker);
  record_bytes_ += part_bytes_;
  if (const auto size = input_.size();
      size && part_bytes_ + marker_bytes_ > *size - input_.position()) {
    fail(fmt::format("is truncated: it claims {} bytes", part_bytes_));
  }
  return true;
}

void FortranRecords::end_part() {
  if (const std::uint64_t closing = length_in_marker(read_marker()); closing != part_bytes_) {
    fail(fmt::format("begins with the length {} but ends with {}", part_bytes_, closing));
  }
  if (const std::size_t over = record_bytes_ % element_bytes_; over != 0 && !continued_) {
    fail(fmt::format("has {} bytes left over after its last whole element", over));
  }
}

std::size_t FortranRecords::read(void* to, std::size_t size) {
  std::size_t done = 0;
  while (done < size && (left_ > 0 || begin_part())) {
    const std::size_t step = std::min<std::uint64_t>(left_, size - done);
    if (input_.read(static_cast<char*>(to) + done, step) != step) fail("is truncated");
    done += step;
    left_ -= step;
    if (left_ == 0) end_part();
  }
  return done;
}

}  // namespace grayhound::io
