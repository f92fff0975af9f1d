#include "engine/convert/route.hpp"

#include <fmt/core.h>

#include "io/array/array_reader.hpp"
#include "io/containers/container.hpp"
#include "io/image/picture.hpp"

namespace grayhound::engine {
namespace {

/// Whether the input is of a format that holds measurements, whose type says nothing of white.
bool is_science_file(const Job& job, const io::Format& source_format) {
  const auto& member = job.source.member;
  if (&source_format == &io::kNifti) return true;
  return member && member->array &&
         io::all_containers()[member->container]->holds == io::Container::Holds::variables;
}

class RouteChooser {
 public:
  RouteChooser(const Request& request, const Job& job, const io::Format& source_format,
               const io::Samples& stored, const io::Format& format, const Settled& settled)
      : request_(request),
        job_(job),
        source_format_(source_format),
        stored_(stored),
        format_(format),
        has_settled_tones_(settled.has_settled_tones && !stored.is_scaled()),
        is_scaled_(stored.is_scaled() || settled.has_scaled_page),
        uses_alpha_(coding_.alpha != 0 && settled.alpha != Alpha::drop) {}

  [[nodiscard]] Route choose() const {
    if (asked_.thresholds) return thresholded();
    if (asked_.stretches()) return as_asked();
    if (keeps_type()) return {.kind = Kind::values, .type = own_type_};
    const DType type = depth();
    if (has_settled_tones_) return {.type = type};
    if (type == DType::f32 && keeps_values_as_floats()) {
      const bool is_picture = is_float(stored_.type) && !is_scaled_;
      return {.kind = is_picture ? Kind::picture : Kind::values, .type = type};
    }
    const bool keeps_scale = type == own_type_ && (!is_dicom_ || &format_ == &io::kTiff);
    if (keeps_scale || (format_.array && type == DType::f32 && is_sample_type(own_type_)))
      return {.type = type};
    if (!lacks_white() && !is_float(own_type_)) return {.type = type};
    if (format_.array && !request_.depth && !named_ && uses_alpha_) throw no_white_for_alpha();
    Route route = by_default(type);
    route.is_automatic = true;
    return route;
  }

 private:
  using Kind = Route::Kind;
  using Search = Route::Search;
  using Model = io::SampleCoding::Model;

  /// Whether nothing but the values themselves, or a window, can say what black and white are.
  [[nodiscard]] bool lacks_white() const {
    return is_dicom_ || is_science_file(job_, source_format_) || is_wide_ ||
           (source_format_.array && is_signed_integer(own_type_));
  }

  /// Whether the values go out in their own type, which no picture has.
  [[nodiscard]] bool keeps_type() const {
    if (request_.depth || named_.value_or(own_type_) != own_type_) return false;
    // Alpha, inks and linear light all need a value for white.
    if (uses_alpha_ || coding_.model == Model::cmyk || (is_inverted_ && !format_.array) ||
        (coding_.colour_bands() > 1 && request_.weights().formula == Formula::linear))
      return false;
    if (is_float(own_type_)) {
      // Many programs cannot read a TIFF of doubles, so only stored doubles become one.
      const bool is_tiff_of_doubles = &format_ == &io::kTiff && !is_scaled_;
      return own_type_ == DType::f64 && coding_.colour_bands() == 1 &&
             (format_.array || is_tiff_of_doubles);
    }
    return (format_.array || &format_ == &io::kTiff) && (is_dicom_ || !is_sample_type(own_type_));
  }

  /// For an output of 32-bit floats.
  [[nodiscard]] bool keeps_values_as_floats() const {
    if (is_float(own_type_)) return format_.array || !is_dicom_ || !is_inverted_;
    if (is_wide_ && &format_ == &source_format_ && !coding_.stretches) return true;
    if (!format_.array || !lacks_white() || (is_sample_type(own_type_) && !is_dicom_)) return false;
    if (uses_alpha_) throw no_white_for_alpha();
    return true;
  }

  [[nodiscard]] FileError no_white_for_alpha() const {
    return FileError{
        fmt::format("{} values have no white for their alpha; give --alpha drop, or --range",
                    name_of(own_type_))};
  }

  [[nodiscard]] DType depth() const {
    if (named_) {
      if (!is_sample_type(*named_) || request_.depth.value_or(*named_) != *named_) {
        throw FileError(
            fmt::format("the name {} promises another type than would be written", job_.output));
      }
      return *named_;
    }
    if (request_.depth) return *request_.depth;
    const DType own = asked_.thresholds ? DType::u8 : io::picture_type(own_type_);
    if (format_.holds(own)) return own;
    return format_.holds_u16 ? DType::u16 : format_.holds_u8 ? DType::u8 : DType::f32;
  }

