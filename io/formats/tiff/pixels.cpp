#include "io/formats/tiff/pixels.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "io/image/lab.hpp"
#include "io/image/levels.hpp"

namespace grayhound::io::tiff {
namespace {

/// Photoshop's 24-bit floats: a sign, 7 bits of exponent and 16 of fraction.
float from_float24(std::uint32_t bits) {
  const auto field = static_cast<int>(bits >> 16U & 0x7fU);
  const auto fraction = static_cast<float>(bits & 0xffffU);
  const float special = fraction == 0 ? HUGE_VALF : NAN;
  const float magnitude =
      field == 0x7f ? special
                    : std::ldexp(field != 0 ? fraction + 65536 : fraction, std::max(field, 1) - 79);
  return bits >> 23U != 0 ? -magnitude : magnitude;
}

/// Gives eight bytes of 0 or 1, with the highest bit first in memory. The product has copies of the
/// bits at steps of nine places, so that the top of each byte holds another one of them.
std::uint64_t bits_as_bytes(std::uint64_t bits) {
  return (bits * 0x8040201008040201U >> 7U) & 0x0101010101010101U;
}

/// Positive halves are in the order of their bits, so those can be found one at a time.
Half half_of(Number number) {
  if (std::isnan(number)) return {0x7e00};
  const double size = round_to_precision(DType::f16, std::abs(static_cast<double>(number)));
  std::uint16_t bits = 0;
  for (std::uint16_t bit = 0x4000; bit != 0; bit /= 2) {
    if (widen(Half{static_cast<std::uint16_t>(bits | bit)}) <= size) bits |= bit;
  }
  return {static_cast<std::uint16_t>(number < 0 ? bits | 0x8000U : bits)};
}

/// The narrowest type that holds such samples.
DType type_of(std::size_t bits, std::uint16_t format) {
  if (format == SAMPLEFORMAT_IEEEFP)
    return bits == 16 ? DType::f16 : bits == 64 ? DType::f64 : DType::f32;
  const std::size_t rank = bits <= 8 ? 0 : bits <= 16 ? 1 : bits <= 32 ? 2 : 3;
  constexpr std::array kUnsigned{DType::u8, DType::u16, DType::u32, DType::u64};
  constexpr std::array kSigned{DType::i8, DType::i16, DType::i32, DType::i64};
  return (format == SAMPLEFORMAT_INT ? kSigned : kUnsigned)[rank];
}

}  // namespace

Pixels::Pixels(File& file, bool is_map, bool gives_indices, ImageInfo& info)
    : samples_(file.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL)),
      bits_(file.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE)),
      format_(file.field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT)) {
  read_kind(file);
  info.stored_channels = static_cast<int>(samples_);
  if (kind_ == Kind::other) {
    info.channels = 3;
    if (bits_ > 8) info.lose(Loss::depth, "its colours are converted at 8 bits");
    if (samples_ > 3) info.lose(Loss::samples, "the channels beside its colours are left out");
    return;
  }
  const bool floats = format_ == SAMPLEFORMAT_IEEEFP;
  const bool known_bits = bits_ == 64 || (floats ? bits_ == 16 || bits_ == 24 || bits_ == 32
                                                 : bits_ >= 1 && bits_ <= 32);
  if (!known_bits || format_ > SAMPLEFORMAT_VOID ||
      std::cmp_less(samples_, coding_.colour_bands()) ||
      (kind_ == Kind::palette && (floats || bits_ > 16))) {
    throw FileError(fmt::format("unsupported TIFF: {} samples of {} bits in sample format {}",
                                samples_, bits_, format_));
  }
  // GDAL, which writes the maps, packs integers of 24 bits from the top as it does other odd sizes.
  reverses_24_bits_ = is_map && bits_ == 24 && !floats;
  find_alpha(file);
  // Indices are on no scale, so they have no span however few their bits are.
  const bool has_indices = kind_ == Kind::palette && gives_indices;
  if (has_indices) {
    kind_ = Kind::direct;
    format_ = SAMPLEFORMAT_UINT;
  }
  if (kind_ == Kind::direct) {
    info.type = sample_type_ = type_of(bits_, format_);
    info.channels = channels_ = static_cast<int>(samples_);
    if (!floats && !has_indices && bits_ != 8 * size_of(info.type))
      coding_.span = (std::uint64_t{1} << bits_) - 1;
    info.coding = coding_;
    return;
  }
  info.type = sample_type_ = bits_ > 8 ? DType::u16 : DType::u8;
  info.channels = channels_ = coding_.alpha != 0 ? 4 : 3;
  if (kind_ == Kind::palette) read_palette(file);
  if (std::cmp_greater(samples_, coding_.used_bands()))
    info.lose(Loss::samples, std::string(kUnusedBands));
}

