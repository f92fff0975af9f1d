#include "engine/convert/target.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/convert/stacked_output.hpp"
#include "engine/resizing.hpp"
#include "io/crop.hpp"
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
  if (request.contrast.has_one_bit && &format != &io::kTiff && &format != &io::kPng)
    return fmt::format("--depth 1 needs TIFF or PNG, not {}", format.name);
  if (request.depth && !format.holds(*request.depth)) {
    return fmt::format("{} cannot hold the --depth of {}", format.name, describe(*request.depth));
  }
  if (request.alpha == Alpha::keep && format.alpha == io::AlphaSupport::none) {
    return fmt::format("--alpha keep needs PNG, TIFF, WebP, AVIF, JPEG XL, npy or raw, not {}",
                       format.name);
  }
  return {};
}

/// A file that is replaced keeps its quality. Any other output has its format's default.
io::Quality choose_quality(const Request& request, io::Quality stored) {
  if (!request.in_place) return {};
  // A lossy codec would put grays around the edges.
  if (request.contrast.thresholds && !request.write.quality) return {.kind = io::Quality::lossless};
  if (stored.kind != io::Quality::lossy)
    return {.kind = request.write.quality ? io::Quality::unspecified : io::Quality::lossless};
  if (request.write.quality) {
    stored.level = request.write.quality;
    stored.luma_table.clear();
  }
  return stored;
}

/// Whether the output takes the stored numbers with their scale, as a GeoTIFF can.
bool passes_scale_on(const Conversion& conversion, const io::ImageInfo& stored) {
  const Request& request = conversion.request;
  if (&conversion.source_format != &io::kTiff || &conversion.format != &io::kTiff ||
      !stored.is_scaled() || request.depth || request.contrast.changes_values())
    return false;
  const io::SampleCoding coding = io::coding_of(stored);
  if (coding.span != 0 || coding.alpha != 0) return false;
  if (coding.model == io::SampleCoding::Model::gray) return true;
  // The gray of the numbers means the gray of the values only if all colours have one scale, and
  // the weights add up to 1.
  const auto is_like_first = [&](const Packing& packing) {
    return packing.scale == stored.packings[0].scale && packing.offset == stored.packings[0].offset;
  };
  return coding.model == io::SampleCoding::Model::rgb && !request.custom_weights &&
         request.weights().formula != Formula::linear &&
         std::all_of(stored.packings.begin(), stored.packings.begin() + 3, is_like_first);
}

/// Also says in `samples` whether the alpha still counts as a mask, and records what is lost.
Alpha choose_alpha(const Conversion& conversion, io::Samples& samples, io::ImageInfo& gray) {
  const Request& request = conversion.request;
  io::SampleCoding coding = io::coding_of(samples);
  const bool keeps =
      conversion.format.alpha == io::AlphaSupport::by_default && !request.contrast.thresholds;
  if (coding.alpha == 0) return Alpha::drop;
  if (coding.alpha_is_mask) {
    // A map's alpha has the type of its values, whose greatest need not mean opaque.
    const bool stays_map = samples.type == DType::u16 && &conversion.format == &io::kTiff;
    const bool has_levels = (samples.type == DType::u8 || stays_map) && !samples.is_scaled();
    if (!request.alpha && (!keeps || !has_levels)) {
      gray.lose(io::Loss::samples,
                "its alpha is left out, and the pixels that it hides are missing");
      return Alpha::drop;
    }
    coding.alpha_is_mask = false;
    samples.coding = coding;
  }
  if (request.alpha) return *request.alpha;
  if (keeps) return Alpha::keep;
  gray.lose(io::Loss::samples,
            fmt::format("alpha is flattened onto white for {}; --alpha chooses",
                        request.contrast.thresholds ? "the threshold" : conversion.format.name));
  return Alpha::white;
}

std::string end_of_range(double value) {
  // The digits that a float lacks would only be noise.
  const bool is_single = round_to_precision(DType::f32, value) == value && std::abs(value) < 1e38 &&
                         value != std::floor(value);
  return is_single ? io::shortest(static_cast<float>(value)) : io::shortest(value);
}

