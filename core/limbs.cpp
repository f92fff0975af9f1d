#include "core/limbs.hpp"

#include <algorithm>
#include <bit>

namespace grayhound {

void carry_limbs(std::span<std::int64_t> limbs) {
  for (std::size_t i = 0; i + 1 < limbs.size(); ++i) {
    limbs[i + 1] += limbs[i] >> 32;
    limbs[i] &= 0xffffffff;
  }
}

bool take_sign(std::span<std::int64_t> limbs) {
  carry_limbs(limbs);
  if (limbs.back() >= 0) return false;
  for (std::int64_t& limb : limbs) limb = -limb;
  carry_limbs(limbs);
  return true;
}

std::uint64_t divide_limbs(std::span<std::int64_t> limbs, std::uint64_t divisor) {
  __uint128_t remainder = 0;
  for (int i = divide_up(width_of_limbs(limbs), 32) - 1; i >= 0; --i) {
    remainder = remainder << 32U | static_cast<std::uint32_t>(limbs[i]);
    limbs[i] = static_cast<std::int64_t>(remainder / divisor);
    remainder %= divisor;
  }
  return static_cast<std::uint64_t>(remainder);
}

int width_of_limbs(std::span<const std::int64_t> limbs) {
  for (auto i = static_cast<int>(limbs.size()) - 1; i >= 0; --i) {
    if (limbs[i] != 0) return 32 * i + bit_width(static_cast<std::uint32_t>(limbs[i]));
  }
  return 0;
}

LimbBits bits_of_limbs(std::span<const std::int64_t> limbs, int first) {
  const std::size_t lowest = first / 32;
  __uint128_t window = 0;
  for (std::size_t i = std::min(lowest + 3, limbs.size()); i-- > lowest;)
    window = window << 32U | static_cast<std::uint32_t>(limbs[i]);
  return {static_cast<std::uint64_t>(window >> first % 32),
          window % (1U << first % 32) != 0 || width_of_limbs(limbs.first(lowest)) > 0};
}

}  // namespace grayhound
