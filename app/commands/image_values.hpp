#pragma once

#include "app/commands/fill_values.hpp"
#include "app/run/worker.hpp"
#include "io/image/image.hpp"

namespace grayhound::app {

/// The values of an image that are counted: its gray, or with --channels, each of its channels.
class ImageValues {
 public:
  /// With `unscaled`, the values are the file's own wherever it stores gray or RGB. Otherwise they
  /// may be a picture's levels. Throws FileError if the image has no such values.
  ImageValues(const Options& options, const io::ImageInfo& stored, bool unscaled);

  [[nodiscard]] DType type() const { return type_; }
  [[nodiscard]] int channels() const { return channels_; }
  /// Whether the channels are bands of any meaning, and not gray or RGB with or without alpha.
  [[nodiscard]] bool are_bands() const { return are_bands_; }
  /// Whether each channel must be taken with channel_of(), and not all of them at once.
  [[nodiscard]] bool go_by_channel() const;
  /// What of the file is not among the values, or is not as it was stored.
  [[nodiscard]] std::vector<std::string> notes(const io::ImageInfo& finished) const;

  /// The interleaved values of some stored pixels, in those or in memory of `worker` or `backend`.
  Values of(Values pixels, Worker& worker, Backend& backend) const;
  /// One channel of what of() gave, without the fill values.
  Values channel_of(Values values, int channel, Worker& worker) const;

 private:
  enum class Route : std::uint8_t { stored, first_band, integer_gray, picture };

  const Options& options_;
  /// The stored pixels, with a coding that gives the values that are wanted.
  io::ImageInfo source_;
  bool are_bands_ = false;
  Route route_ = Route::picture;
  DType type_;
  int channels_ = 1;
  GraySpec spec_;
  FillValues stored_fills_;  ///< For whole pixels.
  FillValues fills_;         ///< For single values.
};

/// Whether --channels calls the channels of an image c0, c1 and so on.
bool has_other_bands(const io::ImageInfo& stored);

}  // namespace grayhound::app
