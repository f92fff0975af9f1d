#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "engine/plan/steps.hpp"
#include "io/file/folder_walk.hpp"
#include "io/file/name_list.hpp"
#include "io/file/path.hpp"
#include "io/text.hpp"

namespace grayhound::engine {
namespace {

using Kind = io::FileStatus::Kind;

std::vector<io::ListedName> read_list(const Request& request, const std::string& path) try {
  io::Input list(path);
  std::vector<io::ListedName> names = io::names_in_list(list.contents(), request.nul_separated);
  for (io::ListedName& listed : names) {
    if (listed.name == "-") listed.name = "./-";
  }
  list.verify();
  return names;
} catch (const FileError& error) {
  throw FileError(fmt::format("{}: {}", path, error.what()));
}

std::vector<std::string> files_in(const std::string& folder,
                                  decltype(io::FolderVisitor::excluded) excluded) {
  std::vector<std::string> paths;
  io::walk_folder(folder, {.on_file = [&](const std::string& path,
                                          const io::FileStatus&) { paths.push_back(path); },
                           // The walk that makes the jobs reports these.
                           .on_error = [](const std::string&, const std::string&) {},
                           .excluded = excluded,
                           .on_folder = std::not_fn(io::is_zarr_folder)});
  return paths;
}

bool is_container_by_name_and_content(const std::string& path) try {
  const io::Container* const named = io::container_of_name(path);
  return named != nullptr && named->recognise(io::Source{path}.open({}).peek(io::kHeadBytes));
} catch (const FileError&) {
  return true;
}

/// Spells a path so that it begins with the folder that it lies in. Throws UsageError if it does
/// not lie there.
std::string path_through(const std::string& folder, const std::string& path) {
  namespace fs = std::filesystem;
  const auto is_inside = [](const fs::path& rest) {
    return !rest.empty() && *rest.begin() != "..";
  };
  std::error_code ignored;
  fs::path rest = fs::absolute(path, ignored)
                      .lexically_normal()
                      .lexically_relative(fs::absolute(folder, ignored).lexically_normal());
  // A link before ".." leads elsewhere than the spelling says, and one may lead into the folder.
  const bool goes_up = std::ranges::count(io::split(path + '/' + folder, '/'), "..") > 0;
  if (goes_up || !is_inside(rest)) {
    const fs::path whole = fs::absolute(path, ignored);
    const bool is_folder = fs::is_directory(whole, ignored);
    rest = fs::relative(is_folder ? whole : whole.parent_path(), folder, ignored);
    if (!is_folder && !rest.empty()) rest = (rest / whole.filename()).lexically_normal();
  }
  if (!is_inside(rest))
    throw UsageError(
        fmt::format("{}: it does not lie in {}, which --relative-to names", path, folder));
  return io::join_path(folder, rest == "." ? "" : rest.string());
}

/// Remembers which input added which items to a list of the plan, to put them in the inputs' order.
class AddedItems {
 public:
  explicit AddedItems(std::size_t inputs) : by_input_(inputs) {}

  /// The list has `size` items now, and the new ones are this input's.
  void mark(std::size_t input, std::size_t size) {
    by_input_[input] = {std::exchange(size_, size), size};
  }

  template <class Item>
  void sort(std::vector<Item>& items) const {
    if (std::ranges::is_sorted(by_input_)) return;
    std::vector<Item> sorted;
    sorted.reserve(items.size());
    for (const auto& [first, end] : by_input_) {
      for (std::size_t i = first; i < end; ++i) sorted.push_back(std::move(items[i]));
    }
    items = std::move(sorted);
  }

 private:
  std::vector<std::pair<std::size_t, std::size_t>> by_input_;
  std::size_t size_ = 0;
};

class InputFinder {
 public:
  InputFinder(const Request& request, Plan& plan, ThreadPool& pool)
      : request_(request), plan_(plan), members_(request, selector_, plan, pool) {}

