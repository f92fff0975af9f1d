#include "engine/convert/file_sink.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>

#include "core/orientation.hpp"
#include "engine/convert/in_place.hpp"
#include "engine/convert/page_files.hpp"
#include "engine/convert/pixel_map.hpp"
#include "engine/convert/slicing.hpp"
#include "engine/convert/stack_writer.hpp"
#include "engine/convert/survey.hpp"
#include "engine/run/chunks.hpp"
#include "io/formats/jpeg/jpeg.hpp"
#include "io/formats/jpeg/trailer.hpp"
#include "io/image/exif.hpp"
#include "io/image/picture.hpp"
#include "io/image/upright.hpp"
#include "io/text.hpp"
#include "io/trailer.hpp"

// This file does the work of `gray` for one job. A FileSink opens the input's reader, which
// slicing.cpp narrows to --slice, and goes through its pages. For each page, target.cpp decides
// what the gray image will be, with the help of survey.cpp if that depends on the values. Then
// run_chunks() moves the pixels from the reader through a PixelMap to the format's writer.
// --dry-run takes the same loop without the pixels, and a file that --in-place need not change
// takes it without a writer. Two kinds of file bypass the loop: a JPEG whose luma is copied
// without decoding, and a picture that the GPU has made gray already.
namespace grayhound::engine {
namespace {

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

/// Gives counts of 8-bit levels the extremes that those levels have as floats.
void include_levels(Tally& tally) {
  for (std::size_t level = 0; level < std::min<std::size_t>(tally.counts.size(), 256); ++level) {
    const float value = static_cast<float>(level) / 255;
    if (tally.counts[level] > 0) tally.reserve_moments(1)->include(value, value);
  }
}

class FileSink {
 public:
  FileSink(GrayRun& run, const Job& job, Worker& worker, const io::Format& source_format)
      : run_(run), job_(job), worker_(worker), source_format_(source_format) {}

  Outcome convert(io::Input& given) {
    is_unchanged_ = request_.in_place && needs_no_change(conversion_, memory_);
    if (is_unchanged_ && (request_.dry_run || !request_.counts_output))
      outcome_.status = Outcome::Status::skipped;
    if (is_unchanged_ && request_.dry_run) return std::move(outcome_);

    rereading_ = std::make_unique<Rereading>(job_, request_.read, given);
    std::optional<io::Input> copy;
    // An image's header can be long, so its pipe is copied before any of that is read.
    if (rereading_->needs_copy() && !source_format_.array && request_.contrast.changes_values())
      given.make_seekable();
    auto reader = open_slice(request_, source_format_, given);
    found_.window = io::coding_of(reader->info()).window;
    if (must_copy_array(reader->info()))
      reader = open_slice(request_, source_format_, copy.emplace(rereading_->open()));
    io::Input& input = copy ? *copy : given;
    const io::ImageInfo& stored = reader->info();

    if (!is_unchanged_ && !run_.only_counts && !open_files(stored)) return std::move(outcome_);
    if (writes() && &source_format_ == &io::kJpeg && copies_luma(conversion_, stored))
      return copy_luma(input, stored);
    if (writes() && page_files_ == 0) open_writer(stored, job_.output, outcome_.member);
    do {
      if (!request_.dry_run) convert_page(*reader);
      // Only now has the reader seen what follows the pixels.
      if (writes()) io::require_one_image_in_pipe(input, source_format_, stored);
      if (!is_unchanged_) note_losses(target_of(stored));
    } while (conversion_.takes_every_page(stored) && reader->next_page());
    if (copy) given.finish();
    if (writes()) commit(input, stored);
    outcome_.image.is_unchanged = is_unchanged_;
    return std::move(outcome_);
  }

  Outcome write(const DecodedImage& image) {
    constexpr std::uint64_t kStripBytes = std::uint64_t{256} << 10U;
    Target target = target_of(image.info);
    target.tones.start(image.info);
    const io::ImageInfo gray = io::upright(target.image);
    memory_.resize(held_by_writer(gray));
    io::Output& output = open_output(job_.output, outcome_.member);
    if (image.kind == ImageOutput::scan) {
      io::jpeg::write_encoded(output, gray, run_.encoder_tables, image.result.output);
    } else {
      const auto* const pixels = reinterpret_cast<const std::byte*>(image.result.output.data());
      writer_ = format_.write(output, request_.write);
      writer_->start(gray);
      const std::uint64_t strip = divide_up(kStripBytes, gray.width) * gray.width;
      for (std::uint64_t first = 0; first < gray.pixels(); first += strip) {
        const std::size_t count = std::min(strip, gray.pixels() - first);
        const std::byte* const toned = target.tones.gray(pixels + first, count, 1, worker_.picture);
        writer_->write(at_depth(DType::u8, toned, gray.type, count, worker_.scratch), count);
      }
      writer_->finish();
    }
    output.commit();
    note_losses(target);
    count_page(gray);
    // At any depth, the 256 levels fall into the same 256 bins.
    outcome_.tally.counts = toned_counts(target.tones, image.result.counts, worker_.picture);
    outcome_.tally.origin.add(gray.type);
    if (gray.type == DType::f32) include_levels(outcome_.tally);
    return std::move(outcome_);
  }

