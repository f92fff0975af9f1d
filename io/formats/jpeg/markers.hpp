#pragma once

#include <cstdint>

namespace grayhound::io::jpeg {

enum Marker : std::uint8_t {
  kSof0 = 0xc0,  ///< Baseline.
  kSof1 = 0xc1,  ///< Extended sequential.
  kSof2 = 0xc2,  ///< Progressive.
  kDht = 0xc4,
  kRst0 = 0xd0,
  kEoi = 0xd9,
  kSos = 0xda,
  kDqt = 0xdb,
  kDri = 0xdd,
};

}  // namespace grayhound::io::jpeg
