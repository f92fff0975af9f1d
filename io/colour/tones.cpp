#include "io/colour/tones.hpp"

#include "core/srgb.hpp"
#include "io/colour/level_map.hpp"
#include "io/colour/source_curve.hpp"
#include "io/colour/spaces.hpp"
#include "io/colour/to_srgb.hpp"
#include "io/colour/tone_mapping.hpp"
#include "io/image/picture.hpp"

namespace grayhound::io {
namespace {

constexpr std::string_view kDamagedProfile = "its colour profile is damaged, and is ignored";

/// Takes coded values to sRGB's. `curve` counts unless `transfer` is PQ or HLG. A table for 16 bits
/// takes milliseconds, so each thread keeps its last for the next page or file.
std::shared_ptr<const LevelMap> map_to_srgb(DType type, int transfer, const ToneCurve& curve) {
  thread_local std::shared_ptr<const LevelMap> last;
  thread_local int last_transfer = 0;
  thread_local ToneCurve last_curve;
  if (!last || last->type() != type || last_transfer != transfer || last_curve != curve) {
    // As in the perceptual intent of a colour library, a black that is lifted becomes true black.
    const double black = std::min(curve.light(0), 0.5);
    last = std::make_shared<LevelMap>(type, [&](double value) {
      return srgb::from_linear(is_hdr(transfer)
                                   ? tone_mapped_light(transfer, value)
                                   : std::max(curve.light(value) - black, 0.0) / (1 - black));
    });
    last_transfer = transfer;
    last_curve = curve;
  }
  return last;
}

/// Whether both AVIF and JPEG XL have a tag for this curve: BT.709's, linear light or DCI's.
bool has_common_tag(int transfer) {
  return transfer == 1 || transfer == kLinearTransfer || transfer == 17;
}

int picture_channels(const Samples& stored) {
  const SampleCoding coding = coding_of(stored);
  return std::min(coding.colour_bands(), 3) + (coding.alpha != 0 ? 1 : 0);
}

}  // namespace

struct Tones::Route {
  const ImageInfo& stored;
  const Format& source_format;
  const Format& format;
  DType type;
  const ToneOptions& options;

  [[nodiscard]] bool keeps_values() const {
    return format.array || options.lossless || (is_float(stored.type) && is_float(type));
  }
  /// Values that cannot change need their profile even under --strip.
  [[nodiscard]] bool takes_profile() const {
    return format.keeps_profile && (!options.strip || options.lossless);
  }
  /// A picture that is gray and opaque needs no step of its own before the gray is taken.
  [[nodiscard]] Step per_channel() const {
    return picture_channels(stored) == 1 ? Step::gray : Step::channels;
  }
};

Tones::Tones(const ImageInfo& stored, const Format& source_format, const Format& format, DType type,
             const ToneOptions& options) {
  const Route route{stored, source_format, format, type, options};
  const ReadOptions reading{.to_srgb = options.to_srgb};
  if (ToSrgb::applies(stored, reading)) {
    if (options.to_srgb || ToSrgb::if_usable(stored)) {
      is_settled_ = true;
      step_ = Step::profile;
      tags_.emplace(Tags{});
    } else {
      loss_ = {Loss::colour, std::string(kDamagedProfile)};
    }
  } else if (const auto space = hdr_space_of(stored.metadata)) {
    choose_for_hdr(route, *space);
  } else {
    choose_for_curve(route);
  }
}

void Tones::choose_for_hdr(const Route& route, CodePoints space) {
  is_settled_ = true;
  hdr_ = space;
  Tags& tags = tags_.emplace(Tags{});
  if (route.options.has_own_range || route.format.array) return;
  if (route.options.lossless) throw FileError("--lossless cannot tone-map its HDR; leave it out");
  if (route.format.keeps_transfer) {
    tags.transfer = space.transfer;
  } else if (route.keeps_values()) {
    loss_ = {Loss::metadata, "its floats keep their HDR curve, whose tag is left out"};
  } else {
    step_ = route.per_channel();
    loss_ = {Loss::depth, "its HDR is tone-mapped; AVIF and JPEG XL would keep it"};
  }
}

void Tones::choose_for_curve(const Route& route) {
  const Metadata& metadata = route.stored.metadata;
  const SourceCurve source = source_curve_of(route.stored);
  if (source.has_damaged_profile) loss_ = {Loss::colour, std::string(kDamagedProfile)};
  if (!source.curve) {
    // The tag would come into force once the RGB profile is gone.
    if (source.has_overruled_tag && metadata.gray_profile.empty()) tags_.emplace(Tags{});
    return;
  }
  is_settled_ = true;
  curve_ = *source.curve;
  if (route.options.has_own_range) {
    tags_.emplace(Tags{});
    return;
  }
  // A linear profile is a curve like any other, unless fewer bits would ruin its shadows.
  const bool loses_bits = size_of(route.type) < size_of(picture_type(route.stored.type));
  const bool is_linear = curve_.is_linear();
  const bool is_light =
      is_linear && (metadata.transfer == kLinearTransfer || !source.is_from_profile || loses_bits);
  const bool keeps_curve =
      route.keeps_values() || (is_linear && is_float(route.type)) ||
      (route.takes_profile() && (!is_light || &route.format == &route.source_format));
  if (!keeps_curve) {
    step_ = is_light ? route.per_channel() : Step::gray;
    tags_.emplace(Tags{});
    return;
  }
  if (!route.format.keeps_profile) return;
  Tags& tags = tags_.emplace(Tags{});
  tags.keeps_chunks = true;
  if (!source.is_from_profile) tags.transfer = metadata.transfer;
  if (route.takes_profile() && !(route.format.keeps_transfer && has_common_tag(tags.transfer)))
    tags.profile =
        metadata.gray_profile.empty() ? make_gray_profile(curve_) : metadata.gray_profile;
}

void Tones::describe(ImageInfo& gray) const {
  if (loss_) gray.lose(loss_->kind, loss_->text);
  if (!tags_) return;
  gray.metadata.transfer = tags_->transfer;
  gray.metadata.gray_profile = tags_->profile;
  if (!tags_->keeps_chunks) erase_curve_chunks(gray.metadata);
}

void Tones::start(const ImageInfo& stored) {
  if (step_ == Step::profile) {
    srgb_ = ToSrgb::of(stored, {.to_srgb = true});
  } else if (step_ != Step::none && (!is_hdr(hdr_.transfer) || picture_channels(stored) < 3)) {
    levels_ = map_to_srgb(picture_type(stored.type), hdr_.transfer, curve_);
  }
}

const std::byte* Tones::picture(const Samples& stored, const std::byte* from, std::size_t pixels,
                                Buffer& scratch) const {
  if (srgb_) return srgb_->picture(from, pixels, scratch);
  from = to_picture(stored, from, pixels, scratch);
  if (step_ != Step::channels) return from;
  const DType type = picture_type(stored.type);
  const int channels = picture_channels(stored);
  // If `from` lies in the scratch memory, that is large enough already, and does not move.
  std::byte* const to = scratch.reserve(pixels * channels * size_of(type));
  if (levels_) {
    levels_->apply(from, pixels, channels, to);
  } else {
    tone_map(hdr_, type, from, pixels, channels, to);
  }
  return to;
}

const std::byte* Tones::gray(const std::byte* from, std::size_t pixels, int channels,
                             Buffer& scratch) const {
  if (step_ != Step::gray) return from;
  std::byte* const to = scratch.reserve(pixels * channels * size_of(levels_->type()));
  levels_->apply(from, pixels, channels, to);
  return to;
}

}  // namespace grayhound::io