 private:
  [[nodiscard]] bool writes() const {
    return !is_unchanged_ && !request_.dry_run && !run_.only_counts;
  }

  [[nodiscard]] Target target_of(const io::ImageInfo& stored) const {
    return choose_target(conversion_, stored, found_);
  }

  [[nodiscard]] std::uint64_t held_by_writer(const io::ImageInfo& image) const {
    return image.pixels() * format_.held_bytes_per_pixel +
           (image.metadata.orientation != 1 ? image.bytes() : 0);
  }

  /// Whether an array comes through a pipe, and is to be read twice or to have its frames counted.
  /// Any other is converted as it comes, and may be endless.
  [[nodiscard]] bool must_copy_array(const io::ImageInfo& stored) const {
    if (!rereading_->needs_copy() || !source_format_.array) return false;
    return (request_.all_pages && !format_.array && !stored.frames) ||
           (!request_.dry_run && target_of(stored).needs_survey);
  }

  /// Finds out whether there are numbered files, and which of them exist. Returns false if all do.
  bool open_files(const io::ImageInfo& stored) {
    page_files_ = page_files_of(conversion_, stored);
    if (job_.is_plain_file() && page_files_ != job_.page_files)
      throw FileError("its number of pages has changed since the outputs were planned");
    for (std::uint64_t page = 0; page < page_files_; ++page) {
      is_skipped_.push_back(run_.skips(page_file_name(job_.output, page, page_files_)));
    }
    const bool skips_all = page_files_ > 0 && std::ranges::count(is_skipped_, false) == 0;
    if (skips_all) outcome_.status = Outcome::Status::skipped;
    if (!skips_all && !request_.dry_run) return true;
    for (const bool is_skipped : is_skipped_)
      add_page_file(outcome_, {.is_skipped = is_skipped}, {});
    return !skips_all;
  }

  io::Output& open_output(const std::string& path, io::ByteVector& member, bool streams = false) {
    const Plan& plan = run_.plan;
    const bool has_time = request_.preserve_times && job_.is_plain_file();
    const io::OutputOptions options{
        .streams = streams,
        .in_place = request_.in_place,
        .make_folders = plan.into_folder,
        .replaces = !request_.skip_existing && (!plan.into_folder || request_.overwrite),
        .modified = has_time ? std::optional(job_.status.modified) : std::nullopt,
        .memory = plan.into_archive ? &member : nullptr};
    output_ = std::make_unique<io::Output>(path, options);
    return *output_;
  }

  void open_writer(const io::ImageInfo& stored, const std::string& path, io::ByteVector& member) {
    if (stored.streams && !format_.streams && request_.framing.empty()) {
      io::check_dimensions(stored,
                           format_.held_bytes_per_pixel > 0 ? request_.read.max_pixels : ~0UL);
    }
    // A pipe gets pixels as they come only where the input may be endless. An npy header must give
    // the number of frames, so it cannot be sent before they have been counted.
    const bool streams = stored.streams && format_.streams &&
                         (stored.frames || !format_.array || format_.headerless);
    auto writer = format_.write(open_output(path, member, streams), request_.write);
    if (format_.array && stored.pages > 1 && conversion_.takes_every_page(stored))
      writer = std::make_unique<StackWriter>(std::move(writer));
    writer_ = io::write_upright(std::move(writer));
  }

  /// Gives the page's target, after a survey of the file if that is the first page to need one.
  Target surveyed_target(const io::ImageInfo& stored, std::uint64_t held_bytes) {
    Target target = target_of(stored);
    if (!target.needs_survey || std::exchange(is_surveyed_, true)) return target;
    survey(conversion_, *rereading_, worker_, memory_, found_);
    memory_.resize(held_bytes);
    return target_of(stored);
  }

  [[nodiscard]] std::uint64_t held_for_page(const io::ImageReader& reader, bool has_writer) const {
    const io::ImageInfo& stored = reader.info();
    if (request_.framing.empty()) {
      return (has_writer ? held_by_writer(stored) : 0) +
             working_bytes(reader, has_writer && !format_.streams ? stored.width : 1, 0);
    }
    const Target target = target_of(stored);
    return (has_writer ? held_by_writer(target.image) : 0) + held_by_resize(target) +
           working_bytes(reader, std::max(stored.width, target.image.width), 0);
  }

