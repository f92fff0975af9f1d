#include "engine/convert/gray.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "core/depth.hpp"
#include "core/orientation.hpp"
#include "engine/convert/archive_output.hpp"
#include "engine/convert/slicing.hpp"
#include "engine/convert/target.hpp"
#include "engine/measure/binnings.hpp"
#include "engine/run/chunks.hpp"
#include "io/array/array_reader.hpp"
#include "io/formats/jpeg/jpeg.hpp"
#include "io/formats/jpeg/trailer.hpp"
#include "io/image/exif.hpp"
#include "io/image/picture.hpp"
#include "io/image/upright.hpp"
#include "io/text.hpp"
#include "io/trailer.hpp"

// This file does the work of `gray` for one job. A FileSink opens the input's reader, which
// slicing.cpp narrows to --slice, and goes through its pages. For each page, target.cpp decides
// what the gray image will be, and run_chunks() moves the pixels from the reader through the
// kernels to the format's writer.
// --dry-run takes the same loop without the pixels, and a file that --in-place need not change
// takes it without a writer. Two kinds of JPEG bypass the loop: one whose luma is copied without
// decoding, and one that the GPU has made gray already.
namespace grayhound::engine {
namespace {

/// What the jobs of one run share.
struct GrayRun {
  const Request& request;
  const Plan& plan;
  Binnings binnings{request};
  EncoderTables encoder_tables = io::jpeg::encoder_tables(request.write);

  /// Whether a file is in the way that the request does not let us replace.
  [[nodiscard]] bool is_in_the_way(const Job& job) const {
    const bool keeps = request.skip_existing || (plan.into_folder && !request.overwrite);
    return keeps && !plan.into_archive &&
           io::status_of(job.output).kind == io::FileStatus::Kind::file;
  }

  [[nodiscard]] bool stays_jpeg(const Job& job) const {
    return &output_format(request, plan, job, io::kJpeg) == &io::kJpeg;
  }

  [[nodiscard]] io::Tones jpeg_tones(const Job& job, const io::ImageInfo& jpeg) const {
    return choose_tones(request, io::kJpeg, jpeg, output_format(request, plan, job, io::kJpeg),
                        request.depth.value_or(DType::u8));
  }

  /// Whether the luma of a JPEG is copied as it is coded. That is also done without --lossless for
  /// a gray JPEG, because encoding it again would only lose quality.
  [[nodiscard]] bool copies_luma(const Job& job, const io::ImageInfo& jpeg) const {
    return request.lossless ||
           (jpeg.channels == 1 && jpeg.metadata.orientation == 1 && !request.write.quality &&
            request.slice.empty() && stays_jpeg(job) && !jpeg_tones(job, jpeg).changes_gray());
  }

  /// What the GPU can make of a JPEG, if anything.
  [[nodiscard]] std::optional<JpegOutput> gpu_output(const Job& job,
                                                     const io::ImageInfo& jpeg) const {
    const io::Tones tones = jpeg_tones(job, jpeg);
    if (copies_luma(job, jpeg) || tones.changes_picture()) return std::nullopt;
    return stays_jpeg(job) && !tones.changes_gray() ? JpegOutput::scan : JpegOutput::pixels;
  }
};

const std::byte* at_depth(DType from, const std::byte* data, const io::ImageInfo& gray,
                          std::size_t pixels, Buffer& scratch) {
  if (from == gray.type) return data;
  convert_depth(from, data, gray.type, scratch.reserve(pixels * gray.pixel_bytes()),
                pixels * gray.channels);
  return scratch.data();
}

/// The counts of 8-bit gray levels, once the tones have changed those levels.
std::vector<std::uint64_t> toned_counts(const io::Tones& tones, const auto& counts,
                                        Buffer& scratch) {
  std::array<std::uint8_t, 256> levels{};
  std::iota(levels.begin(), levels.end(), 0);
  const std::byte* const toned =
      tones.gray(reinterpret_cast<const std::byte*>(levels.data()), levels.size(), 1, scratch);
  std::vector<std::uint64_t> result(counts.size());
  for (std::size_t level = 0; level < std::min(counts.size(), levels.size()); ++level)
    result[std::to_integer<std::size_t>(toned[level])] += counts[level];
  return result;
}

std::uint64_t decodable_pixels(io::Input& input, const io::Format& format) {
  const auto reader = io::open_image(format, input, {.max_pixels = ~std::uint64_t{0}});
  std::uint64_t pixels = 0;
  do {
    io::read_through(*reader);
    pixels += reader->info().pixels();
  } while (reader->next_page());
  return pixels;
}

/// Writes the pages that it is given as the frames of one array.
class StackWriter final : public io::ImageWriter {
 public:
  explicit StackWriter(std::unique_ptr<io::ImageWriter> array) : array_(std::move(array)) {}

