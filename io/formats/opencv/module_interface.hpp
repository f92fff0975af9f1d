#pragma once

#include <cstddef>
#include <cstdint>

// The plain C boundary of the OpenCV module. The program and the module each have their own C++
// runtime, so no object or exception may cross it.
namespace grayhound::io::opencv {

enum class Sample : std::uint8_t { u8, i8, u16, i16, f32, other };

/// Tightly packed rows of gray, BGR or BGRA.
struct Picture {
  int width;
  int height;
  int channels;
  Sample sample;
  const void* pixels;
};

/// Both functions pass their result to `receive` and return true, or return false.
struct ModuleInterface {
  bool (*decode)(const std::uint8_t* file, std::size_t size, void (*receive)(void*, const Picture*),
                 void* context);
  bool (*encode)(const char* extension, const Picture* picture,
                 void (*receive)(void*, const std::uint8_t*, std::size_t), void* context);
};

/// The module's one symbol. Its number changes with this file.
inline constexpr const char* kModuleSymbol = "grayhound_opencv_1";

}  // namespace grayhound::io::opencv
