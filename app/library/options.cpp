#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "app/cli/option_table.hpp"
#include "app/cli/parse.hpp"
#include "app/library/library.hpp"
#include "io/passed_over.hpp"
#include "io/text.hpp"

namespace grayhound::app {
namespace {

const OptionSpec* find_option(Command command, std::string_view name) {
  // These concern printing, the writing of files, or the process.
  static const std::vector<std::string> of_program = io::split(
      "output,format,relative-to,quality,compression,lossless,all-pages,strip,hist,json,overwrite,"
      "skip-existing,skip-failed,in-place,allow-loss,preserve-times,dry-run,edges,plot,chart,log,"
      "round,columns,require-finite,files-from,null,quiet,verbose",
      ',');
  // ReadOptions has its own members for the type and the device.
  static const std::vector<std::string> not_for_reading =
      io::split("depth,shard,device,jobs,memory", ',');
  const auto table = option_table();
  const auto spec = std::ranges::find_if(table, [&](const OptionSpec& one) {
    return one.long_name == name && one.belongs_to(command);
  });
  if (spec == table.end() || std::ranges::count(of_program, name) > 0 ||
      (command == Command::gray && std::ranges::count(not_for_reading, name) > 0))
    return nullptr;
  return &*spec;
}

bool is_measure(Command command) { return command != Command::gray && command != Command::info; }

}  // namespace

bool takes_option(Command command, std::string_view name) {
  return find_option(command, name) != nullptr || (name == "skip-failed" && is_measure(command));
}

Options library_options(Command command, const files::Options& given, const Execution& execution) {
  Options options;
  options.command = command;
  options.device = {DeviceChoice::Kind::cpu};
  if (execution.threads > 0) options.threads = execution.threads;
  for (const auto& [name, value] : given) {
    if (!takes_option(command, name))
      throw UsageError(fmt::format("grayhound: this call has no option --{}", name));
    try {
      const OptionSpec* const spec = find_option(command, name);
      if ((spec == nullptr || spec->value.empty()) && !value.empty())
        throw UsageError("it is only on or off, and takes no value");
      if (spec != nullptr) spec->apply(options, value);
      options.skip_failed = options.skip_failed || name == "skip-failed";
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("grayhound: --{} {}: {}", name, value, error.what()));
    }
  }
  try {
    complete_request(options);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("grayhound: {}", error.what()));
  }
  // Nothing is written, so nothing can be lost.
  options.read.takes_inventory = false;
  options.read.widens_as_pillow = command == Command::gray;
  return options;
}

void add_inputs(std::span<const files::Source> sources, Request& request) {
  for (const files::Source& source : sources) {
    if (source.contents) request.contents.emplace(request.inputs.size(), source.contents);
    request.inputs.push_back(source.name == "-" ? "./-" : source.name);
  }
}

Plan make_library_plan(Request& request, ThreadPool& pool) {
  Plan plan = make_plan(request, pool);
  const auto has_failed = [](const Job& job) { return !job.error.empty(); };
  if (plan.unopened_containers == 0 || !std::ranges::all_of(plan.jobs, has_failed)) return plan;
  request.containers = true;
  return make_plan(request, pool);
}

std::string passed_over_note(const Plan& plan) {
  const std::string pictures = io::unread_pictures(plan.passed_over);
  if (plan.unopened_containers == 0 && pictures.empty()) return "";
  return io::counted(plan.passed_over.size(), "other file") + " passed over" + pictures +
         (plan.unopened_containers > 0 ? "; --containers opens the containers among them" : "");
}

void run_polling(Runtime& runtime, const Execution& execution, const std::function<void()>& work) {
  // The other thread also keeps the work from changing the caller's CUDA device.
  std::future<void> done = std::async(std::launch::async, work);
  try {
    while (done.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      if (execution.poll) execution.poll();
    }
  } catch (...) {
    runtime.is_asked_to_stop = true;
    throw;
  }
  done.get();
}

}  // namespace grayhound::app
