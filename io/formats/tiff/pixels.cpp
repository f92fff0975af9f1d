#include "io/formats/tiff/pixels.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "io/image/lab.hpp"
#include "io/image/samples.hpp"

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

}  // namespace

Pixels::Pixels(File& file, ImageInfo& info)
    : samples_(file.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL)),
      bits_(file.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE)),
      format_(file.field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT)) {
  read_kind(file);
  if (kind_ == Kind::other) {
    info.channels = 3;
    if (bits_ > 8) info.loss = fmt::format("its {}-bit colours are converted at 8 bits", bits_);
    return;
  }
  const bool floats = format_ == SAMPLEFORMAT_IEEEFP;
  const bool known_bits = bits_ == 64 || (floats ? bits_ == 16 || bits_ == 24 || bits_ == 32
                                                 : bits_ >= 1 && bits_ <= 32);
  if (!known_bits || format_ > SAMPLEFORMAT_VOID || samples_ < colour_samples() ||
      (kind_ == Kind::palette && (floats || bits_ > 16))) {
    throw FileError(fmt::format("unsupported TIFF: {} samples of {} bits in sample format {}",
                                samples_, bits_, format_));
  }
  pixel_type_ = floats || bits_ > 16 ? DType::f32 : bits_ > 8 ? DType::u16 : DType::u8;
  sample_type_ = kind_ == Kind::palette ? DType::u16 : pixel_type_;
  if (kind_ == Kind::palette) read_palette(file);
  find_alpha(file);
  channels_ = (kind_ == Kind::gray || kind_ == Kind::inverted ? 1 : 3) + (alpha_ != 0 ? 1 : 0);
  info.channels = channels_;
  info.type = pixel_type_;

  if (const std::size_t unused = samples_ - colour_samples() - (alpha_ != 0 ? 1 : 0); unused > 0) {
    info.loss = fmt::format("{} of its {} channels are neither colour nor alpha, and are left out",
                            unused, samples_);
  }
  if (format_ == SAMPLEFORMAT_INT)
    info.loss = "signed samples are shifted so that the least is black";
  if (floats && bits_ == 64) info.loss = "64-bit floats are rounded to 32 bits";
  if (!floats && bits_ > 16)
    info.loss = fmt::format("{}-bit integers are scaled to floats from 0 to 1", bits_);
}

void Pixels::read_kind(File& file) {
  const std::uint16_t guess = samples_ < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB;
  switch (file.field(TIFFTAG_PHOTOMETRIC, guess)) {
    case PHOTOMETRIC_MINISWHITE: kind_ = Kind::inverted; break;
    case PHOTOMETRIC_MASK:
    case PHOTOMETRIC_MINISBLACK: kind_ = Kind::gray; break;
    case PHOTOMETRIC_RGB: kind_ = Kind::rgb; break;
    case PHOTOMETRIC_PALETTE: kind_ = Kind::palette; break;
    case PHOTOMETRIC_SEPARATED: kind_ = samples_ == 1 ? Kind::inverted : Kind::inks; break;
    case PHOTOMETRIC_CIELAB:
      if (samples_ >= 3 && (bits_ == 8 || bits_ == 16) && format_ != SAMPLEFORMAT_IEEEFP) {
        kind_ = Kind::lab;
        // Whatever the tag says, lightness has no sign and the colours have one.
        format_ = SAMPLEFORMAT_UINT;
      }
      break;
    case PHOTOMETRIC_YCBCR:
      if (samples_ == 1) {
        kind_ = Kind::gray;
      } else if (file.field<std::uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG &&
                 file.field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG) {
        file.set(TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
        kind_ = Kind::rgb;
      }
      break;
    default: break;
  }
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
      if (pixel_type_ == DType::u8) value >>= 8U;
    }
  }
}

void Pixels::find_alpha(File& file) {
  std::uint16_t count = 0;
  std::uint16_t* kinds = nullptr;
  file.run(
      [&] { return TIFFGetFieldDefaulted(file.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds) == 1; });
  for (std::size_t i = 0; i < count && alpha_ == 0; ++i) {
    const std::size_t place = samples_ - count + i;
    if (kinds[i] == EXTRASAMPLE_UNSPECIFIED || place < colour_samples() || place >= samples_)
      continue;
    alpha_ = place;
    premultiplied_ = kinds[i] == EXTRASAMPLE_ASSOCALPHA;
  }
  // OpenCV writes RGBA without saying what the fourth sample is.
  if (alpha_ == 0 && kind_ == Kind::rgb && samples_ == 4) alpha_ = 3;
}

std::size_t Pixels::colour_samples() const {
  return kind_ == Kind::inks ? 4 : kind_ == Kind::rgb || kind_ == Kind::lab ? 3 : 1;
}

std::uint64_t Pixels::stored_at(const std::uint8_t* row, std::size_t index) const {
  std::uint64_t value = 0;
  // libtiff has put samples of whole bytes in the host's order. Others are packed from the top.
  if (bits_ % 8 == 0) {
    std::memcpy(&value, row + index * (bits_ / 8), bits_ / 8);
    return value;
  }
  const std::size_t end = (index + 1) * bits_;
  for (std::size_t byte = index * bits_ / 8; byte * 8 < end; ++byte)
    value = value << 8U | row[byte];
  return value >> (-end % 8) & ((std::uint64_t{1} << bits_) - 1);
}