  void add_all() {
    std::vector<io::ListedName> inputs;
    inputs.reserve(request_.inputs.size());
    for (const std::string& name : request_.inputs) inputs.push_back({name});
    if (request_.files_from)
      std::ranges::move(read_list(request_, *request_.files_from), std::back_inserter(inputs));
    plan_.batch = inputs.size() != 1 || request_.files_from;
    const std::optional<std::string>& root = request_.relative_to;
    for (io::ListedName& input : inputs) {
      if (root) input.name = path_through(*root, input.name);
    }
    if (opens_any_container()) {
      std::vector<std::string> names(inputs.size());
      std::ranges::transform(inputs, names.begin(), &io::ListedName::name);
      members_.list_ahead(std::move(names));
    }
    // In the order of their names, the members of one container follow each other, so each
    // container is listed once and only one listing is in memory.
    std::vector<std::size_t> order(inputs.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {},
                             [&](std::size_t i) -> const std::string& { return inputs[i].name; });
    AddedItems jobs(inputs.size()), notes(inputs.size()), passed_over(inputs.size());
    for (const std::size_t i : order) {
      const std::size_t first = plan_.jobs.size();
      if (const auto held = request_.contents.find(i); held != request_.contents.end()) {
        plan_.jobs.push_back(job_of({.name = std::move(inputs[i].name), .contents = held->second}));
      } else {
        add_named(std::move(inputs[i].name));
      }
      for (Job& job : std::span(plan_.jobs).subspan(first)) job.list_line = inputs[i].line;
      jobs.mark(i, plan_.jobs.size());
      notes.mark(i, plan_.notes.size());
      passed_over.mark(i, plan_.passed_over.size());
    }
    jobs.sort(plan_.jobs);
    notes.sort(plan_.notes);
    passed_over.sort(plan_.passed_over);
    for (Job& job : plan_.jobs) {
      if (root) job.mirrored_from = io::join_path(*root, "").size();
    }
    selector_.require_matches(plan_);
  }

 private:
  /// With a type, a file that only begins as a container does is raw data, unless another option
  /// asks for members.
  [[nodiscard]] bool opens_any_container() const {
    const io::ReadOptions& read = request_.read;
    return !read.says_raw() || (!read.raw && (request_.containers || !request_.selections.empty()));
  }

  [[nodiscard]] bool opens_named(const std::string& path) const {
    const io::ReadOptions& read = request_.read;
    return opens_any_container() ||
           (!read.raw && !read.selects_elements() && is_container_by_name_and_content(path));
  }

  [[nodiscard]] bool opens_found(const std::string& path) const {
    // Arrays that are spared are labels, which an archive gets in their own file.
    return request_.containers &&
           !(plan_.into_archive && spares_arrays(request_, plan_) && request_.selections.empty() &&
             is_named_as_container_of_arrays(path));
  }

  void add_plain_file(Job job) {
    if (!request_.selections.empty() && job.status.kind != Kind::missing)
      plan_.notes.push_back({job.source.name, "it is no container, so --select does not apply"});
    plan_.jobs.push_back(std::move(job));
  }

  void add_named(std::string name) {
    const bool standard_input = name == "-" || name == "/dev/stdin";
    io::FileStatus status = standard_input ? io::status_of(STDIN_FILENO) : io::status_of(name);
    if (standard_input) status.kind = Kind::other;
    if (status.kind == Kind::folder) return add_named_folder(name);
    if (status.kind == Kind::missing && members_.add_path(name)) return;
    const std::size_t base = name.size() - io::file_name_of(name).size();
    Job job{.source = {std::move(name)}, .mirrored_from = base, .status = status, .is_named = true};
    if (status.kind == Kind::file && opens_named(job.source.name) &&
        members_.add_container(job, true))
      return;
    add_plain_file(std::move(job));
  }

  void add_found(Job job) {
    const std::string& path = job.source.name;
    const bool is_file = job.status.kind == Kind::file;
    const bool is_packed = engine::is_packed(job.source);
    if (is_file && opens_found(path) && members_.add_container(job, false)) return;
    // Here --select may say which arrays are images, so no other file may be replaced or packed.
    const bool selects = (request_.in_place || plan_.into_archive) && !request_.selections.empty();
    if (selects && !selector_.matches(path.substr(job.mirrored_from)))
      return plan_.passed_over.push_back(path);
    const bool wanted =
        is_file ? (request_.containers || !is_packed) && is_wanted(request_, job.source)
                // A link that leads nowhere fails in the open if it has an input's name.
                : job.status.kind == Kind::missing && !is_packed &&
                      presumed_format({}, job) != nullptr && is_wanted(request_, job.source);
    if (wanted && selects) return plan_.jobs.push_back(std::move(job));
    if (wanted && !spare_array(request_, job, plan_)) return add_plain_file(std::move(job));
    if (!request_.containers && (is_packed || io::container_of_name(path) != nullptr))
      ++plan_.unopened_containers;
    add_unwanted(request_, std::move(job), plan_);
  }

  void add_named_folder(const std::string& folder) {
    const std::string path =
        folder.substr(0, std::max<std::size_t>(folder.find_last_not_of('/') + 1, 1));
    if (!io::is_zarr_folder(path)) {
      if (!io::is_in_zarr_array(path)) return add_folder(folder);
      return plan_.jobs.push_back({.source = {path}, .error = io::kZarrArray.advice()});
    }
    if (request_.read.raw) {
      return plan_.jobs.push_back(
          {.source = {path},
           .error = "it is a Zarr store, which has no bytes of its own for --raw"});
    }
    const std::size_t jobs_before = plan_.jobs.size();
    add_files_of_group(path, path.size() + 1);
    const bool has_others = std::ranges::any_of(std::span(plan_.jobs).subspan(jobs_before),
                                                [](const Job& job) { return !job.is_copied; });
    plan_.batch = plan_.batch || has_others;
    members_.add_container({.source = {path}, .mirrored_from = path.size() + 1}, !has_others);
  }

