#pragma once

#include <memory>

#include "core/table.hpp"

namespace grayhound::gpu {

/// Gives a table that lies in the memory of a device.
std::unique_ptr<Table> make_table(int device, const TableSpec& spec);

}  // namespace grayhound::gpu
