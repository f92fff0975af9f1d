#include "engine/devices/device_choice.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cpu/sliced_histogram.hpp"
#include "gpu/gpu.hpp"
#include "io/text.hpp"

namespace grayhound::engine {
namespace {

/// By its name, or where that says nothing, by a look inside.
bool looks_like_jpeg(const Request& request, const Job& job) try {
  if (!job.is_plain_file() || job.is_copied || request.read.selects_elements()) return false;
  if (const io::Format* const format = presumed_format(request, job)) return format->decodes_on_gpu;
  io::Input input = job.source.open(request.read);
  return io::identify(input, request.read).decodes_on_gpu;
} catch (const FileError&) {
  return false;
}

std::optional<JpegJobs> find_jpegs(const Context& context, std::span<const Assignment> jobs,
                                   unsigned workers, bool required) {
  JpegJobs found;
  double work = 0;
  std::size_t count = 0;
  for (const Assignment& assignment : jobs) {
    const Job& job = context.plan.jobs[assignment.job];
    found.by_index.push_back(looks_like_jpeg(context.request, job));
    if (!found.by_index.back()) continue;
    work += JpegRates::work_of(job.status.size);
    ++count;
  }
  if (count == 0) return std::nullopt;
  // A core decodes a whole file.
  const auto cores = static_cast<unsigned>(std::min<std::size_t>(workers, count));
  if (!required)
    found.rates.emplace(expected_jpeg_speeds(context.request.command, cores), cores, work);
  return found;
}

Estimate estimate_arrays(const Context& context, std::span<const Assignment> jobs,
                         unsigned workers) {
  const Request& request = context.request;
  if (request.command == Command::gray || request.arrays_are_images()) return {};
  std::uint64_t bytes = 0;
  for (const Assignment& assignment : jobs) {
    const Job& job = context.plan.jobs[assignment.job];
    // If the GPU fails, the CPU must be able to read the input again.
    if (job.status.kind == io::FileStatus::Kind::other) return {};
    const io::Format* const format = presumed_format(request, job);
    if (format != nullptr && format->array) bytes += job.status.size / assignment.part.count;
  }
  return estimate_arrays(request.command, workers, bytes, cpu::can_count_sliced());
}

}  // namespace

std::optional<JpegJobs> choose_device(const Context& context, const Operation& operation,
                                      std::span<const Assignment> jobs, unsigned workers,
                                      std::uint64_t memory) {
  using Kind = DeviceChoice::Kind;
  if (!operation.uses_kernels) return std::nullopt;
  const DeviceChoice choice = context.request.device.value_or(DeviceChoice{});
  const bool required = choice.kind == Kind::gpu;
  const auto explain = [&](std::string_view device, std::string_view reason) {
    context.accelerator.explain(
        fmt::format("using {} ({}): {}", device, io::counted(workers, "thread"), reason));
  };
  if (choice.kind == Kind::cpu || (!required && !gpu::may_be_present())) {
    explain("the CPU", choice.kind == Kind::cpu ? "as asked"
                       : gpu::is_built()        ? "there is no GPU"
                                                : "this build has no GPU support");
    return std::nullopt;
  }

  auto jpegs = operation.jpeg ? find_jpegs(context, jobs, workers, required) : std::nullopt;
  const Estimate arrays = estimate_arrays(context, jobs, workers);
  // Each worker may hold a batch, and the others keep the GPU busy meanwhile.
  const unsigned batches = workers + 8;
  Accelerator::Setup setup{.required = required,
                           .device = choice.index,
                           .for_kernels = required || arrays.gpu_pays(),
                           .batches = {batches, memory / batches},
                           .workers = workers};
  if (context.local_rank) setup.local_rank = context.local_rank->index;
  if (jpegs && operation.jpeg) setup.jpeg = operation.jpeg->request;
  // An earlier reading of the same inputs may have started it.
  const bool is_new = !context.accelerator.started();
  if (is_new) context.accelerator.configure(setup);

  const Estimate jpeg = jpegs && jpegs->rates ? jpegs->rates->estimate(0) : Estimate{};
  const bool starts = setup.for_kernels || jpeg.gpu_pays();
  explain(required ? "the GPU"
          : starts ? "the CPU and the GPU"
                   : "the CPU",
          required ? "as asked" : (arrays.on_cpu > jpeg.on_cpu ? arrays : jpeg).describe());
  if (starts && is_new) context.accelerator.start_next();
  return jpegs;
}

}  // namespace grayhound::engine
