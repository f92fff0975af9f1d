#include "io/colour/to_srgb.hpp"

#include <array>
#include <tuple>

#include "io/colour/source_curve.hpp"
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

bool has_inks(const ImageInfo& stored) {
  return coding_of(stored).model == SampleCoding::Model::cmyk;
}

bool needs_conversion(const ImageInfo& stored) {
  const Metadata& metadata = stored.metadata;
  if (coding_of(stored).colour_bands() < 3 || hdr_space_of(metadata)) return false;
  if (!metadata.colour_profile.empty()) return !is_srgb(metadata.colour_profile);
  // EXR and Radiance are linear by their nature, and have no tags to convert by.
  if (is_float(stored.type) && metadata.primaries == Metadata{}.primaries) return false;
  return !is_srgb(metadata.primaries, metadata.transfer);
}

/// Null if the colours cannot be converted.
std::shared_ptr<void> make_transform(const ImageInfo& stored) {
  const ByteVector& profile = stored.metadata.colour_profile;
  const auto space = space_of(stored.metadata.primaries, stored.metadata.transfer);
  if (!space && profile.empty()) return nullptr;
  const module::ColourSource source{.profile = {profile.data(), profile.size()},
                                    .space = space.value_or(module::RgbSpace{}),
                                    .type = picture_type(stored.type),
                                    .cmyk = has_inks(stored)};
  const module::ColourEngine& engine = load_engine();
  void* const transform = engine.create(&source);
  if (transform == nullptr) return nullptr;
  return {transform, engine.destroy};
}

/// Making the transform for inks takes longer than converting a small image, so each thread keeps
/// its last for the next page or file.
std::shared_ptr<void> remembered_transform(const ImageInfo& stored) {
  using Key = std::tuple<ByteVector, int, int, DType, bool>;
  thread_local std::optional<Key> last_key;
  thread_local std::shared_ptr<void> last;
  const Metadata& metadata = stored.metadata;
  const bool inks = has_inks(stored);
  const auto key =
      std::tie(metadata.colour_profile, metadata.primaries, metadata.transfer, stored.type, inks);
  if (!last_key || *last_key != key) {
    last = make_transform(stored);
    last_key = key;
  }
  return last;
}

}  // namespace

bool ToSrgb::applies(const ImageInfo& stored, const ReadOptions& options) {
  if (options.to_srgb) return needs_conversion(stored);
  return !options.stored && has_inks(stored) && has_at(stored.metadata.colour_profile, 16, "CMYK");
}

std::unique_ptr<ToSrgb> ToSrgb::of(const ImageInfo& stored, const ReadOptions& options) {
  if (!applies(stored, options)) return nullptr;
  auto conversion = if_usable(stored);
  if (!conversion && options.to_srgb) {
    throw FileError(
        "its colour profile is damaged, unknown or not for its pixels; leave out --icc to ignore "
        "it");
  }
  return conversion;
}

std::unique_ptr<ToSrgb> ToSrgb::if_usable(const ImageInfo& stored) {
  std::shared_ptr<void> transform = remembered_transform(stored);
  return transform ? std::make_unique<ToSrgb>(stored, std::move(transform)) : nullptr;
}

ToSrgb::ToSrgb(const ImageInfo& stored, std::shared_ptr<void> transform)
    : stored_type_(stored.type),
      bands_(stored.channels),
      bgr_(stored.bgr),
      coding_(coding_of(stored)),
      engine_(load_engine()),
      transform_(std::move(transform)) {}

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
