#include "engine/measure/value_map.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/kernels.hpp"
#include "engine/convert/target.hpp"
#include "io/image/picture.hpp"

namespace grayhound::engine {
namespace {

using Model = io::SampleCoding::Model;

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

ValueMap::ValueMap(const Request& request, const io::ArrayHeader& array)
    : request_(request),
      declares_fills_(!array.fills.empty()),
      route_(Route::stored),
      type_(array.value_type()),
      stored_fills_(type_, {}),
      fills_(type_, {}) {
  std::vector<std::string> numbers = array.fill_values();
  numbers.insert(numbers.end(), request.skip_values.begin(), request.skip_values.end());
  fills_ = {type_, numbers};
}

ValueMap::ValueMap(const Request& request, const io::ImageInfo& stored)
    : request_(request),
      source_{.channels = stored.channels, .type = stored.type, .bgr = stored.bgr},
      are_bands_(request.channels && has_other_bands(stored)),
      type_(stored.type),
      stored_fills_(stored.type, request.skip_values),
      fills_(stored.type, {}) {
  if (!request.channels) io::require_picture(stored);
  const bool unscaled = request.takes_own_values();
  io::SampleCoding coding = io::coding_of(stored);
  const bool colour = coding.colour_bands() > 1;
  const bool wide_integers = !is_float(stored.type) && !is_sample_type(stored.type);
  const bool linear = request.weights().formula == Formula::linear;
  bool own = (unscaled && coding.model != Model::cmyk) || needs_no_scaling(coding);
  if (colour && wide_integers && linear) {
    if (unscaled)
      throw FileError("--luma linear needs floats, or unsigned samples of 8 or 16 bits");
    own = false;
  }
  if (own) coding = {.model = colour ? Model::rgb : Model::gray, .alpha = coding.alpha};
  source_.coding = coding;

  if (request.channels && (own || are_bands_)) {
    route_ = Route::stored;
    channels_ = stored.channels;
  } else if (own && (!colour || wide_integers)) {
    route_ = colour ? Route::integer_gray : Route::first_band;
  } else {
    spec_ = gray_spec_for(request, io::picture_of(source_), Alpha::drop);
    type_ = spec_.type;
    if (request.channels) channels_ = spec_.channels;
  }
  if (own || are_bands_) fills_ = {type_, request.skip_values};
  if (route_ == Route::stored || route_ == Route::first_band) stored_fills_ = {stored.type, {}};
}

Origin ValueMap::origin() const {
  Origin origin;
  origin.add(type_);
  if (are_bands_) origin.bands = channels_;
  if (request_.channels && !are_bands_) origin.colours = channels_ % 2 == 0 ? 4 : 3;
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
  std::vector<std::string> notes;
  for (const auto& [kind, text] :
       (route_ == Route::picture ? io::picture_of(finished) : finished).losses) {
    if (kind == io::Loss::samples || kind == io::Loss::depth || kind == io::Loss::flaw)
      notes.push_back(text);
  }
  if (route_ != Route::picture && !are_bands_ && has_other_bands(finished))
    notes.emplace_back(io::kUnusedBands);
  if (!finished.nodata.empty() && request_.skip_values.empty() && finished.nodata != "nan") {
    notes.push_back("its nodata value is counted; --skip-value " + finished.nodata +
                    " leaves it out");
  }
  return notes;
}

Values ValueMap::drop_pixels(Values items, Worker& worker) const {
  if (!drops_pixels()) return items;
  return stored_fills_.remove_from(items, worker.kept, source_.channels,
                                   io::coding_of(source_).colour_bands());
}

std::size_t ValueMap::find_missing(Values items, Values channel, Buffer& marks) const {
  if (!drops_pixels() && fills_.empty()) return 0;
  auto* const missing = marks.reserve<std::uint8_t>(items.count);
  std::memset(missing, 0, items.count);
  if (drops_pixels())
    stored_fills_.mark(items, missing, source_.channels, io::coding_of(source_).colour_bands());
  return fills_.mark(channel, missing);
}

Values ValueMap::unpack(Values items, Worker& worker) const {
  if (items.count == 0 || route_ == Route::stored) return items;
  if (route_ == Route::integer_gray)
    return {io::integer_gray(source_, request_.weights(), items.data, items.count, worker.picture),
            items.count};
  if (route_ == Route::picture)
    return {io::to_picture(source_, items.data, items.count, worker.picture), items.count};
  if (source_.channels == 1) return items;
  std::byte* const band = worker.picture.reserve(items.count * size_of(type_));
  cpu::gather(type_, items.data, items.count, source_.channels, 0, band);
  return {band, items.count};
}

std::optional<GraySpec> ValueMap::gray() const {
  if (route_ != Route::picture || spec_.channels == channels_) return std::nullopt;
  return spec_;
}

}  // namespace grayhound::engine
