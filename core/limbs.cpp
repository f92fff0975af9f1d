#include "core/limbs.hpp"

namespace grayhound {

std::uint64_t divide_limbs(std::span<std::int64_t> limbs, std::uint64_t divisor) {
  __uint128_t remainder = 0;
  for (int i = divide_up(width_of_limbs(limbs), 32) - 1; i >= 0; --i) {
    remainder = remainder << 32U | static_cast<std::uint32_t>(limbs[i]);
    limbs[i] = static_cast<std::int64_t>(remainder / divisor);
    remainder %= divisor;
  }
  return static_cast<std::uint64_t>(remainder);
}

}  // namespace grayhound