  /// Without a writer, it only looks for damage and counts the gray values.
  void convert_page(io::ImageReader& reader) {
    const io::ImageInfo& stored = reader.info();
    const bool has_writer = writer_ || page_files_ > 0;
    const bool whole_rows = has_writer && !format_.streams;
    const std::uint64_t held_bytes = held_for_page(reader, has_writer);
    memory_.resize(held_bytes);
    // A decoder of whole images allocates when it starts, so the survey's own should be gone by
    // then. But it may also correct its header.
    if (stored.held_bytes > 0) surveyed_target(stored, held_bytes);
    reader.start();
    Target target = surveyed_target(stored, held_bytes);
    // Without a writer, the values that are counted are those that the file keeps.
    if (is_unchanged_ || (writes() && !has_writer)) target.tones = {};
    const io::ImageInfo& gray = target.image;
    PixelMap map(request_, stored, target);
    Chunks chunks = map.chunks(reader, worker_);
    if (whole_rows) chunks.granule = gray.width;
    if (has_writer) note_losses(target);
    if (writer_) writer_->start(gray);

    // Frames go through together, unless each has a file or a threshold of its own.
    const bool is_by_frame = page_files_ > 0 || !found_.thresholds.empty();
    const std::uint64_t runs = is_by_frame ? gray.frames.value_or(1) : 1;
    if (gray.frames) chunks.items = gray.pixels() * (is_by_frame ? 1 : *gray.frames);
    for (std::uint64_t frame = 0; frame < runs; ++frame, ++runs_done_) {
      chunks.first = frame * gray.pixels();
      if (!found_.thresholds.empty()) {
        if (runs_done_ >= found_.thresholds.size())
          throw FileError("the file changed between its readings");
        map.set_threshold(found_.thresholds[runs_done_]);
      }
      if (page_files_ > 0) {
        write_page_file(chunks, map, stored, gray);
      } else {
        outcome_.tally += run(chunks, map, gray);
      }
    }
    reader.finish();
    if (writer_) writer_->finish();
    count_page(gray);
  }

  /// Hands the pixels to the writer, if there is one, and gives their counts for --hist.
  Tally run(Chunks chunks, const PixelMap& map, const io::ImageInfo& gray) {
    const Binning* const binning = request_.counts_output ? &run_.binnings.of(gray.type) : nullptr;
    // The extremes show whether the bins hold all values.
    const Reduction counting{
        .spec = {gray.type},
        .channels = gray.channels,
        .sums = is_narrow_integer(gray.type) ? Reduction::Sums::none : Reduction::Sums::moments,
        .binning = binning};
    std::atomic<std::uint64_t> left_out = 0;
    chunks.compute = [&](Worker& own, Backend& backend, const Chunk& chunk) {
      const Plane plane = map.pixels({chunk.data, chunk.count}, own, backend);
      if (binning == nullptr) return plane.values.data;
      const auto [data, count] = present_values(plane, gray.pixel_bytes(), own.kept);
      if (count > 0) backend.reduce(counting, data, count, {});
      left_out += plane.missing;
      return plane.values.data;
    };
    if (writer_)
      chunks.write = [&](const std::byte* data, std::size_t count) { writer_->write(data, count); };
    Tally tally = run_chunks(worker_, chunks);
    if (binning == nullptr) return {};
    // The results for alpha follow those for the gray, and are not wanted.
    tally.counts.resize(binning->slots());
    tally.moments.resize(std::min<std::size_t>(tally.moments.size(), 1));
    tally.origin.add(gray.type);
    tally.left_out = left_out;
    return tally;
  }

  /// Returns false if --skip-existing leaves one numbered file to another process that writes it.
  /// The job goes on, because that process may have skipped the files that this one has made.
  bool unless_contested(const auto& action) const try {
    action();
    return true;
  } catch (const io::ContestedOutput&) {
    if (!request_.skip_existing) throw;
    return false;
  }

