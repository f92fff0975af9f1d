#include "app/plan/target.hpp"

#include <fmt/core.h>

#include "io/array/array_reader.hpp"
#include "io/file/path.hpp"
#include "io/formats/jpeg/segments.hpp"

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
    return fmt::format("--alpha keep needs PNG, TIFF, WebP, npy or raw, not {}", format.name);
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
    const bool renamed =
        plan.into_folder && io::extension_of(job.output) != io::extension_of(job.input);
    format = renamed || input.write == nullptr ? &io::kPng : &input;
  }
  if (const std::string reason = objection(options, *format); !reason.empty())
    throw FileError(reason);
  return *format;
}

GraySpec gray_spec_for(const Options& options, const io::ImageInfo& source, Alpha alpha) {
  return {.type = source.type,
          .channels = source.channels,
          .bgr = source.bgr,
          .weights = options.weights(),
          .alpha = alpha};
}

Target choose_target(const Options& options, const Job& job, const io::ImageInfo& source,
                     const io::Format& format) {
  const bool keeps_alpha = format.alpha == io::AlphaSupport::by_default;
  Target target{gray_spec_for(options, source,
                              options.alpha.value_or(keeps_alpha ? Alpha::keep : Alpha::white)),
                source,
                {}};
  io::ImageInfo& image = target.image;
  std::vector<std::string>& notes = target.notes;
  image.channels = target.spec.out_channels();
  image.type = choose_depth(options, job, source.type, format);
  if (options.strip) {
    image.metadata = {};
    image.metadata.orientation = source.metadata.orientation;
  }

  if (!format.array) {
    if (source.frames == 0 || source.pixels() == 0)
      throw FileError(fmt::format("an empty array cannot be written as {}", format.name));
    if (source.frames > 1)
      notes.push_back(
          fmt::format("only the first of {} frames is used", source.frames.value_or(0)));
    image.frames = 1;
    image.stack = false;
  }
  if (!source.loss.empty()) notes.push_back(source.loss);
  if (source.has_alpha() && !options.alpha && !keeps_alpha) {
    notes.push_back(
        fmt::format("alpha is flattened onto white for {}; --alpha chooses", format.name));
  }
  if (image.type != source.type &&
      (!options.depth || (options.in_place && image.type < source.type))) {
    notes.push_back(
        fmt::format("depth is scaled from {} to {}", describe(source.type), describe(image.type)));
  }
  if (&format == &io::kJpeg && !io::jpeg::fits_header(image.metadata)) {
    notes.emplace_back("EXIF or XMP past JPEG's limit of 64 KiB is left out");
  }

  return target;
}

}  // namespace grayhound::app