void Pixels::read_kind(File& file) {
  using Model = SampleCoding::Model;
  const auto set = [&](Kind kind, Model model) {
    kind_ = kind;
    coding_.model = model;
  };
  const std::uint16_t guess = samples_ < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB;
  switch (file.field(TIFFTAG_PHOTOMETRIC, guess)) {
    case PHOTOMETRIC_MINISWHITE: set(Kind::direct, Model::inverted_gray); break;
    case PHOTOMETRIC_MASK:
    case PHOTOMETRIC_MINISBLACK: set(Kind::direct, Model::gray); break;
    case PHOTOMETRIC_RGB: set(Kind::direct, Model::rgb); break;
    case PHOTOMETRIC_PALETTE: set(Kind::palette, Model::gray); break;
    case PHOTOMETRIC_SEPARATED: read_inks(file); break;
    case PHOTOMETRIC_CIELAB:
      if (samples_ >= 3 && (bits_ == 8 || bits_ == 16) && format_ != SAMPLEFORMAT_IEEEFP)
        set(Kind::lab, Model::rgb);
      break;
    case PHOTOMETRIC_YCBCR:
      if (samples_ == 1) {
        set(Kind::direct, Model::gray);
      } else if (file.field<std::uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG &&
                 file.field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG) {
        file.set(TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
        set(Kind::direct, Model::rgb);
      }
      break;
    default: break;
  }
}

void Pixels::read_inks(File& file) {
  kind_ = Kind::direct;
  if (samples_ == 1) {
    coding_.model = SampleCoding::Model::inverted_gray;
  } else if (samples_ >= 4 &&
             file.field<std::uint16_t>(TIFFTAG_INKSET, INKSET_CMYK) == INKSET_CMYK) {
    coding_.model = SampleCoding::Model::cmyk;
  } else {
    coding_.refusal = "its inks are not CMYK, so their colours are unknown";
  }
}

bool Pixels::has_gray_palette() const {
  return kind_ == Kind::palette && std::ranges::all_of(palette_, [](const auto& colour) {
           return colour[0] == colour[1] && colour[1] == colour[2];
         });
}

void Pixels::read_palette(File& file) {
  std::array<std::uint16_t*, 3> maps{};
  file.run([&] {
    return TIFFGetField(file.get(), TIFFTAG_COLORMAP, maps.data(), &maps[1], &maps[2]) == 1;
  });
  palette_.resize(std::size_t{1} << bits_);
  std::uint16_t largest = 0;
  for (std::size_t i = 0; i < palette_.size(); ++i) {
    palette_[i] = {maps[0][i], maps[1][i], maps[2][i]};
    largest = std::max(largest, std::ranges::max(palette_[i]));
  }
  for (auto& colour : palette_) {
    for (std::uint16_t& value : colour) {
      // Old writers stored 8-bit values in these 16-bit fields.
      if (largest < 256) value *= 257;
      if (sample_type_ == DType::u8) value >>= 8U;
    }
  }
  // The nodata value of a sparse tile may be any number of the type.
  palette_.resize(std::size_t{1} << 8 * size_of(sample_type_));
}

void Pixels::find_alpha(File& file) {
  std::uint16_t count = 0;
  std::uint16_t* kinds = nullptr;
  file.run(
      [&] { return TIFFGetFieldDefaulted(file.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds) == 1; });
  for (std::size_t i = 0; i < count && coding_.alpha == 0; ++i) {
    const std::size_t place = samples_ - count + i;
    const bool is_alpha = kinds[i] == EXTRASAMPLE_ASSOCALPHA || kinds[i] == EXTRASAMPLE_UNASSALPHA;
    if (!is_alpha || std::cmp_less(place, coding_.colour_bands()) || place >= samples_) continue;
    coding_.alpha = static_cast<int>(place);
    coding_.premultiplied = kinds[i] == EXTRASAMPLE_ASSOCALPHA;
  }
}

std::uint64_t Pixels::stored_at(const std::uint8_t* row, std::size_t index) const {
  std::uint64_t value = 0;
  // libtiff has put samples of whole bytes in the host's order. Others are packed from the top.
  if (bits_ % 8 == 0) {
    std::memcpy(&value, row + index * (bits_ / 8), bits_ / 8);
    return reverses_24_bits_ ? __builtin_bswap32(static_cast<std::uint32_t>(value)) >> 8U : value;
  }
  const std::size_t end = (index + 1) * bits_;
  for (std::size_t byte = index * bits_ / 8; byte * 8 < end; ++byte)
    value = value << 8U | row[byte];
  return value >> (-end % 8) & ((std::uint64_t{1} << bits_) - 1);
}

void Pixels::unpack(const std::uint8_t* from, std::size_t count, std::byte* to,
                    std::size_t step) const {
  visit_dtype(sample_type_, [&]<class T>(T) {
    auto* const out = reinterpret_cast<T*>(to);
    if (bits_ == 8 * sizeof(T)) {
      if (step == 1) std::memcpy(out, from, count * sizeof(T));
      for (std::size_t i = 0; i < count && step > 1; ++i)
        std::memcpy(out + i * step, from + i * sizeof(T), sizeof(T));
    } else if constexpr (std::is_same_v<T, float>) {
      for (std::size_t i = 0; i < count; ++i)
        out[i * step] = from_float24(static_cast<std::uint32_t>(stored_at(from, i)));
    } else if constexpr (std::is_integral_v<T>) {
      if (bits_ == 1 && std::is_unsigned_v<T>) {
        // Scans, faxes and masks are large, and common enough for a loop of their own.
        std::size_t i = 0;
        for (; step == 1 && sizeof(T) == 1 && i + 8 <= count; i += 8) {
          const std::uint64_t bytes = bits_as_bytes(from[i / 8]);
          std::memcpy(to + i, &bytes, sizeof bytes);
        }
        for (; i < count; ++i) out[i * step] = from[i / 8] >> (7 - i % 8) & 1;
        return;
      }
      const std::uint64_t sign = std::is_signed_v<T> ? std::uint64_t{1} << (bits_ - 1) : 0;
      for (std::size_t i = 0; i < count; ++i)
        out[i * step] = static_cast<T>((stored_at(from, i) ^ sign) - sign);
    }
  });
}

void Pixels::fill(Number number, std::size_t count, std::byte* to, std::size_t step) const {
  visit_dtype(sample_type_, [&]<class T>(T sample) {
    if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      if (!std::isnan(number))
        sample =
            static_cast<T>(std::clamp<Number>(std::round(number), Limits::min(), Limits::max()));
    } else if constexpr (std::is_floating_point_v<T>) {
      sample = static_cast<T>(number);
    } else if constexpr (std::is_same_v<T, Half>) {
      sample = half_of(number);
    }
    for (std::size_t i = 0; i < count; ++i) reinterpret_cast<T*>(to)[i * step] = sample;
  });
}

