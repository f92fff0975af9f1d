#pragma once

#include "core/portable.hpp"

namespace grayhound {

/// PNG's predictor, for numbers or for vectors of them: whichever neighbour is nearest to
/// left + above - corner. Comparing the two outer ones with a threshold picks the same, in fewer
/// steps that wait on `left`.
template <class T>
GRAYHOUND_SHARED T paeth(T left, T above, T corner) {
  const T threshold = static_cast<T>(static_cast<T>(corner + corner + corner - above) - left);
  const T low = left < above ? left : above;
  const T high = left < above ? above : left;
  const T unless_high = high > threshold ? corner : low;
  return threshold > low ? unless_high : high;
}

}  // namespace grayhound
