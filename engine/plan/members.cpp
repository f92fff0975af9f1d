#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "engine/plan/steps.hpp"
#include "engine/run/machine.hpp"
#include "engine/run/parallel_for.hpp"
#include "io/file/path.hpp"
#include "io/text.hpp"

namespace grayhound::engine {
namespace {

using MemberKind = io::Member::Kind;
using Holds = io::Container::Holds;

std::string inner_path(const Job& member) {
  return member.source.name.substr(member.source.container_length + 1);
}

/// As in a folder. Such names are mostly what macOS adds beside each file.
bool is_hidden(const Job& member) {
  return member.source.member->kind == MemberKind::file &&
         std::ranges::any_of(io::split(inner_path(member), '/'), [](const std::string& part) {
           return part.starts_with('.') && part != "..";
         });
}

std::string ambiguity(const std::string& path, std::span<const Job> members) {
  constexpr std::size_t kMostListed = 20;
  std::vector<std::string> names;
  for (const Job& member : members.first(std::min(members.size(), kMostListed)))
    names.push_back(inner_path(member));
  return fmt::format(
      "holds {} data members ({}{}); name one, as in {}/{}, or give --select or --per-file",
      members.size(), io::joined(names, ", "), members.size() > kMostListed ? ", ..." : "", path,
      names.front());
}

/// What the file's first bytes say that it is. A file that cannot be read is nothing.
std::optional<io::Foreign> foreign_file(const std::string& path) try {
  return io::recognise_foreign(io::Input(path).peek(io::kHeadBytes));
} catch (const FileError&) {
  return std::nullopt;
}

}  // namespace

void MemberFinder::add_error(const std::string& name, std::string cause) {
  plan_.jobs.push_back({.source = {name}, .error = std::move(cause)});
  // No output may replace a damaged input either.
  plan_.jobs.back().status.id = io::status_of(last_.path).id;
}

MemberFinder::Listing MemberFinder::read_listing(const std::string& path) const {
  Listing listing{.path = path};
  const io::FileStatus status = io::status_of(path);
  try {
    listing.container = io::container_of_file(path);
    if (listing.container == nullptr) return listing;
    if (request_.in_place) throw FileError("--in-place does not change a container; use -o");
    io::list_members(*listing.container, path, [&](const std::string& name, io::Member member) {
      Job job{.status = {status.kind, status.id, member.size,
                         member.modified.value_or(status.modified)}};
      job.source = {path + '/' + name, std::make_shared<io::Member>(std::move(member)),
                    path.size()};
      listing.members.push_back(std::move(job));
    });
  } catch (const FileError& error) {
    listing.error = foreign_file(path) == io::kLfsPointer ? io::kLfsPointer.advice() : error.what();
  }
  std::vector<Job>& members = listing.members;
  const auto name_at = [&](std::size_t i) -> const std::string& { return members[i].source.name; };
  listing.by_name.resize(members.size());
  std::iota(listing.by_name.begin(), listing.by_name.end(), 0);
  std::ranges::stable_sort(listing.by_name, {}, name_at);
  // As when an archive is unpacked, the last of a name replaces the others.
  for (std::size_t i = 1; i < members.size(); ++i) {
    if (name_at(listing.by_name[i - 1]) == name_at(listing.by_name[i]))
      members[listing.by_name[i - 1]].source.member =
          std::make_shared<io::Member>(io::Member{.kind = MemberKind::other});
  }
  return listing;
}

void MemberFinder::list_ahead(std::vector<std::string> paths) {
  std::erase_if(paths, [](const std::string& path) {
    const io::Container* const named = io::container_of_name(path);
    return named == nullptr || named->name != "tar" ||
           io::status_of(path).kind != io::FileStatus::Kind::file;
  });
  if (paths.size() < 2) return;
  std::vector<Listing> listings(paths.size());
  ThreadPool pool(threads_within_limits(request_.threads.value_or(usable_cores(1))));
  parallel_for(pool, pool.size(), paths.size(),
               [&](std::size_t i) { listings[i] = read_listing(paths[i]); });
  for (std::size_t i = 0; i < paths.size(); ++i) ahead_.emplace(paths[i], std::move(listings[i]));
}

bool MemberFinder::list(const std::string& path) {
  if (path != last_.path) {
    const auto listed = ahead_.extract(path);
    last_ = listed ? std::move(listed.mapped()) : read_listing(path);
  }
  plan_.has_containers = plan_.has_containers || last_.container != nullptr;
  return last_.container != nullptr;
}

bool MemberFinder::is_data(const Job& member) const {
  const MemberKind kind = member.source.member->kind;
  if (kind == MemberKind::coordinate && request_.command != Command::info)
    return std::ranges::count(request_.selections, inner_path(member)) > 0;
  if (kind == MemberKind::file &&
      (io::compression_of_name(member.source.name) || is_hidden(member)))
    return false;
  return kind != MemberKind::other && is_wanted(request_, member.source);
}

void MemberFinder::mark_unwanted(std::vector<Job>& members) {
  for (Job& member : members) {
    member.is_copied =
        !is_data(member) || (request_.selections.empty() && spare_array(request_, member, plan_));
  }
  // An .npz file is as much an array to hist as a .npy file is.
  if (request_.command != Command::hist || !std::ranges::all_of(members, &Job::is_copied)) return;
  for (Job& member : members) {
    const io::Format* const format = presumed_format(request_, member);
    member.is_copied = member.source.member->kind != MemberKind::file || format == nullptr ||
                       !format->array || is_hidden(member) ||
                       io::compression_of_name(member.source.name);
  }
}

void MemberFinder::add_members(std::vector<Job> members, const std::string& root,
                               std::size_t mirrored_from, bool is_named) {
  const bool selects = !request_.selections.empty();
  if (selects) {
    const std::size_t left_out = std::erase_if(
        members, [&](const Job& member) { return !selector_.matches(inner_path(member)); });
    if (members.empty()) {
      plan_.notes.push_back({root, "no member matches --select"});
    } else if (left_out > 0 && plan_.into_archive) {
      plan_.notes.push_back({root, "the members that --select does not match are left out"});
    }
  }
  const std::size_t notes_before = plan_.notes.size();
  mark_unwanted(members);
  // An archive that only has spared arrays would come out unchanged, and look converted.
  const bool all_spared =
      plan_.notes.size() > notes_before && std::ranges::all_of(members, &Job::is_copied);
  const auto added = static_cast<std::size_t>(std::ranges::count(members, false, &Job::is_copied));

  const std::size_t first = plan_.jobs.size();
  for (Job& member : members) {
    member.mirrored_from = mirrored_from;
    if (!member.is_copied) {
      plan_.jobs.push_back(std::move(member));
    } else if (member.source.member->kind != MemberKind::coordinate &&
               (plan_.into_archive || !is_hidden(member))) {
      add_unwanted(request_, std::move(member), plan_);
    }
  }
  const bool has_variables = last_.container->holds == Holds::variables;
  plan_.batch = plan_.batch || !has_variables || added > 1;
  if (added > 1 && has_variables && root == last_.path && request_.measures() &&
      !request_.itemises() && request_.selections.empty()) {
    std::string cause = ambiguity(root, std::span(plan_.jobs).subspan(first));
    plan_.jobs.resize(first);
    add_error(root, std::move(cause));
  }
  if (!last_.error.empty()) return add_error(last_.path, last_.error);
  const bool is_only_input = is_named && request_.inputs.size() == 1 && !request_.files_from;
  if (is_only_input && !selects && (plan_.jobs.size() == first || all_spared))
    add_error(root, holds_nothing(request_, {}));
}

bool MemberFinder::add_container(const Job& file, bool is_named) {
  const std::string& path = file.source.name;
  if (!list(path)) return false;
  // A checkpoint is a zip archive, but only its pickle knows the types and shapes of its members.
  const bool names_raw_members = request_.read.says_raw() && !request_.selections.empty();
  if (!names_raw_members && foreign_file(path) == io::kPyTorchCheckpoint) return false;
  add_members(std::move(last_.members), path, is_named ? path.size() + 1 : file.mirrored_from,
              is_named);
  last_ = {};
  return true;
}

bool MemberFinder::add_path(const std::string& path) {
  std::size_t end = path.find('/', 1);
  while (end != std::string::npos &&
         io::status_of(path.substr(0, end)).kind == io::FileStatus::Kind::folder)
    end = path.find('/', end + 1);
  if (end == std::string::npos ||
      io::status_of(path.substr(0, end)).kind != io::FileStatus::Kind::file ||
      !list(path.substr(0, end))) {
    return false;
  }
  // Names in HDF5 are often written from its root, which doubles the slash.
  std::string name = last_.path;
  for (const std::string& part : io::split(path.substr(end), '/'))
    name += part.empty() || part == "." ? "" : '/' + part;
  const auto name_at = [&](std::size_t i) -> const std::string& {
    return last_.members[i].source.name;
  };
  if (const auto same = std::ranges::equal_range(last_.by_name, name, {}, name_at); !same.empty()) {
    Job job = last_.members[same.back()];
    job.mirrored_from = name.size() - io::file_name_of(name).size();
    job.is_named = true;
    selector_.matches(inner_path(job));
    if (job.source.member->kind == MemberKind::other)
      job.error = "it is a link, or holds neither a file nor numbers";
    const bool is_in_doubt = job.source.member->checksum_is_lost;
    plan_.jobs.push_back(std::move(job));
    if (is_in_doubt) add_error(path, last_.error);
    return true;
  }
  std::vector<Job> group;
  std::ranges::copy_if(
      last_.members, std::back_inserter(group),
      [prefix = name + '/'](const Job& member) { return member.source.name.starts_with(prefix); });
  if (group.empty()) {
    add_error(path, last_.error.empty() ? "its container has no such member; info lists them"
                                        : last_.error);
  } else {
    add_members(std::move(group), name, name.size() + 1, true);
  }
  return true;
}

}  // namespace grayhound::engine