  /// A page whose file exists is read all the same, because the next one may follow it in a stream.
  void write_page_file(const Chunks& chunks, const PixelMap& map, const io::ImageInfo& stored,
                       io::ImageInfo gray) {
    if (runs_done_ >= page_files_) throw FileError("it has more pages than its header says");
    const std::string path = page_file_name(job_.output, runs_done_, page_files_);
    const bool is_new =
        !run_.plan.into_archive && io::status_of(path).kind == io::FileStatus::Kind::missing;
    io::ByteVector member;
    gray.frames = gray.pages = 1;
    if (is_skipped_[runs_done_] || !unless_contested([&] { open_writer(stored, path, member); })) {
      run(chunks, map, gray);
      return add_page_file(outcome_, {.is_skipped = true}, {});
    }
    writer_->start(gray);
    const Tally tally = run(chunks, map, gray);
    writer_->finish();
    writer_.reset();
    if (!unless_contested([&] { std::exchange(output_, nullptr)->commit(); }))
      return add_page_file(outcome_, {.is_skipped = true}, {});
    outcome_.tally += tally;
    if (is_new) created_.add(path);
    const GrayImage image = upright_image(gray);
    add_page_file(outcome_, {image.width, image.height, member.size(), gray.type}, member);
  }

  Outcome copy_luma(io::Input& input, const io::ImageInfo& header) {
    io::Metadata metadata = target_of(header).image.metadata;
    metadata.pins_orientation = true;
    if (request_.strip && metadata.orientation != 1)
      metadata.exif = io::Exif::of_orientation(metadata.orientation);
    io::Output& output = open_output(job_.output, outcome_.member);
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

  [[nodiscard]] GrayImage upright_image(const io::ImageInfo& gray) const {
    GrayImage image{std::string(format_.name), gray.width, gray.height, gray.type,
                    gray.has_alpha()};
    if (is_transposed(gray.metadata.orientation)) std::swap(image.width, image.height);
    return image;
  }

  /// The outcome describes the first page.
  void count_page(const io::ImageInfo& gray) {
    pixels_ += gray.pixels();
    if (outcome_.image.format.empty()) outcome_.image = upright_image(gray);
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

  void commit(io::Input& input, const io::ImageInfo& stored) {
    if (!stored.frames && !format_.array && !input.peek(1).empty()) {
      if (input.is_stream()) io::refuse_several_images();
      outcome_.notes.push_back(fmt::format("{}{}", io::kUnreadPages, kAllPagesHint));
    }
    if (&source_format_ == &io::kJpeg && carries_trailer(request_))
      io::jpeg::append_trailer(io::FileView(input), stored, *output_);
    if (request_.in_place) require_readable(format_, output_->read_back(), pixels_);
    input.finish();
    if (output_) output_->commit();
    created_.keep();
  }

  GrayRun& run_;
  const Request& request_ = run_.request;
  const Job& job_;
  Worker& worker_;
  const io::Format& source_format_;
  Conversion conversion_{request_, run_.plan, job_, source_format_};
  const io::Format& format_ = conversion_.format;
  MemoryBudget::Lease memory_{worker_.runtime.budget};
  Outcome outcome_;
  bool is_unchanged_ = false;
  std::unique_ptr<Rereading> rereading_;
  Findings found_;
  bool is_surveyed_ = false;
  std::unique_ptr<io::Output> output_;
  std::unique_ptr<io::ImageWriter> writer_;
  std::uint64_t pixels_ = 0;  ///< The total of the pages so far.
  std::uint64_t runs_done_ = 0;

  std::uint64_t page_files_ = 0;
  std::vector<bool> is_skipped_;  ///< This has an entry for each numbered file.
  CreatedFiles created_;
};

}  // namespace

bool GrayRun::is_in_the_way(const std::string& output) const {
  const bool keeps = request.skip_existing || (plan.into_folder && !request.overwrite);
  return keeps && !plan.into_archive && io::status_of(output).kind == io::FileStatus::Kind::file;
}

bool GrayRun::skips(const std::string& output) const {
  if (!is_in_the_way(output)) return false;
  if (!request.skip_existing)
    throw io::OutputError(output, "exists; --overwrite replaces it, and --skip-existing keeps it");
  if (!request.dry_run) io::PartFile::remove_stale(output);
  return true;
}

bool copies_luma(const Conversion& conversion, const io::ImageInfo& jpeg) {
  const Request& request = conversion.request;
  return request.lossless ||
         (jpeg.channels == 1 && jpeg.metadata.orientation == 1 && !request.write.quality &&
          request.slice.empty() && !request.contrast.changes_values() &&
          !frame_for(request.framing, jpeg, request.read) && &conversion.format == &io::kJpeg &&
          !choose_tones(conversion, jpeg, DType::u8).changes_gray());
}

Outcome convert_file(GrayRun& run, const Job& job, Worker& worker, io::Input& input) {
  return FileSink(run, job, worker, io::identify(input, run.request.read)).convert(input);
}

Outcome write_decoded(GrayRun& run, const Job& job, Worker& worker, const DecodedImage& image) {
  return FileSink(run, job, worker, image.format).write(image);
}

}  // namespace grayhound::engine