  void start(const io::ImageInfo& page) override {
    if (!stack_.stack) {
      stack_ = page;
      stack_.frames = page.pages;
      stack_.stack = true;
      array_->start(stack_);
    } else if (page.width != stack_.width || page.height != stack_.height ||
               page.type != stack_.type || page.channels != stack_.channels) {
      throw FileError(
          "its pages differ in size or type, and make no array; pick one, or write a TIFF");
    }
  }
  void write(const std::byte* from, std::size_t pixels) override { array_->write(from, pixels); }
  void finish() override {
    if (++pages_done_ == stack_.pages) array_->finish();
  }

 private:
  std::unique_ptr<io::ImageWriter> array_;
  io::ImageInfo stack_;
  std::uint64_t pages_done_ = 0;
};

/// Makes one gray file of one input.
class FileSink {
 public:
  FileSink(GrayRun& run, const Job& job, Worker& worker, const io::Format& source_format)
      : run_(run), job_(job), worker_(worker), source_format_(source_format) {}

  Outcome convert(io::Input& input) {
    const bool is_unchanged = request_.in_place && needs_no_change();
    if (is_unchanged && (request_.dry_run || !request_.counts_output))
      outcome_.status = Outcome::Status::skipped;
    if (is_unchanged && request_.dry_run) return std::move(outcome_);

    const auto reader = open_slice(request_, source_format_, input);
    const io::ImageInfo& stored = reader->info();
    if (!is_unchanged && !request_.dry_run) {
      if (&source_format_ == &io::kJpeg && run_.copies_luma(job_, stored))
        return copy_luma(input, stored);
      open_writer(stored);
    }
    do {
      if (!request_.dry_run) convert_page(*reader);
      // Only now has the reader seen what follows the pixels.
      if (writer_) io::require_one_image_in_pipe(input, source_format_, stored);
      if (!is_unchanged) note_losses(target_of(stored));
    } while (takes_every_page(source_format_, stored, format_) && reader->next_page());
    if (writer_) commit(input, stored);
    outcome_.image.is_unchanged = is_unchanged;
    return std::move(outcome_);
  }

  /// Writes a JPEG that the GPU has made gray and upright.
  Outcome write(const DecodedJpeg& jpeg) {
    constexpr std::uint64_t kStripBytes = std::uint64_t{256} << 10U;
    Target target = target_of(jpeg.info);
    target.tones.start(jpeg.info);
    const io::ImageInfo gray = io::upright(target.image);
    memory_.resize(held_by_writer(gray));
    io::Output& output = open_output();
    if (jpeg.kind == JpegOutput::scan) {
      io::jpeg::write_encoded(output, gray, run_.encoder_tables, jpeg.result.output);
    } else {
      const auto* const pixels = reinterpret_cast<const std::byte*>(jpeg.result.output.data());
      writer_ = format_.write(output, request_.write);
      writer_->start(gray);
      const std::uint64_t strip = divide_up(kStripBytes, gray.width) * gray.width;
      for (std::uint64_t first = 0; first < gray.pixels(); first += strip) {
        const std::size_t count = std::min(strip, gray.pixels() - first);
        const std::byte* const toned = target.tones.gray(pixels + first, count, 1, worker_.picture);
        writer_->write(at_depth(DType::u8, toned, gray, count, worker_.scratch), count);
      }
      writer_->finish();
    }
    output.commit();
    note_losses(target);
    count_page(gray);
    // At any depth, the 256 levels fall into the same 256 bins.
    outcome_.tally.counts = toned_counts(target.tones, jpeg.result.counts, worker_.picture);
    return std::move(outcome_);
  }

