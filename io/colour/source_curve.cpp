#include "io/colour/source_curve.hpp"

#include <array>

#include "core/srgb.hpp"
#include "io/colour/spaces.hpp"
#include "io/colour/to_srgb.hpp"
#include "io/format.hpp"
#include "io/image/picture.hpp"

namespace grayhound::io {
namespace {

bool is_png_chunk(const Annotation& part, std::string_view name) {
  return part.format == kPng.name && has_at(part.bytes, 4, name);
}

std::optional<ToneCurve> curve_of_tags(const Metadata& metadata) {
  if (auto curve = curve_of_transfer(metadata.transfer)) return curve;
  constexpr std::size_t kGammaChunkBytes = 16;
  std::optional<ToneCurve> curve;
  for (const Annotation& part : metadata.annotations) {
    if (is_png_chunk(part, "sRGB")) return std::nullopt;
    if (!is_png_chunk(part, "gAMA") || part.after_pixels || part.bytes.size() != kGammaChunkBytes)
      continue;
    // The chunk has the exponent that goes from light to values, in units of 1/100000.
    const std::uint32_t inverse = number_at(part.bytes, 8, 4, Endian::big);
    if (inverse != 0) curve = ToneCurve{100000.0 / inverse};
  }
  return curve;
}

/// Sends grays through an RGB profile of lookup tables. Gives nothing if it is damaged.
std::optional<ToneCurve> measured_curve(const ByteVector& profile) {
  ImageInfo image{{.channels = 3, .type = DType::u16}};
  image.metadata.colour_profile = profile;
  const auto conversion = ToSrgb::if_usable(image);
  if (!conversion) return std::nullopt;
  Buffer memory;
  return ToneCurve::sampled([&](double value) {
    const auto level = static_cast<std::uint16_t>(std::lround(value * 65535));
    const std::array gray{level, level, level};
    const auto* const shown = reinterpret_cast<const std::uint16_t*>(
        conversion->picture(reinterpret_cast<const std::byte*>(gray.data()), 1, memory));
    const auto light = [&](int c) { return srgb::to_linear(shown[c] / 65535.0); };
    return 0.2126 * light(0) + 0.7152 * light(1) + 0.0722 * light(2);
  });
}

SourceCurve read_profile(const ByteVector& profile) {
  if (is_srgb(profile)) return {.is_from_profile = true};
  std::optional<ToneCurve> curve = curve_of_profile(profile);
  if (!curve && has_at(profile, 16, "RGB ")) {
    curve = measured_curve(profile);
    if (!curve) return {.has_damaged_profile = true};
  }
  if (curve && curve->is_near_srgb()) curve.reset();
  return {.curve = std::move(curve), .is_from_profile = true};
}

/// The files of a folder mostly share one profile, so each thread remembers the last.
const SourceCurve& remembered_profile(const ByteVector& profile) {
  thread_local ByteVector last_profile;
  thread_local SourceCurve last;
  if (profile != last_profile) {
    last = read_profile(profile);
    last_profile = profile;
  }
  return last;
}

}  // namespace

SourceCurve source_curve_of(const ImageInfo& stored) {
  if (coding_of(stored).model == SampleCoding::Model::cmyk) return {};
  const Metadata& metadata = stored.metadata;
  SourceCurve source;
  if (!metadata.gray_profile.empty()) {
    source = remembered_profile(metadata.gray_profile);
  } else if (has_at(metadata.colour_profile, 16, "RGB ")) {
    source = remembered_profile(metadata.colour_profile);
  }
  std::optional<ToneCurve> tagged = curve_of_tags(metadata);
  if (!tagged || tagged->is_near_srgb()) return source;
  if (source.is_from_profile) {
    source.has_overruled_tag = true;
  } else {
    source.curve = std::move(tagged);
  }
  return source;
}

std::optional<CodePoints> hdr_space_of(const Metadata& metadata) {
  if (is_hdr(metadata.transfer)) return CodePoints{metadata.primaries, metadata.transfer};
  const auto named = code_points_of(metadata.colour_profile);
  return named && is_hdr(named->transfer) ? named : std::nullopt;
}

void erase_curve_chunks(Metadata& metadata) {
  std::erase_if(metadata.annotations, [](const Annotation& part) {
    return std::ranges::any_of(std::array{"gAMA", "cICP", "cLLI", "cLLi"},
                               [&](const char* name) { return is_png_chunk(part, name); });
  });
}

}  // namespace grayhound::io
