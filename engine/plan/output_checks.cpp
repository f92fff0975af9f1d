#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <unordered_map>

#include "engine/convert/page_files.hpp"
#include "engine/plan/steps.hpp"
#include "io/file/letter_case.hpp"
#include "io/file/path.hpp"

namespace grayhound::engine {
namespace {

using Kind = io::FileStatus::Kind;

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
    return io::join_path(folder->second, io::file_name_of(target));
  }

 private:
  std::unordered_map<std::string, std::string> folders_;
};

class OutputChecker {
 public:
  OutputChecker(const Request& request, const Plan& plan) {
    for (const Job& job : plan.jobs) inputs_.emplace(job.status.id, &job.source.name);
    if (request.files_from)
      inputs_.emplace(io::status_of(*request.files_from).id, &*request.files_from);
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
    if (io::is_zarr_part(io::file_name_of(resolved))) refuse_inside_store(path, resolved);
    if (const auto [first, is_new] = claimed_.try_emplace(resolved, source); !is_new) {
      throw UsageError(fmt::format("{}: both {} and {} would be written to it; nothing was written",
                                   path, first->second, source));
    }
    folders_.insert(io::folder_of(resolved));
  }

  /// Where a file system ignores letter case, one output would replace the other, or pass for it.
  void check_letter_case() const {
    std::unordered_multimap<std::string, const std::string*> spellings;
    std::map<std::string, bool> ignores_case;
    for (const auto& [path, source] : claimed_) {
      const std::string folded = io::case_folded(path);
      for (auto [other, end] = spellings.equal_range(folded); other != end; ++other) {
        const std::string& twin = *other->second;
        const std::string shared(path.begin(), std::ranges::mismatch(path, twin).in1);
        const auto [folder, is_new] = ignores_case.try_emplace(io::folder_of(shared));
        if (is_new) folder->second = io::ignores_letter_case(folder->first);
        if (!folder->second) continue;
        throw UsageError(fmt::format(
            "{}: its file system ignores letter case, so both {} and {} would be written to it; "
            "nothing was written",
            path, claimed_.at(twin), source));
      }
      spellings.emplace(folded, &path);
    }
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
  /// A Zarr store is an input that is a folder. A new chunk would change it as an old one does.
  void refuse_inside_store(const std::string& path, const std::string& resolved) const {
    for (std::string folder = io::folder_of(resolved); folder.size() > 1;
         folder = io::folder_of(folder)) {
      const io::FileStatus status = io::status_of(folder);
      if (const auto input = inputs_.find(status.id);
          status.kind == Kind::folder && input != inputs_.end())
        throw UsageError(
            fmt::format("{}: the output would be a part of the input {}; choose another", path,
                        *input->second));
    }
  }

  std::map<io::FileId, const std::string*> inputs_;
  std::unordered_map<std::string, std::string_view> claimed_;
  std::set<std::string> folders_;
  PathResolver resolver_;
};

}  // namespace

void check_outputs(const Request& request, const Plan& plan) {
  if (!request.output && !request.in_place && request.reserved_outputs.empty()) return;
  OutputChecker checker(request, plan);
  std::set<const io::Source*> claimed_archives;
  for (const Job& job : plan.jobs) {
    if (job.output.empty() || plan.into_stack) continue;
    if (job.page_files == 0) checker.claim(job.output, job.source.name, request.in_place);
    for (std::uint64_t page = 0; page < job.page_files; ++page)
      checker.claim(page_file_name(job.output, page, job.page_files), job.source.name, false);
    if (!plan.into_archive) continue;
    for (const InnerArchive& inner : inner_archives(job)) {
      if (claimed_archives.insert(inner.source).second)
        checker.claim(io::join_path(request.output.value_or(""), inner.path), inner.source->name,
                      false);
    }
  }
  if (plan.into_archive && request.output) checker.claim(*request.output, "-o", false);
  for (const auto& [path, purpose] : request.reserved_outputs) checker.claim(path, purpose, false);
  // An archive is both a file and the folder of its members.
  if (plan.into_archive) return;
  if (!request.in_place) checker.check_letter_case();
  checker.check_folders();
}

}  // namespace grayhound::engine
