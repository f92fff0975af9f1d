#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/tally.hpp"

namespace grayhound::engine {

/// What gray made of an input, upright.
struct GrayImage {
  std::string format;  ///< Empty if there is none.
  std::uint64_t width = 0;
  std::uint64_t height = 0;
  DType type = DType::u8;
  bool is_unchanged = false;  ///< It was gray already, and stays in place.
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
  std::string error;
  std::string failed_output;  ///< Empty if the error is the input's.
  /// For --require-finite: which of the input's numbers were not read, and the remedy.
  std::string unchecked;
  bool decoded_on_gpu = false;
  std::uint64_t left_out = 0;        ///< Values that equal a fill value which the file declares.
  std::vector<std::uint8_t> member;  ///< The bytes that are bound for an archive.

  /// The memory that it holds.
  [[nodiscard]] std::size_t bytes() const {
    return sizeof(Outcome) + record.size() + member.size() + std::span(tally.counts).size_bytes() +
           std::span(tally.listed).size_bytes() + std::span(tally.moments).size_bytes();
  }
};

/// Turns a failure of the file into an outcome that adds nothing. Others, such as DeviceError,
/// pass.
Outcome attempt(const std::function<Outcome()>& work);

}  // namespace grayhound::engine
