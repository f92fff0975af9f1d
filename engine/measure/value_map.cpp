#include "engine/measure/value_map.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/depth.hpp"
#include "cpu/kernels.hpp"
#include "engine/measure/scales.hpp"
#include "io/image/picture.hpp"

namespace grayhound::engine {
namespace {

using Model = io::SampleCoding::Model;

/// Whether a picture has the stored values, but for their type and the place of black.
bool needs_no_scaling(const io::SampleCoding& coding) {
  return (coding.model == Model::gray || coding.model == Model::rgb) &&
         (coding.span == 0 || !coding.stretches) && (!coding.premultiplied || coding.alpha == 0);
}

bool is_wide_integer(DType type) { return !is_float(type) && !is_narrow_integer(type); }

MissingNumbers skipped_numbers(DType type, std::span<const std::string> numbers) {
  MissingNumbers skipped{type};
  for (const std::string& number : numbers) {
    const SumSpec fill = sum_skipping(type, number);
    if (!fill.skips) continue;
    if (is_float(type)) {
      skipped.add(fill.skipped_float);
    } else if (is_signed_integer(type)) {
      skipped.add(static_cast<std::int64_t>(fill.skipped_integer));
    } else {
      skipped.add(fill.skipped_integer);
    }
  }
  return skipped;
}

/// Gives the bit of Origin::depths for samples whose greatest is `span`, or that of their type.
std::uint64_t depth_bit(DType type, std::uint64_t span) {
  if (is_float(type)) return 1;
  const std::size_t bits = span != 0 ? std::bit_width(span) : 8 * size_of(type);
  return std::uint64_t{1} << std::min<std::size_t>(bits, 63);
}

}  // namespace

Values present_values(const Plane& plane, std::size_t item_bytes, Buffer& memory) {
  const auto [data, count] = plane.values;
  if (plane.missing == 0) return plane.values;
  std::byte* const present = memory.reserve(count * item_bytes);
  return {present, cpu::copy_present(data, count, item_bytes, plane.marks, present)};
}

bool has_other_bands(const io::Samples& stored) {
  const io::SampleCoding coding = io::coding_of(stored);
  return !coding.refusal.empty() || stored.bands() > coding.used_bands();
}

ValueMap::ValueMap(const Request& request, const io::Samples& stored, const io::ImageInfo* image)
    : request_(request),
      decoder_(stored, request.read.stored),
      item_bytes_(stored.pixel_bytes()),
      source_(stored),
      level_type_(stored.type),
      type_(decoder_.is_scaled() ? DType::f64 : stored.type),
      skipped_pixels_{stored.type} {
  if (image != nullptr) choose_route(*image);
  const bool is_scaled = decoder_.is_scaled();
  if (!has_stored_levels() && !is_scaled && !(request.channels && has_own_values_))
    skipped_pixels_ = skipped_numbers(stored.type, request.skip_values);
  skipped_values_ = {is_scaled ? type_ : level_type_};
  if (has_own_values_) skipped_values_ = skipped_numbers(skipped_values_.type, request.skip_values);
}

void ValueMap::take_picture_options(const io::ImageInfo& image) {
  const io::SampleCoding coding = io::coding_of(image);
  if (coding.alpha != 0 && !are_bands_) alpha_ = request_.alpha.value_or(Alpha::keep);
  // gray finds the white of such values in a window, or among the values themselves.
  const bool lacks_white = decoder_.is_scaled() || is_wide_integer(image.type) ||
                           (!coding.stretches && !is_float(image.type));
  if (!lacks_white) {
    depth_ = request_.depth;
  } else if (flattens() || request_.depth.value_or(DType::f32) != DType::f32) {
    throw FileError(
        "its values have no white for --alpha, or for a --depth below 32; measure the output of "
        "gray");
  }
}

void ValueMap::choose_route(const io::ImageInfo& image) {
  const io::SampleCoding coding = io::coding_of(image);
  const bool wants_inks = request_.read.stored && coding.model == Model::cmyk;
  are_bands_ = request_.channels && (has_other_bands(image) || wants_inks);
  if (!request_.channels) io::require_picture(image);
  take_picture_options(image);

  const bool is_colour = coding.colour_bands() > 1;
  const bool has_picture_type =
      is_float(image.type) || is_sample_type(image.type) || decoder_.is_scaled();
  // A picture takes wide integers to floats from 0 to 1, in which the usual ones are all black.
  const bool wants_own =
      request_.takes_own_values() || decoder_.is_scaled() || is_wide_integer(image.type);
  bool is_own =
      are_bands_ || needs_no_scaling(coding) || (wants_own && coding.model != Model::cmyk);
  if (is_own && is_colour && !has_picture_type && !depth_ &&
      request_.weights().formula == Formula::linear) {
    if (wants_own)
      throw FileError("--luma linear needs floats, or unsigned samples of 8 or 16 bits");
    is_own = false;
  }
  skips_by_band_ = is_own && request_.channels;
  const bool needs_picture = depth_ || flattens();
  if (needs_picture && (are_bands_ || !has_picture_type || !needs_no_scaling(coding)))
    is_own = false;
  if (!are_bands_ && io::ToSrgb::applies(image, request_.read)) is_own = false;
  has_own_values_ = is_own;

  depths_ = depth_bit(image.type, coding.stretches && is_own ? coding.span : 0);
  if (request_.depth) depths_ = depth_ ? depth_bit(*depth_, 0) : std::uint64_t{1} << kUnlevelledBit;
  source_.coding = coding;
  if (is_own)
    source_.coding = {.model = is_colour ? Model::rgb : Model::gray, .alpha = coding.alpha};

  if (are_bands_ && depth_) {
    route_ = Route::scaled_bands;
    level_type_ = io::picture_type(image.type);
    type_ = *depth_;
  } else if (!is_own || needs_picture || (is_colour && has_picture_type && !request_.channels)) {
    return choose_picture();
  } else if (!request_.channels) {
    route_ = is_colour ? Route::integer_gray : Route::first_band;
    return;
  }
  channels_ = alpha_ == Alpha::drop ? image.bands() - 1 : image.bands();
  interleaved_ = image.channels;
}

void ValueMap::choose_picture() {
  route_ = Route::picture;
  if (decoder_.is_scaled()) {
    source_.type = DType::f64;
    io::SampleCoding coding = io::coding_of(source_);
    coding.span = 0;
    source_.coding = coding;
  }
  const io::ImageInfo picture = io::picture_of({source_});
  level_type_ = picture.type;
  type_ = depth_.value_or(picture.type);
  const GraySpec spec = request_.gray_spec(picture, flattens() ? alpha_ : Alpha::drop);
  if (!request_.channels || (picture.channels == 2 && alpha_ != Alpha::keep)) {
    if (picture.channels > 1) gray_ = spec;
    return;
  }
  interleaved_ = picture.channels;
  channels_ = alpha_ == Alpha::keep ? picture.channels : picture.channels - 1;
  if (flattens()) flattening_ = spec;
}

void ValueMap::start(const io::ImageInfo& image) {
  if (route_ == Route::picture) srgb_ = io::ToSrgb::of(image, request_.read);
}

void ValueMap::leave_gray_to(io::Reader& reader) {
  if (!gray_ || srgb_ || marks_pixels() || !reader.make_gray(gray_->weights)) return;
  gray_.reset();
  item_bytes_ = 1;
  source_ = {.channels = 1, .type = DType::u8};
}

Origin ValueMap::origin() const {
  Origin origin{.depths = depths_, .has_arrays = depths_ == 0};
  origin.add(type_);
  if (are_bands_) origin.bands = channels_;
  if (request_.channels && !are_bands_) origin.colours = channels_ % 2 == 0 ? 4 : 3;
  origin.has_levels = !has_own_values_ && !depth_;
  return origin;
}

std::vector<int> ValueMap::sources() const {
  if (!request_.channels) return {0};
  std::vector<int> sources(Origin::kFirstBand, -1);
  if (are_bands_) {
    for (int band = 0; band < channels_; ++band) sources.push_back(band);
    return sources;
  }
  for (int colour = 0; colour < 3; ++colour)
    sources[colour] = channels_ < 3 ? 0 : source_.bgr ? 2 - colour : colour;
  if (channels_ % 2 == 0) sources[3] = channels_ - 1;
  return sources;
}

std::vector<std::string> ValueMap::notes(const io::ImageInfo& finished) const {
  io::ImageInfo told = finished;
  told.type = source_.type;
  if (route_ == Route::picture) told = io::picture_of(told);
  std::vector<std::string> notes;
  for (const auto& [kind, text] : told.losses) {
    if (kind == io::Loss::samples || kind == io::Loss::depth || kind == io::Loss::flaw)
      notes.push_back(text);
  }
  if (route_ != Route::picture && !are_bands_ && has_other_bands(finished))
    notes.emplace_back(io::kUnusedBands);
  if (has_own_values_ && !request_.read.stored && request_.command != Command::gray &&
      io::coding_of(finished).model == Model::inverted_gray)
    notes.emplace_back("its least value is white, and its values are not inverted");
  return notes;
}

bool ValueMap::may_miss() const {
  return declares_missing() || !request_.skip_values.empty() || rounds_floats();
}

cpu::ResizeSpec ValueMap::resize_spec() const {
  return {.type = depth_ ? level_type_ : type_,
          .channels = channels_,
          .has_alpha = request_.channels && !are_bands_ && channels_ % 2 == 0,
          .has_marks = may_miss()};
}

const std::byte* ValueMap::pixels_to_resize(Values items, Worker& worker) const {
  const cpu::ResizeSpec spec = resize_spec();
  if (!spec.has_marks && has_plain_levels() && spec.type == level_type_ && !decoder_.is_scaled()) {
    const std::byte* const all = levels(items, worker).data;
    return gray_ ? worker.cpu().gray(*gray_, all, items.count) : all;
  }
  std::byte* const pixels = worker.kept.reserve(items.count * spec.pixel_bytes());
  for_each_own_plane(items, worker, worker.cpu(), [&](int channel, const Plane& plane) {
    pack_channel(spec, channel, plane.values, 1, plane.marks, pixels);
  });
  return pixels;
}

ValueMap ValueMap::resized() const {
  ValueMap map = *this;
  map.resized_ = resize_spec();
  map.route_ = Route::resized;
  map.item_bytes_ = map.resized_.pixel_bytes();
  map.level_type_ = map.resized_.type;
  map.interleaved_ = static_cast<int>(map.item_bytes_ / size_of(map.level_type_));
  map.gray_ = map.flattening_ = std::nullopt;
  map.skipped_values_ = {map.level_type_};
  return map;
}

bool ValueMap::marks_pixels() const {
  if (route_ == Route::resized) return resized_.has_marks;
  return !skipped_pixels_.empty() ||
         (has_stored_levels() ? decoder_.has_mask() : declares_missing());
}

bool ValueMap::has_plain_levels() const { return !marks_pixels() && interleaved_ == channels_; }

void ValueMap::mark_pixels(Values items, int channel, std::uint8_t* marks) const {
  if (route_ == Route::resized) return unpack_marks(resized_, channel, items, marks);
  if (has_stored_levels()) return decoder_.mark_masked(items, channel, marks);
  const io::SampleCoding coding = io::coding_of(source_);
  const bool is_by_band = request_.channels && (are_bands_ || coding.model != Model::cmyk);
  const int band =
      route_ == Route::picture && channel == coding.colour_bands() ? coding.alpha : channel;
  if (is_by_band) {
    decoder_.mark_band(items, band, marks);
  } else {
    decoder_.mark_pixels(items, marks);
  }
  const std::size_t first = skips_by_band_ ? band * size_of(skipped_pixels_.type) : 0;
  cpu::mark_missing(skipped_pixels_, items.data + first, items.count, source_.channels,
                    skips_by_band_ ? 1 : coding.colour_bands(), marks);
}

Values ValueMap::levels(Values items, Worker& worker) const {
  const auto [data, count] = items;
  Buffer& memory = worker.picture;
  if (count == 0) return items;
  switch (route_) {
    case Route::stored:
    case Route::resized: return items;
    case Route::first_band:
      if (source_.channels == 1) return items;
      cpu::gather(level_type_, data, count, source_.channels, 0,
                  memory.reserve(count * size_of(level_type_)));
      break;
    case Route::integer_gray:
      io::integer_gray(source_, request_.weights(), data, count, memory);
      break;
    case Route::scaled_bands:
      io::scale_samples(source_.type, io::coding_of(source_), data, count * source_.channels,
                        memory.reserve(count * source_.channels * size_of(level_type_)));
      break;
    case Route::picture:
      if (srgb_) return {srgb_->picture(data, count, memory), count};
      return {io::to_picture(source_, decoder_.scale(items, worker.values).data, count, memory),
              count};
  }
  return {memory.data(), count};
}

std::optional<ExactScale> ValueMap::exact_scale() const {
  if (!has_stored_levels() || !decoder_.is_scaled() || channels_ > 1 || !skipped_values_.empty())
    return std::nullopt;
  return decoder_.packing_of(0).exact_scale(level_type_);
}

std::optional<MissingNumbers> ValueMap::missing_levels() const {
  if (exact_scale()) return decoder_.missing_of(0);
  if (type_ != level_type_ || (has_stored_levels() && decoder_.is_scaled())) return std::nullopt;
  if (!has_stored_levels() || !declares_missing()) return skipped_values_;
  if (channels_ > 1) return std::nullopt;
  MissingNumbers missing = decoder_.missing_of(0);
  for (const Number number : skipped_values_.fills) missing.add(number);
  return missing;
}

void ValueMap::require_levels(Values floats, std::uint8_t* marks) const {
  const auto* const values = reinterpret_cast<const float*>(floats.data);
  for (std::size_t i = 0; i < floats.count; ++i) {
    if (marks[i] != 0 || (values[i] >= 0 && values[i] <= 1)) continue;
    if (!std::isnan(values[i]) || request_.require_finite) {
      throw FileError(
          "some of its values do not lie in 0 to 1, and have no level at this --depth; give "
          "--depth 32, or measure the output of gray");
    }
    marks[i] = 1;
  }
}

Plane ValueMap::values_of(Values levels, int channel, std::uint8_t* marks, Buffer& memory) const {
  return with_depth(own_values_of(levels, channel, marks, memory), memory);
}

Plane ValueMap::with_depth(Plane plane, Buffer& memory) const {
  if (!depth_ || type_ == level_type_) return plane;
  auto& [data, count] = plane.values;
  convert_depth(level_type_, data, type_, memory.reserve(count * size_of(type_)), count);
  data = memory.data();
  return plane;
}

Plane ValueMap::own_values_of(Values levels, int channel, std::uint8_t* marks,
                              Buffer& memory) const {
  Values values = levels;
  if (has_stored_levels()) {
    cpu::mark_missing(decoder_.missing_of(channel), levels.data, levels.count, 1, 1, marks);
    values = decoder_.scale_band(levels, channel, memory);
  }
  cpu::mark_missing(skipped_values_, values.data, values.count, 1, 1, marks);
  // A filter overshoots at edges, and only the values that the file holds must lie in the range.
  if (depth_ && rounds_floats() && route_ != Route::resized) require_levels(levels, marks);
  if (marks == nullptr) return {values};
  const std::size_t missing = cpu::count_marks(marks, values.count);
  return {values, missing, missing > 0 ? marks : nullptr};
}

void ValueMap::for_each_plane(Values items, Worker& worker, Backend& backend,
                              const std::function<void(int, const Plane&)>& visit) const {
  for_each_own_plane(items, worker, backend, [&](int channel, const Plane& plane) {
    visit(channel, with_depth(plane, worker.values));
  });
}

void ValueMap::for_each_own_plane(Values items, Worker& worker, Backend& backend,
                                  const std::function<void(int, const Plane&)>& visit) const {
  const std::size_t count = items.count;
  if (count == 0) return;
  const std::byte* all = levels(items, worker).data;
  if (gray_) all = backend.gray(*gray_, all, count);
  for (int channel = 0; channel < channels_; ++channel) {
    const std::byte* plane = all;
    if (interleaved_ > 1) {
      std::byte* const copy = worker.scratch.reserve(count * size_of(level_type_));
      plane = copy;
      if (flattening_) {
        GraySpec spec = *flattening_;
        spec.bgr = false;
        spec.weights =
            Weights::custom(channel == 0 ? 1 : 0, channel == 1 ? 1 : 0, channel == 2 ? 1 : 0);
        cpu::gray(spec, all, copy, count);
      } else {
        cpu::gather(level_type_, all, count, interleaved_, channel, copy);
      }
    }
    std::uint8_t* const marks = may_miss() ? clear_marks(worker.marks, count) : nullptr;
    if (marks_pixels()) mark_pixels(items, channel, marks);
    visit(channel, own_values_of({plane, count}, channel, marks, worker.values));
  }
}

}  // namespace grayhound::engine
