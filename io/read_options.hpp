#pragma once

#include <cstdint>
#include <optional>

#include "core/dtype.hpp"
#include "grayhound/types.hpp"
#include "io/bytes.hpp"

namespace grayhound {
class InflaterSource;
}

namespace grayhound::io {

struct DecodedPixels;

struct Size {
  std::uint64_t width;
  std::uint64_t height;
};

enum class Layout : std::uint8_t { hwc, chw };

/// What the user said of the inputs.
struct ReadOptions {
  bool raw = false;
  std::optional<DType> dtype;
  DType default_dtype = DType::u8;
  std::optional<Endian> endian;
  std::uint64_t offset = 0;
  std::optional<std::uint64_t> count;
  bool fortran = false;
  std::optional<Size> size;
  std::optional<Pixel> pixel;
  std::optional<Layout> layout;
  std::uint64_t max_pixels = 1'000'000'000;
  std::optional<std::uint64_t> memory;  ///< What --memory says.
  /// The colours are to be converted through the profile, for which inks must stay inks.
  bool to_srgb = false;
  /// The bare numbers are wanted, so a palette is not applied. The engine then ignores the
  /// packings.
  bool stored = false;
  /// The values will be measured, and not shown. A map then gives its classes, and not their
  /// colours.
  bool for_values = false;
  /// Each band gets a result under its own number, so the bands must keep their order.
  bool by_bands = false;
  bool header_only = false;
  /// Where Pillow widens colours of fewer than 8 bits in another way, the reader does as it does.
  bool widens_as_pillow = false;
  /// Look for bytes that belong to no part of the file, even where that takes time.
  bool takes_inventory = false;
  /// The file is to be replaced. Its quality, and every spare byte, are worth a second reading.
  bool in_place = false;

  // These two concern one opening of a Source.
  /// If this is set, it takes the place of the file.
  const DecodedPixels* decoded = nullptr;
  /// If this is set, a long stream of Deflate may go to a GPU.
  InflaterSource* inflaters = nullptr;

  /// Whether every file but a .npy is to be read as raw.
  [[nodiscard]] bool says_raw() const { return raw || dtype || size; }
  /// Whether any option was given that no image file can honour.
  [[nodiscard]] bool selects_elements() const { return offset != 0 || count || fortran; }
};

}  // namespace grayhound::io
