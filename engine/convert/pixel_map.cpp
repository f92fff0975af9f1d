#include "engine/convert/pixel_map.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/kernels.hpp"
#include "io/image/picture.hpp"

namespace grayhound::engine {
namespace {

/// Keeps only the options that say what the gray values are.
Request request_for_values(const Request& request, const io::ImageInfo& stored) {
  Request own;
  own.command = Command::gray;
  own.read = request.read;
  own.luma = request.luma;
  own.custom_weights = request.custom_weights;
  // Only a picture has straight alpha.
  const io::SampleCoding coding = io::coding_of(stored);
  if (coding.premultiplied && coding.alpha != 0 && !stored.is_scaled() &&
      coding.model != io::SampleCoding::Model::inverted_gray)
    own.depth = io::picture_type(stored.type);
  return own;
}

template <class Float>
const std::byte* as_floats(DType type, Values values, Buffer& memory) {
  visit_dtype(type, [&]<class T>(T) {
    const auto* const from = reinterpret_cast<const T*>(values.data);
    std::transform(from, from + values.count, memory.reserve<Float>(values.count * sizeof(Float)),
                   [](T value) { return static_cast<Float>(widen(value)); });
  });
  return memory.data();
}

Plane marked_plane(Values values, const std::uint8_t* marks) {
  return {values, marks != nullptr ? cpu::count_marks(marks, values.count) : 0, marks};
}

/// A picture is resized at its own depth, so that an 8-bit one has Pillow's pixels at any other.
cpu::ResizeSpec resize_spec_of(const Target& target, DType level_type) {
  const int channels = target.spec.out_channels();
  return {.type = target.route.kind == Route::Kind::picture ? target.spec.type : level_type,
          .channels = channels,
          .has_alpha = channels == 2,
          .has_marks = target.marking.is_needed};
}

}  // namespace

GrayValues::GrayValues(const Request& request, const io::ImageInfo& stored,
                       const io::Samples& samples)
    : request_(request_for_values(request, stored)), map_(request_, samples, &stored) {
  map_.start(stored);
}

Plane GrayValues::of(Values items, Worker& worker, Backend& backend) const {
  Plane gray{items};
  map_.for_each_plane(items, worker, backend, [&](int, const Plane& plane) { gray = plane; });
  return gray;
}

PixelMap::PixelMap(const Request& request, const io::ImageInfo& stored, const Target& target)
    : stored_(stored),
      target_(target),
      thresholds_(request.contrast.thresholds),
      level_type_(thresholds_ ? route_.level_type : route_.type),
      tones_(target.tones),
      decoder_(target.samples),
      resize_spec_(resize_spec_of(target, level_type_)) {
  if (route_.kind == Route::Kind::picture) {
    tones_.start(stored);
  } else {
    values_.emplace(request, stored, target.samples);
    const std::uint64_t pixels = stored.frames ? stored.pixels() * *stored.frames : kEndless;
    if (route_.kind == Route::Kind::stretch)
      stretch_.emplace(route_.contrast, values_->type(), level_type_, pixels);
  }
  if (route_.threshold) set_threshold(*route_.threshold);
}

void PixelMap::set_threshold(double level) {
  level = round_to_precision(level_type_, level);
  threshold_.emplace(Contrast{{{level, level}}}, level_type_, route_.type, stored_.pixels());
}

void PixelMap::mark_nans(DType type, const std::byte* gray, int channels, std::size_t count,
                         std::uint8_t* marks) const {
  // Floats that stay floats keep their NaNs as they are.
  if (is_float(type) && (!is_float(route_.type) || thresholds_))
    cpu::mark_missing({.type = type, .has_nan = true}, gray, count, channels, 1, marks);
}

Plane PixelMap::levels_of_picture(Values items, Worker& worker, Backend& backend) const {
  const GraySpec& spec = target_.spec;
  const std::size_t count = items.count;
  const int channels = spec.out_channels();
  const std::byte* data = tones_.picture(stored_, items.data, count, worker.picture);
  if (spec.channels != channels && !items_are_gray_) data = backend.gray(spec, data, count);
  data = tones_.gray(data, count, channels, worker.picture);
  std::uint8_t* marks = nullptr;
  if (target_.marking.is_needed) {
    marks = clear_marks(worker.marks, count);
    decoder_.mark_pixels(items, marks);
    mark_nans(spec.type, data, channels, count, marks);
  }
  return marked_plane({data, count}, marks);
}

Plane PixelMap::levels_of_values(const GrayValues& values, Values items, Worker& worker,
                                 Backend& backend) const {
  const std::size_t count = items.count;
  const DType type = values.type();
  const Plane plane = values.of(items, worker, backend);
  const std::byte* data = plane.values.data;
  std::uint8_t* marks = nullptr;
  if (target_.marking.is_needed) {
    // A plane's marks lie in this memory too.
    marks = plane.marks != nullptr ? worker.marks.data<std::uint8_t>()
                                   : clear_marks(worker.marks, count);
    mark_nans(type, data, 1, count, marks);
  }
  if (stretch_) {
    stretch_->apply(data, worker.kept.reserve(count * size_of(level_type_)), count);
    data = worker.kept.data();
  } else if (type != level_type_) {
    data = level_type_ == DType::f64 ? as_floats<double>(type, plane.values, worker.kept)
                                     : as_floats<float>(type, plane.values, worker.kept);
  }
  if (target_.spec.channels % 2 == 0 && target_.spec.alpha != Alpha::drop)
    data = with_alpha(items, data, worker);
  return marked_plane({data, count}, marks);
}

/// Keeps the stored alpha beside the gray levels, or flattens them by it.
const std::byte* PixelMap::with_alpha(Values items, const std::byte* gray, Worker& worker) const {
  const std::size_t count = items.count;
  const io::SampleCoding coding = io::coding_of(stored_);
  const DType picture_type = io::picture_type(stored_.type);
  Buffer stored, scaled, converted;
  cpu::gather(stored_.type, items.data, count, stored_.channels, coding.alpha,
              stored.reserve(count * size_of(stored_.type)));
  io::scale_samples(stored_.type, coding, stored.data(), count,
                    scaled.reserve(count * size_of(picture_type)));
  const std::byte* const alpha =
      at_depth(picture_type, scaled.data(), level_type_, count, converted);
  visit_sample_type(level_type_, [&]<class T>(T) {
    const auto* const levels = reinterpret_cast<const T*>(gray);
    const auto* const alphas = reinterpret_cast<const T*>(alpha);
    T* const to = worker.sliced.reserve<T>(2 * count * sizeof(T));
    for (std::size_t i = 0; i < count; ++i) {
      to[2 * i] = levels[i];
      to[2 * i + 1] = alphas[i];
    }
  });
  if (target_.spec.alpha == Alpha::keep) return worker.sliced.data();
  cpu::gray({.type = level_type_, .channels = 2, .alpha = target_.spec.alpha}, worker.sliced.data(),
            worker.kept.reserve(count * size_of(level_type_)), count);
  return worker.kept.data();
}

Plane PixelMap::own_levels(Values items, Worker& worker, Backend& backend) const {
  return values_ ? levels_of_values(*values_, items, worker, backend)
                 : levels_of_picture(items, worker, backend);
}

Chunks PixelMap::chunks(io::Reader& reader, const Worker& owner) {
  items_are_gray_ = route_.kind == Route::Kind::picture && !tones_.changes_picture() &&
                    !target_.marking.is_needed && reader.make_gray(target_.spec.weights);
  Chunks stored = chunks_of(reader);
  if (items_are_gray_) stored.item_bytes = 1;
  if (!target_.frame) return stored;
  const auto first_step = [this](Values items, Worker& worker) -> const std::byte* {
    const cpu::ResizeSpec& spec = resize_spec_;
    const Plane plane = own_levels(items, worker, worker.cpu());
    if (!spec.has_marks) return plane.values.data;
    std::byte* const pixels = packed_.reserve(items.count * spec.pixel_bytes());
    for (int channel = 0; channel < spec.channels; ++channel) {
      pack_channel(spec, channel, {plane.values.data + channel * size_of(spec.type), items.count},
                   spec.channels, channel == 0 ? plane.marks : nullptr, pixels);
    }
    return pixels;
  };
  return resizing_
      .emplace(reader, stored.item_bytes, *target_.frame, resize_spec_, first_step, owner)
      .chunks();
}

Plane PixelMap::resized_levels(Values items, Worker& worker) const {
  const cpu::ResizeSpec& spec = resize_spec_;
  if (!spec.has_marks) return {items};
  std::uint8_t* const marks = clear_marks(worker.marks, items.count);
  unpack_marks(spec, 0, items, marks);
  const std::size_t size = spec.pixel_bytes() / 2;
  std::byte* const levels = worker.kept.reserve(items.count * size);
  for (std::size_t i = 0; i < items.count; ++i)
    std::memcpy(levels + i * size, items.data + 2 * i * size, size);
  return marked_plane({levels, items.count}, marks);
}

Plane PixelMap::levels(Values items, Worker& worker, Backend& backend) const {
  Plane plane = target_.frame ? resized_levels(items, worker) : own_levels(items, worker, backend);
  plane.values.data = at_depth(resize_spec_.type, plane.values.data, level_type_,
                               items.count * resize_spec_.channels, worker.scratch);
  return plane;
}

Plane PixelMap::pixels(Values items, Worker& worker, Backend& backend) const {
  Plane plane = levels(items, worker, backend);
  auto& [data, count] = plane.values;
  const Marking& marking = target_.marking;
  const int channels = target_.spec.out_channels();
  if (threshold_) {
    threshold_->apply(data, worker.values.reserve(count * size_of(route_.type)), count);
    data = worker.values.data();
  }
  if (plane.missing == 0 && !marking.is_nodata && channels == target_.image.channels) return plane;
  // Any of the other buffers may hold the levels.
  Buffer& memory = data == worker.sliced.data() ? worker.scratch : worker.sliced;
  data = apply_marking(marking, target_.image, data, channels, plane.marks, count, memory);
  return plane;
}

std::uint64_t held_by_resize(const Target& target) {
  if (!target.frame) return 0;
  return cpu::Resizer::held_bytes(*target.frame, resize_spec_of(target, target.route.type));
}

const std::byte* at_depth(DType from, const std::byte* data, DType to, std::size_t samples,
                          Buffer& memory) {
  if (from == to) return data;
  convert_depth(from, data, to, memory.reserve(samples * size_of(to)), samples);
  return memory.data();
}

}  // namespace grayhound::engine
