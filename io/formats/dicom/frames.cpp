#include "io/formats/dicom/frames.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <cstring>

#include "core/portable.hpp"

namespace grayhound::io::dicom {
namespace {

/// Calls `action` with the samples, if they are integers.
void with_integers(const ImageInfo& layout, Buffer& samples, const auto& action) {
  visit_dtype(layout.type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T> && sizeof(T) <= 4)
      action(std::span(samples.data<T>(), layout.pixels() * layout.channels));
  });
}

/// Replaces the samples by those that `source` picks for each channel of each pixel.
void rearrange(const ImageInfo& layout, Buffer& samples, const auto& source) {
  Buffer arranged;
  arranged.reserve(layout.bytes());
  with_integers(layout, arranged, [&]<class T>(std::span<T> to) {
    const T* const from = samples.data<T>();
    for (std::size_t pixel = 0; pixel < to.size() / 3; ++pixel) {
      for (std::size_t channel = 0; channel < 3; ++channel)
        to[3 * pixel + channel] = from[source(pixel, channel)];
    }
  });
  samples = std::move(arranged);
}

/// The other bits of a sample may hold an overlay, or anything else.
template <class T>
void keep_stored_bits(std::span<T> samples, unsigned bits, unsigned shift) {
  using Unsigned = std::make_unsigned_t<T>;
  if (bits >= 8 * sizeof(T)) return;
  const auto mask = static_cast<Unsigned>((1U << bits) - 1);
  const Unsigned sign = std::is_signed_v<T> ? mask / 2 + 1 : 0;
  for (T& sample : samples)
    sample = static_cast<T>(((static_cast<Unsigned>(sample) >> shift & mask) ^ sign) - sign);
}

/// Inverts the formulas of PS3.3 C.7.6.3.1.2. Bytes are converted in floats, as pydicom does.
template <class T>
void ybr_to_rgb(std::span<T> samples, unsigned bits) {
  using Real = std::conditional_t<sizeof(T) == 1, float, double>;
  constexpr auto kRedOfCr = static_cast<Real>(1.402), kBlueOfCb = static_cast<Real>(1.772);
  constexpr auto kGreenOfCb = static_cast<Real>(-0.114 * 1.772 / 0.587);
  constexpr auto kGreenOfCr = static_cast<Real>(-0.299 * 1.402 / 0.587);
  const Real middle = std::ldexp(Real{1}, static_cast<int>(bits) - 1);
  const auto rounded = [&](Real value) {
    return static_cast<T>(std::clamp<Real>(value + Real{0.5}, 0, 2 * middle - 1));
  };
  for (std::size_t i = 0; i < samples.size(); i += 3) {
    const Real y = samples[i], cb = samples[i + 1] - middle, cr = samples[i + 2] - middle;
    samples[i] = rounded(y + kRedOfCr * cr);
    samples[i + 1] = rounded(y + kGreenOfCb * cb + kGreenOfCr * cr);
    samples[i + 2] = rounded(y + kBlueOfCb * cb);
  }
}

}  // namespace

Frames::Frames(module::DicomFile& file, std::uint64_t max_pixels) : file_(file) {
  layout_.width = header_.columns;
  layout_.height = header_.rows;
  layout_.channels = static_cast<int>(header_.samples_per_pixel);
  if (header_.is_encapsulated) require_known_compression(header_.transfer_syntax);
  check_colours();
  choose_type();
  check_dimensions(layout_, max_pixels);
  if (header_.is_encapsulated) {
    group_fragments();
  } else {
    count_native();
  }
  if (count_ < header_.frames)
    throw FileError("damaged DICOM: its pixel data is truncated: it is too short for its size");
}

void Frames::check_colours() const {
  const bool is_single = photometric_ == "MONOCHROME1" || photometric_ == "MONOCHROME2" ||
                         photometric_ == "PALETTE COLOR";
  const bool is_ybr = photometric_ == "YBR_FULL" || photometric_ == "YBR_FULL_422";
  // JPEG 2000's decoder undoes its own two colour transforms.
  const bool is_rgb =
      photometric_ == "RGB" ||
      (header_.is_encapsulated && (photometric_ == "YBR_RCT" || photometric_ == "YBR_ICT"));
  if (!is_single && !is_ybr && !is_rgb && !photometric_.empty())
    throw FileError(fmt::format("{:.16} DICOM is not supported", photometric_));
  const bool is_colour = layout_.channels == 3;
  if ((!is_colour && layout_.channels != 1) || (!photometric_.empty() && is_colour == is_single) ||
      (header_.is_float && (is_colour || photometric_ == "PALETTE COLOR")) ||
      (is_ybr && header_.is_signed))
    throw FileError("damaged DICOM: its samples do not fit its colours");
}

void Frames::choose_type() {
  const unsigned allocated = header_.bits_allocated;
  const bool is_signed = header_.is_signed;
  if (header_.is_float) {
    layout_.type = allocated == 32 ? DType::f32 : DType::f64;
  } else if (allocated == 1 || allocated == 8) {
    layout_.type = is_signed && allocated == 8 ? DType::i8 : DType::u8;
  } else if (allocated == 16) {
    layout_.type = is_signed ? DType::i16 : DType::u16;
  } else if (allocated == 32) {
    layout_.type = is_signed ? DType::i32 : DType::u32;
  } else {
    throw FileError(fmt::format("{}-bit DICOM is not supported", allocated));
  }
  bits_stored_ = header_.bits_stored;
  if (bits_stored_ == 0 || bits_stored_ > allocated || header_.is_float) bits_stored_ = allocated;
}

