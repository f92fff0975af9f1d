#include "io/array/fortran_records.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace grayhound::io {
namespace {

/// The number in a marker. A negative one belongs to a record that is split into parts.
std::int64_t value_of_marker(Bytes marker, Endian endian) {
  if (marker.size() == 4) return static_cast<std::int32_t>(number_at(marker, 0, 4, endian));
  return static_cast<std::int64_t>(number_at<std::uint64_t>(marker, 0, 8, endian));
}

std::uint64_t length_in_marker(std::int64_t marker) {
  return marker < 0 ? -static_cast<std::uint64_t>(marker) : static_cast<std::uint64_t>(marker);
}

}  // namespace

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

void RecordChain::take_marker() {
  // A longer run of empty records is plain zeros.
  constexpr std::uint64_t kMostEmpty = 16, kLongestRecord = std::uint64_t{1} << 62U;
  const std::uint64_t length =
      length_in_marker(value_of_marker(Bytes(marker_).first(marker_bytes_), endian_));
  next_marker_ += marker_bytes_;
  if (!open_length_) {
    is_broken_ = length > kLongestRecord;
    open_length_ = length;
    next_marker_ += length;
    return;
  }
  empty_in_a_row_ = length == 0 ? empty_in_a_row_ + 1 : 0;
  records_ += length == 0 ? 0 : 1;
  is_broken_ = open_length_ != length || empty_in_a_row_ > kMostEmpty;
  open_length_.reset();
}

void RecordChain::follow(Bytes bytes) {
  const std::uint64_t start = position_, end = start + bytes.size();
  while (!is_broken_ && next_marker_ < end) {
    // A marker may lie across two calls.
    const std::uint64_t from = std::max(start, next_marker_);
    const std::uint64_t to = std::min(end, next_marker_ + marker_bytes_);
    std::copy_n(&bytes[from - start], to - from, &marker_[from - next_marker_]);
    if (to < next_marker_ + marker_bytes_) break;
    take_marker();
  }
  position_ = end;
}

bool RecordChain::is_whole() const {
  return !is_broken_ && !open_length_ && next_marker_ == position_ && records_ > 0;
}

bool RecordChain::frames(const Input& input) {
  // So many records are no chance, and a file of small ones would take long to follow.
  constexpr std::uint64_t kEnoughRecords = 4096;
  position_ = input.size().value_or(0) - std::min(input.position(), input.size().value_or(0));
  while (!is_broken_ && next_marker_ + marker_bytes_ <= position_) {
    if (records_ == kEnoughRecords) return true;
    input.read_at(input.position() + next_marker_, marker_.data(), marker_bytes_);
    take_marker();
  }
  return is_whole();
}

}  // namespace grayhound::io
