#pragma once

#include "io/modules/interface.hpp"

// The plain C boundary of the module that converts colours to sRGB.
namespace grayhound::io::module {

/// An RGB space that a file names by code points.
struct RgbSpace {
  double red_x, red_y, green_x, green_y, blue_x, blue_y, white_x, white_y;
  /// Light is (a * value + b) ^ gamma from a value of d on, and c * value below that.
  double gamma, a, b, c, d;
};

struct ColourSource {
  Block profile;
  RgbSpace space;  ///< Counts if the profile is empty.
  DType type;      ///< u8, u16 or f32.
  bool cmyk;
};

struct ColourEngine {
  /// Null if the profile cannot be used.
  void* (*create)(const ColourSource* source);
  /// Takes pixels of three or four samples, and gives pixels of three. Thread-safe.
  void (*convert)(void* transform, const void* from, void* to, std::uint32_t pixels);
  void (*destroy)(void* transform);
};

/// The module's one symbol, which is a ColourEngine. Its number changes with this file.
#define GRAYHOUND_MODULE_COLOUR_ENGINE grayhound_colour_engine_1

}  // namespace grayhound::io::module
