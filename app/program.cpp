#include "app/program.hpp"

#include <cstdlib>

#include "app/cli/parse.hpp"
#include "app/commands/commands.hpp"
#include "app/process.hpp"
#include "engine/cluster/wire.hpp"

namespace grayhound::app {
namespace {

using Level = Console::Level;

enum ExitCode : std::uint8_t { kDone, kFileFailed, kWrongUsage, kDeviceFailed };

/// Runs `action`, and reports what it throws.
ExitCode reporting_failure(Console& console, const std::function<ExitCode()>& action) try {
  return action();
} catch (const io::OutputError& error) {
  console.say(Level::error, error.path, error.what());
  return kFileFailed;
} catch (const UsageError& error) {
  console.say(Level::error, error.what());
  return kWrongUsage;
} catch (const DeviceError& error) {
  console.say(Level::error, std::string(error.what()) + "; --device cpu gives the same results");
  return kDeviceFailed;
} catch (const std::bad_alloc&) {
  console.say(Level::error, "out of memory");
  return kFileFailed;
} catch (const std::exception& error) {
  console.say(Level::error, error.what());
  return kFileFailed;
}

/// Returns nothing if the arguments only ask for a text, which it prints.
std::optional<Options> read_arguments(std::span<char* const> arguments, Console& console) {
  auto parsed = parse_command_line(arguments);
  if (auto* const given = std::get_if<Options>(&parsed)) {
    if (given->command != Command::devices) return std::move(*given);
    parsed = describe_devices();
  }
  io::Output output("-", {.streams = true});
  console.print(output, std::get<std::string>(parsed));
  return std::nullopt;
}

/// Rank 0 alone prepares, so that messages come once and no rank writes before the plan is checked.
/// It examines one file at a time, which is slow for millions of files.
void share_plan(Cluster& cluster, std::span<char* const> arguments, Options& options,
                std::optional<Plan>& plan) {
  wire::Writer writer;
  if (plan) writer(*plan, options.device);
  cluster.broadcast(writer.bytes);
  if (cluster.rank == 0 || writer.bytes.empty()) return;
  std::optional<DeviceChoice> device;
  wire::Reader(writer.bytes)(plan.emplace(), device);
  options = std::get<Options>(parse_command_line(arguments));
  // mpirun does not take GRAYHOUND_DEVICE to other machines.
  if (!options.device) options.device = device;
}

ExitCode run_command(const Invocation& context) {
  const Options& options = context.options;
  context.console.set_most(options.quiet     ? Level::error
                           : options.verbose ? Level::detail
                                             : Level::note);
  prepare_allocator(options);
  prepare_cuda(options, context.plan);
  const auto command = options.command == Command::gray    ? run_gray
                       : options.command == Command::hist  ? run_hist
                       : options.command == Command::sum   ? run_sum
                       : options.command == Command::stats ? run_stats
                                                           : run_info;
  const Totals totals = command(context);
  return totals.failed + totals.not_finite == 0 ? kDone : kFileFailed;
}

}  // namespace

int run_program(std::span<char* const> arguments,
                const std::function<std::unique_ptr<Cluster>()>& join) {
  Console console;
  std::unique_ptr<Cluster> cluster;
  std::optional<Runtime> runtime;
  bool in_step = false;
  const ExitCode code = reporting_failure(console, [&] {
    prepare_process();
    if (join) cluster = join();
    if (cluster) console.set_relayed();
    Options options;
    std::optional<Plan> plan;
    const auto start_runtime = [&]() -> Runtime& {
      if (runtime) return *runtime;
      return runtime.emplace(options, cluster && cluster->size > 1 ? cluster.get() : nullptr,
                             [&](const std::string& text) { console.say(Level::detail, text); });
    };
    ExitCode result = kDone;
    if (!cluster || cluster->rank == 0) {
      result = reporting_failure(console, [&] {
        if (std::optional<Options> given = read_arguments(arguments, console)) {
          options = std::move(*given);
          plan = make_plan(options, start_runtime().pool);
        }
        return kDone;
      });
    }
    if (cluster) share_plan(*cluster, arguments, options, plan);
    if (plan) result = run_command({options, *plan, start_runtime(), console});
    in_step = true;
    if (cluster) cluster->leave();
    return result;
  });
  // The other ranks would wait for this one for ever.
  if (cluster && !in_step) cluster->abort(code);
  // All is written. The system frees the GPU sooner than we could, and CUDA may still be starting.
  if (runtime && runtime->accelerator.started()) std::_Exit(code);
  return code;
}

}  // namespace grayhound::app
