#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <unordered_map>

#include "app/plan/steps.hpp"
#include "app/plan/target.hpp"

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

/// Gives every spelling of a path the same name, whether or not the file exists.
class PathResolver {
 public:
  std::string resolve(const std::string& path) {
    const std::string target = io::follow_links(path);
    const auto [folder, is_new] = folders_.try_emplace(io::folder_of(target));
    if (is_new) {
      std::error_code ignored;
      folder->second = std::filesystem::weakly_canonical(
          std::filesystem::absolute(folder->first, ignored), ignored);
      if (folder->second.empty()) folder->second = folder->first;
    }
    return io::join_path(folder->second, target.substr(target.rfind('/') + 1));
  }

 private:
  std::unordered_map<std::string, std::string> folders_;
};

class OutputChecker {
 public:
  OutputChecker(const Options& options, const Plan& plan) {
    for (const Job& job : plan.jobs) inputs_.emplace(job.status.id, &job.input);
    if (options.files_from)
      inputs_.emplace(io::status_of(*options.files_from).id, &*options.files_from);
  }

  /// `source` says what would write to `path`, and must outlive the checker.
  void claim(const std::string& path, std::string_view source, bool may_be_input) {
    const auto fd = io::inherited_descriptor(path);
    const std::string resolved = fd ? path : resolver_.resolve(path);
    const io::FileStatus status = fd ? io::status_of(*fd) : io::status_of(resolved);
    if (status.kind == Kind::other) return;
    if (const auto input = inputs_.find(status.id);
        !may_be_input && status.kind == Kind::file && input != inputs_.end()) {
      throw UsageError(fmt::format(
          "{}: the output would replace the input {}; choose another, or use --in-place with gray",
          path, *input->second));
    }
    if (const auto [first, is_new] = claimed_.try_emplace(resolved, source); !is_new) {
      throw UsageError(fmt::format("{}: both {} and {} would be written to it; nothing was written",
                                   path, first->second, source));
    }
    folders_.insert(io::folder_of(resolved));
  }

  /// Call last.
  void check_folders() const {
    for (std::string folder : folders_) {
      for (; folder.size() > 1; folder = io::folder_of(folder)) {
        if (const auto file = claimed_.find(folder); file != claimed_.end()) {
          throw UsageError(
              fmt::format("{}: both {} and a folder would be written to it; nothing was written",
                          folder, file->second));
        }
      }
    }
  }

 private:
  std::map<io::FileId, const std::string*> inputs_;
  std::unordered_map<std::string, std::string_view> claimed_;
  std::set<std::string> folders_;
  PathResolver resolver_;
};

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

void check_outputs(const Options& options, const Plan& plan) {
  if (!options.output && !options.in_place && !options.plot) return;
  OutputChecker checker(options, plan);
  for (const Job& job : plan.jobs) {
    if (!job.output.empty()) checker.claim(job.output, job.input, options.in_place);
  }
  if (options.histogram_output) checker.claim(*options.histogram_output, "--hist", false);
  if (options.plot) checker.claim(*options.plot, "--plot", false);
  if (options.command == Command::hist && options.output)
    checker.claim(*options.output, "-o", false);
  checker.check_folders();
}

}  // namespace grayhound::app
