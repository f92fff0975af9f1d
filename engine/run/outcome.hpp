#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/tally.hpp"
#include "engine/slice.hpp"
#include "io/file/spool.hpp"

namespace grayhound::engine {

/// What gray made of an input, upright.
struct GrayImage {
  std::string format;  ///< Empty if there is none.
  std::uint64_t width = 0;
  std::uint64_t height = 0;
  DType type = DType::u8;
  bool has_alpha = false;
  bool is_unchanged = false;  ///< It was gray already, and stays in place.
};

/// An axis that is not reduced, so that there is a result for each of its indices.
struct KeptAxis {
  std::string name;
  Indices range;
  /// The coordinate has a value for each index in the range. It is empty if the file has none.
  std::vector<Number> coordinate;
  DType coordinate_type = DType::i64;
  std::string units;        ///< These are the coordinate's, with its calendar.
  bool has_labels = false;  ///< Its coordinate is text, which we do not read.

  void fields(auto& archive) {
    archive(name, range, coordinate, coordinate_type, units, has_labels);
  }
};

/// The results of one input or of the total, in order, as the caller has described them.
struct Sheet {
  std::vector<KeptAxis> axes;
  Origin origin;
  std::vector<io::Spool> columns;
  bool is_filled = false;

  /// Adds to each column. `memory` is the run's budget, of which a sheet holds only a small part.
  void append(std::span<const std::string> cells, std::uint64_t memory);
  [[nodiscard]] std::uint64_t bytes() const;

  void fields(auto& archive) { archive(axes, origin, columns, is_filled); }
};

/// What came of one job.
struct Outcome {
  enum class Status : std::uint8_t {
    done,
    skipped,
    failed,
    passed_over,  ///< It was only found, and its header shows that it holds text.
  };

  Status status = Status::done;
  Tally tally;
  std::vector<std::string> notes;
  GrayImage image;
  /// Left to the caller, whose operation can so prepare its text on the workers' threads.
  std::string record;
  Sheet sheet;
  std::string error;
  std::string failed_output;  ///< Empty if the error is the input's.
  /// For --require-finite: which of the input's numbers were not read, and the remedy.
  std::string unchecked;
  /// This counts the values that were only checked, and belong to no result.
  Accumulator checked;
  bool decoded_on_gpu = false;
  std::vector<std::uint8_t> member;  ///< The bytes that are bound for an archive.

  /// The memory that it holds.
  [[nodiscard]] std::size_t bytes() const {
    return sizeof(Outcome) + record.size() + sheet.bytes() + member.size() +
           std::span(tally.counts).size_bytes() + std::span(tally.listed).size_bytes() +
           std::span(tally.moments).size_bytes();
  }
};

/// Turns a failure of the file into an outcome that adds nothing. Others, such as DeviceError,
/// pass.
Outcome attempt(const std::function<Outcome()>& work);

}  // namespace grayhound::engine
