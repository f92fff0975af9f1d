#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "io/containers/member.hpp"
#include "io/file/status.hpp"

namespace grayhound::io {

/// The bytes of a container, decompressed if they are compressed as a whole. Thread-safe.
class ContainerFile : public std::enable_shared_from_this<ContainerFile> {
 public:
  /// The last few files stay open, because members come one after another.
  static std::shared_ptr<ContainerFile> get(const std::string& path);

  explicit ContainerFile(std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }
  /// All of it, from the start.
  [[nodiscard]] Input stream() const;
  /// Throws StreamError unless all of the file decompresses. `stream` spares a second pass.
  void finish(Input& stream);
  /// A part, which can only be read in order if the file is compressed and the part is large.
  std::unique_ptr<ByteSource> slice(std::uint64_t offset, std::uint64_t size);
  /// The same for a part that is one of `targets`. From a compressed file, it fetches them all.
  std::unique_ptr<ByteSource> linked_slice(Extent part, const LinkTargets& targets);

  /// For formats that must seek. Null if the file itself allows that; else its data, in memory, up
  /// to any cut.
  std::shared_ptr<const ByteVector> unpacked();
  /// A part that can be read at any place. Without a size, it is all the rest.
  std::unique_ptr<ByteSource> seekable_slice(std::uint64_t offset = 0,
                                             std::optional<std::uint64_t> size = {});

  /// A library's handle for this file, which `open` makes the first time.
  std::shared_ptr<void> handle(const std::function<std::shared_ptr<void>()>& open);

 private:
  class CursorSlice;

  struct FetchedTargets {
    LinkTargets targets;
    std::map<Extent, std::shared_ptr<const ByteVector>> copies;
  };

  /// A stream that stands at `offset`. It is an idle one wherever one has not passed that yet.
  std::unique_ptr<Input> take_cursor(std::uint64_t offset);
  std::shared_ptr<const ByteVector> copy_of(std::uint64_t offset, std::uint64_t size);
  FetchedTargets fetch(const LinkTargets& targets);

  std::string path_;
  std::shared_ptr<const Descriptor> file_;
  FileStatus status_;
  std::optional<Compression> compression_;
  std::recursive_mutex mutex_;
  std::vector<std::unique_ptr<Input>> idle_cursors_;
  std::shared_ptr<const ByteVector> unpacked_;
  std::optional<StreamError> cut_;  ///< What ended `unpacked_` early.
  std::mutex links_mutex_;
  /// Slower threads may still be in the run of links before the latest.
  FetchedTargets latest_run_, earlier_run_;
  std::shared_ptr<void> handle_;
};

}  // namespace grayhound::io
