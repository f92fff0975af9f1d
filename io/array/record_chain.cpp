#include "io/array/record_chain.hpp"

#include <algorithm>

namespace grayhound::io {

std::int64_t value_of_marker(Bytes marker, Endian endian) {
  if (marker.size() == 4) return static_cast<std::int32_t>(number_at(marker, 0, 4, endian));
  return static_cast<std::int64_t>(number_at<std::uint64_t>(marker, 0, 8, endian));
}

std::uint64_t length_in_marker(std::int64_t marker) {
  return marker < 0 ? -static_cast<std::uint64_t>(marker) : static_cast<std::uint64_t>(marker);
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
