#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "io/file/input.hpp"

namespace grayhound::io {

/// The data of Fortran's sequential unformatted records, without their markers.
///
/// A 4-byte length stands before and after each record. A long record is split into parts: a
/// negative length before a part says that another follows, and after it, that one went before.
/// Lengths of 8 bytes are recognised in a file, but not in a pipe.
class FortranRecords {
 public:
  FortranRecords(Input& input, Endian endian, std::size_t element_bytes);

  /// Returns less than `size` only at the end.
  std::size_t read(void* to, std::size_t size);

 private:
  std::int64_t read_marker();
  bool begin_part();
  void end_part();
  [[noreturn]] void fail(const std::string& flaw) const;

  Input& input_;
  Endian endian_;
  std::size_t element_bytes_;
  std::size_t marker_bytes_;
  std::uint64_t record_ = 0;
  std::uint64_t record_bytes_ = 0;
  std::uint64_t part_bytes_ = 0;
  std::uint64_t left_ = 0;
  bool continued_ = false;
};

/// Tells whether data consists of Fortran's sequential records, by following their markers from
/// the first byte to the last. Other data breaks the chain at its first or second marker.
///
/// A file is taken for records if its markers chain to its end, or through 4,096 records. So a
/// shorter file that is cut is not detected, and nor is a pipe that --count stops early.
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

}  // namespace grayhound::io
