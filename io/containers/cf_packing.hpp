#pragma once

#include "io/containers/variables.hpp"

namespace grayhound::io {

/// Sets the packing and the sign that the variable's attributes describe.
void apply_cf_packing(Variable& variable);

}  // namespace grayhound::io
