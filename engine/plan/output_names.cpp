#include <fmt/core.h>

#include <unordered_set>

#include "engine/convert/target.hpp"
#include "engine/plan/steps.hpp"
#include "io/file/path.hpp"
#include "io/text.hpp"

namespace grayhound::engine {
namespace {

using Kind = io::FileStatus::Kind;

/// The path of a source in an output archive. `archives` are those that it lies in.
std::string path_in_output(const io::Source& source, std::size_t mirrored_from,
                           const std::vector<InnerArchive>& archives) {
  if (archives.empty()) return source.name.substr(mirrored_from);
  return archives.back().path + source.name.substr(archives.back().source->name.size());
}

void add_inner_archives(const io::Source& source, std::size_t mirrored_from,
                        std::vector<InnerArchive>& archives) {
  if (!source.member || !source.member->holder || source.container_length < mirrored_from) return;
  const io::Source& holder = *source.member->holder;
  add_inner_archives(holder, mirrored_from, archives);
  const io::Container* const kind = io::all_containers()[source.member->container];
  // An archive is written without compression, so its name loses that suffix.
  if (kind->write != nullptr)
    archives.push_back(
        {&holder, kind, io::inner_name(path_in_output(holder, mirrored_from, archives))});
}

/// The name in a folder of outputs: the input's own, with another extension if its format changes.
std::string mirrored_name(const Request& request, const Plan& plan, const Job& job) {
  std::string name = plan.into_archive
                         ? path_in_output(job.source, job.mirrored_from, inner_archives(job))
                         : job.source.name.substr(job.mirrored_from);
  if (job.is_copied) return name;
  if (job.source.member && job.source.member->array)
    return name + '.' + request.format.value_or("npy");
  if (!request.read.raw) name = io::inner_name(name);
  const std::string extension = io::extension_of(name);
  const io::Format* const named = io::format_of_extension(extension);
  if (!request.format && (named == nullptr || named->write != nullptr)) return name;
  if (named != nullptr) name.resize(name.size() - extension.size() - 1);
  return name + '.' + request.format.value_or("png");
}

/// Files of one kind, such as FITS frames, give their arrays the same names. If those collide, each
/// file's arrays go into a folder of its name, as they do for a file that was found in a folder.
void separate_named_containers(Plan& plan) {
  const auto is_bare_array = [](const Job& job) {
    const auto& member = job.source.member;
    return member && member->array && !member->holder &&
           job.mirrored_from > job.source.container_length;
  };
  std::unordered_set<std::string_view> names;
  const auto collides = [&](const Job& job) {
    return is_bare_array(job) &&
           !names.insert(std::string_view(job.source.name).substr(job.mirrored_from)).second;
  };
  if (std::ranges::none_of(plan.jobs, collides)) return;
  for (Job& job : plan.jobs) {
    if (is_bare_array(job)) {
      job.mirrored_from =
          job.source.container_length - io::file_name_of(job.source.container().name).size();
    }
  }
}

void check_single_output(const Request& request, const std::string& output) {
  const std::string extension = io::extension_of(output);
  const io::Format* const named = io::format_of_extension(extension);
  if (request.format && named != nullptr && named != io::format_of_extension(*request.format)) {
    throw UsageError(
        fmt::format("{}: its extension contradicts --format {}", output, *request.format));
  }
  const bool is_device =
      io::inherited_descriptor(output) || io::status_of(output).kind == Kind::other;
  if (!request.format && (named != nullptr ? named->write == nullptr : !is_device)) {
    throw UsageError(
        fmt::format("{}: no format that can be written has this extension; "
                    "use another or --format, or end a folder's name with /",
                    output));
  }
}

void name_stack(const Request& request, Plan& plan) {
  const std::string output = request.output.value_or("");
  check_single_output(request, output);
  check_writable(request, io::kNpy);
  plan.into_folder = plan.into_archive = plan.into_stack = true;
  for (Job& job : plan.jobs) job.output = output;
}

}  // namespace

std::vector<InnerArchive> inner_archives(const Job& job) {
  std::vector<InnerArchive> archives;
  add_inner_archives(job.source, job.mirrored_from, archives);
  return archives;
}

const io::Container* output_archive(const Request& request) {
  if (request.command != Command::gray || !request.output ||
      io::status_of(*request.output).kind == Kind::folder)
    return nullptr;
  const io::Container* const named = io::container_of_name(*request.output);
  return named != nullptr && named->write != nullptr ? named : nullptr;
}

void name_outputs(const Request& request, Plan& plan) {
  const std::string output = request.output.value_or("");
  const Kind kind = io::status_of(output).kind;
  if (plan.batch && kind != Kind::folder && io::extension_of(output) == "npy" &&
      !output.ends_with('/'))
    return name_stack(request, plan);
  if (plan.into_archive && io::extension_of(output) == "npz" && !plan.has_containers &&
      request.format != "npy") {
    throw UsageError(fmt::format("{}: an .npz file holds arrays; add --format npy", output));
  }
  if (plan.into_archive && io::compression_of_name(output))
    throw UsageError(fmt::format(
        "{}: an archive is written without compression; end its name with .tar or .zip", output));
  plan.into_folder = !request.in_place && output != "/dev/null" &&
                     (plan.into_archive || plan.batch || request.relative_to ||
                      kind == Kind::folder || output.ends_with('/'));
  if (plan.into_folder && !plan.into_archive && kind != Kind::folder) {
    const bool named_as_file =
        output == "-" ||
        (kind == Kind::missing && io::format_of_extension(io::extension_of(output)) != nullptr);
    if (kind != Kind::missing || named_as_file) {
      throw UsageError(fmt::format(
          "{}: a folder or several inputs need a folder as output; end its name with /", output));
    }
  }
  if (!plan.into_folder && !request.in_place) check_single_output(request, output);
  if (const io::Format* const format = requested_format(request, plan.into_folder))
    check_writable(request, *format);

  if (plan.into_folder) separate_named_containers(plan);
  for (Job& job : plan.jobs) {
    if (job.source.member && plan.into_folder &&
        std::ranges::count(io::split(job.source.name.substr(job.mirrored_from), '/'), "..") > 0)
      job.error = "its name leads out of the output folder";
    if (!job.error.empty()) continue;
    if (job.status.kind == Kind::other &&
        (request.in_place || (plan.into_folder && job.source.name == "-"))) {
      throw UsageError(fmt::format("{}: a pipe needs -o FILE", job.source.name));
    }
    job.output = request.in_place   ? job.source.name
                 : plan.into_folder ? io::join_path(output, mirrored_name(request, plan, job))
                                    : output;
  }
}

}  // namespace grayhound::engine
