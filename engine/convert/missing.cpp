#include "engine/convert/missing.hpp"

#include <cmath>
#include <limits>

#include "core/number.hpp"
#include "engine/decoder.hpp"
#include "io/image/picture.hpp"
#include "io/text.hpp"

namespace grayhound::engine {
namespace {

/// Gives what a stored number becomes in a picture of the type `depth`.
Number level_of_number(const io::Samples& stored, Number number, DType depth) {
  io::SampleCoding coding = io::coding_of(stored);
  coding.alpha = 0;
  if (coding.colour_bands() > 1) coding.model = io::SampleCoding::Model::gray;
  const io::Samples sample{.type = is_float(stored.type) ? DType::f64 : stored.type,
                           .coding = coding};
  Buffer given, picture, level;
  visit_dtype(sample.type, [&]<class T>(T) {
    if constexpr (std::is_arithmetic_v<T>) *given.reserve<T>(sizeof(T)) = static_cast<T>(number);
  });
  convert_depth(io::picture_type(sample.type), io::to_picture(sample, given.data(), 1, picture),
                depth, level.reserve(size_of(depth)), 1);
  return visit_sample_type(depth, [&]<class T>(T) -> Number { return *level.data<T>(); });
}

/// Gives the output's counterpart of the file's own nodata value, if it has one.
std::optional<Number> carried_nodata(const io::Samples& stored, const MissingNumbers& missing,
                                     const Route& route) {
  if (route.kind == Route::Kind::stretch || stored.is_scaled()) return std::nullopt;
  if (missing.fills.empty()) {
    if (!missing.has_limits() || is_float(stored.type) || route.type != stored.type)
      return std::nullopt;
    return std::isfinite(missing.low) ? missing.low - 1 : missing.high + 1;
  }
  const Number fill = missing.fills.front();
  if (route.kind == Route::Kind::picture) return level_of_number(stored, fill, route.type);
  return route.type == stored.type ? std::optional(fill) : std::nullopt;
}

/// Gives the integer that is least likely to be data.
Number far_end_of(DType type) {
  return visit_dtype(type, []<class T>(T) -> Number {
    using Limits = std::numeric_limits<Widened<T>>;
    return std::is_signed_v<T> ? Limits::lowest() : Limits::max();
  });
}

/// The file's own spelling stays if it means the same.
std::string spelling_of(Number nodata, DType type, const std::string& stored) {
  if (std::isnan(nodata)) return "nan";
  const auto number = parse_number<double>(stored);
  if (number && round_to_precision(type, *number) == nodata) return stored;
  if (is_float(type)) return io::shortest(static_cast<double>(nodata));
  if (nodata < 0) return std::to_string(static_cast<std::int64_t>(nodata));
  return std::to_string(static_cast<std::uint64_t>(nodata));
}

template <class T>
T neighbour_of(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(value == std::numeric_limits<T>::max() ? value - 1 : value + 1);
  } else {
    return std::nextafter(value, static_cast<T>(value == 0 ? 1 : 0));
  }
}

}  // namespace

Marking choose_marking(const Request& request, const io::Format& source_format,
                       const io::Samples& stored, const io::Format& format, const Route& route,
                       bool has_missing_pixels, io::ImageInfo& gray) {
  const Decoder decoder(stored);
  const bool thresholds = request.contrast.thresholds;
  const std::string spelling = gray.nodata;
  // A nodata value that no pixel can have is harmless for as long as the values stay the same.
  if (decoder.has_missing() || route.kind == Route::Kind::stretch || route.type != stored.type ||
      stored.is_scaled() || thresholds)
    gray.nodata.clear();
  const bool loses_nan = is_float(stored.type) && (!is_float(route.type) || thresholds);
  if (!decoder.has_missing() && !loses_nan) return {};

  Marking marking{.is_needed = true};
  const auto declare = [&](Number nodata) {
    marking.value = nodata;
    marking.is_nodata = !std::isnan(nodata);
    if (format.keeps_nodata) gray.nodata = spelling_of(nodata, route.type, spelling);
    return marking;
  };
  const auto carried =
      thresholds ? std::nullopt : carried_nodata(stored, decoder.missing_of(0), route);
  if (is_float(route.type)) {
    const bool carries = carried && format.keeps_nodata && &format == &source_format;
    return declare(carries ? *carried : std::numeric_limits<Number>::quiet_NaN());
  }
  if (carried && (format.keeps_nodata || (format.array && route.type == stored.type)))
    return declare(*carried);
  if (format.keeps_nodata && !is_sample_type(route.type)) return declare(far_end_of(route.type));

  if (request.alpha == Alpha::white && is_sample_type(route.type))
    marking.value = far_end_of(route.type);
  marking.is_transparent = gray.has_alpha();
  if (gray.has_alpha() || format.alpha != io::AlphaSupport::by_default ||
      request.alpha.value_or(Alpha::keep) != Alpha::keep || request.contrast.has_one_bit)
    return marking;
  marking.depends_on_pixels = true;
  if (!has_missing_pixels) return marking;
  // A threshold leaves 1 unused, and that looks black too.
  if (format.keeps_nodata && (thresholds || route.kind == Route::Kind::stretch))
    return declare(thresholds ? 1 : 0);
  gray.channels = 2;
  if (!gray.packings.empty()) gray.packings.resize(2);
  marking.is_transparent = true;
  return marking;
}

const std::byte* apply_marking(const Marking& marking, const io::Samples& gray,
                               const std::byte* from, int channels, const std::uint8_t* marks,
                               std::size_t pixels, Buffer& memory) {
  visit_dtype(gray.type, [&]<class T>(T) {
    if constexpr (std::is_arithmetic_v<T>) {
      const auto* const in = reinterpret_cast<const T*>(from);
      T* const out = memory.reserve<T>(pixels * gray.pixel_bytes());
      const std::size_t step = gray.channels;
      const auto missing = static_cast<T>(marking.value);
      const T instead = marking.is_nodata ? neighbour_of(missing) : missing;
      for (std::size_t i = 0; i < pixels; ++i) {
        const T value = in[i * channels];
        const T valid = value == missing ? instead : value;
        out[i * step] = marks[i] != 0 ? missing : valid;
      }
      if (!gray.has_alpha()) return;
      const bool is_transparent = marking.is_transparent;
      for (std::size_t i = 0; i < pixels; ++i) {
        const T alpha = channels == 2 ? in[2 * i + 1] : std::numeric_limits<T>::max();
        out[2 * i + 1] = marks[i] != 0 && is_transparent ? 0 : alpha;
      }
    }
  });
  return memory.data();
}

}  // namespace grayhound::engine
