#include "engine/convert/gray.hpp"

#include "engine/convert/archive_output.hpp"

namespace grayhound::engine {
namespace {

/// Whether a file is in the way that the request does not let us replace.
bool is_in_the_way(const Request& request, const Plan& plan, const Job& job) {
  if (plan.into_archive) return false;
  const bool keeps = request.skip_existing || (plan.into_folder && !request.overwrite);
  return keeps && io::status_of(job.output).kind == io::FileStatus::Kind::file;
}

Outcome process(const Request& request, const Plan& plan, Converter& converter, const Job& job,
                Worker& worker) {
  if (is_in_the_way(request, plan, job)) {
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
    return request.dry_run ? converter.dry_run(job, input, worker)
                           : converter.convert(job, input, worker);
  });
}

/// With --skip-existing, an output that another process has taken on is as good as there.
Outcome skipping_contested(const Request& request, const auto& work) try {
  return work();
} catch (const io::ContestedOutput&) {
  if (!request.skip_existing) throw;
  return {.status = Outcome::Status::skipped};
}

}  // namespace

Operation skipping_operation() {
  return {
      .process = [](const Job&, Worker&) { return Outcome{.status = Outcome::Status::skipped}; },
      .uses_kernels = false};
}

Operation gray_operation(const Request& request, const Plan& plan, Converter& converter) {
  Operation operation;
  operation.uses_kernels = !request.dry_run;
  operation.process = [&](const Job& job, Worker& worker) {
    return skipping_contested(request,
                              [&] { return process(request, plan, converter, job, worker); });
  };
  // Only libjpeg's verdict may cost a file its original.
  if (request.in_place || request.lossless) return operation;
  operation.jpeg = {
      .request = {request.weights(), request.counts_output ? 1 : 0, converter.encoder_tables()},
      .reads = [&](const Job& job) { return !is_in_the_way(request, plan, job); },
      .output = [&](const Job& job,
                    const io::ImageInfo& info) { return converter.gpu_output(job, info); },
      .finish =
          [&](const Job& job, Worker& worker, const DecodedJpeg& jpeg) {
            return skipping_contested(request, [&] { return converter.finish(job, worker, jpeg); });
          },
  };
  return operation;
}

}  // namespace grayhound::engine
