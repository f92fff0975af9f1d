#include "app/commands/convert.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "app/run/chunks.hpp"
#include "core/depth.hpp"
#include "core/orientation.hpp"
#include "io/image/upright.hpp"
#include "io/report/json.hpp"

namespace grayhound::app {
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

/// Each is told once, however many pages it concerns. An empty note is none.
void note_loss(const Options& options, const std::string& note, Outcome& outcome) {
  if (note.empty()) return;
  if (options.in_place)
    throw FileError(fmt::format("--in-place would lose data ({}); use -o", note));
  if (std::ranges::count(outcome.notes, note) == 0) outcome.notes.push_back(note);
}

}  // namespace

io::OutputOptions Converter::output_options(bool streams) const {
  return {.streams = streams,
          .durable = options_.in_place,
          .make_folders = plan_.into_folder,
          .replaces = !plan_.into_folder || options_.overwrite};
}

std::string Converter::record_of(const Job& job, const io::Format& format,
                                 const io::ImageInfo& image) const {
  if (!options_.json) return {};
  const bool turned = is_transposed(image.metadata.orientation);
  io::JsonObject object;
  object.text("input", job.input)
      .text("output", job.output)
      .text("status", "written")
      .text("format", format.name);
  object.integer("width", turned ? image.height : image.width)
      .integer("height", turned ? image.width : image.height);
  return object.text("type", name_of(image.type)).line();
}

bool Converter::decodes(const Job& job, const io::ImageInfo& jpeg) const {
  // A gray JPEG passes through unchanged only if it is not encoded again.
  const bool unchanged =
      jpeg.channels == 1 && jpeg.metadata.orientation == 1 && !options_.write.quality;
  const bool copied = unchanged && &output_format(options_, plan_, job, io::kJpeg) == &io::kJpeg;
  return !options_.lossless && !copied;
}

Tally Converter::convert_page(io::ImageReader& reader, const Target& target,
                              io::ImageWriter* writer, bool whole_rows, Worker& worker) {
  const GraySpec& spec = target.spec;
  const io::ImageInfo& image = target.image;
  const Binning* const binning = options_.histogram_output ? &binnings_.of(image.type) : nullptr;
  Chunks chunks = chunks_of(reader, image.frames, whole_rows);
  chunks.compute = [&](Worker& own, Backend& backend, const std::byte* data, std::size_t count) {
    if (spec.channels != spec.out_channels()) data = backend.gray(spec, data, count);
    data = at_depth(spec.type, data, image, count, own.scratch);
    if (binning != nullptr) backend.count(*binning, image.channels, data, count);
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

Outcome Converter::copy_luma(const Job& job, io::Input& input, io::ImageInfo source,
                             Worker& worker) {
  MemoryBudget::Lease memory(worker.crew.budget);
  io::Output output(job.output, output_options(false));
  source.pages = io::jpeg::drop_chroma(input.contents(), output, options_.strip,
                                       [&](std::uint64_t bytes) { memory.resize(bytes); });
  Outcome outcome;
  if (options_.histogram_output) {
    const auto luma = io::jpeg::read_luma(input);
    luma->start();
    outcome.tally = convert_page(*luma, choose_target(options_, job, luma->info(), io::kJpeg),
                                 nullptr, false, worker);
  }
  note_loss(options_, unread_pages(source), outcome);
  input.verify();
  output.commit();
  outcome.record = record_of(job, io::kJpeg, source);
  return outcome;
}

Outcome Converter::rehearse(const Job& job, io::Input& input) const {
  const io::Format& source_format = io::identify(input, options_.read);
  const io::Format& format = output_format(options_, plan_, job, source_format);
  const auto reader = io::open_image(source_format, input, options_.read);
  Outcome outcome;
  for (const std::string& note : choose_target(options_, job, reader->info(), format).notes)
    note_loss(options_, note, outcome);
  if (!format.keeps_pages || !source_format.keeps_pages)
    note_loss(options_, unread_pages(reader->info()), outcome);
  return outcome;
}

Outcome Converter::convert(const Job& job, io::Input& input, Worker& worker) {
  const io::Format& source_format = io::identify(input, options_.read);
  const io::Format& format = output_format(options_, plan_, job, source_format);
  MemoryBudget::Lease memory(worker.crew.budget);
  const auto reader = io::open_image(source_format, input, options_.read);
  const io::ImageInfo& source = reader->info();
  if (&source_format == &io::kJpeg && !decodes(job, source))
    return copy_luma(job, input, source, worker);
  if (source.streams && !format.streams)
    io::check_dimensions(source, format.held_bytes_per_pixel > 0 ? options_.read.max_pixels : ~0UL);

  // A pipe gets pixels as they come only where the input may be endless. Its frames are counted at
  // the end, too late for a header that has been sent.
  const bool streams = source.streams && format.streams && (source.frames || &format != &io::kNpy);
  io::Output output(job.output, output_options(streams));
  const auto writer = io::write_upright(format.write(output, options_.write));
  Outcome outcome;
  do {
    memory.resize(source.held_bytes + held_while_writing(source, format));
    reader->start();
    const Target target = choose_target(options_, job, source, format);
    for (const std::string& note : target.notes) note_loss(options_, note, outcome);
    if (outcome.record.empty()) outcome.record = record_of(job, format, target.image);
    writer->start(target.image);
    outcome.tally += convert_page(*reader, target, writer.get(), !format.streams, worker);
    writer->finish();
  } while (format.keeps_pages && reader->next_page());

  std::string unread = format.keeps_pages && source_format.keeps_pages ? "" : unread_pages(source);
  if (!source.frames && !format.array && !input.peek(1).empty())
    unread = "only the first frame is used";
  note_loss(options_, unread, outcome);
  input.verify();
  output.commit();
  return outcome;
}

std::optional<JpegOutput> Converter::gpu_output(const Job& job, const io::ImageInfo& jpeg) const {
  if (!decodes(job, jpeg)) return std::nullopt;
  return &output_format(options_, plan_, job, io::kJpeg) == &io::kJpeg ? JpegOutput::scan
                                                                       : JpegOutput::pixels;
}

Outcome Converter::finish(const Job& job, Worker& worker, const DecodedJpeg& jpeg) {
  const io::Format& format = output_format(options_, plan_, job, io::kJpeg);
  const Target target = choose_target(options_, job, jpeg.info, format);
  const io::ImageInfo image = io::upright(target.image);
  MemoryBudget::Lease memory(worker.crew.budget);
  memory.resize(held_while_writing(image, format));
  io::Output output(job.output, output_options(false));
  if (jpeg.kind == JpegOutput::scan) {
    io::jpeg::write_encoded(output, image, encoder_tables_, jpeg.result.output);
  } else {
    const auto* const pixels = reinterpret_cast<const std::byte*>(jpeg.result.output.data());
    const auto writer = format.write(output, options_.write);
    writer->start(image);
    const std::uint64_t strip = divide_up(kStripBytes, image.width) * image.width;
    for (std::uint64_t first = 0; first < image.pixels(); first += strip) {
      const std::size_t count = std::min(strip, image.pixels() - first);
      writer->write(at_depth(DType::u8, pixels + first, image, count, worker.scratch), count);
    }
    writer->finish();
  }
  output.commit();
  Outcome outcome;
  outcome.notes = target.notes;
  outcome.record = record_of(job, format, image);
  // At any depth, the 256 levels fall into the same 256 bins.
  if (options_.histogram_output) outcome.tally = tally_of(jpeg.result, binnings_.of(DType::u8));
  return outcome;
}

}  // namespace grayhound::app
