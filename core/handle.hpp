#pragma once

#include <memory>
#include <type_traits>

namespace grayhound {

template <auto Destroy>
struct Destroyer {
  // A destructor has nobody to tell of a failure; whoever cares flushes or synchronises first.
  template <class T>
  void operator()(T* handle) const {
    static_cast<void>(Destroy(handle));
  }
};

/// Owns a C library's pointer: Handle<TIFF*, TIFFClose>.
template <class Pointer, auto Destroy>
using Handle = std::unique_ptr<std::remove_pointer_t<Pointer>, Destroyer<Destroy>>;

}  // namespace grayhound
