#include "app/run/device_choice.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "app/run/cost_model.hpp"
#include "app/run/hardware_jpeg.hpp"
#include "cpu/sliced_histogram.hpp"
#include "gpu/gpu.hpp"
#include "io/text.hpp"

namespace grayhound::app {
namespace {

// A second hardware decoder takes as long to make as the first needs for this many files.
constexpr std::size_t kLongRunFiles = 400;

Workload measure(const Context& context, const Task& task, std::span<const Assignment> jobs,
                 unsigned workers) {
  const Options& options = context.options;
  Workload work{
      .command = options.command, .cores = workers, .counts_sliced = cpu::can_count_sliced()};
  bool repeatable = options.command != Command::gray && !options.arrays_are_images();
  for (const Assignment& assignment : jobs) {
    const Job& job = context.plan.jobs[assignment.job];
    const io::Format* const format = presumed_format(options, job);
    // If the GPU fails, the CPU must be able to read the input again.
    repeatable = repeatable && job.status.kind != io::FileStatus::Kind::other;
    if (format != nullptr && format->array)
      work.array_bytes += job.status.size / assignment.part.count;
    if (format == &io::kJpeg && task.hardware) {
      work.jpeg_bytes += job.status.size;
      ++work.jpeg_files;
    }
  }
  if (!repeatable) work.array_bytes = 0;
  return work;
}

}  // namespace

void choose_device(const Context& context, const Task& task, std::span<const Assignment> jobs,
                   unsigned workers) {
  using Kind = DeviceChoice::Kind;
  if (!task.uses_kernels) return;
  const DeviceChoice choice = context.options.device.value_or(DeviceChoice{});
  const auto explain = [&](std::string_view device, std::string_view reason) {
    context.console.say(
        Console::Level::detail,
        fmt::format("using {} ({}): {}", device, io::counted(workers, "thread"), reason));
  };
  if (choice.kind == Kind::cpu) return explain("the CPU", "as asked");

  Accelerator::Setup setup{
      .required = choice.kind == Kind::gpu,
      .device = choice.index,
      .local_rank = context.cluster != nullptr ? context.cluster->local_rank : 0,
      .for_kernels = true,
      .jpeg = {},
      .long_run = jobs.size() >= kLongRunFiles,
      .workers = workers};
  if (setup.required) {
    const auto is_jpeg = [&](const Assignment& job) {
      return looks_like_jpeg(context.options, context.plan.jobs[job.job]);
    };
    if (task.hardware && std::ranges::any_of(jobs, is_jpeg)) setup.jpeg = task.hardware->request;
    explain("the GPU", "as asked");
  } else {
    if (!gpu::may_be_present())
      return explain("the CPU",
                     gpu::is_built() ? "there is no GPU" : "this build has no GPU support");
    const Verdict verdict = weigh_devices(measure(context, task, jobs, workers));
    if (!verdict.gpu_for_arrays && !verdict.gpu_for_jpeg) return explain("the CPU", verdict.reason);
    setup.for_kernels = verdict.gpu_for_arrays;
    if (verdict.gpu_for_jpeg && task.hardware) setup.jpeg = task.hardware->request;
    explain("the CPU and the GPU", verdict.reason);
  }
  context.accelerator.start(setup);
}

}  // namespace grayhound::app
