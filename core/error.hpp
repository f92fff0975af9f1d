#pragma once

#include <stdexcept>

namespace grayhound {

/// One input or output failed (exit code 1). The text is the cause; the catcher names the file.
struct FileError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The request cannot be carried out as made (exit code 2).
struct UsageError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

/// The GPU is missing or has failed (exit code 3).
struct DeviceError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace grayhound
