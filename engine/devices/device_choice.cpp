#include "engine/devices/device_choice.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cpu/sliced_histogram.hpp"
#include "gpu/gpu.hpp"
#include "io/image/indexed_image.hpp"
#include "io/text.hpp"

namespace grayhound::engine {
namespace {

/// Gives the format of a job that a GPU can probably decode, and else null. It looks into the file.
const io::Format* inspected_format(const Request& request, const Job& job) try {
  io::Input input = job.source.open(request.read);
  return io::format_for_gpu(input, request.read);
} catch (const FileError&) {
  return nullptr;
}

/// Gives that format for each job. It goes by the file's name, and looks inside only if the name
/// says nothing.
std::vector<const io::Format*> presumed_formats(const Context& context,
                                                std::span<const Assignment> jobs) {
  const Request& request = context.request;
  std::vector<const io::Format*> formats(jobs.size());
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const Job& job = context.plan.jobs[jobs[i].job];
    if (!job.is_plain_file() || job.is_copied || request.read.selects_elements()) continue;
    const io::Format* const named = presumed_format(request, job);
    formats[i] = named == nullptr          ? inspected_format(request, job)
                 : named->index != nullptr ? named
                                           : nullptr;
  }
  return formats;
}

/// A folder of TIFFs may well hold none that a GPU decodes, and should not wait for its start. So
/// this looks into a few files of each such format, and forgets the format if most are of no use.
void drop_unsuited(const Context& context, std::span<const Assignment> jobs,
                   std::vector<const io::Format*>& formats) {
  constexpr std::size_t kMostSamples = 5;
  for (const io::Format* const format : io::all_formats()) {
    if (format->suits_gpu == nullptr) continue;
    std::vector<const Job*> own;
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      const Job& job = context.plan.jobs[jobs[i].job];
      // A member of a compressed archive can be reached only by inflating all before it.
      if (formats[i] == format && job.source.can_be_split()) own.push_back(&job);
    }
    const std::size_t samples = std::min(own.size(), kMostSamples);
    std::size_t suited = 0;
    for (std::size_t i = 0; i < samples; ++i)
      suited +=
          inspected_format(context.request, *own[i * own.size() / samples]) != nullptr ? 1 : 0;
    if (2 * suited < samples) std::ranges::replace(formats, format, nullptr);
  }
}

std::unique_ptr<ImageRouter> route_images(const Context& context, std::span<const Assignment> jobs,
                                          unsigned workers, bool required) {
  std::vector<const io::Format*> formats = presumed_formats(context, jobs);
  if (!required) drop_unsuited(context, jobs, formats);
  std::vector<double> work(jobs.size());
  double total = 0;
  // A file is decoded by one core, so no more cores count than there are files.
  unsigned cores = 0;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (formats[i] == nullptr) continue;
    total += work[i] =
        DecodeRates::work_of(context.plan.jobs[jobs[i].job].status.size, formats[i] == &io::kJpeg);
    if (cores < workers) ++cores;
  }
  if (cores == 0) return nullptr;
  std::optional<DecodeRates> rates;
  if (!required)
    rates.emplace(expected_decode_speeds(context.request.command, cores), cores, total);
  return std::make_unique<ImageRouter>(context.runtime.accelerator, std::move(work), rates);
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

double ImageRouter::now() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

Estimate ImageRouter::estimate() {
  const std::scoped_lock lock(mutex_);
  return rates_ ? rates_->estimate(now()) : Estimate{};
}

void ImageRouter::start_gpu_if_it_pays() {
  if (!rates_) return;
  const bool has_gpu = accelerator_.batches().has_batches();
  std::unique_lock lock(mutex_);
  const bool pays = has_gpu ? rates_->another_gpu_pays(now()) : rates_->estimate(now()).gpu_pays();
  lock.unlock();
  if (!pays || !accelerator_.start_next()) return;
  lock.lock();
  rates_->gpu_starts(now());
}

