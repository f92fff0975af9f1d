// Says how an input's stored items become the values that are measured. An array's values are its
// elements. An image's are its gray or, with --channels, each of its channels.
//
// There are two steps. The first makes levels of whole items: it picks a band, or makes a picture
// and its gray. The second makes a value of each level alone: it leaves missing ones out, and
// applies the scale or --depth. So where the levels are few, they can be counted first, and the
// second step is then taken only once for each.
#pragma once

#include <functional>

#include "engine/resizing.hpp"
#include "io/colour/to_srgb.hpp"
#include "io/image/image.hpp"

namespace grayhound::engine {

/// The values of one channel.
struct Plane {
  Values values;
  std::size_t missing = 0;
  /// If any values are missing, this has a mark for each value.
  const std::uint8_t* marks = nullptr;
};

/// Gives the values of a plane that are not missing. Each has `item_bytes`.
Values present_values(const Plane& plane, std::size_t item_bytes, Buffer& memory);

class ValueMap {
 public:
  /// `image` is null for an array. Throws FileError if an image has no such values.
  ValueMap(const Request& request, const io::Samples& stored, const io::ImageInfo* image);
  ValueMap(const Request& request, const io::Reader& reader)
      : ValueMap(request, reader.samples(), reader.image()) {}

  /// Loads the colour profile, if that is to be applied. Call it before any items are mapped.
  void start(const io::ImageInfo& image);
  /// Lets a started reader make the gray, if it can and the colours have no other use. Each item is
  /// then one byte.
  void leave_gray_to(io::Reader& reader);

  [[nodiscard]] DType type() const { return type_; }
  [[nodiscard]] DType level_type() const { return level_type_; }
  [[nodiscard]] std::size_t item_bytes() const { return item_bytes_; }
  [[nodiscard]] int channels() const { return channels_; }
  [[nodiscard]] Origin origin() const;
  /// Gives for each channel of a result (see Origin) the one that feeds it, or -1.
  [[nodiscard]] std::vector<int> sources() const;
  /// Says what of the file is not among the values, or is not as it was stored.
  [[nodiscard]] std::vector<std::string> notes(const io::ImageInfo& finished) const;
  /// Whether the file itself says that some values are missing.
  [[nodiscard]] bool declares_missing() const { return decoder_.has_missing(); }

  /// Takes both steps, and calls `visit` with each channel. The plane lies in the worker's memory.
  void for_each_plane(Values items, Worker& worker, Backend& backend,
                      const std::function<void(int channel, const Plane&)>& visit) const;

  // A resize comes before --depth, so it parts the second step in two.

  [[nodiscard]] cpu::ResizeSpec resize_spec() const;
  /// Gives the pixels that are to be resized. They lie in the worker's memory.
  const std::byte* pixels_to_resize(Values items, Worker& worker) const;
  /// Gives the map whose items are those pixels after the resize.
  [[nodiscard]] ValueMap resized() const;

  // The rest lets the kernels take a part of the steps over.

  /// Whether levels() and gray() are the whole first step. Otherwise some pixels are missing as a
  /// whole, or the channels must be made one by one.
  [[nodiscard]] bool has_plain_levels() const;
  /// Whether levels() gives the items as they are.
  [[nodiscard]] bool has_items_as_levels() const { return route_ == Route::stored; }
  /// Gives interleaved levels, or the picture of which gray() makes them.
  Values levels(Values items, Worker& worker) const;
  [[nodiscard]] const std::optional<GraySpec>& gray() const { return gray_; }
  /// Gives the scale of the second step, if sums of the levels can take it without rounding.
  [[nodiscard]] std::optional<ExactScale> exact_scale() const;
  /// If that step does no more, except to leave some levels out of every channel, this gives those.
  [[nodiscard]] std::optional<MissingNumbers> missing_levels() const;
  /// Takes the second step. It adds to the marks, which may be null only if nothing can be missing.
  Plane values_of(Values levels, int channel, std::uint8_t* marks, Buffer& memory) const;

 private:
  enum class Route : std::uint8_t {
    stored,        ///< The levels are all the bands.
    first_band,    ///< They are the first band.
    integer_gray,  ///< They are the gray of integers that no picture has.
    picture,       ///< They are a picture's channels, or its gray.
    scaled_bands,  ///< They are all the bands, each brought into a picture's type.
    resized,       ///< They have come through a resize, and lack only their depth.
  };

  void take_picture_options(const io::ImageInfo& image);
  void choose_route(const io::ImageInfo& image);
  void choose_picture();
  void for_each_own_plane(Values items, Worker& worker, Backend& backend,
                          const std::function<void(int channel, const Plane&)>& visit) const;
  /// Takes the second step, but for the depth.
  Plane own_values_of(Values levels, int channel, std::uint8_t* marks, Buffer& memory) const;
  Plane with_depth(Plane plane, Buffer& memory) const;
  [[nodiscard]] bool may_miss() const;
  [[nodiscard]] bool has_stored_levels() const { return route_ <= Route::first_band; }
  [[nodiscard]] bool flattens() const { return alpha_ == Alpha::white || alpha_ == Alpha::black; }
  [[nodiscard]] bool rounds_floats() const { return is_float(level_type_) && !is_float(type_); }
  /// Marks NaN as missing, as gray does. Throws FileError for a float that would be clipped.
  void require_levels(Values floats, std::uint8_t* marks) const;
  [[nodiscard]] bool marks_pixels() const;
  void mark_pixels(Values items, int channel, std::uint8_t* marks) const;

  const Request& request_;
  Decoder decoder_;
  std::size_t item_bytes_;
  /// These are the items that the route takes, with a coding that gives the wanted levels.
  io::Samples source_;
  // These are the options as far as they apply to this input.
  std::optional<DType> depth_;
  Alpha alpha_ = Alpha::keep;
  Route route_ = Route::stored;
  DType level_type_, type_;
  int channels_ = 1;
  int interleaved_ = 1;  ///< The levels have this many channels, of which the first are wanted.
  std::optional<GraySpec> gray_;
  /// If this is set, it lays each channel onto white or black.
  std::optional<GraySpec> flattening_;
  std::shared_ptr<const io::ToSrgb> srgb_;
  bool are_bands_ = false;
  bool has_own_values_ = true;
  bool skips_by_band_ = false;
  std::uint64_t depths_ = 0;  ///< This is as in Origin.
  // --skip-value leaves out the pixels whose colours all have one of its numbers, and single
  // values.
  MissingNumbers skipped_pixels_, skipped_values_;
  cpu::ResizeSpec resized_;  ///< This describes the items on the route of that name.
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
bool has_other_bands(const io::Samples& stored);

}  // namespace grayhound::engine
