#pragma once

#include <functional>
#include <memory>
#include <span>

#include "engine/cluster/cluster.hpp"

namespace grayhound::app {

/// The whole program, from the arguments after its name to the exit code. `join` makes it one rank
/// of a cluster.
int run_program(std::span<char* const> arguments,
                const std::function<std::unique_ptr<engine::Cluster>()>& join = {});

}  // namespace grayhound::app
