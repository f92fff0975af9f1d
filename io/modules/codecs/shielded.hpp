#pragma once

#include <exception>

#include "io/modules/interface.hpp"

namespace grayhound::io::module {

/// Runs `action`, and tells the host of what it throws. Returns whether it threw nothing.
bool shielded(const Host* host, const auto& action) noexcept {
  try {
    action();
    return true;
  } catch (const std::exception& error) {
    host->fail(host->context, error.what());
    return false;
  }
}

}  // namespace grayhound::io::module
