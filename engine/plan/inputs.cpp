#include <fmt/core.h>

#include "engine/plan/steps.hpp"
#include "io/file/folder_walk.hpp"
#include "io/file/name_list.hpp"
#include "io/file/path.hpp"

namespace grayhound::engine {
namespace {

using Kind = io::FileStatus::Kind;

std::vector<std::string> read_list(const Request& request, const std::string& path) try {
  io::Input list(path);
  std::vector<std::string> names = io::names_in_list(list.contents(), request.nul_separated);
  std::ranges::replace(names, std::string("-"), std::string("./-"));
  list.verify();
  return names;
} catch (const FileError& error) {
  throw FileError(fmt::format("{}: {}", path, error.what()));
}

void add_found_file(const Request& request, Job job, MemberFinder& members, Plan& plan) {
  const std::string& path = job.source.name;
  const bool is_file = job.status.kind == Kind::file;
  const bool is_packed = io::compression_of_name(path).has_value();
  if (is_file && request.containers && members.add_container(job, false)) return;
  const bool wanted =
      is_file ? (request.containers || !is_packed) && is_wanted(request, job.source)
              // A link that leads nowhere fails in the open if it has an input's name.
              : job.status.kind == Kind::missing && !is_packed &&
                    presumed_format({}, job) != nullptr && is_wanted(request, job.source);
  if (wanted) return plan.jobs.push_back(std::move(job));
  if (!request.containers && (is_packed || io::container_of_name(path) != nullptr))
    ++plan.unopened_containers;
  plan.passed_over.push_back(path);
}

std::vector<std::string> files_in(const std::string& folder,
                                  decltype(io::FolderVisitor::excluded) excluded) {
  std::vector<std::string> paths;
  io::walk_folder(folder, {.on_file = [&](const std::string& path,
                                          const io::FileStatus&) { paths.push_back(path); },
                           // The walk that makes the jobs reports these.
                           .on_error = [](const std::string&, const std::string&) {},
                           .excluded = excluded});
  return paths;
}

void add_folder(const Request& request, const std::string& folder, MemberFinder& members,
                Plan& plan) {
  const std::size_t jobs_before = plan.jobs.size();
  const std::size_t passed_before = plan.passed_over.size();
  const std::size_t root_size = io::join_path(folder, "").size();
  io::FolderVisitor visitor{
      .on_file =
          [&](const std::string& path, const io::FileStatus& status) {
            add_found_file(request,
                           {.source = {path}, .mirrored_from = root_size, .status = status},
                           members, plan);
          },
      .on_error =
          [&](const std::string& path, const std::string& cause) {
            plan.jobs.push_back({.source = {path}, .error = cause});
          },
      .excluded = {},
  };
  if (request.output) visitor.excluded = io::status_of(*request.output).id;
  // A link can lead to originals that the user did not mean to replace.
  if (request.in_place)
    visitor.on_link = [&](const std::string& path) { plan.passed_over.push_back(path); };
  if (request.containers) members.list_ahead(files_in(folder, visitor.excluded));
  io::walk_folder(folder, visitor);
  // A sum of nothing would pass for a result. Among other inputs, an empty folder is no fault.
  if (plan.jobs.size() == jobs_before && request.inputs.size() == 1 && !request.files_from) {
    plan.jobs.push_back(
        {.source = {folder},
         .error = holds_nothing(request, std::span(plan.passed_over).subspan(passed_before))});
  }
}

}  // namespace

Plan find_inputs(const Request& request) {
  std::vector<std::string> names = request.inputs;
  if (request.files_from)
    std::ranges::move(read_list(request, *request.files_from), std::back_inserter(names));
  Plan plan;
  plan.batch = names.size() != 1 || request.files_from;
  MemberFinder members(request, plan);
  // With a type, a named file is raw data, unless another option asks for its members.
  const bool opens = !request.read.says_raw() ||
                     (!request.read.raw && (request.containers || !request.selections.empty()));
  if (opens) members.list_ahead(names);
  for (std::string& name : names) {
    const bool standard_input = name == "-" || name == "/dev/stdin";
    io::FileStatus status = standard_input ? io::status_of(STDIN_FILENO) : io::status_of(name);
    if (standard_input) status.kind = Kind::other;
    if (status.kind == Kind::folder) {
      plan.batch = true;
      add_folder(request, name, members, plan);
      continue;
    }
    const std::size_t base = name.size() - io::file_name_of(name).size();
    Job job{.source = {std::move(name)}, .mirrored_from = base, .status = status};
    const bool added = status.kind == Kind::missing
                           ? members.add_path(job.source.name)
                           : status.kind == Kind::file && opens && members.add_container(job, true);
    if (!added) plan.jobs.push_back(std::move(job));
  }
  return plan;
}

}  // namespace grayhound::engine
