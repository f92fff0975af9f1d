// What --in-place checks before it replaces a file.
#pragma once

#include "engine/convert/target.hpp"
#include "engine/run/memory_budget.hpp"

namespace grayhound::engine {

/// Whether every page of the file is gray, and no option asks for any other change. Such options
/// include --depth, --alpha, --quality, --compression, --slice and --strip.
bool needs_no_change(const Conversion& conversion, MemoryBudget::Lease& memory);

/// An original is replaced only by a file that can be decoded to its end, and has all its `pixels`.
/// Throws FileError otherwise.
void require_readable(const io::Format& format, io::Input written, std::uint64_t pixels);

}  // namespace grayhound::engine