 private:
  [[nodiscard]] Target target_of(const io::ImageInfo& stored) const {
    return choose_target(request_, job_, source_format_, stored, format_);
  }

  [[nodiscard]] std::uint64_t held_by_writer(const io::ImageInfo& image) const {
    return image.pixels() * format_.held_bytes_per_pixel +
           (image.metadata.orientation != 1 ? image.bytes() : 0);
  }

  /// Whether every page of the file is gray, and no option asks for any other change.
  bool needs_no_change() {
    if (request_.strip || request_.write.quality || request_.write.compression ||
        !request_.slice.empty())
      return false;
    io::Input input = job_.source.open(request_.read);
    const auto reader = open_slice(request_, format_, input);
    const io::ImageInfo& stored = reader->info();
    do {
      memory_.resize(stored.held_bytes);
      const io::SampleCoding coding = io::coding_of(stored);
      const DType type = io::picture_type(stored.type);
      if (request_.depth.value_or(type) != type || stored.channels != coding.used_bands() ||
          (coding.alpha != 0 && request_.alpha.value_or(Alpha::keep) != Alpha::keep))
        return false;
      if (coding.colour_bands() > 1 && (request_.custom_weights || !reader->is_gray_as_colour()))
        return false;
    } while (reader->next_page());
    return true;
  }

  io::Output& open_output(bool streams = false) {
    const Plan& plan = run_.plan;
    const bool has_time = request_.preserve_times && job_.is_plain_file();
    const io::OutputOptions options{
        .streams = streams,
        .in_place = request_.in_place,
        .make_folders = plan.into_folder,
        .replaces = !request_.skip_existing && (!plan.into_folder || request_.overwrite),
        .modified = has_time ? std::optional(job_.status.modified) : std::nullopt,
        .memory = plan.into_archive ? &outcome_.member : nullptr};
    output_ = std::make_unique<io::Output>(job_.output, options);
    return *output_;
  }

  void open_writer(const io::ImageInfo& stored) {
    if (stored.streams && !format_.streams) {
      io::check_dimensions(stored,
                           format_.held_bytes_per_pixel > 0 ? request_.read.max_pixels : ~0UL);
    }
    // A pipe gets pixels as they come only where the input may be endless. An npy header must give
    // the number of frames, so it cannot be sent before they have been counted.
    const bool streams = stored.streams && format_.streams &&
                         (stored.frames || !format_.array || format_.headerless);
    auto writer = format_.write(open_output(streams), request_.write);
    if (format_.array && stored.pages > 1 && takes_every_page(source_format_, stored, format_))
      writer = std::make_unique<StackWriter>(std::move(writer));
    writer_ = io::write_upright(std::move(writer));
  }

