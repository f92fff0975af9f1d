#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "engine/plan/steps.hpp"
#include "engine/run/thread_pool.hpp"
#include "io/file/path.hpp"
#include "io/text.hpp"

// A container's members become jobs in four steps. read_listing() lists one container, and puts the
// arrays of any Zarr store in the place of its files. open_containers() replaces each member that
// is itself a container by its own members. Then --select and the command choose among the result.
// A path that leads into a container takes a shorter way: add_from() lists only what lies on the
// path.
//
// A compressed tar is decompressed twice: once to list it and once to read it. gathering.cpp adds a
// third pass for members that are needed out of order.
namespace grayhound::engine {
namespace {

using MemberKind = io::Member::Kind;
using Holds = io::Container::Holds;

// The outermost container counts as one. An archive can be made to hold itself.
constexpr std::size_t kMostDepth = 3;

/// The path in the member's own container. A Zarr store that is one array has that array's name.
std::string own_path(const io::Source& member) {
  if (member.name.size() == member.container_length) return io::file_name_of(member.name);
  return member.name.substr(member.container_length + 1);
}

/// The path in the outermost container.
std::string inner_path(const io::Source& member) {
  const auto& holder = member.member->holder;
  return holder ? inner_path(*holder) + '/' + own_path(member) : own_path(member);
}

/// The number of containers that a source lies in.
std::size_t depth_of(const io::Source& source) {
  if (!source.member) return 0;
  return source.member->holder ? 1 + depth_of(*source.member->holder) : 1;
}

bool is_variable(const Job& member) {
  return io::all_containers()[member.source.member->container]->holds == Holds::variables;
}

bool is_named_as_container(const Job& member) {
  return member.source.member->kind == MemberKind::file &&
         io::container_of_name(member.source.name) != nullptr;
}

/// Calls `test` with each path by which --select can take a member, and says if any has passed. A
/// pattern that matches an inner container takes all of it, and an array also goes by its own name.
bool any_path_of(const io::Source& member, const auto& test) {
  const auto& holder = member.member->holder;
  bool has_passed = test(inner_path(member));
  if (holder && member.member->array && test(own_path(member))) has_passed = true;
  if (holder && any_path_of(*holder, test)) has_passed = true;
  return has_passed;
}

/// Whether --select takes a member, by a path or by an alias.
bool is_selected_by(Selector& selector, const io::Source& member) {
  bool is_selected =
      any_path_of(member, [&](const std::string& path) { return selector.matches(path); });
  if (!member.member->array) return is_selected;
  const auto& holder = member.member->holder;
  for (const std::string& alias : member.member->array->aliases) {
    if (selector.matches_exactly(alias)) is_selected = true;
    if (holder && selector.matches_exactly(inner_path(*holder) + '/' + alias)) is_selected = true;
  }
  return is_selected;
}

/// Gives the members that have an alias, in stored order.
std::vector<Job> with_alias(const std::vector<Job>& members, const std::string& alias) {
  std::vector<Job> found;
  std::ranges::copy_if(members, std::back_inserter(found), [&](const Job& member) {
    const auto& array = member.source.member->array;
    return array && std::ranges::count(array->aliases, alias) > 0;
  });
  return found;
}

/// The bare numbers have the file's own type, whatever sign an attribute gives them.
void keep_stored_type(io::Source& source) {
  const auto& array = source.member->array;
  if (!array || !array->stored_type) return;
  const auto bare = std::make_shared<io::StoredArray>(*array);
  bare->header.type = array->stored_type.value_or(array->header.type);
  bare->header.flips_top_bit = false;
  bare->header.packing = {};
  const auto member = std::make_shared<io::Member>(*source.member);
  member->array = bare;
  source.member = member;
}

/// The shortest of `folders` that a path lies in. Each is empty or ends with a slash.
std::optional<std::string> outermost_among(const std::set<std::string, std::less<>>& folders,
                                           std::string_view path) {
  std::size_t size = 0;
  while (!folders.contains(path.substr(0, size))) {
    size = path.find('/', size) + 1;
    if (size == 0) return std::nullopt;
  }
  return std::string(path.substr(0, size));
}

/// As in a folder. Such names are mostly what macOS adds beside each file.
bool is_hidden_path(const std::string& path) {
  return std::ranges::any_of(io::split(path, '/'), [](const std::string& part) {
    return part.starts_with('.') && part != "..";
  });
}

bool is_hidden(const Job& member) {
  return member.source.member->kind == MemberKind::file && is_hidden_path(own_path(member.source));
}

std::string ambiguity(const std::string& path, std::vector<std::string> names) {
  constexpr std::size_t kMostListed = 20;
  const std::size_t count = names.size();
  names.resize(std::min(count, kMostListed));
  return fmt::format(
      "holds {} data members ({}{}); name one, as in {}/{}, or give --select or --per-file", count,
      io::joined(names, ", "), count > kMostListed ? ", ..." : "", path, names.front());
}

/// What the file's first bytes say that it is. A file that cannot be read is nothing.
std::optional<io::Foreign> foreign_file(const io::Source& source) try {
  return io::recognise_foreign(source.open({.raw = true}).peek(io::kHeadBytes));
} catch (const FileError&) {
  return std::nullopt;
}

}  // namespace

bool is_named_as_container_of_arrays(const std::string& name) {
  const io::Container* const named = io::container_of_name(name);
  return named != nullptr && (named->holds != Holds::files || io::extension_of(name) == "npz");
}

void MemberFinder::Listing::add(const std::string& name, io::Member member,
                                const io::FileStatus& status) {
  Job job{.status = {io::FileStatus::Kind::file, status.id, member.size,
                     member.modified.value_or(status.modified)}};
  job.source = {name.empty() ? path : path + '/' + name,
                std::make_shared<io::Member>(std::move(member)), path.size()};
  members.push_back(std::move(job));
}

std::optional<std::size_t> MemberFinder::Listing::find(const std::string& name) const {
  const auto same = std::ranges::equal_range(
      by_name, name, {},
      [&](std::size_t i) -> const std::string& { return members[i].source.name; });
  if (same.empty()) return std::nullopt;
  return same.back();
}

std::vector<Job> MemberFinder::Listing::starting_with(const std::string& prefix) const {
  const auto range =
      std::ranges::equal_range(by_name, std::string_view(prefix), {}, [&](std::size_t i) {
        return std::string_view(members[i].source.name).substr(0, prefix.size());
      });
  std::vector<std::size_t> places(range.begin(), range.end());
  std::ranges::sort(places);
  std::vector<Job> group;
  group.reserve(places.size());
  for (const std::size_t place : places) group.push_back(members[place]);
  return group;
}

void MemberFinder::add_error(const std::string& name, std::string cause) {
  plan_.jobs.push_back({.source = {name}, .error = std::move(cause)});
  // No output may replace a damaged input either.
  plan_.jobs.back().status.id = io::status_of(last_.path).id;
}

MemberFinder::Listing MemberFinder::read_listing(const io::Source& source,
                                                 const io::FileStatus& status) const {
  const std::string& path = source.name;
  Listing listing{.path = path};
  try {
    listing.container = io::container_of_file(source);
    if (listing.container == nullptr) return listing;
    if (depth_of(source) == kMostDepth) {
      throw FileError(
          fmt::format("containers inside archives are opened to a depth of {}, and this one lies "
                      "deeper; unpack the outer archive, or leave it out with --select",
                      kMostDepth));
    }
    if (request_.in_place) throw FileError("--in-place does not change a container; use -o");
    io::list_members(*listing.container, source, [&](const std::string& name, io::Member member) {
      listing.add(name, std::move(member), status);
    });
  } catch (const FileError& error) {
    listing.error =
        foreign_file(source) == io::kLfsPointer ? io::kLfsPointer.advice() : error.what();
  }
  open_stores(listing, source, status);
  std::vector<Job>& members = listing.members;
  if (request_.read.stored) {
    for (Job& member : members) keep_stored_type(member.source);
  }
  const auto name_at = [&](std::size_t i) -> const std::string& { return members[i].source.name; };
  listing.by_name.resize(members.size());
  std::iota(listing.by_name.begin(), listing.by_name.end(), 0);
  std::ranges::stable_sort(listing.by_name, {}, name_at);
  // As when an archive is unpacked, the last of a name replaces the others.
  for (std::size_t i = 1; i < members.size(); ++i) {
    if (name_at(listing.by_name[i - 1]) == name_at(listing.by_name[i])) {
      auto& member = members[listing.by_name[i - 1]].source.member;
      member = std::make_shared<io::Member>(io::Member{
          .kind = MemberKind::other, .container = member->container, .holder = member->holder});
    }
  }
  return listing;
}

/// Puts the arrays of each Zarr store in an archive in the place of the store's files.
void MemberFinder::open_stores(Listing& listing, const io::Source& source,
                               const io::FileStatus& status) const {
  std::set<std::string, std::less<>> prefixes;
  for (const Job& member : listing.members) {
    const std::string_view name = member.source.name;
    const std::size_t base = name.rfind('/') + 1, top = listing.path.size() + 1;
    if (member.source.member->kind == MemberKind::file && io::is_zarr_metadata(name.substr(base)))
      prefixes.emplace(name.substr(top, base - top));
  }
  if (prefixes.empty()) return;
  // On the way into an archive, a store is a label unless it is the whole input.
  const bool copies = plan_.into_archive && request_.selections.empty() &&
                      (source.member || !prefixes.contains(""));
  std::set<std::string> listed;
  for (Job& member : std::exchange(listing.members, {})) {
    const std::string path = own_path(member.source);
    const auto prefix = outermost_among(prefixes, path);
    if (!prefix || copies || is_hidden_path(*prefix) || !io::is_zarr_part(io::file_name_of(path))) {
      member.is_copied = prefix && copies;
      listing.members.push_back(std::move(member));
    } else if (listing.error.empty() && listed.insert(*prefix).second) {
      // A damaged archive gives no arrays, because lost chunks would pass for unwritten ones.
      try {
        io::list_zarr_in_archive(source, *prefix, [&](const std::string& name, io::Member array) {
          listing.add(name, std::move(array), status);
        });
      } catch (const FileError& error) {
        listing.error = error.what();
      }
    }
  }
}

std::vector<MemberFinder::Listing> MemberFinder::read_listings(
    const std::vector<Job>& files) const {
  std::vector<Listing> listings(files.size());
  parallel_for(pool_, pool_.size(), files.size(), [&](std::size_t i) {
    listings[i] = read_listing(files[i].source, files[i].status);
  });
  return listings;
}

void MemberFinder::list_ahead(std::vector<std::string> paths) {
  std::vector<Job> tars;
  for (std::string& path : paths) {
    const io::Container* const named = io::container_of_name(path);
    if (named == nullptr || named->name != "tar") continue;
    const io::FileStatus status = io::status_of(path);
    if (status.kind == io::FileStatus::Kind::file)
      tars.push_back({.source = {std::move(path)}, .status = status});
  }
  if (tars.size() < 2) return;
  std::vector<Listing> listings = read_listings(tars);
  for (std::size_t i = 0; i < tars.size(); ++i)
    ahead_.emplace(tars[i].source.name, std::move(listings[i]));
}

bool MemberFinder::list(const std::string& path) {
  if (path != last_.path) {
    const auto listed = ahead_.extract(path);
    last_ = listed ? std::move(listed.mapped()) : read_listing({path}, io::status_of(path));
  }
  plan_.has_containers = plan_.has_containers || last_.container != nullptr;
  return last_.container != nullptr;
}

MemberFinder::Listing& MemberFinder::inner_listing(Listing& outer, std::size_t place) const {
  const auto read = [&](std::size_t i) {
    const Job& member = outer.members[i];
    if (!outer.inner.contains(i))
      outer.inner[i] = std::make_unique<Listing>(read_listing(member.source, member.status));
  };
  // Paths come in the order of their names, and a sequential archive is cheap only in its own
  // order.
  if (outer.inner.size() == 2 && !outer.inner.contains(place) &&
      outer.members[place].source.member->is_sequential) {
    for (std::size_t i = 0; i < outer.members.size(); ++i) {
      if (is_named_as_container(outer.members[i])) read(i);
    }
  }
  read(place);
  return *outer.inner[place];
}

bool MemberFinder::opens_found(const Job& member) const {
  if (request_.read.raw || member.is_copied || !is_named_as_container(member) || is_hidden(member))
    return false;
  const std::string& name = member.source.name;
  const bool selects = !request_.selections.empty();
  const bool is_selected = selects && any_path_of(member.source, [&](const std::string& path) {
                             return selector_.would_match(path);
                           });
  const bool holds_files = io::container_of_name(name)->holds == Holds::files;
  const bool is_part_selected =
      selects && !is_selected &&
      (!holds_files || selector_.may_match_inside(inner_path(member.source)));
  if (is_part_selected) return true;
  if (selects && !is_selected) return false;
  // On the way into an archive, a file of arrays is a label, and is copied.
  return !plan_.into_archive || !is_named_as_container_of_arrays(name) ||
         (holds_files && !spares_arrays(request_, plan_));
}

/// Lists the next inner archives on all threads, unless they can only be reached one after another.
std::vector<MemberFinder::Listing> MemberFinder::list_next(std::span<const Job> members) const {
  constexpr std::size_t kMostAtOnce = 64;
  const auto is_independent = [](const Job& member) {
    return !member.source.member->is_sequential &&
           io::container_of_name(member.source.name)->holds == Holds::files;
  };
  std::vector<Job> archives;
  for (const Job& member : members) {
    if (!opens_found(member)) continue;
    if (archives.size() == kMostAtOnce || !is_independent(member)) break;
    archives.push_back(member);
  }
  if (archives.size() > 1) return read_listings(archives);
  std::vector<Listing> one;
  one.push_back(read_listing(members[0].source, members[0].status));
  return one;
}

/// A file of arrays beside pictures is a label, such as an embedding, and must not join their
/// total.
void MemberFinder::mark_labels(std::vector<Job>& members) const {
  const auto is_picture = [](const Job& member) {
    const io::Format* const format = presumed_format({}, member);
    return format != nullptr && !format->array;
  };
  const bool wants_arrays = request_.command == Command::sum || request_.command == Command::info ||
                            request_.require_finite || !request_.selections.empty();
  if (wants_arrays || plan_.into_archive || std::ranges::none_of(members, is_picture)) return;
  for (Job& member : members) {
    if (is_named_as_container(member) && is_named_as_container_of_arrays(member.source.name))
      member.is_copied = true;
  }
}

void MemberFinder::open_containers(std::vector<Job> members, Found& found) const {
  mark_labels(members);
  found.listed += members.size();
  std::vector<Listing> listings;
  for (std::size_t i = 0, next = 0; i < members.size() && found.listed <= io::kMostMembers; ++i) {
    Job& member = members[i];
    if (!opens_found(member)) {
      found.members.push_back(std::move(member));
      continue;
    }
    if (next == listings.size()) {
      listings = list_next(std::span(members).subspan(i));
      next = 0;
    }
    Listing inner = std::move(listings[next++]);
    const bool is_empty = inner.members.empty();
    open_containers(std::move(inner.members), found);
    if (!inner.error.empty()) {
      found.errors.emplace_back(inner.path, inner.error);
    } else if (inner.container == nullptr || (is_empty && plan_.into_archive)) {
      found.members.push_back(std::move(member));
    }
  }
}

bool MemberFinder::is_data(const Job& member) const {
  const MemberKind kind = member.source.member->kind;
  if (kind == MemberKind::coordinate && request_.command != Command::info)
    return std::ranges::count(request_.selections, inner_path(member.source)) > 0 ||
           std::ranges::count(request_.selections, own_path(member.source)) > 0;
  if (kind == MemberKind::file && (is_packed(member.source) || is_hidden(member))) return false;
  return kind != MemberKind::other && is_wanted(request_, member.source);
}

void MemberFinder::select(std::vector<Job>& members, const std::string& root, bool is_whole) {
  const std::size_t left_out = std::erase_if(
      members, [&](const Job& member) { return !is_selected_by(selector_, member.source); });
  if (members.empty()) {
    if (is_whole) plan_.notes.push_back({root, "no member matches --select"});
  } else if (left_out > 0 && plan_.into_archive) {
    plan_.notes.push_back({root, "the members that --select does not match are left out"});
  }
}

/// An array that has several names is taken under the first. A total also takes it once if several
/// files have it, as a detector's master file and its data files do.
void MemberFinder::drop_repeats(std::vector<Job>& members) {
  const bool is_total = request_.measures() && !request_.itemises();
  std::set<std::tuple<std::string, std::string, std::uint64_t>> taken;
  std::erase_if(members, [&](const Job& member) {
    const io::Source& source = member.source;
    const auto& array = source.member->array;
    if (member.is_copied || !array || array->address == 0) return false;
    if (!taken.emplace(source.container().name, array->file, array->address).second) return true;
    if (!is_total) return false;
    const io::FileId holder =
        array->file.empty() ? member.status.id : io::status_of(array->file).id;
    const auto first = first_inputs_.try_emplace({holder, array->address}, member.status.id).first;
    return first->second != member.status.id;
  });
}

void MemberFinder::mark_unwanted(std::vector<Job>& members) {
  const bool is_hist = request_.command == Command::hist;
  for (Job& member : members) {
    member.is_copied = member.is_copied || !is_data(member) ||
                       (is_hist && member.source.member->array) ||
                       (request_.selections.empty() && spare_array(request_, member, plan_));
  }
  // hist takes the arrays if there are no images.
  if (!is_hist || !std::ranges::all_of(members, &Job::is_copied)) return;
  for (Job& member : members) {
    if (member.source.member->kind != MemberKind::file) {
      member.is_copied = !is_data(member);
      continue;
    }
    const io::Format* const format = presumed_format(request_, member);
    member.is_copied =
        format == nullptr || !format->array || is_hidden(member) || is_packed(member.source);
  }
}

/// The variables of a science file have different units, so they make no total unless it is asked
/// for.
void MemberFinder::refuse_ambiguous(Found& found, const std::string& root) const {
  if (!request_.measures() || request_.itemises() || !request_.selections.empty()) return;
  const auto container_of = [](const Job& member) {
    return member.source.name.substr(0, member.source.container_length);
  };
  std::map<std::string, std::vector<std::string>> variables;
  for (const Job& member : found.members) {
    if (is_variable(member) && !member.is_copied && member.source.container_length >= root.size())
      variables[container_of(member)].push_back(own_path(member.source));
  }
  std::erase_if(variables, [](const auto& container) { return container.second.size() == 1; });
  std::erase_if(found.members, [&](const Job& member) {
    return is_variable(member) && variables.contains(container_of(member));
  });
  for (const auto& [path, names] : variables)
    found.errors.emplace_back(path, ambiguity(path, names));
}

void MemberFinder::add_members(const Listing& listing, std::vector<Job> members,
                               const std::string& root, std::size_t mirrored_from, bool is_named) {
  const bool has_variables = members.empty() ? listing.container->holds == Holds::variables
                                             : std::ranges::all_of(members, is_variable);
  if (is_named && members.size() == 1 && members[0].source.name == root)
    return add_named_member(std::move(members[0]));
  Found found;
  open_containers(std::move(members), found);
  if (found.listed > io::kMostMembers) {
    return add_error(
        root, fmt::format("with its inner archives, it has more than the limit of {} members",
                          io::with_commas(io::kMostMembers)));
  }
  const bool selects = !request_.selections.empty();
  if (selects) select(found.members, root, listing.error.empty());
  const std::size_t notes_before = plan_.notes.size();
  mark_unwanted(found.members);
  drop_repeats(found.members);
  // An archive that only has spared arrays would come out unchanged, and look converted.
  const bool all_spared =
      plan_.notes.size() > notes_before && std::ranges::all_of(found.members, &Job::is_copied);
  plan_.batch = plan_.batch || !has_variables ||
                std::ranges::count(found.members, false, &Job::is_copied) > 1;
  refuse_ambiguous(found, root);

  const std::size_t first = plan_.jobs.size();
  for (Job& member : found.members) {
    member.mirrored_from = mirrored_from;
    if (!member.is_copied) {
      plan_.jobs.push_back(std::move(member));
    } else if (member.source.member->kind != MemberKind::coordinate &&
               (plan_.into_archive || !is_hidden(member))) {
      add_unwanted(request_, std::move(member), plan_);
    }
  }
  for (auto& [name, cause] : found.errors) add_error(name, std::move(cause));
  if (!listing.error.empty()) return add_error(listing.path, listing.error);
  const bool is_only_input = is_named && request_.inputs.size() == 1 && !request_.files_from;
  if (is_only_input && !selects && (plan_.jobs.size() == first || all_spared))
    add_error(root, holds_nothing(request_, {}));
}

bool MemberFinder::add_container(const Job& file, bool is_named) {
  const std::string& path = file.source.name;
  if (!list(path)) return false;
  // A checkpoint is a zip archive, but only its pickle knows the types and shapes of its members.
  const bool names_raw_members = request_.read.says_raw() && !request_.selections.empty();
  if (!names_raw_members && foreign_file(file.source) == io::kPyTorchCheckpoint) return false;
  add_members(last_, std::move(last_.members), path,
              is_named ? path.size() + 1 : file.mirrored_from, is_named);
  last_ = {};
  return true;
}

void MemberFinder::add_named_member(Job job) {
  job.mirrored_from = job.source.name.size() - io::file_name_of(job.source.name).size();
  job.is_named = true;
  job.is_copied = false;
  is_selected_by(selector_, job.source);
  const io::Member& member = *job.source.member;
  if (member.kind == MemberKind::other)
    job.error =
        member.error.empty() ? "it is a link, or holds neither a file nor numbers" : member.error;
  plan_.jobs.push_back(std::move(job));
}

/// Returns false if the listing has nothing under `name`, which is `path` without needless parts.
bool MemberFinder::add_from(Listing& listing, const std::string& name, const std::string& path) {
  const auto report_doubt = [&](std::size_t place) {
    if (listing.members[place].source.member->checksum_is_lost) add_error(path, listing.error);
    return true;
  };
  if (const auto place = listing.find(name)) {
    const Job& member = listing.members[*place];
    const bool opens =
        is_named_as_container(member) && !request_.read.raw && !request_.read.selects_elements();
    if (opens && inner_listing(listing, *place).container != nullptr) {
      const Listing& inner = inner_listing(listing, *place);
      add_members(inner, inner.members, name, name.size() + 1, true);
    } else {
      add_named_member(member);
    }
    return report_doubt(*place);
  }
  if (std::vector<Job> group = listing.starting_with(name + '/'); !group.empty()) {
    add_members(listing, std::move(group), name, name.size() + 1, true);
    return true;
  }
  const std::size_t top = listing.path.size() + 1;
  std::vector<Job> aliased;
  if (listing.container != nullptr && listing.container->holds == Holds::variables)
    aliased = with_alias(listing.members, name.substr(std::min(top, name.size())));
  if (!aliased.empty()) {
    if (aliased.size() == 1) aliased[0].source.name = name;
    add_members(listing, std::move(aliased), name, top, true);
    return true;
  }
  for (std::size_t end = name.find('/', top); end != std::string::npos;
       end = name.find('/', end + 1)) {
    const auto place = listing.find(name.substr(0, end));
    if (!place) continue;
    const io::Member& outer = *listing.members[*place].source.member;
    if (outer.kind == MemberKind::file && add_from(inner_listing(listing, *place), name, path))
      return report_doubt(*place);
    // A link that cannot be followed may lead to a group.
    if (!outer.error.empty()) {
      add_error(path, outer.error);
      return true;
    }
  }
  if (!listing.error.empty()) add_error(path, listing.error);
  return !listing.error.empty();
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
  if (!add_from(last_, name, path))
    add_error(path, "its container has no such member; info lists them");
  return true;
}

}  // namespace grayhound::engine
