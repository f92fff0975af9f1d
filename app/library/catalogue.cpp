#include "app/library/catalogue.hpp"

#include <map>
#include <mutex>
#include <tuple>
#include <unordered_map>

#include "io/containers/container.hpp"

namespace grayhound::app {
namespace {

using Members = std::unordered_map<std::string, std::shared_ptr<const io::Member>>;

/// Gives the length of the next part of the path, past `from`, that has the name of an archive.
std::size_t end_of_archive(const std::string& path, std::size_t from) {
  for (std::size_t end = path.find('/', from + 1); end != std::string::npos;
       end = path.find('/', end + 1)) {
    const io::Container* const named = io::container_of_name(path.substr(0, end));
    if (named != nullptr && named->holds == io::Container::Holds::files) return end;
  }
  return std::string::npos;
}

/// A damaged archive gives no members, so that the plan finds its error.
Members list_archive(const io::Source& archive) try {
  Members members;
  const io::Container* const kind = io::container_of_file(archive);
  if (kind == nullptr) return members;
  io::list_members(*kind, archive, [&](std::string name, io::Member member) {
    members[std::move(name)] = std::make_shared<io::Member>(std::move(member));
  });
  return members;
} catch (const FileError&) {
  return {};
}

/// `file` is that of the outermost archive.
std::shared_ptr<const Members> members_of(const io::Source& archive, const io::FileStatus& file) {
  // That takes about 1 GB, and holds ImageNet twice.
  constexpr std::size_t kMostKeptMembers = 3'000'000;
  using Key = std::tuple<std::string, io::FileId, std::uint64_t, std::int64_t, std::int64_t>;
  struct Kept {
    std::mutex mutex;
    std::map<Key, std::shared_ptr<const Members>> listings;
    std::size_t members = 0;
  };
  // It is never destroyed, because other threads may still be at work when the process exits.
  static Kept& kept = *new Kept;
  const Key key{archive.name, file.id, file.size, file.modified.tv_sec, file.modified.tv_nsec};
  std::unique_lock lock(kept.mutex);
  if (const auto found = kept.listings.find(key); found != kept.listings.end())
    return found->second;
  lock.unlock();
  auto members = std::make_shared<const Members>(list_archive(archive));
  lock.lock();
  if (kept.members > kMostKeptMembers) {
    kept.listings.clear();
    kept.members = 0;
  }
  if (kept.listings.emplace(key, members).second) kept.members += members->size() + 1;
  return members;
}

}  // namespace

bool may_be_in_archive(const std::string& path) {
  return end_of_archive(path, 0) != std::string::npos;
}

std::optional<io::Source> find_member(const std::string& path) {
  std::size_t end = 0;
  io::FileStatus file;
  do {
    end = end_of_archive(path, end);
    if (end == std::string::npos) return std::nullopt;
    file = io::status_of(path.substr(0, end));
  } while (file.kind == io::FileStatus::Kind::folder);
  if (file.kind != io::FileStatus::Kind::file) return std::nullopt;

  io::Source source{path.substr(0, end)};
  while (source.name.size() < path.size()) {
    const std::size_t length = source.name.size();
    const auto members = members_of(source, file);
    auto found = members->end();
    for (end = length; found == members->end();) {
      if (end == path.size()) return std::nullopt;
      end = std::min(end_of_archive(path, end), path.size());
      found = members->find(path.substr(length + 1, end - length - 1));
    }
    if (found->second->kind != io::Member::Kind::file) return std::nullopt;
    source = {path.substr(0, end), found->second, length};
  }
  return source;
}

}  // namespace grayhound::app
