// A file from elsewhere must not make us read the user's other files. So every link is followed
// here, one step at a time, and the library only ever sees paths of hard links. Another file is
// opened only if its real path lies in the folder of the file that the user named, or below it.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "io/modules/codecs/hdf5/file.hpp"

namespace grayhound::io::module::hdf5 {

/// An object of an open file. Its path has only hard links.
struct Place {
  std::shared_ptr<File> file;
  std::string path = ".";
};

/// A soft link that has no target in its own file. No data is lost behind it.
struct DanglingLink : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Links {
 public:
  explicit Links(std::shared_ptr<File> root) : root_(std::move(root)) {}

  [[nodiscard]] Place root() const { return {root_}; }

  /// Gives the object that a path leads to from a group.
  Place follow(Place group, const std::string& path) {
    Trail trail;
    return follow(std::move(group), path, trail);
  }

  /// Gives the root group of the file that `from` refers to by this name.
  Place root_of(const File& from, const std::string& name) { return {open(from, name)}; }

  /// Whether a file has that name, wherever it lies.
  [[nodiscard]] static bool has_file(const File& from, const std::string& name) {
    return !find_file(from, name).empty();
  }

 private:
  using Path = std::filesystem::path;

  // libhdf5 has the same limit.
  static constexpr int kMostLinks = 16;
  static constexpr std::size_t kMostOpenFiles = 16;

  struct Trail {
    int links = 0;
    bool has_left_file = false;

    [[noreturn]] void end(const std::string& cause) const {
      if (has_left_file) throw std::runtime_error(cause);
      throw DanglingLink(cause);
    }
  };

  Place follow(Place place, const std::string& path, Trail& trail) {
    if (path.starts_with('/')) place.path = ".";
    for (const Path& part : Path(path).relative_path()) {
      if (part.empty() || part == ".") continue;
      const std::string next = place.path + '/' + part.string();
      const hid_t file = place.file->id;
      if (H5Lexists(file, next.c_str(), H5P_DEFAULT) <= 0)
        trail.end("it refers to " + path + ", which " + place.file->path + " lacks");
      H5L_info_t link{};
      check(H5Lget_info(file, next.c_str(), &link, H5P_DEFAULT));
      if (link.type == H5L_TYPE_HARD) {
        place.path = next;
        continue;
      }
      if (++trail.links > kMostLinks) trail.end("its links form a loop, or a chain of over 16");
      std::string value(link.u.val_size, '\0');
      check(H5Lget_val(file, next.c_str(), value.data(), value.size(), H5P_DEFAULT));
      const char* target = value.c_str();
      if (link.type != H5L_TYPE_SOFT) {
        if (link.type != H5L_TYPE_EXTERNAL) throw std::runtime_error("its kind of link is unknown");
        const char* name = nullptr;
        check(H5Lunpack_elink_val(value.data(), value.size(), nullptr, &name, &target));
        trail.has_left_file = true;
        place = root_of(*place.file, name);
      }
      place = follow(place, target, trail);
    }
    return place;
  }

  /// This is empty if nothing lies there.
  static Path real_path(const Path& path) {
    std::error_code error;
    return std::filesystem::canonical(path, error);
  }

  /// Tries the places that libhdf5 tries, except those that the environment names. An absolute
  /// name is stale once a run has been moved, and its last part is then looked for beside `from`.
  static Path find_file(const File& from, const Path& name) {
    const Path folder = real_path(from.path).parent_path();
    Path found = real_path(folder / name);
    if (found.empty()) found = real_path(name.is_absolute() ? folder / name.filename() : name);
    return found;
  }

  std::shared_ptr<File> open(const File& from, const std::string& name) {
    const auto refusal = [&](const std::string& cause) {
      return std::runtime_error("it refers to the file " + name + ", which " + cause);
    };
    const Path root = real_path(root_->path);
    if (root.empty()) throw refusal("is not looked for from inside an archive; unpack that first");
    const Path found = find_file(from, name);
    if (found.empty()) throw refusal("is missing");
    if (found == root) return root_;
    const Path folder = root.parent_path();
    if (std::ranges::mismatch(folder, found).in1 != folder.end())
      throw refusal("lies outside its folder; name that file instead, or move it there");
    // To open a pipe could wait for ever.
    if (!std::filesystem::is_regular_file(found)) throw refusal("is no regular file");
    if (const auto known = files_.find(found); known != files_.end()) return known->second;
    if (files_.size() == kMostOpenFiles) files_.clear();
    try {
      return files_.emplace(found, std::make_shared<File>(found.c_str(), Block{})).first->second;
    } catch (const std::runtime_error& error) {
      throw refusal(std::string("fails: ") + error.what());
    }
  }

  std::shared_ptr<File> root_;
  std::map<Path, std::shared_ptr<File>> files_;
};

}  // namespace grayhound::io::module::hdf5
