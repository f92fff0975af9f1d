#include <fmt/core.h>

#include "app/plan/steps.hpp"
#include "app/plan/target.hpp"
#include "io/file/path.hpp"

namespace grayhound::app {
namespace {

using Kind = io::FileStatus::Kind;

/// The name in a folder of outputs: the input's own, with another extension if its format changes.
std::string mirrored_name(const Options& options, const Job& job) {
  std::string name = job.input.substr(job.mirrored_from);
  const std::string extension = io::extension_of(name);
  const io::Format* const named = io::format_of_extension(extension);
  if (!options.format && (named == nullptr || named->write != nullptr)) return name;
  if (named != nullptr) name.resize(name.size() - extension.size() - 1);
  return name + '.' + options.format.value_or("png");
}

void check_single_output(const Options& options, const std::string& output) {
  const std::string extension = io::extension_of(output);
  const io::Format* const named = io::format_of_extension(extension);
  if (options.format && named != nullptr && named != io::format_of_extension(*options.format)) {
    throw UsageError(
        fmt::format("{}: its extension contradicts --format {}", output, *options.format));
  }
  const bool is_device =
      io::inherited_descriptor(output) || io::status_of(output).kind == Kind::other;
  if (!options.format && (named != nullptr ? named->write == nullptr : !is_device)) {
    throw UsageError(
        fmt::format("{}: no format that can be written has this extension; "
                    "use another or --format, or end a folder's name with /",
                    output));
  }
}

}  // namespace

void name_outputs(const Options& options, Plan& plan) {
  const std::string output = options.output.value_or("");
  const Kind kind = io::status_of(output).kind;
  plan.into_folder = !options.in_place && output != "/dev/null" &&
                     (plan.batch || kind == Kind::folder || output.ends_with('/'));
  if (plan.into_folder && kind != Kind::folder) {
    const bool named_as_file =
        output == "-" ||
        (kind == Kind::missing && io::format_of_extension(io::extension_of(output)) != nullptr);
    if (kind != Kind::missing || named_as_file) {
      throw UsageError(fmt::format(
          "{}: a folder or several inputs need a folder as output; end its name with /", output));
    }
  }
  if (!plan.into_folder && !options.in_place) check_single_output(options, output);
  if (const io::Format* const format = requested_format(options, plan.into_folder))
    check_writable(options, *format);

  for (Job& job : plan.jobs) {
    if (!job.error.empty()) continue;
    if (job.status.kind == Kind::other &&
        (options.in_place || (plan.into_folder && job.input == "-"))) {
      throw UsageError(fmt::format("{}: a pipe needs -o FILE", job.input));
    }
    job.output = options.in_place   ? job.input
                 : plan.into_folder ? io::join_path(output, mirrored_name(options, job))
                                    : output;
  }
}

}  // namespace grayhound::app
