#pragma once

#include <cstddef>
#include <cstdint>

namespace grayhound::io::png {

enum Filter : std::uint8_t { kNone, kSub, kUp, kAverage, kPaeth };

/// Every row given to these functions must have this many readable bytes after it.
inline constexpr std::size_t kRowSlack = 16;

/// Undoes a row's filter. `to` may be written up to kRowSlack bytes past its end.
void unfilter(unsigned filter, const std::uint8_t* filtered, const std::uint8_t* above,
              std::uint8_t* to, std::size_t size, std::size_t pixel_bytes);

/// Applies kPaeth.
void filter_paeth(const std::uint8_t* row, const std::uint8_t* above, std::uint8_t* to,
                  std::size_t size, std::size_t pixel_bytes);

}  // namespace grayhound::io::png
