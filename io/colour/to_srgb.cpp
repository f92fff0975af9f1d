#include "io/colour/to_srgb.hpp"

#include <array>

#include "io/colour/spaces.hpp"
#include "io/image/levels.hpp"
#include "io/image/picture.hpp"
#include "io/modules/library.hpp"

namespace grayhound::io {
namespace {

const module::ColourEngine& load_engine() {
  return *static_cast<const module::ColourEngine*>(module::load_symbol(
      module::Library::lcms, GRAYHOUND_TEXT_OF(GRAYHOUND_MODULE_COLOUR_ENGINE)));
}

}  // namespace

bool needs_conversion(const ImageInfo& stored) {
  const Metadata& metadata = stored.metadata;
  if (coding_of(stored).colour_bands() < 3 || is_hdr(metadata.transfer)) return false;
  return metadata.colour_profile.empty() ? !is_srgb(metadata.primaries, metadata.transfer)
                                         : !is_srgb(metadata.colour_profile);
}

bool ToSrgb::applies(const ImageInfo& stored, const ReadOptions& options) {
  return options.to_srgb && needs_conversion(stored);
}

std::unique_ptr<ToSrgb> ToSrgb::of(const ImageInfo& stored, const ReadOptions& options) {
  return applies(stored, options) ? std::make_unique<ToSrgb>(stored) : nullptr;
}

ToSrgb::ToSrgb(const ImageInfo& stored)
    : stored_type_(stored.type),
      bands_(stored.channels),
      bgr_(stored.bgr),
      coding_(coding_of(stored)),
      engine_(load_engine()),
      transform_(nullptr, engine_.destroy) {
  const ByteVector& profile = stored.metadata.colour_profile;
  const auto space = space_of(stored.metadata.primaries, stored.metadata.transfer);
  const module::ColourSource source{.profile = {profile.data(), profile.size()},
                                    .space = space.value_or(module::RgbSpace{}),
                                    .type = picture_type(stored.type),
                                    .cmyk = coding_.model == SampleCoding::Model::cmyk};
  if (space || !profile.empty()) transform_.reset(engine_.create(&source));
  if (!transform_) {
    throw FileError(
        "its colour profile is damaged, unknown or not for its pixels; leave out --icc to ignore "
        "it");
  }
}

/// In place: a picture never has more channels than there are bands.
template <class T>
void ToSrgb::convert(T* samples, std::size_t pixels) const {
  constexpr std::size_t kStep = 1024;
  const int colours = coding_.colour_bands();
  const bool has_alpha = coding_.alpha != 0;
  const int channels = has_alpha ? 4 : 3;
  // Little CMS takes inks that are floats as percentages.
  const T scale = std::is_floating_point_v<T> && colours == 4 ? 100 : 1;
  std::array<T, 4 * kStep> source{};
  std::array<T, 3 * kStep> result{};
  std::array<T, kStep> alphas{};
  for (std::size_t first = 0; first < pixels; first += kStep) {
    const auto count = static_cast<std::uint32_t>(std::min(kStep, pixels - first));
    T* const to = samples + first * channels;
    if (bands_ == 3 && !bgr_) {
      engine_.convert(transform_.get(), to, to, count);
      continue;
    }
    for (std::size_t i = 0; i < count; ++i) {
      const T* const from = samples + (first + i) * bands_;
      std::array<T, 5> pixel{};
      std::copy_n(from, colours, pixel.begin());
      alphas[i] = pixel[colours] = from[coding_.alpha];
      if (has_alpha && coding_.premultiplied) unpremultiply(pixel.data(), 1, colours + 1);
      if (bgr_) std::swap(pixel[0], pixel[2]);
      for (int c = 0; c < colours; ++c) source[i * colours + c] = static_cast<T>(pixel[c] * scale);
    }
    engine_.convert(transform_.get(), source.data(), result.data(), count);
    for (std::size_t i = 0; i < count; ++i) {
      if (bgr_) std::swap(result[3 * i], result[3 * i + 2]);
      std::copy_n(&result[3 * i], 3, to + i * channels);
      if (has_alpha) to[i * channels + 3] = alphas[i];
    }
  }
}

const std::byte* ToSrgb::picture(const std::byte* from, std::size_t pixels, Buffer& scratch) const {
  const DType type = picture_type(stored_type_);
  const std::size_t samples = pixels * bands_;
  scale_samples(stored_type_, coding_, from, samples, scratch.reserve(samples * size_of(type)));
  visit_sample_type(type, [&]<class T>(T) { convert(scratch.data<T>(), pixels); });
  return scratch.data();
}

}  // namespace grayhound::io