bool ImageRouter::take_for_cpu(std::size_t job, bool gpu_is_starting) {
  if (!is_candidate(job) || !rates_) return !is_candidate(job);
  const bool has_gpu = accelerator_.batches().has_batches();
  const std::scoped_lock lock(mutex_);
  const double work = work_[job], time = now();
  const bool takes = has_gpu ? !rates_->suits_gpu(work, time) || rates_->fits_beside_gpu(work, time)
                             : !gpu_is_starting || rates_->gpu_is_overdue(time);
  if (takes) rates_->take(work);
  return takes;
}

bool ImageRouter::take_for_gpu(std::size_t job) {
  if (!rates_) return true;
  const std::scoped_lock lock(mutex_);
  const double time = now();
  if (!rates_->suits_gpu(work_[job], time)) return false;
  rates_->take(work_[job]);
  rates_->gpu_gets(work_[job], time);
  return true;
}

void ImageRouter::gpu_returned(std::size_t job, Fate fate) {
  if (!rates_) return;
  const std::scoped_lock lock(mutex_);
  rates_->gpu_returns(work_[job], fate == Fate::decoded ? work_[job] : 0, now());
  if (fate == Fate::put_back) rates_->take(-work_[job]);
}

void ImageRouter::cpu_did(std::size_t job, double seconds) {
  const std::scoped_lock lock(mutex_);
  if (rates_) rates_->cpu_did(work_[job], seconds);
}

std::unique_ptr<ImageRouter> choose_device(const Context& context, const Operation& operation,
                                           std::span<const Assignment> jobs, unsigned workers,
                                           std::uint64_t memory) {
  using Kind = DeviceChoice::Kind;
  if (!operation.uses_kernels) return nullptr;
  const DeviceChoice choice = context.runtime.device;
  const bool required = choice.kind == Kind::gpu;
  const auto explain = [&](std::string_view device, std::string_view reason) {
    context.runtime.accelerator.explain(
        fmt::format("using {} ({}): {}", device, io::counted(workers, "thread"), reason));
  };
  if (choice.kind == Kind::cpu || (!required && !gpu::may_be_present())) {
    explain("the CPU", choice.kind == Kind::cpu ? "as asked"
                       : gpu::is_built()        ? "there is no GPU"
                                                : "this build has no GPU support");
    return nullptr;
  }

  const bool has_batches = operation.batch && (required || operation.batch->may_pay);
  auto router = has_batches ? route_images(context, jobs, workers, required) : nullptr;
  const Estimate arrays = estimate_arrays(context, jobs, workers);
  // Each worker may hold a batch, and the others keep the GPU busy meanwhile.
  const unsigned batches = workers + 8;
  Accelerator::Setup setup{.required = required,
                           .device = choice.index,
                           .for_kernels = required || arrays.gpu_pays(),
                           .batches = {batches, memory / batches}};
  if (context.runtime.cluster != nullptr) setup.local_rank = context.runtime.cluster->local_rank;
  if (router && operation.batch) setup.batch = operation.batch->request;
  // A worker fills one inflater while the GPU empties another.
  if (context.request.command != Command::gray)
    setup.inflaters = std::min<std::uint64_t>(2 * workers, memory / 4 / Inflater::kHostBytes);
  setup.cores = workers;
  setup.jobs_at_once = std::clamp<std::size_t>(jobs.size(), 1, workers);
  // An earlier reading of the same inputs may have started it.
  const bool is_new = !context.runtime.accelerator.started();
  if (is_new) context.runtime.accelerator.configure(setup);

  const Estimate images = router ? router->estimate() : Estimate{};
  const bool starts = setup.for_kernels || images.gpu_pays();
  explain(required ? "the GPU"
          : starts ? "the CPU and the GPU"
                   : "the CPU",
          required ? "as asked" : (arrays.on_cpu > images.on_cpu ? arrays : images).describe());
  if (starts && is_new) context.runtime.accelerator.start_next();
  return router;
}

}  // namespace grayhound::engine