void Frames::count_native() {
  const std::uint64_t size = file_.pieces()[0].size;
  native_bits_ = sample_count() * header_.bits_allocated;
  // Some programs that decompress a JPEG leave its name for the colours in place.
  is_subsampled_ = photometric_ == "YBR_FULL_422" && 8 * size / native_bits_ < header_.frames;
  if (is_subsampled_) {
    if (layout_.width % 2 != 0 || header_.bits_allocated == 1)
      throw FileError("damaged DICOM: its pixels do not come in pairs, as YBR_FULL_422 needs");
    native_bits_ = native_bits_ / 3 * 2;
  }
  count_ = 8 * size / native_bits_;
  // The bits that fill the last word are no frames, however small those are.
  if (count_ > header_.frames && 8 * size - header_.frames * native_bits_ < 16)
    count_ = header_.frames;
}

/// Where frames take several fragments, a signature marks the first of each.
void Frames::group_fragments() {
  const auto fragments = file_.pieces();
  const bool is_one_each = fragments.size() == header_.frames ||
                           (header_.transfer_syntax == kRunLengthSyntax && header_.frames > 1);
  for (std::size_t i = 0; i < fragments.size(); ++i) {
    std::array<std::uint8_t, kSignatureBytes> head{};
    if (i > 0 && !is_one_each)
      file_.read({fragments[i].offset, std::min(fragments[i].size, head.size())}, head.data());
    if (i == 0 || is_one_each || begins_frame(head)) starts_.push_back(i);
  }
  count_ = starts_.size();
  starts_.push_back(fragments.size());
}

std::uint64_t Frames::held_bytes() const {
  // A decoder may work in 32 bits, and compressed data is seldom larger than its pixels.
  return header_.is_encapsulated ? 3 * layout_.bytes() + 4 * sample_count() : 2 * layout_.bytes();
}

Frame Frames::read_native(std::uint64_t index) {
  const module::DicomExtent data = file_.pieces()[0];
  // A big-endian file swaps whole words, even where they hold several samples.
  const std::size_t word =
      header_.is_big_endian ? std::max<std::size_t>(size_of(type()), header_.has_words ? 2 : 1) : 1;
  const std::uint64_t first_bit = index * native_bits_;
  const std::uint64_t begin = first_bit / (8 * word) * word;
  const std::uint64_t end = divide_up(first_bit + native_bits_, 8 * word) * word;
  if (end > data.size) throw_truncated();
  Frame frame{.bits = bits_stored_, .is_planar = header_.is_planar && !is_subsampled_};
  auto* const bytes = frame.samples.reserve<std::uint8_t>(end - begin);
  file_.read({data.offset + begin, end - begin}, bytes);
  if (word > 1) swap_bytes(bytes, word, (end - begin) / word);

  const std::uint64_t spare_bits = first_bit - 8 * begin;
  if (header_.bits_allocated == 1) {
    Buffer unpacked;
    auto* const to = unpacked.reserve<std::uint8_t>(sample_count());
    for (std::uint64_t bit = spare_bits; bit < spare_bits + native_bits_; ++bit)
      to[bit - spare_bits] = bytes[bit / 8] >> bit % 8 & 1U;
    frame.samples = std::move(unpacked);
  } else if (spare_bits > 0) {
    std::memmove(bytes, bytes + spare_bits / 8, native_bits_ / 8);
  }
  if (is_subsampled_) {
    // A pair is stored as two values of Y, then CB and then CR.
    rearrange(layout_, frame.samples, [](std::size_t pixel, std::size_t channel) {
      return pixel / 2 * 4 + (channel == 0 ? pixel % 2 : channel + 1);
    });
  }
  return frame;
}

Frame Frames::read_encapsulated(std::uint64_t index) {
  ByteVector data;
  for (std::size_t i = starts_[index]; i < starts_[index + 1]; ++i) {
    const module::DicomExtent fragment = file_.pieces()[i];
    const std::size_t size = data.size();
    data.resize(size + fragment.size);
    file_.read(fragment, data.data() + size);
  }
  return decompress(header_, data, layout_, bits_stored_);
}

const std::byte* Frames::read(std::uint64_t index) {
  // Going back for the same frame would mean inflating a deflated file from its start.
  if (held_index_ == index) return held_.data();
  held_index_.reset();
  held_ = {};
  Frame frame = header_.is_encapsulated ? read_encapsulated(index) : read_native(index);
  if (frame.is_planar && layout_.channels == 3) {
    rearrange(layout_, frame.samples,
              [pixels = layout_.pixels()](std::size_t pixel, std::size_t channel) {
                return channel * pixels + pixel;
              });
  }
  const unsigned top = header_.high_bit + 1;
  const bool is_shifted = !frame.is_aligned && top > frame.bits && top <= header_.bits_allocated;
  with_integers(layout_, frame.samples, [&](auto samples) {
    keep_stored_bits(samples, frame.bits, is_shifted ? top - frame.bits : 0);
    if (photometric_.starts_with("YBR_FULL") && !frame.is_rgb) ybr_to_rgb(samples, bits_stored_);
  });
  held_ = std::move(frame.samples);
  held_index_ = index;
  return held_.data();
}

}  // namespace grayhound::io::dicom
