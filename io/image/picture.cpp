#include "io/image/picture.hpp"

#include <array>
#include <limits>

#include "io/image/levels.hpp"

namespace grayhound::io {
namespace {

using Model = SampleCoding::Model;

template <class Stored>
void scale_integers(const SampleCoding& coding, const Stored* from, std::size_t count,
                    std::byte* to) {
  using Unsigned = std::make_unsigned_t<Stored>;
  using Sample = std::conditional_t<sizeof(Stored) <= 2, Unsigned, float>;
  constexpr Unsigned kWhole = std::numeric_limits<Unsigned>::max();
  const auto span =
      coding.span != 0 && coding.stretches ? static_cast<Unsigned>(coding.span) : kWhole;
  const Unsigned shift = std::is_signed_v<Stored> ? span / 2 + 1 : 0;
  const auto scaled = [&](Stored stored) -> Sample {
    const auto value = static_cast<Unsigned>((static_cast<Unsigned>(stored) + shift));
    if constexpr (std::is_integral_v<Sample>) {
      return span == kWhole ? value : rescale<Sample>(std::min(value, span), span);
    } else {
      if (!coding.stretches) return static_cast<float>(stored);
      return static_cast<float>(static_cast<double>(value) / static_cast<double>(span));
    }
  };
  auto* const out = reinterpret_cast<Sample*>(to);
  if constexpr (sizeof(Stored) == 1) {
    // Scans and faxes are large, and a table spares them a division for each pixel.
    std::array<Sample, 256> table{};
    for (std::size_t i = 0; i < table.size(); ++i) table[i] = scaled(static_cast<Stored>(i));
    for (std::size_t i = 0; i < count; ++i) out[i] = table[static_cast<Unsigned>(from[i])];
  } else {
    std::transform(from, from + count, out, scaled);
  }
}

/// Turns scaled bands into a picture's channels, in place: those are never more.
template <class T>
void arrange(const SampleCoding& coding, int bands, T* samples, std::size_t pixels) {
  const bool unstretched = std::is_integral_v<T> && coding.span != 0 && !coding.stretches;
  const auto white = static_cast<T>(unstretched ? coding.span : kWhite<T>);
  const auto complement = [white](T value) { return static_cast<T>(white - value); };
  const int colours = std::min(coding.colour_bands(), 3);
  const int channels = colours + (coding.alpha != 0 ? 1 : 0);
  const bool direct = coding.model == Model::gray || coding.model == Model::rgb;
  if (bands == 1 && !direct) {
    std::transform(samples, samples + pixels, samples, complement);
  } else if (bands != channels || !direct) {
    for (std::size_t i = 0; i < pixels; ++i) {
      const T* const from = samples + i * bands;
      std::array<T, 4> pixel{};
      for (int c = 0; c < colours; ++c) {
        pixel[c] = direct ? from[c] : complement(from[c]);
        if (coding.model == Model::cmyk) pixel[c] = ink_to_light(pixel[c], complement(from[3]));
      }
      pixel[colours] = from[coding.alpha];
      std::copy_n(pixel.begin(), channels, samples + i * channels);
    }
  }
  if (coding.premultiplied && coding.alpha != 0 && direct) unpremultiply(samples, pixels, channels);
}

bool is_picture(const Samples& stored) {
  if (!stored.coding) return !stored.has_mask;
  const SampleCoding& coding = *stored.coding;
  return is_sample_type(stored.type) && (coding.span == 0 || !coding.stretches) &&
         (coding.model == Model::gray || coding.model == Model::rgb) &&
         coding.used_bands() == stored.channels && !coding.premultiplied;
}

}  // namespace

SampleCoding coding_of(const Samples& stored) {
  if (stored.coding) return *stored.coding;
  return {.model = stored.bands() < 3 ? Model::gray : Model::rgb,
          .alpha = stored.has_alpha() ? stored.bands() - 1 : 0};
}

bool is_plain_picture(const Samples& stored) {
  using Model = SampleCoding::Model;
  const SampleCoding coding = coding_of(stored);
  const bool has_plain_alpha =
      coding.alpha == 0 ||
      (coding.alpha == coding.colour_bands() && !coding.premultiplied && !coding.alpha_is_mask);
  return stored.type == DType::u8 && stored.packings.empty() && !stored.has_mask && !stored.bgr &&
         (coding.model == Model::gray || coding.model == Model::rgb) && has_plain_alpha &&
         coding.used_bands() == stored.channels && coding.span == 0 && coding.refusal.empty() &&
         !coding.window;
}

DType picture_type(DType stored) {
  if (is_float(stored) || size_of(stored) > 2) return DType::f32;
  return size_of(stored) == 1 ? DType::u8 : DType::u16;
}

ImageInfo picture_of(const ImageInfo& stored) {
  ImageInfo picture = stored;
  const SampleCoding coding = coding_of(stored);
  picture.coding.reset();
  picture.has_mask = false;
  picture.type = picture_type(stored.type);
  picture.channels = std::min(coding.colour_bands(), 3) + (coding.alpha != 0 ? 1 : 0);
  if (stored.bands() > coding.used_bands()) picture.lose(Loss::samples, std::string(kUnusedBands));
  if (is_signed_integer(stored.type))
    picture.lose(Loss::depth, "signed samples are shifted so that the least is black");
  if (stored.type == DType::f64) picture.lose(Loss::depth, "64-bit floats are rounded to 32 bits");
  if (!is_float(stored.type) && picture.type == DType::f32)
    picture.lose(Loss::depth, coding.stretches
                                  ? "integers of more than 16 bits are scaled to floats from 0 to 1"
                                  : "32-bit integers are rounded to floats");
  return picture;
}

void require_picture(const Samples& stored) {
  if (stored.coding && !stored.coding->refusal.empty())
    throw FileError(stored.coding->refusal + "; hist --channels counts each of them");
}

void scale_samples(DType type, const SampleCoding& coding, const std::byte* from,
                   std::size_t samples, std::byte* to) {
  visit_dtype(type, [&]<class Stored>(Stored) {
    const auto* const first = reinterpret_cast<const Stored*>(from);
    if constexpr (std::is_integral_v<Stored>) {
      scale_integers(coding, first, samples, to);
    } else {
      std::transform(first, first + samples, reinterpret_cast<float*>(to),
                     [](Stored value) { return static_cast<float>(widen(value)); });
    }
  });
}

const std::byte* integer_gray(const Samples& stored, const Weights& weights, const std::byte* from,
                              std::size_t pixels, Buffer& scratch) {
  visit_dtype(stored.type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      const auto* pixel = reinterpret_cast<const T*>(from);
      T* const to = scratch.reserve<T>(pixels * sizeof(T));
      for (std::size_t i = 0; i < pixels; ++i, pixel += stored.channels) {
        __int128_t sum = 32768;
        for (int c = 0; c < 3; ++c)
          sum += __int128_t{weights.fixed[stored.bgr ? 2 - c : c]} * pixel[c];
        to[i] = static_cast<T>(std::clamp<__int128_t>(sum >> 16, Limits::min(), Limits::max()));
      }
    }
  });
  return scratch.data();
}

const std::byte* to_picture(const Samples& stored, const std::byte* from, std::size_t pixels,
                            Buffer& scratch) {
  if (is_picture(stored)) return from;
  const SampleCoding coding = coding_of(stored);
  const DType type = picture_type(stored.type);
  const std::size_t samples = pixels * stored.channels;
  scale_samples(stored.type, coding, from, samples, scratch.reserve(samples * size_of(type)));
  visit_sample_type(
      type, [&]<class T>(T) { arrange(coding, stored.channels, scratch.data<T>(), pixels); });
  return scratch.data();
}

}  // namespace grayhound::io
