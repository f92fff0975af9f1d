// Makes the output's pixels of a page's stored items, by the route that its Target names. The gray
// comes first, then any stretch, the resize, the depth and the threshold, and last the missing
// pixels. Only the gray of colours may run on a GPU, so no byte depends on the device.
#pragma once

#include "engine/convert/target.hpp"
#include "engine/measure/value_map.hpp"
#include "engine/resizing.hpp"

namespace grayhound::engine {

/// Gives the gray values of a page, as stats describes them. Thread-safe.
class GrayValues {
 public:
  /// The page must have been started. `samples` says which scales and masks are applied.
  GrayValues(const Request& request, const io::ImageInfo& stored, const io::Samples& samples);
  GrayValues(const GrayValues&) = delete;
  GrayValues& operator=(const GrayValues&) = delete;
  ~GrayValues() = default;

  [[nodiscard]] DType type() const { return map_.type(); }
  /// The plane lies in the worker's memory.
  Plane of(Values items, Worker& worker, Backend& backend) const;

 private:
  Request request_;
  ValueMap map_;
};

/// Its const functions are thread-safe.
class PixelMap {
 public:
  /// The page must have been started. It and the target must outlive the map.
  PixelMap(const Request& request, const io::ImageInfo& stored, const Target& target);

  void set_threshold(double level);

  /// Gives the items that the two functions below take. They are the resized ones if the target has
  /// a frame, and the map must then outlive the result. The reader makes the gray itself where it
  /// can.
  Chunks chunks(io::Reader& reader, const Worker& owner);
  /// Gives the levels that a threshold is compared with.
  Plane levels(Values items, Worker& worker, Backend& backend) const;
  /// Gives the output's pixels.
  Plane pixels(Values items, Worker& worker, Backend& backend) const;

 private:
  /// Gives the levels as they are before the resize, which have the type of `resize_spec_`.
  Plane own_levels(Values items, Worker& worker, Backend& backend) const;
  Plane resized_levels(Values items, Worker& worker) const;
  Plane levels_of_picture(Values items, Worker& worker, Backend& backend) const;
  Plane levels_of_values(const GrayValues& values, Values items, Worker& worker,
                         Backend& backend) const;
  const std::byte* with_alpha(Values items, const std::byte* gray, Worker& worker) const;
  void mark_nans(DType type, const std::byte* gray, int channels, std::size_t count,
                 std::uint8_t* marks) const;

  const io::ImageInfo& stored_;
  const Target& target_;
  const Route& route_ = target_.route;
  bool thresholds_;
  bool items_are_gray_ = false;
  DType level_type_;
  io::Tones tones_;
  Decoder decoder_;
  std::optional<GrayValues> values_;
  std::optional<Stretch> stretch_, threshold_;
  cpu::ResizeSpec resize_spec_;
  Buffer packed_;
  std::optional<Resizing> resizing_;
};

/// Gives what a job must lease for the target's resize.
std::uint64_t held_by_resize(const Target& target);

/// Scales pixels to another depth. They lie in `memory`, unless they have that depth already.
const std::byte* at_depth(DType from, const std::byte* data, DType to, std::size_t samples,
                          Buffer& memory);

}  // namespace grayhound::engine
