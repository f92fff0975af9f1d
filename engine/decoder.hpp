// The one step that turns what a reader gives into values and a mask, for every format and for
// every command. The mask is a mark for each item: a byte that is 1 where the item is missing.
#pragma once

#include <vector>

#include "core/buffer.hpp"
#include "io/samples.hpp"

namespace grayhound::engine {

/// A run of pixels or elements in memory.
struct Values {
  const std::byte* data;
  std::size_t count;
};

/// Thread-safe.
class Decoder {
 public:
  /// With `keeps_stored`, nothing is scaled and nothing is missing.
  explicit Decoder(const io::Samples& stored, bool keeps_stored = false);

  [[nodiscard]] bool is_scaled() const { return is_scaled_; }
  /// Whether a mask or the alpha says which pixels are missing.
  [[nodiscard]] bool has_mask() const { return has_mask_band_ || masking_alpha_ != 0; }
  /// Whether the file declares any way for a value to be missing.
  [[nodiscard]] bool has_missing() const;
  [[nodiscard]] const Packing& packing_of(int band) const { return stored_.packings[band]; }
  [[nodiscard]] const MissingNumbers& missing_of(int band) const { return missing_[band]; }

  /// Describes what scale() gives, which is doubles if any band is scaled.
  [[nodiscard]] io::Samples scaled_samples() const;
  /// Gives the values of whole items. They lie in `memory`, unless nothing is scaled.
  Values scale(Values items, Buffer& memory) const;
  /// Does the same for the numbers of one band.
  Values scale_band(Values numbers, int band, Buffer& memory) const;

  // These set the marks of missing items, and leave the other marks as they are.

  /// Goes by the mask alone. The alpha band is never masked by itself.
  void mark_masked(Values items, int band, std::uint8_t* marks) const;
  /// Goes by the mask, and by the numbers of one band.
  void mark_band(Values items, int band, std::uint8_t* marks) const;
  /// Goes by the mask, and by whether all colours are missing.
  void mark_pixels(Values items, std::uint8_t* marks) const;

 private:
  void mark_where(const MissingNumbers& missing, Values items, int band, int bands,
                  std::uint8_t* marks) const;

  io::Samples stored_;
  std::vector<MissingNumbers> missing_;
  bool is_scaled_ = false;
  bool has_mask_band_ = false;
  int masking_alpha_ = 0;
};

/// Gives `count` marks that are all 0.
std::uint8_t* clear_marks(Buffer& memory, std::size_t count);

}  // namespace grayhound::engine