template <class T>
void Pixels::interpret_lab(const T* samples, std::size_t pixels, T* to) const {
  const auto colour = [](T stored) {
    return static_cast<std::make_signed_t<T>>(stored) * (256.0 / (kWhite<T> + 1));
  };
  for (std::size_t i = 0; i < pixels; ++i, samples += samples_, to += channels_) {
    const auto rgb = lab_to_srgb(samples[0] * 100.0 / kWhite<T>, colour(samples[1]),
                                 colour(samples[2]), sample_type_);
    std::ranges::transform(rgb, to, [](std::uint16_t value) { return static_cast<T>(value); });
    if (coding_.alpha != 0) to[3] = samples[coding_.alpha];
  }
}

template <class T>
void Pixels::interpret_palette(const T* samples, std::size_t pixels, T* to) const {
  for (std::size_t i = 0; i < pixels; ++i, samples += samples_, to += channels_) {
    std::ranges::transform(palette_[samples[0]], to,
                           [](std::uint16_t value) { return static_cast<T>(value); });
    if (coding_.alpha != 0) to[3] = rescale<T>(samples[coding_.alpha], (1U << bits_) - 1);
  }
}

void Pixels::interpret(const std::byte* samples, std::size_t pixels, std::byte* to) const {
  if (kind_ == Kind::direct) {
    std::memcpy(to, samples, pixels * samples_ * size_of(sample_type_));
    return;
  }
  if (kind_ == Kind::other) {
    for (std::size_t i = 0; i < pixels; ++i) std::memcpy(to + 3 * i, samples + 4 * i, 3);
    return;
  }
  visit_sample_type(sample_type_, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      if (kind_ == Kind::lab)
        return interpret_lab(reinterpret_cast<const T*>(samples), pixels, reinterpret_cast<T*>(to));
      interpret_palette(reinterpret_cast<const T*>(samples), pixels, reinterpret_cast<T*>(to));
    }
  });
}

}  // namespace grayhound::io::tiff
