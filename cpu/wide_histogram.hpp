#pragma once

#include "core/binning.hpp"

namespace grayhound::cpu {

/// count() for the types that are too wide for a table of their bit patterns.
void count_wide(const Binning& binning, int channels, const void* data, std::size_t pixels,
                std::uint64_t* slots);

}  // namespace grayhound::cpu