/// A batch tells each note once, so there it has no figures.
std::string note_on_range(const Conversion& conversion, const Route& route) {
  const bool is_window = route.search == Route::Search::none;
  if (conversion.plan.batch) {
    return fmt::format(
        "each is stretched over its own {}; --range LO:HI makes the files comparable",
        is_window ? "window" : "values, from the least to the greatest");
  }
  return fmt::format("its {} from {} to {} {} stretched over the gray levels; --range chooses",
                     is_window ? "window" : "values", end_of_range(route.contrast.window.range.low),
                     end_of_range(route.contrast.window.range.high), is_window ? "is" : "are");
}

/// Records how the output's values differ from the stored ones.
void note_changed_values(const Conversion& conversion, const io::ImageInfo& stored,
                         const Findings& found, Target& target) {
  const Request& request = conversion.request;
  const Route& route = target.route;
  io::ImageInfo& gray = target.image;
  if (request.in_place && request.contrast.changes_values())
    gray.lose(io::Loss::depth, "its contrast is changed");
  if (route.kind == Route::Kind::stretch) {
    if (route.is_automatic && (found.range || route.search == Route::Search::none))
      gray.lose(io::Loss::depth, note_on_range(conversion, route));
    return;
  }
  const DType type = target.samples.is_scaled() ? DType::f64 : stored.type;
  if (route.kind == Route::Kind::values) {
    if (size_of(type) > 2 && route.type == DType::f32)
      gray.lose(io::Loss::depth, "its values are rounded to 32-bit floats");
    return;
  }
  // A threshold of 0 means the same at any depth.
  const auto threshold = route.threshold.value_or(0);
  if (route.level_type == DType::u16 && threshold >= 1 && threshold <= 255) {
    gray.lose(io::Loss::depth,
              "its levels run to 65535; if the threshold was meant for 8 bits, multiply it by 257");
  }
  if (request.contrast.thresholds) return;
  for (const io::Loss& loss : io::picture_of({target.samples}).losses)
    gray.lose(loss.kind, loss.text);
  const DType own = target.spec.type;
  if (gray.type != own && (!request.depth || (request.in_place && gray.type < own))) {
    gray.lose(io::Loss::depth,
              fmt::format("depth is scaled from {} to {}", describe(own), describe(gray.type)));
  }
}

void choose_frames(const Conversion& conversion, const io::ImageInfo& stored, io::ImageInfo& gray) {
  const io::Format& format = conversion.format;
  bool has_unread = stored.pages > 1 && !conversion.takes_every_page(stored);
  if (!format.array) {
    if (stored.frames == 0 || stored.pixels() == 0)
      throw FileError(fmt::format("an empty array cannot be written as {}", format.name));
    const bool takes_all =
        conversion.request.all_pages || (format.keeps_pages && stored.keeps_stack);
    if (!takes_all || !stored.frames) gray.frames = 1;
    has_unread = has_unread || stored.frames > gray.frames;
    gray.stack = false;
  }
  if (!has_unread) return;
  const bool can_be_read = conversion.source_format.reads_pages || stored.frames > 1;
  if (conversion.request.all_pages && !can_be_read)
    io::require_primary_picture(conversion.source_format);
  const bool has_remedy = can_be_read && !conversion.request.in_place;
  gray.lose(io::Loss::samples,
            fmt::format("{}{}", io::kUnreadPages, has_remedy ? kAllPagesHint : ""));
}

void take_frame(const Request& request, const Frame& frame, io::ImageInfo& gray) {
  const auto shrinks = [](const FrameAxis& axis) {
    return axis.resized < axis.size || axis.count < axis.resized;
  };
  if (request.in_place && (shrinks(frame.x) || shrinks(frame.y)))
    gray.lose(io::Loss::samples, "the picture becomes smaller");
  io::crop_metadata(io::Sampling::of(frame.x), io::Sampling::of(frame.y), gray);
  // A writer that aims for the size of the old file must allow for the number of pixels.
  const double growth =
      1.0 * frame.x.padded() * frame.y.padded() / static_cast<double>(gray.pixels());
  gray.quality.coded_bytes =
      static_cast<std::uint64_t>(std::ceil(static_cast<double>(gray.quality.coded_bytes) * growth));
  gray.width = frame.x.padded();
  gray.height = frame.y.padded();
}

