#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "io/file/input.hpp"

namespace grayhound::io {

/// Tells whether data consists of Fortran's sequential records, by following their markers from
/// the first byte to the last. Other data breaks the chain at its first or second marker.
class RecordChain {
 public:
  RecordChain(Endian endian, std::size_t marker_bytes)
      : endian_(endian), marker_bytes_(marker_bytes) {}

  [[nodiscard]] Endian endian() const { return endian_; }

  /// Takes the next bytes of data that can only be read in order.
  void follow(Bytes bytes);
  /// Whether all the bytes that were followed are whole records.
  [[nodiscard]] bool is_whole() const;
  /// The same for the rest of a seekable input, of which it reads only markers.
  bool frames(const Input& input);

 private:
  void take_marker();

  Endian endian_;
  std::size_t marker_bytes_;
  std::uint64_t position_ = 0;
  std::uint64_t next_marker_ = 0;
  std::array<std::uint8_t, 8> marker_{};
  std::optional<std::uint64_t> open_length_;  ///< Of the record whose closing marker comes next.
  std::uint64_t records_ = 0;                 ///< That are not empty.
  std::uint64_t empty_in_a_row_ = 0;
  bool is_broken_ = false;
};

/// The number in a marker. A negative one belongs to a record that is split into parts.
std::int64_t value_of_marker(Bytes marker, Endian endian);
std::uint64_t length_in_marker(std::int64_t marker);

}  // namespace grayhound::io
