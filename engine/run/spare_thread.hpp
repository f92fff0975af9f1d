#pragma once

#include <exception>
#include <thread>

namespace grayhound::engine {

/// Starts a thread that the run can do without. The result is not joinable if the system has no
/// room for one.
std::jthread spare_thread(const auto& work) try {
  return std::jthread(work);
} catch (const std::exception&) {
  return {};
}

}  // namespace grayhound::engine
