#include "io/array/fortran_records.hpp"

#include <fmt/core.h>

#include <array>
#include <cstdlib>

namespace grayhound::io {
namespace {

using Marker = std::array<std::uint8_t, 8>;

std::int64_t value_of(const Marker& marker, std::size_t size, Endian endian) {
  if (size == 4) return static_cast<std::int32_t>(number_at(marker, 0, 4, endian));
  return static_cast<std::int64_t>(number_at<std::uint64_t>(marker, 0, 8, endian));
}

std::uint64_t length_of(std::int64_t marker) {
  return marker < 0 ? -static_cast<std::uint64_t>(marker) : static_cast<std::uint64_t>(marker);
}

bool is_framed(const Input& input, Endian endian, std::size_t width) {
  const std::uint64_t size = input.size().value_or(0);
  const auto length_at = [&](std::uint64_t offset) {
    Marker marker{};
    input.read_at(offset, marker.data(), width);
    return length_of(value_of(marker, width, endian));
  };
  // A few empty records may come first. Many would be plain zeros.
  std::uint64_t start = input.position();
  for (int empty = 0; empty < 4 && start + 2 * width < size && length_at(start) == 0 &&
                      length_at(start + width) == 0;
       ++empty)
    start += 2 * width;
  if (start + 2 * width >= size) return false;
  const std::uint64_t room = size - start - 2 * width;
  const std::uint64_t first = length_at(start);
  if (first == 0 || first > room || length_at(start + width + first) != first) return false;
  const std::uint64_t last = length_at(size - width);
  return last <= room && length_at(size - 2 * width - last) == last;
}

}  // namespace

FortranRecords::FortranRecords(Input& input, Endian endian, std::size_t element_bytes)
    : input_(input),
      endian_(endian),
      element_bytes_(element_bytes),
      marker_bytes_(!is_framed(input, endian, 4) && is_framed(input, endian, 8) ? 8 : 4) {}

void FortranRecords::fail(const std::string& flaw) const {
  throw FileError(fmt::format("Fortran record {} {}{}", record_, flaw,
                              record_ == 1 ? "; check --endian, --dtype and --offset" : ""));
}

std::int64_t FortranRecords::read_marker() {
  Marker marker{};
  if (input_.read(marker.data(), marker_bytes_) != marker_bytes_) fail("is truncated");
  return value_of(marker, marker_bytes_, endian_);
}

bool FortranRecords::begin_part() {
  if (!continued_) {
    if (input_.peek(1).empty()) return false;
    ++record_;
    record_bytes_ = 0;
  }
  const std::int64_t marker = read_marker();
  continued_ = marker < 0;
  left_ = part_bytes_ = length_of(marker);
  record_bytes_ += part_bytes_;
  if (const auto size = input_.size();
      size && part_bytes_ + marker_bytes_ > *size - input_.position()) {
    fail(fmt::format("is truncated: it claims {} bytes", part_bytes_));
  }
  return true;
}

void FortranRecords::end_part() {
  if (const std::uint64_t closing = length_of(read_marker()); closing != part_bytes_) {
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
  return is_framed(input, endian, 4) || is_framed(input, endian, 8);
}

}  // namespace grayhound::io
