#include "engine/convert/converter.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/depth.hpp"
#include "core/orientation.hpp"
#include "engine/convert/in_place.hpp"
#include "engine/run/chunks.hpp"
#include "io/colour/to_srgb.hpp"
#include "io/formats/jpeg/trailer.hpp"
#include "io/image/exif.hpp"
#include "io/image/picture.hpp"
#include "io/image/upright.hpp"
#include "io/text.hpp"
#include "io/trailer.hpp"

namespace grayhound::engine {
namespace {

constexpr std::uint64_t kStripBytes = std::uint64_t{256} << 10U;

std::uint64_t held_while_writing(const io::ImageInfo& image, const io::Format& format) {
  return image.pixels() * format.held_bytes_per_pixel +
         (image.metadata.orientation != 1 ? image.bytes() : 0);
}

const std::byte* at_depth(DType from, const std::byte* data, const io::ImageInfo& image,
                          std::size_t pixels, Buffer& scratch) {
  if (from == image.type) return data;
  convert_depth(from, data, image.type, scratch.reserve(pixels * image.pixel_bytes()),
                pixels * image.channels);
  return scratch.data();
}

GrayImage summary_of(const io::Format& format, const io::ImageInfo& image) {
  const bool turned = is_transposed(image.metadata.orientation);
  return {std::string(format.name), turned ? image.height : image.width,
          turned ? image.width : image.height, image.type};
}

/// Each is told once, however many pages it concerns. Throws FileError if an original is at stake.
void note_losses(const Request& request, const Target& target, Outcome& outcome) {
  std::vector<std::string> lost;
  for (const auto& [kind, text] : target.image.losses) {
    if (request.strip && kind == io::Loss::metadata) continue;
    if (std::ranges::count(outcome.notes, text) == 0) outcome.notes.push_back(text);
    if (kind != io::Loss::colour) lost.push_back(text);
  }
  if (request.in_place && !request.allow_loss && !lost.empty()) {
    throw FileError(fmt::format("--in-place would lose data ({}); use -o, or --allow-loss",
                                io::joined(lost, "; ")));
  }
}

}  // namespace

io::OutputOptions Converter::output_options(const Job& job, Outcome& outcome, bool streams) const {
  const bool has_time = request_.preserve_times && job.is_plain_file();
  return {.streams = streams,
          .in_place = request_.in_place,
          .make_folders = plan_.into_folder,
          .replaces = !request_.skip_existing && (!plan_.into_folder || request_.overwrite),
          .modified = has_time ? std::optional(job.status.modified) : std::nullopt,
          .memory = plan_.into_archive ? &outcome.member : nullptr};
}

bool Converter::decodes(const Job& job, const io::ImageInfo& jpeg) const {
  // A gray JPEG passes through unchanged only if it is not encoded again.
  const bool unchanged =
      jpeg.channels == 1 && jpeg.metadata.orientation == 1 && !request_.write.quality;
  const bool copied = unchanged && &output_format(request_, plan_, job, io::kJpeg) == &io::kJpeg;
  return !request_.lossless && !copied;
}

Tally Converter::convert_page(io::ImageReader& reader, const Target& target,
                              io::ImageWriter* writer, bool whole_rows, Worker& worker) {
  const GraySpec& spec = target.spec;
  const io::ImageInfo& image = target.image;
  const Binning* const binning = request_.counts_output ? &binnings_.of(image.type) : nullptr;
  const auto srgb = request_.read.to_srgb ? io::ToSrgb::of(reader.info()) : nullptr;
  const Reduction counting{.spec = {image.type}, .channels = image.channels, .binning = binning};
  Chunks chunks = chunks_of(reader, image.frames, whole_rows);
  chunks.compute = [&](Worker& own, Backend& backend, const Chunk& chunk) {
    const std::size_t count = chunk.count;
    const std::byte* data = srgb ? srgb->picture(chunk.data, count, own.picture)
                                 : io::to_picture(reader.info(), chunk.data, count, own.picture);
    if (spec.channels != spec.out_channels()) data = backend.gray(spec, data, count);
    data = at_depth(spec.type, data, image, count, own.scratch);
    if (binning != nullptr) backend.reduce(counting, data, count, {});
    return data;
  };
  if (writer != nullptr)
    chunks.write = [&](const std::byte* data, std::size_t count) { writer->write(data, count); };
  Tally tally = run_chunks(worker, chunks);
  reader.finish();
  // Alpha's counts come after the gray's.
  if (binning != nullptr) tally.counts.resize(binning->slots());
  return tally;
}

Outcome Converter::copy_luma(const Job& job, io::Input& input, const io::ImageInfo& source,
                             Worker& worker) {
  const auto target_of = [&](const io::ImageInfo& jpeg) {
    return choose_target(request_, job, io::kJpeg, jpeg, io::kJpeg);
  };
  io::Metadata metadata = target_of(source).image.metadata;
  metadata.pins_orientation = true;
  if (request_.strip && metadata.orientation != 1)
    metadata.exif = io::Exif::of_orientation(metadata.orientation);

  MemoryBudget::Lease memory(worker.resources.budget);
  Outcome outcome;
  io::Output output(job.output, output_options(job, outcome));
  const io::ImageInfo whole =
      io::jpeg::drop_chroma(input.contents(), output, metadata.upright(), request_.read,
                            [&](std::uint64_t bytes) { memory.resize(bytes); });
  io::require_one_image_in_pipe(input, io::kJpeg, whole);
  note_losses(request_, target_of(whole), outcome);
  if (request_.counts_output) {
    const auto luma = io::jpeg::read_luma(input);
    luma->start();
    outcome.tally = convert_page(*luma, target_of(luma->info()), nullptr, false, worker);
  }
  if (request_.carries_trailer()) io::jpeg::append_trailer(io::FileView(input), whole, output);
  if (request_.in_place) require_whole(output, io::kJpeg, source.pixels());
  input.finish();
  output.commit();
  outcome.image = summary_of(io::kJpeg, source);
  return outcome;
}

Outcome Converter::leave_alone(const Job& job, io::Input& input, const io::Format& format,
                               Worker& worker) {
  MemoryBudget::Lease memory(worker.resources.budget);
  const auto reader = io::open_image(format, input, request_.read);
  Outcome outcome;
  if (!request_.counts_output) outcome.status = Outcome::Status::skipped;
  do {
    memory.resize(reader->info().held_bytes + working_bytes(reader->info(), false, 0));
    reader->start();
    const Target target = choose_target(request_, job, format, reader->info(), format);
    if (outcome.image.format.empty()) outcome.image = summary_of(format, target.image);
    outcome.tally += convert_page(*reader, target, nullptr, false, worker);
  } while (reader->next_page());
  outcome.image.is_unchanged = true;
  return outcome;
}

Outcome Converter::dry_run(const Job& job, io::Input& input, Worker& worker) const {
  const io::Format& source_format = io::identify(input, request_.read);
  const io::Format& format = output_format(request_, plan_, job, source_format);
  Outcome outcome;
  if (request_.in_place && needs_no_change(request_, job, format, worker.resources.budget)) {
    outcome.status = Outcome::Status::skipped;
    return outcome;
  }
  const auto reader = io::open_image(source_format, input, request_.read);
  do {
    note_losses(request_, choose_target(request_, job, source_format, reader->info(), format),
                outcome);
  } while (format.keeps_pages && reader->next_page());
  return outcome;
}

Outcome Converter::convert(const Job& job, io::Input& input, Worker& worker) {
  const io::Format& source_format = io::identify(input, request_.read);
  const io::Format& format = output_format(request_, plan_, job, source_format);
  if (request_.in_place && needs_no_change(request_, job, format, worker.resources.budget))
    return leave_alone(job, input, format, worker);
  MemoryBudget::Lease memory(worker.resources.budget);
  const auto reader = io::open_image(source_format, input, request_.read);
  const io::ImageInfo& source = reader->info();
  if (&source_format == &io::kJpeg && !decodes(job, source))
    return copy_luma(job, input, source, worker);
  if (source.streams && !format.streams)
    io::check_dimensions(source, format.held_bytes_per_pixel > 0 ? request_.read.max_pixels : ~0UL);

  // A pipe gets pixels as they come only where the input may be endless. Its frames are counted at
  // the end, too late for a header that has been sent.
  const bool streams =
      source.streams && format.streams && (source.frames || !format.array || format.headerless);
  Outcome outcome;
  io::Output output(job.output, output_options(job, outcome, streams));
  const auto writer = io::write_upright(format.write(output, request_.write));
  const auto current_target = [&] {
    return choose_target(request_, job, source_format, source, format);
  };
  std::uint64_t pixels = 0;
  do {
    memory.resize(source.held_bytes + held_while_writing(source, format) +
                  working_bytes(source, !format.streams, 0));
    reader->start();
    const Target target = current_target();
    note_losses(request_, target, outcome);
    if (outcome.image.format.empty()) outcome.image = summary_of(format, target.image);
    writer->start(target.image);
    outcome.tally += convert_page(*reader, target, writer.get(), !format.streams, worker);
    writer->finish();
    pixels += source.pixels();
    // Only now has the reader seen what follows the pixels.
    io::require_one_image_in_pipe(input, source_format, source);
    note_losses(request_, current_target(), outcome);
  } while (format.keeps_pages && reader->next_page());

  if (!source.frames && !format.array && !input.peek(1).empty()) {
    if (input.is_stream()) io::refuse_several_images();
    outcome.notes.emplace_back(io::kUnreadPages);
  }
  if (&source_format == &io::kJpeg && request_.carries_trailer())
    io::jpeg::append_trailer(io::FileView(input), source, output);
  if (request_.in_place) require_whole(output, format, pixels);
  input.finish();
  output.commit();
  return outcome;
}

std::optional<JpegOutput> Converter::gpu_output(const Job& job, const io::ImageInfo& jpeg) const {
  if (!decodes(job, jpeg) || (request_.read.to_srgb && io::needs_conversion(jpeg)))
    return std::nullopt;
  return &output_format(request_, plan_, job, io::kJpeg) == &io::kJpeg ? JpegOutput::scan
                                                                       : JpegOutput::pixels;
}

Outcome Converter::finish(const Job& job, Worker& worker, const DecodedJpeg& jpeg) {
  const io::Format& format = output_format(request_, plan_, job, io::kJpeg);
  const Target target = choose_target(request_, job, io::kJpeg, jpeg.info, format);
  const io::ImageInfo image = io::upright(target.image);
  MemoryBudget::Lease memory(worker.resources.budget);
  memory.resize(held_while_writing(image, format));
  Outcome outcome;
  io::Output output(job.output, output_options(job, outcome));
  if (jpeg.kind == JpegOutput::scan) {
    io::jpeg::write_encoded(output, image, encoder_tables_, jpeg.result.output);
  } else {
    const auto* const pixels = reinterpret_cast<const std::byte*>(jpeg.result.output.data());
    const auto writer = format.write(output, request_.write);
    writer->start(image);
    const std::uint64_t strip = divide_up(kStripBytes, image.width) * image.width;
    for (std::uint64_t first = 0; first < image.pixels(); first += strip) {
      const std::size_t count = std::min(strip, image.pixels() - first);
      writer->write(at_depth(DType::u8, pixels + first, image, count, worker.scratch), count);
    }
    writer->finish();
  }
  output.commit();
  note_losses(request_, target, outcome);
  outcome.image = summary_of(format, image);
  // At any depth, the 256 levels fall into the same 256 bins.
  outcome.tally.counts.assign(jpeg.result.counts.begin(), jpeg.result.counts.end());
  return outcome;
}

}  // namespace grayhound::engine
