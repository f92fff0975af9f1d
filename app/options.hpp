#pragma once

#include <optional>
#include <string>

#include "engine/request.hpp"

namespace grayhound::app {

using namespace engine;

/// The command line, checked: the engine's request, and how to show its results.
struct Options : Request {
  bool quiet = false;
  bool verbose = false;
  bool json = false;

  std::optional<std::string> histogram_output;

  bool edges = false;
  std::optional<std::string> plot;
  bool chart = false;
  bool log = false;

  bool round_f32 = false;
  bool skip_nan = false;
};

}  // namespace grayhound::app
