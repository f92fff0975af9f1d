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

  /// The first step, which may leave its result in the memory of `worker`.
  Values unpack(Values items, Worker& worker) const;
  /// Whether that step can give fewer pixels than it takes.
  [[nodiscard]] bool drops_pixels() const { return !stored_fills_.empty(); }
  /// The second step, where there is one.
  [[nodiscard]] std::optional<GraySpec> gray() const;
  /// The last step is to leave these out.
  [[nodiscard]] const FillValues& fills() const { return fills_; }
  /// The file declares that NaN marks missing values.
  [[nodiscard]] bool nan_is_fill() const { return nan_is_fill_; }

 private:
  enum class Route : std::uint8_t { stored, first_band, integer_gray, picture };

  const Request& request_;
  /// The stored pixels, with a coding that gives the values that are wanted.
  io::ImageInfo source_;
  bool are_bands_ = false;
  bool nan_is_fill_ = false;
  Route route_ = Route::picture;
  DType type_;
  int channels_ = 1;
  GraySpec spec_;
  FillValues stored_fills_;  ///< For whole pixels.
  FillValues fills_;         ///< For single values.
};

/// Whether --channels calls the channels of an image c0, c1 and so on.
bool has_other_bands(const io::ImageInfo& stored);

}  // namespace grayhound::engine
