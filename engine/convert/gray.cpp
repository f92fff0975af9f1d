#include "engine/convert/gray.hpp"

#include "engine/convert/archive_output.hpp"
#include "engine/convert/file_sink.hpp"
#include "io/formats/jpeg/jpeg.hpp"

namespace grayhound::engine {
namespace {

/// What the GPU can make of a JPEG, if anything.
std::optional<JpegOutput> gpu_output(const Conversion& conversion, const io::ImageInfo& jpeg) {
  const io::Tones tones =
      choose_tones(conversion, jpeg, conversion.request.depth.value_or(DType::u8));
  if (copies_luma(conversion, jpeg) || tones.changes_picture()) return std::nullopt;
  // The tone curve comes before a resize.
  if (tones.changes_gray() && !conversion.request.framing.empty()) return std::nullopt;
  return &conversion.format == &io::kJpeg && !tones.changes_gray() ? JpegOutput::scan
                                                                   : JpegOutput::pixels;
}

Outcome process(GrayRun& run, const Job& job, Worker& worker) {
  const Request& request = run.request;
  if (job.page_files == 0 && !run.only_counts && run.skips(job.output))
    return {.status = Outcome::Status::skipped};
  if (job.is_copied) return request.dry_run ? Outcome{} : ArchiveOutput::prepare_copy(job);
  io::ReadOptions opening = request.read;
  opening.header_only = request.dry_run;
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
  operation.jpeg = {
      .request = {request.weights(), request.counts_output ? 1 : 0, run->encoder_tables},
      .reads = [run](const Job& job) { return !run->is_in_the_way(job.output); },
      .output =
          [run](const Job& job, const io::ImageInfo& jpeg) {
            return gpu_output({run->request, run->plan, job, io::kJpeg}, jpeg);
          },
      .finish =
          [run](const Job& job, Worker& worker, const DecodedJpeg& jpeg) {
            return skipping_contested(run->request,
                                      [&] { return write_decoded(*run, job, worker, jpeg); });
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