  /// Without a writer, it only looks for damage and counts the gray values.
  void convert_page(io::ImageReader& reader) {
    const io::ImageInfo& stored = reader.info();
    const bool whole_rows = writer_ && !format_.streams;
    memory_.resize((writer_ ? held_by_writer(stored) : 0) +
                   working_bytes(reader, whole_rows ? stored.width : 1, 0));
    reader.start();
    const Target target = target_of(stored);
    const GraySpec& spec = target.spec;
    const io::ImageInfo& gray = target.image;
    const Binning* const binning = request_.counts_output ? &run_.binnings.of(gray.type) : nullptr;
    const Reduction counting{.spec = {gray.type}, .channels = gray.channels, .binning = binning};
    // Without a writer, the values that are counted are those that the file keeps.
    io::Tones tones = writer_ ? target.tones : io::Tones{};
    tones.start(stored);
    Chunks chunks = chunks_of(reader);
    if (gray.frames) chunks.items = stored.pixels() * *gray.frames;
    if (whole_rows) chunks.granule = stored.width;
    chunks.compute = [&](Worker& own, Backend& backend, const Chunk& chunk) {
      const std::size_t count = chunk.count;
      const std::byte* data = chunk.data;
      if (is_sample_type(spec.type)) {
        data = tones.picture(stored, data, count, own.picture);
        if (spec.channels != spec.out_channels()) data = backend.gray(spec, data, count);
        data = tones.gray(data, count, spec.out_channels(), own.picture);
      } else if (spec.channels > 1) {
        data = io::integer_gray(stored, spec.weights, data, count, own.picture);
      }
      data = at_depth(spec.type, data, gray, count, own.scratch);
      if (binning != nullptr) backend.reduce(counting, data, count, {});
      return data;
    };
    if (writer_) {
      note_losses(target);
      writer_->start(gray);
      chunks.write = [&](const std::byte* data, std::size_t count) { writer_->write(data, count); };
    }
    Tally tally = run_chunks(worker_, chunks);
    reader.finish();
    if (writer_) writer_->finish();
    // The counts of alpha follow those of the gray, and are not wanted.
    if (binning != nullptr) tally.counts.resize(binning->slots());
    outcome_.tally += tally;
    count_page(gray);
  }

  Outcome copy_luma(io::Input& input, const io::ImageInfo& header) {
    io::Metadata metadata = target_of(header).image.metadata;
    metadata.pins_orientation = true;
    if (request_.strip && metadata.orientation != 1)
      metadata.exif = io::Exif::of_orientation(metadata.orientation);
    io::Output& output = open_output();
    const io::ImageInfo whole =
        io::jpeg::drop_chroma(input.contents(), output, metadata.upright(), request_.read,
                              [&](std::uint64_t bytes) { memory_.resize(bytes); });
    io::require_one_image_in_pipe(input, io::kJpeg, whole);
    note_losses(target_of(whole));
    if (request_.counts_output) {
      convert_page(*io::jpeg::read_luma(input));
    } else {
      count_page(header);
    }
    commit(input, whole);
    return std::move(outcome_);
  }

  /// The outcome describes the first page, upright.
  void count_page(const io::ImageInfo& gray) {
    pixels_ += gray.pixels();
    if (!outcome_.image.format.empty()) return;
    outcome_.image = {std::string(format_.name), gray.width, gray.height, gray.type};
    if (is_transposed(gray.metadata.orientation))
      std::swap(outcome_.image.width, outcome_.image.height);
  }

  /// Each loss gets one note, however many pages it concerns. Throws FileError if an original would
  /// lose more than its colours.
  void note_losses(const Target& target) {
    std::vector<std::string> lost;
    for (const auto& [kind, text] : target.image.losses) {
      if (request_.strip && kind == io::Loss::metadata) continue;
      if (std::ranges::count(outcome_.notes, text) == 0) outcome_.notes.push_back(text);
      if (kind != io::Loss::colour) lost.push_back(text);
    }
    if (request_.in_place && !request_.allow_loss && !lost.empty()) {
      throw FileError(fmt::format("--in-place would lose data ({}); use -o, or --allow-loss",
                                  io::joined(lost, "; ")));
    }
  }

