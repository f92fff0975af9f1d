#pragma once

#include <cstddef>
#include <cstdint>

namespace grayhound::cpu {

/// Whether this processor has what count_sliced() needs: AVX-512 VBMI2.
bool can_count_sliced();

/// Counts leading bytes without a store for each, and returns their number: none where the
/// processor cannot, or there are too few to pay for the set-up.
std::size_t count_sliced(const std::uint8_t* data, std::size_t size, std::uint64_t* counts);

}  // namespace grayhound::cpu