  /// The values that are black and white in a picture of this type.
  [[nodiscard]] Range natural_range() const {
    if (!is_narrow_integer(own_type_)) return {0, 1};
    const auto whole = static_cast<double>(size_of(own_type_) == 1 ? 0xff : 0xffff);
    const bool has_span = coding_.span != 0 && coding_.model != Model::cmyk;
    const double span = has_span ? static_cast<double>(coding_.span) : whole;
    const double low = is_signed_integer(own_type_) ? -(span + 1) / 2 : 0;
    return {low, low + span};
  }

  [[nodiscard]] Route stretching(DType type, Range range, Search search = Search::none) const {
    return {.kind = Kind::stretch,
            .type = type,
            .contrast = {{range}, asked_.curve.value_or(Curve::linear), is_inverted_},
            .search = search,
            .level_type = type};
  }

  [[nodiscard]] Route by_default(DType type) const {
    if (coding_.window) {
      Route route = stretching(type, {});
      route.contrast.window = *coding_.window;
      return route;
    }
    if (lacks_white()) return stretching(type, natural_range(), Search::extremes);
    return stretching(type, natural_range(),
                      is_float(own_type_) ? Search::extremes_if_clipped : Search::none);
  }

  [[nodiscard]] Route as_asked() const {
    using Ends = ContrastOptions::Ends;
    const DType type = depth();
    if (!asked_.stretch.empty()) return stretching(type, natural_range(), Search::percentiles);
    if (asked_.ends == Ends::extremes) return stretching(type, natural_range(), Search::extremes);
    if (asked_.ends == Ends::given) return stretching(type, asked_.range);
    if (asked_.ends == Ends::window && !coding_.window)
      throw FileError("it has no window; give --range auto, or --range LO:HI");
    Route route = by_default(type);
    route.is_automatic = asked_.ends == Ends::unsaid && route.search != Search::none;
    return route;
  }

  [[nodiscard]] Route thresholded() const {
    const DType type = depth();
    const bool is_picture = (has_settled_tones_ && !(is_float(own_type_) && asked_.threshold)) ||
                            (!is_dicom_ && is_sample_type(own_type_) && !is_float(own_type_));
    Route route{.type = type, .level_type = io::picture_type(stored_.type)};
    if (asked_.stretches()) {
      route = as_asked();
    } else if (!is_picture && asked_.threshold) {
      // The step compares the values. Flattening may then make grays, which the threshold removes.
      const double step = round_to_precision(own_type_, *asked_.threshold);
      route = stretching(type, {step, step});
      route.level_type = DType::u8;
      route.threshold = 127;
      return route;
    } else if (!is_picture) {
      route = stretching(type, natural_range(),
                         is_narrow_integer(own_type_) ? Search::none : Search::extremes);
      route.level_type = DType::u16;
    }
    route.threshold = asked_.threshold;
    // Otsu's method needs levels that can be counted.
    if (!route.threshold && route.level_type == DType::f32) route.level_type = DType::u16;
    return route;
  }

  const Request& request_;
  const ContrastOptions& asked_ = request_.contrast;
  const Job& job_;
  const io::Format& source_format_;
  const io::Samples& stored_;
  const io::Format& format_;
  io::SampleCoding coding_ = io::coding_of(stored_);
  bool has_settled_tones_;
  bool is_scaled_;
  bool uses_alpha_;
  DType own_type_ = is_scaled_ ? DType::f64 : stored_.type;
  bool is_wide_ = !is_float(own_type_) && !is_narrow_integer(own_type_);
  bool is_inverted_ = coding_.model == Model::inverted_gray;
  /// DICOM defines windows only for gray images. Its colour images are ordinary pictures.
  bool is_dicom_ = source_format_.name == "DICOM" && coding_.colour_bands() == 1;
  /// A raw file's name is the only record of its type.
  std::optional<DType> named_ =
      format_.headerless ? io::dtype_of_extension(job_.output) : std::nullopt;
};

}  // namespace

Route choose_route(const Request& request, const Job& job, const io::Format& source_format,
                   const io::Samples& stored, const io::Format& format, const Settled& settled) {
  return RouteChooser(request, job, source_format, stored, format, settled).choose();
}

}  // namespace grayhound::engine
