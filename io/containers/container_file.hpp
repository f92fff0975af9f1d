#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "io/containers/member.hpp"
#include "io/file/region.hpp"
#include "io/file/status.hpp"
#include "io/read_options.hpp"

namespace grayhound::io {

class SharedStream;

/// The bytes of a container, decompressed if they are compressed as a whole. Thread-safe.
///
/// The container is a file, or a member of another ContainerFile. Where its bytes lie as they are
/// in a file, any part is read directly. Otherwise it is sequential: its parts come from a
/// SharedStream, and a format that must seek gets a copy of the whole.
class ContainerFile : public std::enable_shared_from_this<ContainerFile> {
 public:
  /// This many stay open, with those that they lie in, because members come one after another.
  static constexpr std::size_t kMostOpen = 4;

  static std::shared_ptr<ContainerFile> get(const Source& source);

  /// A file, or a folder, which has no bytes of its own.
  explicit ContainerFile(std::string path);
  ContainerFile(std::string path, std::shared_ptr<ContainerFile> outer, Member member);

  /// For a container inside another, this is only its name.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_folder() const { return is_folder_; }
  [[nodiscard]] bool is_sequential() const { return shared_ != nullptr; }
  /// All of it, from the start.
  [[nodiscard]] Input stream() const;
  /// Throws StreamError unless all of the file decompresses. `stream` spares a second pass.
  void finish(Input& stream);

  /// The data of a member, as its kind of container reads it.
  std::unique_ptr<ByteSource> open(const Member& member, const ReadOptions& options);
  /// A part, which can only be read in order if the file is sequential and the part is large.
  std::unique_ptr<ByteSource> slice(std::uint64_t offset, std::uint64_t size);
  /// All of it, to be read at any place. A sequential file is copied for this, once.
  Region whole();
  /// A part that can be read at any place. Without a size, it is all the rest.
  std::unique_ptr<ByteSource> seekable_slice(std::uint64_t offset = 0,
                                             std::optional<std::uint64_t> size = {});
  /// The bytes that a member takes up, if it belongs to a gathering and that has succeeded.
  std::optional<Region> gathered(const Member& member);

  /// For libraries, which take a path or memory. Null if they can open path(); else the data, up to
  /// any cut.
  std::shared_ptr<const ByteVector> unpacked();
  /// A library's handle for this file, which `open` makes the first time.
  std::shared_ptr<void> handle(const std::function<std::shared_ptr<void>()>& open);

 private:
  /// Opens the container's own bytes, and keeps alive what they lie in.
  struct Origin {
    std::optional<Region> region;
    std::shared_ptr<ContainerFile> outer;
    std::shared_ptr<const Member> member;
    std::optional<Compression> compression;

    [[nodiscard]] Input open(const std::string& path) const;
  };

  void examine();

  std::string path_;
  Origin origin_;
  bool is_folder_ = false;
  std::shared_ptr<SharedStream> shared_;
  std::recursive_mutex mutex_;
  std::optional<Region> copy_;
  std::shared_ptr<const ByteVector> unpacked_;
  std::optional<StreamError> cut_;  ///< What ended `unpacked_` early.
  std::shared_ptr<void> handle_;
};

}  // namespace grayhound::io
