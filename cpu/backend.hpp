#pragma once

#include <memory>

#include "core/backend.hpp"

namespace grayhound::cpu {

std::unique_ptr<Backend> make_backend();

}  // namespace grayhound::cpu