void choose_metadata(const Request& request, const io::Format& source_format,
                     const io::ImageInfo& stored, const io::Format& format, const io::Tones& tones,
                     io::ImageInfo& gray) {
  io::Metadata& metadata = gray.metadata;
  // The resolution tells nothing of a person, and a scan has neither a size nor a shape without it.
  if (request.strip) metadata = metadata.geometry();
  tones.describe(gray);
  if (&format != &source_format) metadata.pins_orientation = false;
  if (!carries_trailer(request)) {
    metadata.mpf.reset();
    io::xmp::disown_video(metadata.xmp);
  }
  // Gain maps and depth maps have the orientation of the stored pixels, and are not turned.
  if (metadata.mpf) metadata.pins_orientation = true;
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
  const io::Format* format =
      plan.into_stack ? &stacked_format() : requested_format(request, plan.into_folder);
  if (format == nullptr) {
    const bool renamed = plan.into_folder && io::extension_of(job.output) != job.source.extension();
    format = renamed ? io::format_of_extension(io::extension_of(job.output)) : &input;
    if (format == nullptr || format->write == nullptr) format = &io::default_format();
  }
  if (const std::string reason = objection(request, *format); !reason.empty())
    throw FileError(reason);
  return *format;
}

io::Tones choose_tones(const Conversion& conversion, const io::ImageInfo& stored, DType type) {
  const Request& request = conversion.request;
  const io::ToneOptions options{.to_srgb = request.read.to_srgb,
                                .strip = request.strip,
                                .lossless = request.lossless,
                                .has_own_range = request.contrast.stretches()};
  return {stored, conversion.source_format, conversion.format, type, options};
}

Target choose_target(const Conversion& conversion, const io::ImageInfo& stored,
                     const Findings& found) {
  const auto& [request, plan, job, source_format, format] = conversion;
  io::require_picture(stored);
  Target target{.samples = stored, .image = io::picture_of(stored)};
  io::Samples& samples = target.samples;
  io::ImageInfo& gray = target.image;
  // The losses of a picture's depth are added below, if the values take that route.
  std::erase_if(gray.losses, [&](const io::Loss& loss) {
    return loss.kind == io::Loss::depth && std::ranges::count(stored.losses, loss) == 0;
  });
  if (samples.coding) samples.coding->window = found.window;
  const bool keeps_scale = passes_scale_on(conversion, stored);
  if (keeps_scale) {
    for (Packing& packing : samples.packings) {
      packing.scale = 1;
      packing.offset = 0;
    }
  }
  target.spec = request.gray_spec(gray, choose_alpha(conversion, samples, gray));

  // The pages of one stack must have one type, even if only some of them have a scale.
  const bool is_stack = stored.pages > 1 && conversion.takes_every_page(stored) &&
                        !conversion.numbers_pages() && &format != &source_format;
  Route& route = target.route;
  route =
      choose_route(request, job, source_format, samples, format,
                   {.has_settled_tones = choose_tones(conversion, stored, gray.type).is_settled(),
                    .has_scaled_page = is_stack && found.has_scaled_page,
                    .alpha = target.spec.alpha});
  if (route.search != Route::Search::none && found.range)
    route.contrast.window.range = *found.range;
  if (route.search == Route::Search::extremes_if_clipped && !found.range &&
      !request.contrast.stretches() && !samples.is_scaled())
    route.kind = Route::Kind::picture;

  gray.type = route.type;
  gray.channels = target.spec.out_channels();
  if (request.contrast.has_one_bit) gray.coding = io::SampleCoding{.span = 1};
  // A writer takes an image without packings to have other values than its source.
  gray.packings.clear();
  if (route.kind != Route::Kind::stretch && !request.contrast.thresholds) {
    gray.packings.resize(gray.channels);
    if (keeps_scale) gray.packings[0] = stored.packings[0];
  }
  target.marking =
      choose_marking(request, source_format, samples, format, route, found.has_missing, gray);
  target.needs_survey = route.search != Route::Search::none || target.marking.depends_on_pixels ||
                        (request.contrast.thresholds && !request.contrast.threshold) ||
                        (is_stack && route.kind != Route::Kind::stretch && !stored.is_scaled());

  note_changed_values(conversion, stored, found, target);
  choose_frames(conversion, stored, gray);
  if (!stored.trailer.empty() && !carries_trailer(request))
    gray.lose(io::Loss::content, std::string(io::kTrailerLoss));
  gray.quality = choose_quality(request, stored.quality);
  target.frame = frame_for(request.framing, stored, request.read);
  if (target.frame) take_frame(request, *target.frame, gray);
  target.tones = choose_tones(conversion, stored, gray.type);
  io::note_kept_bits(stored, format, gray);
  choose_metadata(request, source_format, stored, format, target.tones, gray);
  return target;
}

}  // namespace grayhound::engine
