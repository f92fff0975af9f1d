#pragma once

#include "engine/measure/fill_values.hpp"
#include "engine/run/worker.hpp"
#include "io/array/array_header.hpp"
#include "io/image/image.hpp"

namespace grayhound::engine {

/// How an input's stored items become the values that are measured. An array's are its elements. An
/// image's are its gray, or with --channels, each of its channels.
class ValueMap {
 public:
  ValueMap(const Request& request, const io::ArrayHeader& array);
  /// Throws FileError if the image has no such values.
  ValueMap(const Request& request, const io::ImageInfo& stored);

  [[nodiscard]] DType type() const { return type_; }
  [[nodiscard]] int channels() const { return channels_; }
  [[nodiscard]] Origin origin() const;
  /// For each channel of a result (see Origin), the one that feeds it, or -1.
  [[nodiscard]] std::vector<int> sources() const;
  /// What of the file is not among the values, or is not as it was stored.
  [[nodiscard]] std::vector<std::string> notes(const io::ImageInfo& finished) const;

  // Items become values in the steps below. Each may leave its result in the memory of `worker`.

  /// Whether whole pixels are left out, because all their colours equal a fill value.
  [[nodiscard]] bool drops_pixels() const { return !stored_fills_.empty(); }
  Values drop_pixels(Values items, Worker& worker) const;
  Values unpack(Values items, Worker& worker) const;
  /// If this is set, the values are the gray of what unpack() gives.
  [[nodiscard]] std::optional<GraySpec> gray() const;
  /// The values that equal one of these are left out.
  [[nodiscard]] const FillValues& fills() const { return fills_; }
  /// Whether the file itself names any of those.
  [[nodiscard]] bool declares_fills() const { return declares_fills_; }

  /// Where values must keep their places, this takes the place of both steps that leave some out.
  /// It returns the number of one channel's values that are missing. If there are any, `marks` has
  /// a byte for each value, which is 1 for those.
  std::size_t find_missing(Values items, Values channel, Buffer& marks) const;

 private:
  enum class Route : std::uint8_t { stored, first_band, integer_gray, picture };

  const Request& request_;
  /// The stored pixels, with a coding that gives the values that are wanted.
  io::ImageInfo source_;
  bool are_bands_ = false;
  bool declares_fills_ = false;
  Route route_ = Route::picture;
  DType type_;
  int channels_ = 1;
  GraySpec spec_;
  FillValues stored_fills_;  ///< For whole pixels.
  FillValues fills_;         ///< For single values.
};

/// Gives the alpha of a pixel in an image that has none.
template <class T>
T opaque_sample() {
  if constexpr (std::is_same_v<T, Half>) {
    return {0x3c00};
  } else if constexpr (std::is_same_v<T, BFloat>) {
    return {0x3f80};
  } else {
    return std::is_integral_v<T> ? std::numeric_limits<T>::max() : 1;
  }
}

/// Whether --channels calls the channels of an image c0, c1 and so on.
bool has_other_bands(const io::ImageInfo& stored);

}  // namespace grayhound::engine
