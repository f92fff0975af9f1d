#include "engine/devices/device_choice.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cpu/sliced_histogram.hpp"
#include "gpu/gpu.hpp"
#include "io/text.hpp"

namespace grayhound::engine {
namespace {

/// Goes by the file's name, and looks inside only if the name says nothing.
bool looks_like_jpeg(const Request& request, const Job& job) try {
  if (!job.is_plain_file() || job.is_copied || request.read.selects_elements()) return false;
  if (const io::Format* const format = presumed_format(request, job)) return format->decodes_on_gpu;
  io::Input input = job.source.open(request.read);
  return io::identify(input, request.read).decodes_on_gpu;
} catch (const FileError&) {
  return false;
}

std::unique_ptr<JpegRouter> route_jpegs(const Context& context, std::span<const Assignment> jobs,
                                        unsigned workers, bool required) {
  std::vector<double> work;
  double total = 0;
  // A file is decoded by one core, so no more cores count than there are files.
  unsigned cores = 0;
  for (const Assignment& assignment : jobs) {
    const Job& job = context.plan.jobs[assignment.job];
    const bool is_jpeg = looks_like_jpeg(context.request, job);
    total += work.emplace_back(is_jpeg ? JpegRates::work_of(job.status.size) : 0);
    if (is_jpeg && cores < workers) ++cores;
  }
  if (cores == 0) return nullptr;
  std::optional<JpegRates> rates;
  if (!required) rates.emplace(expected_jpeg_speeds(context.request.command, cores), cores, total);
  return std::make_unique<JpegRouter>(context.runtime.accelerator, std::move(work), rates);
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

double JpegRouter::now() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

Estimate JpegRouter::estimate() {
  const std::scoped_lock lock(mutex_);
  return rates_ ? rates_->estimate(now()) : Estimate{};
}

void JpegRouter::start_gpu_if_it_pays() {
  if (!rates_) return;
  const bool has_gpu = accelerator_.batches().has_batches();
  std::unique_lock lock(mutex_);
  const bool pays = has_gpu ? rates_->another_gpu_pays(now()) : rates_->estimate(now()).gpu_pays();
  lock.unlock();
  if (!pays || !accelerator_.start_next()) return;
  lock.lock();
  rates_->gpu_starts(now());
}

bool JpegRouter::take_for_cpu(std::size_t job, bool gpu_is_starting) {
  if (!is_jpeg(job) || !rates_) return !is_jpeg(job);
  const bool has_gpu = accelerator_.batches().has_batches();
  const std::scoped_lock lock(mutex_);
  const double work = work_[job], time = now();
  const bool takes = has_gpu ? !rates_->suits_gpu(work, time) || rates_->fits_beside_gpu(work, time)
                             : !gpu_is_starting || rates_->gpu_is_overdue(time);
  if (takes) rates_->take(work);
  return takes;
}

bool JpegRouter::take_for_gpu(std::size_t job) {
  if (!rates_) return true;
  const std::scoped_lock lock(mutex_);
  const double time = now();
  if (!rates_->suits_gpu(work_[job], time)) return false;
  rates_->take(work_[job]);
  rates_->gpu_gets(work_[job], time);
  return true;
}

void JpegRouter::gpu_returned(std::size_t job, Fate fate) {
  if (!rates_) return;
  const std::scoped_lock lock(mutex_);
  rates_->gpu_returns(work_[job], fate == Fate::decoded ? work_[job] : 0, now());
  if (fate == Fate::put_back) rates_->take(-work_[job]);
}

void JpegRouter::cpu_did(std::size_t job, double seconds) {
  const std::scoped_lock lock(mutex_);
  if (rates_) rates_->cpu_did(work_[job], seconds);
}

std::unique_ptr<JpegRouter> choose_device(const Context& context, const Operation& operation,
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

  auto router = operation.jpeg ? route_jpegs(context, jobs, workers, required) : nullptr;
  const Estimate arrays = estimate_arrays(context, jobs, workers);
  // Each worker may hold a batch, and the others keep the GPU busy meanwhile.
  const unsigned batches = workers + 8;
  Accelerator::Setup setup{.required = required,
                           .device = choice.index,
                           .for_kernels = required || arrays.gpu_pays(),
                           .batches = {batches, memory / batches}};
  if (context.runtime.cluster != nullptr) setup.local_rank = context.runtime.cluster->local_rank;
  if (router && operation.jpeg) setup.jpeg = operation.jpeg->request;
  // An earlier reading of the same inputs may have started it.
  const bool is_new = !context.runtime.accelerator.started();
  if (is_new) context.runtime.accelerator.configure(setup);

  const Estimate jpeg = router ? router->estimate() : Estimate{};
  const bool starts = setup.for_kernels || jpeg.gpu_pays();
  explain(required ? "the GPU"
          : starts ? "the CPU and the GPU"
                   : "the CPU",
          required ? "as asked" : (arrays.on_cpu > jpeg.on_cpu ? arrays : jpeg).describe());
  if (starts && is_new) context.runtime.accelerator.start_next();
  return router;
}

}  // namespace grayhound::engine
