#pragma once

#include <cstdint>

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

}  // namespace grayhound::io