  /// An original is replaced only by a file that can be decoded to its end.
  void require_readable(io::Input written) const try {
    if (format_.array) {
      // An array needs no decoding, and its reader compares its size with its header.
      const io::ArrayReader array(written, {}, true);
    } else if (decodable_pixels(written, format_) != pixels_) {
      throw FileError("it lacks pixels");
    }
    written.verify();
  } catch (const FileError& error) {
    throw FileError(fmt::format("its gray version does not read back, so it is not replaced: {}",
                                error.what()));
  }

  void commit(io::Input& input, const io::ImageInfo& stored) {
    if (!stored.frames && !format_.array && !input.peek(1).empty()) {
      if (input.is_stream()) io::refuse_several_images();
      outcome_.notes.emplace_back(io::kUnreadPages);
    }
    if (&source_format_ == &io::kJpeg && carries_trailer(request_))
      io::jpeg::append_trailer(io::FileView(input), stored, *output_);
    if (request_.in_place) require_readable(output_->read_back());
    input.finish();
    output_->commit();
  }

  GrayRun& run_;
  const Request& request_ = run_.request;
  const Job& job_;
  Worker& worker_;
  const io::Format& source_format_;
  const io::Format& format_ = output_format(request_, run_.plan, job_, source_format_);
  MemoryBudget::Lease memory_{worker_.runtime.budget};
  Outcome outcome_;
  std::unique_ptr<io::Output> output_;
  std::unique_ptr<io::ImageWriter> writer_;
  std::uint64_t pixels_ = 0;  ///< The total of the pages so far.
};

Outcome process(GrayRun& run, const Job& job, Worker& worker) {
  const Request& request = run.request;
  if (run.is_in_the_way(job)) {
    if (!request.skip_existing)
      throw io::OutputError(job.output,
                            "exists; --overwrite replaces it, and --skip-existing keeps it");
    if (!request.dry_run) io::PartFile::remove_stale(job.output);
    return {.status = Outcome::Status::skipped};
  }
  if (job.is_copied) return request.dry_run ? Outcome{} : ArchiveOutput::prepare_copy(job);
  io::ReadOptions opening = request.read;
  opening.header_only = request.dry_run;
  return with_input(job, opening, [&](io::Input& input) {
    if (request.in_place && input.source().decompresses())
      throw FileError("--in-place does not change a compressed file; use -o");
    return FileSink(run, job, worker, io::identify(input, request.read)).convert(input);
  });
}

/// With --skip-existing, an output that another process is writing counts as one that exists.
Outcome skipping_contested(const Request& request, const auto& work) try {
  return work();
} catch (const io::ContestedOutput&) {
  if (!request.skip_existing) throw;
  return {.status = Outcome::Status::skipped};
}

}  // namespace

Operation gray_operation(const Request& request, const Plan& plan) {
  const auto run = std::make_shared<GrayRun>(request, plan);
  Operation operation;
  operation.uses_kernels = !request.dry_run;
  operation.process = [run](const Job& job, Worker& worker) {
    return skipping_contested(run->request, [&] { return process(*run, job, worker); });
  };
  // An original is replaced only after libjpeg has found it whole, so the GPU does not decode it.
  // Nor can the GPU crop.
  if (request.in_place || request.lossless || !request.slice.empty()) return operation;
  operation.jpeg = {
      .request = {request.weights(), request.counts_output ? 1 : 0, run->encoder_tables},
      .reads = [run](const Job& job) { return !run->is_in_the_way(job); },
      .output = [run](const Job& job,
                      const io::ImageInfo& jpeg) { return run->gpu_output(job, jpeg); },
      .finish =
          [run](const Job& job, Worker& worker, const DecodedJpeg& jpeg) {
            return skipping_contested(
                run->request, [&] { return FileSink(*run, job, worker, io::kJpeg).write(jpeg); });
          },
  };
  return operation;
}

Operation skipping_operation() {
  return {
      .process = [](const Job&, Worker&) { return Outcome{.status = Outcome::Status::skipped}; },
      .uses_kernels = false};
}

}  // namespace grayhound::engine
