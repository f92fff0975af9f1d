#include "io/containers/key_store.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <isa-l/crc.h>
#include <sys/stat.h>

#include <cerrno>

#include "io/containers/container.hpp"
#include "io/file/folder_walk.hpp"
#include "io/file/path.hpp"
#include "io/format.hpp"

namespace grayhound::io {
namespace {

void require_at_most(const std::string& key, std::uint64_t size, std::uint64_t most) {
  if (size > most) throw FileError(fmt::format("{} is damaged: it is too large", key));
}

/// Calls `visit` with a key, and then with each folder that it lies in.
void for_each_level(const std::string& key, const auto& visit) {
  for (std::size_t end = key.size(); end != std::string::npos && end > 0;
       end = key.rfind('/', end - 1))
    visit(key.substr(0, end));
}

class FolderStore final : public KeyStore {
 public:
  explicit FolderStore(std::string path) : path_(std::move(path)) {}

  std::optional<Bytes> read(const std::string& key, Buffer& memory,
                            std::uint64_t most) const override {
    const auto region = find(key);
    if (!region) return std::nullopt;
    require_at_most(key, region->size, most);
    auto* const bytes = memory.reserve<std::uint8_t>(region->size);
    if (region->file->read(bytes, region->size, region->size) != region->size) throw_truncated();
    return Bytes(bytes, region->size);
  }

  [[nodiscard]] std::optional<Region> find(const std::string& key) const override {
    const std::string path = join_path(path_, key);
    // Without O_NONBLOCK, a named pipe would be waited for.
    Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!file) {
      if (errno != ENOENT) throw_errno("cannot open " + key);
      // Data that git-annex has not fetched must not pass for chunks that were never written.
      for_each_level(key, [&](const std::string& level) {
        const std::string place = join_path(path_, level);
        if (struct stat link{}; ::lstat(place.c_str(), &link) == 0 && S_ISLNK(link.st_mode) &&
                                status_of(place).kind == FileStatus::Kind::missing)
          throw FileError(level + " is a link that leads nowhere");
      });
      return std::nullopt;
    }
    const FileStatus status = status_of(file.get());
    if (status.kind != FileStatus::Kind::file) throw FileError(key + " is not a file");
    return Region{.file = std::make_shared<Descriptor>(std::move(file)), .size = status.size};
  }

  [[nodiscard]] bool opens_files() const override { return true; }

  [[nodiscard]] std::vector<std::string> list(const std::string& prefix) const override {
    std::vector<std::string> names = names_in(join_path(path_, prefix));
    if (errno != 0) throw_errno("cannot list it");
    std::ranges::sort(names);
    return names;
  }

  [[nodiscard]] bool is_folder(const std::string& key) const override {
    const FileStatus status = status_of(join_path(path_, key));
    // What cannot be examined may be an array, and must fail when it is read.
    if (status.kind != FileStatus::Kind::folder) return status.kind == FileStatus::Kind::missing;
    for (std::size_t end = 0; end != std::string::npos; end = key.find('/', end + 1)) {
      if (status_of(join_path(path_, key.substr(0, end))).id == status.id) return false;
    }
    return true;
  }

 private:
  std::string path_;
};

class ArchiveStore final : public KeyStore {
 public:
  explicit ArchiveStore(std::shared_ptr<ContainerFile> file)
      : file_(std::move(file)),
        index_(std::static_pointer_cast<Index>(file_->handle([&] { return make_index(*file_); }))) {
  }

  std::optional<Bytes> read(const std::string& key, Buffer& memory,
                            std::uint64_t most) const override {
    const Member* const member = member_at(key);
    if (member == nullptr) return std::nullopt;
    require_at_most(key, member->size, most);
    auto* const bytes = memory.reserve<std::uint8_t>(member->size);
    if (const auto region = stored_region(*member)) {
      region->bytes()->read_at(0, bytes, member->size);
      if (member->crc && crc32_gzip_refl(0, bytes, member->size) != *member->crc)
        throw FileError(key + " is damaged: the checksum is wrong");
    } else {
      Input input(key, file_->open(*member, {}));
      input.read_exactly(bytes, member->size);
      input.finish();
    }
    return Bytes(bytes, member->size);
  }

  [[nodiscard]] std::optional<Region> find(const std::string& key) const override {
    const Member* const member = member_at(key);
    if (member == nullptr) return std::nullopt;
    auto region = stored_region(*member);
    if (region && !member->crc) return region;
    Input input(key, file_->open(*member, {}));
    if (!region) region = Scratch(member->size).take(input, member->size);
    input.finish();
    return region;
  }

  [[nodiscard]] bool opens_files() const override { return false; }

  [[nodiscard]] std::vector<std::string> list(const std::string& prefix) const override {
    std::vector<std::string> names;
    auto next = index_->lower_bound(prefix);
    while (next != index_->end() && next->first.starts_with(prefix)) {
      const std::size_t end = next->first.find('/', prefix.size());
      std::string name = next->first.substr(0, end).substr(prefix.size());
      // The character after the slash sorts behind all that lies in the folder.
      next = end != std::string::npos ? index_->lower_bound(prefix + name + char{'/' + 1})
                                      : std::next(next);
      if (!name.starts_with('.')) names.push_back(std::move(name));
    }
    std::ranges::sort(names);
    return names;
  }

  [[nodiscard]] bool is_folder(const std::string& key) const override {
    const auto first = index_->lower_bound(key + '/');
    return first != index_->end() && first->first.starts_with(key + '/');
  }

 private:
  using Index = std::map<std::string, Member>;

  static std::shared_ptr<Index> make_index(ContainerFile& file) {
    Input stream = file.stream();
    const Container* container = container_of_content(stream.peek(kHeadBytes));
    if (container == nullptr) container = container_of_name(file.path());
    if (container == nullptr) throw FileError("the file has changed");
    const auto index = std::make_shared<Index>();
    // As when an archive is unpacked, the last of a name replaces the others.
    list_members(*container, file, nullptr, [&](std::string name, Member member) {
      index->insert_or_assign(std::move(name), std::move(member));
    });
    return index;
  }

  [[nodiscard]] const Member* member_at(const std::string& key) const {
    const auto found = index_->find(key);
    if (found == index_->end()) {
      // Folders are not in the index, so this finds a link that stands for one.
      for_each_level(key, [&](const std::string& level) {
        if (index_->contains(level))
          throw FileError(level + " is a link or a file, and not a folder");
      });
      return nullptr;
    }
    const Member& member = found->second;
    if (member.kind != Member::Kind::file) throw FileError(key + " is not a file");
    if (!member.error.empty()) throw FileError(fmt::format("{}: {}", key, member.error));
    return &member;
  }

  /// Where a member lies, unless it is compressed or sparse.
  [[nodiscard]] std::optional<Region> stored_region(const Member& member) const {
    if (member.compression || !member.stored_parts.empty()) return std::nullopt;
    return file_->whole().part({member.offset, member.size});
  }

  std::shared_ptr<ContainerFile> file_;
  std::shared_ptr<const Index> index_;
};

}  // namespace

std::unique_ptr<KeyStore> KeyStore::open(std::shared_ptr<ContainerFile> file) {
  if (file->is_folder()) return std::make_unique<FolderStore>(file->path());
  return std::make_unique<ArchiveStore>(std::move(file));
}

}  // namespace grayhound::io
