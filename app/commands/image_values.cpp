#include "app/commands/image_values.hpp"

#include <algorithm>
#include <limits>

#include "app/plan/target.hpp"
#include "io/image/picture.hpp"

namespace grayhound::app {
namespace {

using Model = io::SampleCoding::Model;

const std::byte* gather(DType type, Values pixels, int channels, int channel, Buffer& to) {
  if (channels == 1) return pixels.data;
  visit_dtype(type, [&]<class T>(T) {
    const auto* const in = reinterpret_cast<const T*>(pixels.data);
    T* const out = to.reserve<T>(pixels.count * sizeof(T));
    for (std::size_t i = 0; i < pixels.count; ++i) out[i] = in[i * channels + channel];
  });
  return to.data();
}

/// The kernels' integer formula, for the signed and the wide types that they do not take.
const std::byte* integer_gray(const io::ImageInfo& source, const Weights& weights, Values pixels,
                              Buffer& to) {
  visit_dtype(source.type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      const auto* pixel = reinterpret_cast<const T*>(pixels.data);
      T* const out = to.reserve<T>(pixels.count * sizeof(T));
      for (std::size_t i = 0; i < pixels.count; ++i, pixel += source.channels) {
        __int128_t sum = 32768;
        for (int c = 0; c < 3; ++c) sum += __int128_t{weights.fixed[c]} * pixel[c];
        out[i] = static_cast<T>(std::clamp<__int128_t>(sum >> 16, Limits::min(), Limits::max()));
      }
    }
  });
  return to.data();
}

/// Whether a picture has the stored values, but for their type and the place of black.
bool needs_no_scaling(const io::SampleCoding& coding) {
  return (coding.model == Model::gray || coding.model == Model::rgb) &&
         (coding.span == 0 || !coding.stretches) && (!coding.premultiplied || coding.alpha == 0);
}

}  // namespace

bool has_other_bands(const io::ImageInfo& stored) {
  const io::SampleCoding coding = io::coding_of(stored);
  return !coding.refusal.empty() || stored.channels > coding.used_bands();
}

ImageValues::ImageValues(const Options& options, const io::ImageInfo& stored, bool unscaled)
    : options_(options),
      source_{.channels = stored.channels, .type = stored.type, .bgr = stored.bgr},
      are_bands_(options.channels && has_other_bands(stored)),
      type_(stored.type),
      stored_fills_(stored.type, options.skip_values),
      fills_(stored.type, {}) {
  if (!options.channels) io::require_picture(stored);
  io::SampleCoding coding = io::coding_of(stored);
  const bool colour = coding.colour_bands() > 1;
  const bool wide_integers = !is_float(stored.type) && !is_sample_type(stored.type);
  const bool linear = options.weights().formula == Formula::linear;
  bool own = (unscaled && coding.model != Model::cmyk) || needs_no_scaling(coding);
  if (colour && wide_integers && linear) {
    if (unscaled)
      throw FileError("--luma linear needs floats, or unsigned samples of 8 or 16 bits");
    own = false;
  }
  if (own) coding = {.model = colour ? Model::rgb : Model::gray, .alpha = coding.alpha};
  source_.coding = coding;

  if (options.channels && (own || are_bands_)) {
    route_ = Route::stored;
    channels_ = stored.channels;
  } else if (own && (!colour || wide_integers)) {
    route_ = colour ? Route::integer_gray : Route::first_band;
  } else {
    spec_ = gray_spec_for(options, io::picture_of(source_), Alpha::drop);
    type_ = spec_.type;
    if (options.channels) channels_ = spec_.channels;
  }
  if (own || are_bands_) fills_ = {type_, options.skip_values};
  if (route_ == Route::stored || route_ == Route::first_band) stored_fills_ = {stored.type, {}};
}

bool ImageValues::go_by_channel() const { return are_bands_ || (channels_ > 1 && !fills_.empty()); }

std::vector<std::string> ImageValues::notes(const io::ImageInfo& finished) const {
  std::vector<std::string> notes;
  for (const auto& [kind, text] :
       (route_ == Route::picture ? io::picture_of(finished) : finished).losses) {
    if (kind == io::Loss::samples || kind == io::Loss::depth) notes.push_back(text);
  }
  if (route_ != Route::picture && !are_bands_ && has_other_bands(finished))
    notes.emplace_back(io::kUnusedBands);
  if (finished.pages > 1) notes.emplace_back(io::kUnreadPages);
  if (!finished.nodata.empty() && options_.skip_values.empty() && finished.nodata != "nan") {
    notes.push_back("its nodata value is counted; --skip-value " + finished.nodata +
                    " leaves it out");
  }
  return notes;
}

Values ImageValues::of(Values pixels, Worker& worker, Backend& backend) const {
  pixels = stored_fills_.remove_from(pixels, worker.kept, source_.channels,
                                     io::coding_of(source_).colour_bands());
  if (pixels.count == 0) return pixels;
  const std::byte* data = pixels.data;
  switch (route_) {
    case Route::stored: break;
    case Route::first_band:
      data = gather(type_, pixels, source_.channels, 0, worker.picture);
      break;
    case Route::integer_gray:
      data = integer_gray(source_, options_.weights(), pixels, worker.picture);
      break;
    case Route::picture:
      data = io::to_picture(source_, data, pixels.count, worker.picture);
      if (spec_.channels != channels_) data = backend.gray(spec_, data, pixels.count);
      break;
  }
  const Values values{data, pixels.count};
  return channels_ == 1 ? fills_.remove_from(values, worker.scratch) : values;
}

Values ImageValues::channel_of(Values values, int channel, Worker& worker) const {
  return fills_.remove_from(
      {gather(type_, values, channels_, channel, worker.scratch), values.count}, worker.kept);
}

}  // namespace grayhound::app
