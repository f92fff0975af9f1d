#include "io/array/fortran_records.hpp"

#include <fmt/core.h>

#include <array>
#include <cstdlib>

namespace grayhound::io {
namespace {

using Marker = std::array<std::uint8_t, 4>;

std::int64_t value_of(const Marker& marker, Endian endian) {
  return static_cast<std::int32_t>(number_at(marker, 0, 4, endian));
}

}  // namespace

void FortranRecords::fail(const std::string& flaw) const {
  throw FileError(fmt::format("Fortran record {} {}{}", record_, flaw,
                              record_ == 1 ? "; check --endian, --dtype and --offset" : ""));
}

std::int64_t FortranRecords::read_marker() {
  Marker marker{};
  if (input_.read(marker.data(), marker.size()) != marker.size()) fail("is truncated");
  return value_of(marker, endian_);
}

bool FortranRecords::begin_part() {
  if (!continued_) {
    if (input_.peek(1).empty()) return false;
    ++record_;
    record_bytes_ = 0;
  }
  const std::int64_t marker = read_marker();
  continued_ = marker < 0;
  left_ = part_bytes_ = std::abs(marker);
  record_bytes_ += part_bytes_;
  if (const auto size = input_.size(); size && part_bytes_ + 4 > *size - input_.position()) {
    fail(fmt::format("is truncated: it claims {} bytes", part_bytes_));
  }
  return true;
}

void FortranRecords::end_part() {
  if (const std::uint64_t closing = std::abs(read_marker()); closing != part_bytes_) {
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

bool is_framed_by_records(const Input& input, Endian endian) {
  const std::uint64_t size = input.size().value_or(0);
  if (size < 9) return false;
  const auto length_at = [&](std::uint64_t offset) -> std::uint64_t {
    Marker marker{};
    input.read_at(offset, marker.data(), marker.size());
    return std::abs(value_of(marker, endian));
  };
  const std::uint64_t first = length_at(0);
  if (first == 0 || first + 8 > size || length_at(4 + first) != first) return false;
  const std::uint64_t last = length_at(size - 4);
  return last + 8 <= size && length_at(size - 8 - last) == last;
}

}  // namespace grayhound::io
