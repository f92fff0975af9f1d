#include "app/plan/target.hpp"

#include <fmt/core.h>

#include "app/plan/nodata.hpp"
#include "io/array/array_reader.hpp"
#include "io/colour/notes.hpp"
#include "io/file/path.hpp"
#include "io/formats/tiff/fields.hpp"
#include "io/image/picture.hpp"
#include "io/image/xmp.hpp"
#include "io/left_out.hpp"
#include "io/trailer.hpp"

namespace grayhound::app {
namespace {

std::string_view describe(DType type) {
  return type == DType::u8 ? "8 bits" : type == DType::u16 ? "16 bits" : "float";
}

/// Empty if the format can do what the options ask.
std::string objection(const Options& options, const io::Format& format) {
  if (options.lossless && &format != &io::kJpeg)
    return fmt::format("--lossless is for JPEG to JPEG, not {}", format.name);
  if (options.depth && !format.holds(*options.depth)) {
    return fmt::format("{} cannot hold the --depth of {}", format.name, describe(*options.depth));
  }
  if (options.alpha == Alpha::keep && format.alpha == io::AlphaSupport::none) {
    return fmt::format("--alpha keep needs PNG, TIFF, WebP, AVIF, JPEG XL, npy or raw, not {}",
                       format.name);
  }
  return {};
}

DType choose_depth(const Options& options, const Job& job, DType source, const io::Format& format) {
  // A raw file's name is the only record of its type.
  if (const auto named = &format == &io::kRaw ? io::dtype_of_extension(job.output) : std::nullopt) {
    if (!is_sample_type(*named) || options.depth.value_or(*named) != *named) {
      throw FileError(
          fmt::format("the name {} promises another type than would be written", job.output));
    }
    return *named;
  }
  if (options.depth) return *options.depth;
  if (format.holds(source)) return source;
  return format.holds_u16 ? DType::u16 : format.holds_u8 ? DType::u8 : DType::f32;
}

void choose_metadata(const Options& options, const io::Format& source_format,
                     const io::ImageInfo& stored, const io::Format& format, io::ImageInfo& gray) {
  io::Metadata& metadata = gray.metadata;
  if (options.strip) metadata = {.orientation = metadata.orientation};
  if (&format != &source_format) metadata.pins_orientation = false;
  if (!options.carries_trailer()) {
    metadata.mpf.reset();
    io::xmp::disown_video(metadata.xmp);
  }
  // Gain maps and depth maps lie as the stored pixels do.
  if (metadata.mpf) metadata.pins_orientation = true;
  if (&format == &io::kTiff) {
    gray.nodata = gray_nodata(stored, options.weights(), gray.type);
    io::tiff::correct_fields(stored, gray);
  }
  io::fit_metadata(format, metadata);
  for (std::string& part : io::left_out_by(format, metadata))
    gray.lose(io::Loss::metadata, std::move(part));
}

}  // namespace

const io::Format* requested_format(const Options& options, bool into_folder) {
  if (options.format) return io::format_of_extension(*options.format);
  return into_folder || !options.output
             ? nullptr
             : io::format_of_extension(io::extension_of(*options.output));
}

void check_writable(const Options& options, const io::Format& format) {
  if (const std::string reason = objection(options, format); !reason.empty())
    throw UsageError(reason);
}

const io::Format& output_format(const Options& options, const Plan& plan, const Job& job,
                                const io::Format& input) {
  if (options.lossless && &input != &io::kJpeg)
    throw FileError(fmt::format("--lossless needs a JPEG, and this is {}", input.name));
  if (options.in_place && (input.write == nullptr || &input == &io::kRaw)) {
    throw FileError(fmt::format("--in-place cannot write {} files; use -o", input.name));
  }
  const io::Format* format = requested_format(options, plan.into_folder);
  if (format == nullptr) {
    const bool renamed = plan.into_folder && io::extension_of(job.output) != job.source.extension();
    format = renamed ? io::format_of_extension(io::extension_of(job.output)) : &input;
    if (format == nullptr || format->write == nullptr) format = &io::kPng;
  }
  if (const std::string reason = objection(options, *format); !reason.empty())
    throw FileError(reason);
  return *format;
}

GraySpec gray_spec_for(const Options& options, const io::ImageInfo& picture, Alpha alpha) {
  return {.type = picture.type,
          .channels = picture.channels,
          .bgr = picture.bgr,
          .weights = options.weights(),
          .alpha = alpha};
}

Target choose_target(const Options& options, const Job& job, const io::Format& source_format,
                     const io::ImageInfo& stored, const io::Format& format) {
  io::require_picture(stored);
  io::ImageInfo image = io::picture_of(stored);
  const bool keeps_alpha = format.alpha == io::AlphaSupport::by_default;
  const GraySpec spec = gray_spec_for(
      options, image, options.alpha.value_or(keeps_alpha ? Alpha::keep : Alpha::white));
  if (image.has_alpha() && !options.alpha && !keeps_alpha) {
    image.lose(io::Loss::samples,
               fmt::format("alpha is flattened onto white for {}; --alpha chooses", format.name));
  }
  image.channels = spec.out_channels();

  image.type = choose_depth(options, job, spec.type, format);
  if (image.type != spec.type && (!options.depth || (options.in_place && image.type < spec.type))) {
    image.lose(io::Loss::depth, fmt::format("depth is scaled from {} to {}", describe(spec.type),
                                            describe(image.type)));
  }

  if (!format.array) {
    if (stored.frames == 0 || stored.pixels() == 0)
      throw FileError(fmt::format("an empty array cannot be written as {}", format.name));
    if (stored.frames > 1) image.lose(io::Loss::samples, std::string(io::kUnreadPages));
    image.frames = 1;
    image.stack = false;
  }
  if (stored.pages > 1 && !(format.keeps_pages && source_format.keeps_pages))
    image.lose(io::Loss::samples, std::string(io::kUnreadPages));
  if (!stored.trailer.empty() && !options.carries_trailer())
    image.lose(io::Loss::content, std::string(io::kTrailerLoss));
  io::note_colour(stored, options.read.to_srgb, format, image);
  io::note_kept_bits(stored, format, image);
  choose_metadata(options, source_format, stored, format, image);
  return {spec, std::move(image)};
}

}  // namespace grayhound::app
