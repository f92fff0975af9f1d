#include "engine/convert/gray.hpp"

#include "engine/convert/archive_output.hpp"
#include "engine/convert/file_sink.hpp"
#include "io/formats/jpeg/jpeg.hpp"

namespace grayhound::engine {
namespace {

/// Whether a PNG's or a TIFF's gray is that of its colours alone, and is written as it is stored.
bool needs_only_gray(const Conversion& conversion, const io::ImageInfo& stored) {
  const Target target = choose_target(conversion, stored, {});
  return target.route.kind == Route::Kind::picture && !target.needs_survey &&
         !target.marking.is_needed && (!stored.has_alpha() || target.spec.alpha == Alpha::drop) &&
         stored.metadata.orientation == 1 && conversion.job.page_files == 0;
}

/// What the GPU can make of a plain picture, if anything.
std::optional<ImageOutput> gpu_output(const Conversion& conversion, const io::ImageInfo& stored) {
  const io::Tones tones =
      choose_tones(conversion, stored, conversion.request.depth.value_or(DType::u8));
  const bool is_jpeg = &conversion.source_format == &io::kJpeg;
  if ((is_jpeg ? copies_luma(conversion, stored) : !needs_only_gray(conversion, stored)) ||
      tones.changes_picture())
    return std::nullopt;
  // The tone curve comes before a resize.
  if (tones.changes_gray() && !conversion.request.framing.empty()) return std::nullopt;
  return &conversion.format == &io::kJpeg && !tones.changes_gray() ? ImageOutput::scan
                                                                   : ImageOutput::pixels;
}

/// The encoders that hold whole pictures take many times as long as any decoder, and so does zlib.
bool encodes_slowly(const Request& request, const Plan& plan) {
  const io::Format* const format = requested_format(request, plan.into_folder);
  return (format != nullptr && format->held_bytes_per_pixel > 0) || request.write.compression > 1;
}

Outcome process(GrayRun& run, const Job& job, Worker& worker) {
  const Request& request = run.request;
  if (job.page_files == 0 && !run.only_counts && run.skips(job.output))
    return {.status = Outcome::Status::skipped};
  if (job.is_copied) return request.dry_run ? Outcome{} : ArchiveOutput::prepare_copy(job);
  io::ReadOptions opening = request.read;
  opening.header_only = request.dry_run;
  opening.decoded = worker.decoded;
  return with_input(job, opening, [&](io::Input& input) {
    if (request.in_place && input.source().decompresses())
      throw FileError("--in-place does not change a compressed file; use -o");
    return convert_file(run, job, worker, input);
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

Operation gray_operation(const Request& request, const Plan& plan, Binnings& binnings) {
  const auto run = std::make_shared<GrayRun>(request, plan, binnings, false,
                                             io::jpeg::encoder_tables(request.write));
  Operation operation;
  operation.uses_kernels = !request.dry_run;
  operation.process = [run](const Job& job, Worker& worker) {
    return skipping_contested(run->request, [&] { return process(*run, job, worker); });
  };
  // An original is replaced only after the CPU has found it whole, so the GPU does not decode it.
  // Nor can the GPU take a slice, or change the contrast.
  if (request.in_place || request.lossless || !request.slice.empty() ||
      request.contrast.changes_values())
    return operation;
  operation.batch = {
      .request = {request.weights(), request.counts_output ? 1 : 0, run->encoder_tables},
      .may_pay = !encodes_slowly(request, plan),
      .reads = [run](const Job& job) { return !run->is_in_the_way(job.output); },
      .output =
          [run](const Job& job, const io::IndexedImage& image) {
            return gpu_output({run->request, run->plan, job, *image.format}, image.info);
          },
      .finish =
          [run](const Job& job, Worker& worker, const DecodedImage& image) {
            return skipping_contested(run->request,
                                      [&] { return write_decoded(*run, job, worker, image); });
          },
  };
  return operation;
}

Operation recounting_operation(const Request& request, const Plan& plan, Binnings& binnings,
                               const std::vector<bool>& is_counted) {
  const auto run = std::make_shared<GrayRun>(request, plan, binnings, true);
  return {.process = [run, &is_counted](const Job& job, Worker& worker) {
    const bool is_wanted = is_counted[&job - run->plan.jobs.data()] && !job.is_copied;
    return is_wanted ? process(*run, job, worker) : Outcome{};
  }};
}

Operation skipping_operation() {
  return {
      .process = [](const Job&, Worker&) { return Outcome{.status = Outcome::Status::skipped}; },
      .uses_kernels = false};
}

}  // namespace grayhound::engine