  /// A group may hold ordinary files beside its arrays, and those are found as in any folder.
  void add_files_of_group(const std::string& store, std::size_t root_size) {
    if (!io::is_zarr_group(store)) return;
    io::FolderVisitor visitor = visitor_for(root_size);
    visitor.on_file = [add = visitor.on_file](const std::string& path,
                                              const io::FileStatus& status) {
      if (!io::is_zarr_part(io::file_name_of(path))) add(path, status);
    };
    visitor.on_folder = [](const std::string& path) {
      return !io::is_zarr_folder(path) || io::is_zarr_group(path);
    };
    io::walk_folder(store, visitor);
  }

  /// The chunks of a store are never inputs. An archive gets them with the store's hidden files.
  void add_found_store(const std::string& path, std::size_t root_size, io::FolderVisitor visitor) {
    const bool selects = !request_.selections.empty();
    const bool is_label = plan_.into_archive && !selects;
    if (!plan_.into_archive) add_files_of_group(path, root_size);
    if (request_.containers && !request_.read.raw && !is_label &&
        members_.add_container({.source = {path}, .mirrored_from = root_size}, false)) {
      return;
    }
    if (!request_.containers) ++plan_.unopened_containers;
    if (!plan_.into_archive || (selects && !selector_.matches(path.substr(root_size))))
      return plan_.passed_over.push_back(path);
    visitor.on_file = [&](const std::string& file, const io::FileStatus& status) {
      add_unwanted(request_, {.source = {file}, .mirrored_from = root_size, .status = status},
                   plan_);
    };
    visitor.on_folder = nullptr;
    visitor.takes_hidden = true;
    io::walk_folder(path, visitor);
  }

  io::FolderVisitor visitor_for(std::size_t root_size) {
    io::FolderVisitor visitor{
        .on_error = [this](const std::string& path, const std::string& cause) {
          plan_.jobs.push_back({.source = {path}, .error = cause});
        }};
    if (request_.output) visitor.excluded = io::status_of(*request_.output).id;
    visitor.on_file = [this, root_size, excluded = visitor.excluded](const std::string& path,
                                                                     const io::FileStatus& status) {
      // An earlier run's archive is not copied into the new one.
      if (plan_.into_archive && !request_.containers && status.kind == Kind::file &&
          status.id == excluded) {
        return;
      }
      add_found({.source = {path}, .mirrored_from = root_size, .status = status});
    };
    // A link can lead to originals that the user did not mean to replace.
    if (request_.in_place)
      visitor.on_link = [this](const std::string& path) { plan_.passed_over.push_back(path); };
    return visitor;
  }

  void add_folder(const std::string& folder) {
    plan_.batch = true;
    const std::size_t jobs_before = plan_.jobs.size();
    const std::size_t passed_before = plan_.passed_over.size();
    const std::size_t root_size = io::join_path(folder, "").size();
    io::FolderVisitor visitor = visitor_for(root_size);
    visitor.on_folder = [&](const std::string& path) {
      if (!io::is_zarr_folder(path)) return true;
      add_found_store(path, root_size, visitor);
      return false;
    };
    if (request_.containers) members_.list_ahead(files_in(folder, visitor.excluded));
    io::walk_folder(folder, visitor);

    // A sum of nothing would pass for a result. Among other inputs, an empty folder is no fault.
    const auto added = std::span(plan_.jobs).subspan(jobs_before);
    if (request_.inputs.size() != 1 || request_.files_from || !request_.selections.empty() ||
        !std::ranges::all_of(added, &Job::is_copied)) {
      return;
    }
    std::vector<std::string> others(
        plan_.passed_over.begin() + static_cast<std::ptrdiff_t>(passed_before),
        plan_.passed_over.end());
    for (const Job& job : added) others.push_back(job.source.name);
    plan_.jobs.push_back({.source = {folder}, .error = holds_nothing(request_, others)});
  }

  const Request& request_;
  Plan& plan_;
  Selector selector_{request_};
  MemberFinder members_;
};

}  // namespace

Plan find_inputs(const Request& request, ThreadPool& pool) {
  Plan plan;
  plan.into_archive = output_archive(request) != nullptr;
  InputFinder(request, plan, pool).add_all();
  return plan;
}

}  // namespace grayhound::engine
