#pragma once

#include <cfenv>
#include <cstddef>
#include <stdexcept>

#include "core/luma.hpp"
#include "grayhound/types.hpp"

// What the host and device halves of the public interface share.
namespace grayhound {

/// Sets aside the caller's rounding and flush-to-zero modes, which would change our bits.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    if (std::fegetenv(&callers_) != 0 || std::fesetenv(FE_DFL_ENV) != 0) {
      throw std::runtime_error("grayhound: cannot set the floating-point mode");
    }
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_{};
};

/// Throws UsageError for a value that is none of the enumerators.
GraySpec gray_spec(DType type, Pixel pixel, Luma luma);

/// Throws UsageError if a gray kernel's input and output would overlap.
void require_apart(const GraySpec& spec, const void* colour, const void* gray, std::size_t pixels);

}  // namespace grayhound
