#pragma once

#include "core/luma.hpp"

namespace grayhound {

/// The gray of a pixel that has only this sample. Its type is SampleOf<T>.
template <class T>
GRAYHOUND_SHARED SampleOf<T> gray_of_one(T sample) {
  if constexpr (std::is_same_v<T, SampleOf<T>>) {
    return sample;
  } else {
    return canonical(static_cast<float>(widen(sample)));
  }
}

}  // namespace grayhound
