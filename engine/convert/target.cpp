#include "engine/convert/target.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/depth.hpp"
#include "core/number.hpp"
#include "core/sum_spec.hpp"
#include "cpu/kernels.hpp"
#include "io/array/array_reader.hpp"
#include "io/file/path.hpp"
#include "io/image/picture.hpp"
#include "io/image/xmp.hpp"
#include "io/left_out.hpp"
#include "io/text.hpp"
#include "io/trailer.hpp"

namespace grayhound::engine {
namespace {

std::string_view describe(DType type) {
  return type == DType::u8 ? "8 bits" : type == DType::u16 ? "16 bits" : "float";
}

/// Empty if the format can do what the options ask.
std::string objection(const Request& request, const io::Format& format) {
  if (request.lossless && &format != &io::kJpeg)
    return fmt::format("--lossless is for JPEG to JPEG, not {}", format.name);
  if (request.depth && !format.holds(*request.depth)) {
    return fmt::format("{} cannot hold the --depth of {}", format.name, describe(*request.depth));
  }
  if (request.alpha == Alpha::keep && format.alpha == io::AlphaSupport::none) {
    return fmt::format("--alpha keep needs PNG, TIFF, WebP, AVIF, JPEG XL, npy or raw, not {}",
                       format.name);
  }
  return {};
}

/// Whether an array of signed or wide integers goes to an array with its own type and values.
/// Alpha and linear light need a value for white, which such types do not have.
bool keeps_values(const Request& request, const Job& job, const io::Format& source_format,
                  const io::ImageInfo& stored, const io::Format& format) {
  const auto named = format.headerless ? io::dtype_of_extension(job.output) : std::nullopt;
  return source_format.array && format.array && !is_float(stored.type) &&
         !is_sample_type(stored.type) && !request.depth &&
         named.value_or(stored.type) == stored.type &&
         (stored.channels == 1 ||
          (request.weights().formula != Formula::linear &&
           (stored.channels == 3 || (stored.channels == 4 && request.alpha == Alpha::drop))));
}

DType choose_depth(const Request& request, const Job& job, DType source, const io::Format& format) {
  // A raw file's name is the only record of its type.
  if (const auto named = format.headerless ? io::dtype_of_extension(job.output) : std::nullopt) {
    if (!is_sample_type(*named) || request.depth.value_or(*named) != *named) {
      throw FileError(
          fmt::format("the name {} promises another type than would be written", job.output));
    }
    return *named;
  }
  if (request.depth) return *request.depth;
  if (format.holds(source)) return source;
  return format.holds_u16 ? DType::u16 : format.holds_u8 ? DType::u8 : DType::f32;
}

/// A file that is replaced keeps its quality. Any other output has its format's default.
io::Quality choose_quality(const Request& request, io::Quality stored) {
  if (!request.in_place) return {};
  if (stored.kind != io::Quality::lossy)
    return {.kind = request.write.quality ? io::Quality::unspecified : io::Quality::lossless};
  if (request.write.quality) {
    stored.level = request.write.quality;
    stored.luma_table.clear();
  }
  return stored;
}

/// The value that the missing pixels of `stored` have once they are gray, and of type `depth`.
std::string gray_nodata(const io::ImageInfo& stored, const Weights& weights, DType depth) {
  const auto number = parse_number<double>(stored.nodata);
  if (!number) return stored.nodata;
  const SumSpec fill = sum_skipping(stored.type, stored.nodata);
  // No pixel has a value that its type cannot hold.
  if (!fill.skips && !is_float(stored.type)) return stored.nodata;

  // One opaque pixel with the value in every band goes the way of all pixels.
  io::SampleCoding coding = io::coding_of(stored);
  coding.alpha = 0;
  const io::Samples pixel{.channels = coding.colour_bands(),
                          .type = is_float(stored.type) ? DType::f64 : stored.type,
                          .coding = coding};
  Buffer bands;
  visit_dtype(pixel.type, [&]<class T>(T) {
    T* const to = bands.reserve<T>(pixel.pixel_bytes());
    if constexpr (std::is_integral_v<T>)
      std::fill_n(to, pixel.channels, static_cast<T>(fill.skipped_integer));
    if constexpr (std::is_same_v<T, double>)
      std::fill_n(to, pixel.channels, round_to_precision(stored.type, *number));
  });
  Buffer picture, gray, result;
  const DType type = io::picture_type(pixel.type);
  const std::byte* sample = io::to_picture(pixel, bands.data(), 1, picture);
  if (pixel.channels > 1) {
    cpu::gray({.type = type, .weights = weights}, sample, gray.reserve(size_of(type)), 1);
    sample = gray.data();
  }
  convert_depth(type, sample, depth, result.reserve(size_of(depth)), 1);
  const double value =
      visit_sample_type(depth, [&]<class T>(T) -> double { return *result.data<T>(); });
  return value == round_to_precision(depth, *number) ? stored.nodata : io::shortest(value);
}

void choose_metadata(const Request& request, const io::Format& source_format,
                     const io::ImageInfo& stored, const io::Format& format, const io::Tones& tones,
                     io::ImageInfo& gray) {
  io::Metadata& metadata = gray.metadata;
  if (request.strip) metadata = {.orientation = metadata.orientation};
  tones.describe(gray);
  if (&format != &source_format) metadata.pins_orientation = false;
  if (!carries_trailer(request)) {
    metadata.mpf.reset();
    io::xmp::disown_video(metadata.xmp);
  }
  // Gain maps and depth maps have the orientation of the stored pixels, and are not turned.
  if (metadata.mpf) metadata.pins_orientation = true;
  if (format.keeps_nodata) gray.nodata = gray_nodata(stored, request.weights(), gray.type);
  if (format.correct_metadata != nullptr) format.correct_metadata(stored, gray);
  io::erase_previews(gray);
  io::fit_metadata(format, metadata);
  for (std::string& part : io::left_out_by(format, metadata))
    gray.lose(io::Loss::metadata, std::move(part));
}

}  // namespace

const io::Format* requested_format(const Request& request, bool into_folder) {
  if (request.format) return io::format_of_extension(*request.format);
  return into_folder || !request.output
             ? nullptr
             : io::format_of_extension(io::extension_of(*request.output));
}

void check_writable(const Request& request, const io::Format& format) {
  if (const std::string reason = objection(request, format); !reason.empty())
    throw UsageError(reason);
}

const io::Format& output_format(const Request& request, const Plan& plan, const Job& job,
                                const io::Format& input) {
  if (request.lossless && &input != &io::kJpeg)
    throw FileError(fmt::format("--lossless needs a JPEG, and this is {}", input.name));
  if (request.in_place && (input.write == nullptr || input.headerless)) {
    throw FileError(fmt::format("--in-place cannot write {} files; use -o", input.name));
  }
  const io::Format* format = requested_format(request, plan.into_folder);
  if (format == nullptr) {
    const bool renamed = plan.into_folder && io::extension_of(job.output) != job.source.extension();
    format = renamed ? io::format_of_extension(io::extension_of(job.output)) : &input;
    if (format == nullptr || format->write == nullptr) format = &io::default_format();
  }
  if (const std::string reason = objection(request, *format); !reason.empty())
    throw FileError(reason);
  return *format;
}

io::Tones choose_tones(const Request& request, const io::Format& source_format,
                       const io::ImageInfo& stored, const io::Format& format, DType type) {
  const io::ToneOptions options{
      .to_srgb = request.read.to_srgb, .strip = request.strip, .lossless = request.lossless};
  return {stored, source_format, format, type, options};
}

Target choose_target(const Request& request, const Job& job, const io::Format& source_format,
                     const io::ImageInfo& stored, const io::Format& format) {
  io::require_picture(stored);
  if (keeps_values(request, job, source_format, stored, format)) {
    Target target{request.gray_spec(stored, Alpha::drop), stored, {}};
    target.image.channels = 1;
    return target;
  }
  // Scaled by its type's range, the usual array of small int64 values would be one flat gray.
  if (source_format.array && !is_float(stored.type) && !is_sample_type(stored.type)) {
    throw FileError(
        fmt::format("{} values have no black and white; write npy or raw without alpha, --depth or "
                    "--luma linear, or convert them to u8, u16 or floats first",
                    name_of(stored.type)));
  }
  io::ImageInfo image = io::picture_of(stored);
  const bool keeps_alpha = format.alpha == io::AlphaSupport::by_default;
  const GraySpec spec =
      request.gray_spec(image, request.alpha.value_or(keeps_alpha ? Alpha::keep : Alpha::white));
  if (image.has_alpha() && !request.alpha && !keeps_alpha) {
    image.lose(io::Loss::samples,
               fmt::format("alpha is flattened onto white for {}; --alpha chooses", format.name));
  }
  image.channels = spec.out_channels();

  image.type = choose_depth(request, job, spec.type, format);
  if (image.type != spec.type && (!request.depth || (request.in_place && image.type < spec.type))) {
    image.lose(io::Loss::depth, fmt::format("depth is scaled from {} to {}", describe(spec.type),
                                            describe(image.type)));
  }

  if (!format.array) {
    if (stored.frames == 0 || stored.pixels() == 0)
      throw FileError(fmt::format("an empty array cannot be written as {}", format.name));
    if (!format.keeps_pages || !stored.keeps_stack || !stored.frames) image.frames = 1;
    if (stored.frames > image.frames) image.lose(io::Loss::samples, std::string(io::kUnreadPages));
    image.stack = false;
  }
  if (stored.pages > 1 && !takes_every_page(source_format, stored, format))
    image.lose(io::Loss::samples, std::string(io::kUnreadPages));
  if (!stored.trailer.empty() && !carries_trailer(request))
    image.lose(io::Loss::content, std::string(io::kTrailerLoss));
  image.quality = choose_quality(request, stored.quality);
  io::Tones tones = choose_tones(request, source_format, stored, format, image.type);
  io::note_kept_bits(stored, format, image);
  choose_metadata(request, source_format, stored, format, tones, image);
  return {spec, std::move(image), std::move(tones)};
}

}  // namespace grayhound::engine
