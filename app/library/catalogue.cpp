#include "app/library/catalogue.hpp"

#include <map>
#include <mutex>
#include <tuple>
#include <unordered_map>

#include "io/containers/container.hpp"

namespace grayhound::app {
namespace {

struct Listing {
  std::unordered_map<std::string, std::shared_ptr<const io::Member>> members;
  /// The archive may then have had further members.
  bool is_damaged = false;
};

/// Gives the length of the next part of the path, past `from`, that has the name of an archive.
std::size_t end_of_archive(const std::string& path, std::size_t from) {
  for (std::size_t end = path.find('/', from + 1); end != std::string::npos;
       end = path.find('/', end + 1)) {
    const io::Container* const named = io::container_of_name(path.substr(0, end));
    if (named != nullptr && named->holds == io::Container::Holds::files) return end;
  }
  return std::string::npos;
}

/// Gives the length of the part of the path that is a file. Looking only where a name is that of an
/// archive spares most calls to the system.
std::size_t end_of_file(const std::string& path, io::FileStatus& file) {
  for (const bool by_name : {true, false}) {
    const auto next = [&](std::size_t end) {
      return by_name ? end_of_archive(path, end) : path.find('/', end + 1);
    };
    for (std::size_t end = next(0); end != std::string::npos; end = next(end)) {
      file = io::status_of(path.substr(0, end));
      if (file.kind == io::FileStatus::Kind::file) return end;
    }
  }
  return std::string::npos;
}

Listing list_archive(const io::Source& archive) {
  Listing listing;
  try {
    const io::Container* const kind = io::container_of_file(archive);
    if (kind == nullptr) return listing;
    io::list_members(*kind, archive, [&](std::string name, io::Member member) {
      listing.members[std::move(name)] = std::make_shared<io::Member>(std::move(member));
    });
  } catch (const FileError&) {
    listing.is_damaged = true;
  }
  return listing;
}

/// `file` is that of the outermost archive.
std::shared_ptr<const Listing> listing_of(const io::Source& archive, const io::FileStatus& file) {
  // That takes about 1 GB, and holds ImageNet twice.
  constexpr std::size_t kMostKeptMembers = 3'000'000;
  using Key = std::tuple<std::string, io::FileId, std::uint64_t, std::int64_t, std::int64_t>;
  struct Kept {
    std::mutex mutex;
    std::map<Key, std::shared_ptr<const Listing>> listings;
    std::size_t members = 0;
  };
  // It is never destroyed, because other threads may still be at work when the process exits.
  static Kept& kept = *new Kept;
  const Key key{archive.name, file.id, file.size, file.modified.tv_sec, file.modified.tv_nsec};
  std::unique_lock lock(kept.mutex);
  if (const auto found = kept.listings.find(key); found != kept.listings.end())
    return found->second;
  lock.unlock();
  auto listing = std::make_shared<const Listing>(list_archive(archive));
  lock.lock();
  if (kept.members > kMostKeptMembers) {
    kept.listings.clear();
    kept.members = 0;
  }
  if (kept.listings.emplace(key, listing).second) kept.members += listing->members.size() + 1;
  return listing;
}

}  // namespace

bool may_be_in_archive(const std::string& path) {
  return end_of_archive(path, 0) != std::string::npos;
}

FoundMember find_member(const std::string& path) {
  FoundMember result;
  io::FileStatus file;
  std::size_t end = end_of_file(path, file);
  if (end == std::string::npos) return result;

  io::Source source{path.substr(0, end)};
  while (source.name.size() < path.size()) {
    const std::size_t length = source.name.size();
    const auto listing = listing_of(source, file);
    result.is_in_damaged_archive = result.is_in_damaged_archive || listing->is_damaged;
    auto found = listing->members.end();
    for (end = length; found == listing->members.end();) {
      if (end == path.size()) return result;
      end = std::min(end_of_archive(path, end), path.size());
      found = listing->members.find(path.substr(length + 1, end - length - 1));
    }
    if (found->second->kind != io::Member::Kind::file) return result;
    source = {path.substr(0, end), found->second, length};
  }
  result.source = std::move(source);
  return result;
}

}  // namespace grayhound::app