float Pixels::to_float(std::uint64_t stored) const {
  if (format_ != SAMPLEFORMAT_IEEEFP) {
    return static_cast<float>(static_cast<double>(stored) /
                              (std::ldexp(1.0, static_cast<int>(bits_)) - 1));
  }
  if (bits_ == 16) return widen(Half{static_cast<std::uint16_t>(stored)});
  if (bits_ == 24) return from_float24(static_cast<std::uint32_t>(stored));
  return bits_ == 32 ? bits_as<float>(static_cast<std::uint32_t>(stored))
                     : static_cast<float>(bits_as<double>(stored));
}

void Pixels::unpack(const std::uint8_t* from, std::size_t count, std::byte* to,
                    std::size_t step) const {
  const std::uint64_t sign = format_ == SAMPLEFORMAT_INT ? std::uint64_t{1} << (bits_ - 1) : 0;
  visit_sample_type(sample_type_, [&]<class T>(T) {
    auto* const out = reinterpret_cast<T*>(to);
    if (bits_ == 8 * sizeof(T) && sign == 0 &&
        std::is_integral_v<T> == (format_ != SAMPLEFORMAT_IEEEFP)) {
      if (step == 1) std::memcpy(out, from, count * sizeof(T));
      for (std::size_t i = 0; i < count && step > 1; ++i)
        std::memcpy(out + i * step, from + i * sizeof(T), sizeof(T));
    } else if (bits_ == 1 && sign == 0 && kind_ != Kind::palette) {
      // Scans and faxes are large, and common enough for a loop of their own.
      for (std::size_t i = 0; i < count; ++i)
        out[i * step] = (from[i / 8] << i % 8 & 0x80) != 0 ? kWhite<T> : 0;
    } else {
      for (std::size_t i = 0; i < count; ++i) {
        const std::uint64_t stored = stored_at(from, i) ^ sign;
        if constexpr (std::is_integral_v<T>) {
          const auto value = static_cast<T>(stored);
          out[i * step] = kind_ == Kind::palette ? value : rescale<T>(value, (1U << bits_) - 1);
        } else {
          out[i * step] = to_float(stored);
        }
      }
    }
  });
}

template <class T>
void Pixels::interpret_direct(const T* samples, std::size_t pixels, T* to) const {
  const auto complement = [](T value) { return static_cast<T>(kWhite<T> - value); };
  const int colours = channels_ < 3 ? 1 : 3;
  if (samples_ == static_cast<std::size_t>(channels_) &&
      (kind_ == Kind::gray || kind_ == Kind::rgb)) {
    std::copy_n(samples, pixels * samples_, to);
  } else if (samples_ == 1) {
    std::transform(samples, samples + pixels, to, complement);
  } else {
    for (T* pixel = to; pixel != to + pixels * channels_; pixel += channels_, samples += samples_) {
      for (int i = 0; i < colours; ++i) {
        pixel[i] = kind_ == Kind::inks
                       ? ink_to_light(complement(samples[i]), complement(samples[3]))
                   : kind_ == Kind::inverted ? complement(samples[i])
                                             : samples[i];
      }
      if (alpha_ != 0) pixel[colours] = samples[alpha_];
    }
  }
  if (premultiplied_ && (kind_ == Kind::gray || kind_ == Kind::rgb))
    unpremultiply(to, pixels, channels_);
}

template <class T>
void Pixels::interpret_lab(const T* samples, std::size_t pixels, T* to) const {
  const auto colour = [](T stored) {
    return static_cast<std::make_signed_t<T>>(stored) * (256.0 / (kWhite<T> + 1));
  };
  for (std::size_t i = 0; i < pixels; ++i, samples += samples_, to += channels_) {
    const auto rgb = lab_to_srgb(samples[0] * 100.0 / kWhite<T>, colour(samples[1]),
                                 colour(samples[2]), pixel_type_);
    std::ranges::transform(rgb, to, [](std::uint16_t value) { return static_cast<T>(value); });
    if (alpha_ != 0) to[3] = samples[alpha_];
  }
}

template <class T>
void Pixels::interpret_palette(const std::uint16_t* samples, std::size_t pixels, T* to) const {
  for (std::size_t i = 0; i < pixels; ++i, samples += samples_, to += channels_) {
    std::ranges::transform(palette_[samples[0]], to,
                           [](std::uint16_t value) { return static_cast<T>(value); });
    if (alpha_ != 0) to[3] = rescale<T>(samples[alpha_], (1U << bits_) - 1);
  }
}

void Pixels::interpret(const std::byte* samples, std::size_t pixels, std::byte* to) const {
  visit_sample_type(pixel_type_, [&]<class T>(T) {
    if (kind_ != Kind::palette && kind_ != Kind::lab) {
      interpret_direct(reinterpret_cast<const T*>(samples), pixels, reinterpret_cast<T*>(to));
    } else if constexpr (std::is_integral_v<T>) {
      if (kind_ == Kind::lab)
        return interpret_lab(reinterpret_cast<const T*>(samples), pixels, reinterpret_cast<T*>(to));
      interpret_palette(reinterpret_cast<const std::uint16_t*>(samples), pixels,
                        reinterpret_cast<T*>(to));
    }
  });
}

}  // namespace grayhound::io::tiff
