#include "io/containers/container_file.hpp"

#include <fcntl.h>

#include <deque>
#include <map>

#include "io/containers/container.hpp"
#include "io/containers/shared_stream.hpp"
#include "io/source.hpp"

namespace grayhound::io {
namespace {

// A part up to this size is copied out at once, so that a slow job does not hold the stream up.
constexpr std::uint64_t kMostCopied = std::uint64_t{4} << 20U;
constexpr std::uint64_t kMostUnpacked = std::uint64_t{2} << 30U;

/// The version of a file, and then the place of each member on the way down from it.
using ContainerKey = std::vector<std::uint64_t>;

ContainerKey key_of(const Source& source) {
  if (source.member) {
    ContainerKey key = key_of(source.container());
    key.insert(key.end(), {source.member->offset, source.member->packed_size});
    return key;
  }
  const FileStatus status = status_of(source.name);
  return {status.id.device, status.id.inode, status.size,
          static_cast<std::uint64_t>(status.modified.tv_sec),
          static_cast<std::uint64_t>(status.modified.tv_nsec)};
}

class OpenContainers {
 public:
  /// Returns the one that is open under this key. If there is none, `candidate` becomes it.
  std::shared_ptr<ContainerFile> find(const ContainerKey& key,
                                      const std::shared_ptr<ContainerFile>& candidate = {}) {
    // Closing a container may take a library's lock, so it happens after ours is released.
    std::shared_ptr<ContainerFile> evicted;
    const std::scoped_lock lock(mutex_);
    const auto entry = alive_.find(key);
    std::shared_ptr<ContainerFile> file = entry != alive_.end() ? entry->second.lock() : nullptr;
    if (!file) {
      if (!candidate) return nullptr;
      std::erase_if(alive_, [](const auto& other) { return other.second.expired(); });
      file = candidate;
      alive_[key] = file;
    }
    std::erase(recent_, file);
    recent_.push_front(file);
    if (recent_.size() > ContainerFile::kMostOpen) {
      evicted = std::move(recent_.back());
      recent_.pop_back();
    }
    return file;
  }

 private:
  std::mutex mutex_;
  std::map<ContainerKey, std::weak_ptr<ContainerFile>> alive_;
  std::deque<std::shared_ptr<ContainerFile>> recent_;
};

}  // namespace

std::shared_ptr<ContainerFile> ContainerFile::get(const Source& source) {
  // It is never destroyed: at exit, a library may have shut down before its handles are closed.
  static auto& open = *new OpenContainers;
  const ContainerKey key = key_of(source);
  if (auto file = open.find(key)) return file;
  if (!source.member) return open.find(key, std::make_shared<ContainerFile>(source.name));
  return open.find(
      key, std::make_shared<ContainerFile>(source.name, get(source.container()), *source.member));
}

ContainerFile::ContainerFile(std::string path) : path_(std::move(path)) {
  const auto file = std::make_shared<Descriptor>(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  if (!*file) throw_errno();
  const FileStatus status = status_of(file->get());
  is_folder_ = status.kind == FileStatus::Kind::folder;
  origin_.region = {.file = file, .size = is_folder_ ? 0 : status.size};
  examine();
}

ContainerFile::ContainerFile(std::string path, std::shared_ptr<ContainerFile> outer, Member member)
    : path_(std::move(path)) {
  if (!member.error.empty()) throw FileError(member.error);
  if (!member.compression && member.stored_parts.empty()) {
    origin_.region = outer->gathered(member);
    if (!outer->is_sequential())
      origin_.region = outer->whole().part({member.offset, member.packed_size});
  }
  // The listing has held the whole against this checksum, and the members read only parts.
  member.crc.reset();
  origin_.member = std::make_shared<Member>(std::move(member));
  origin_.outer = std::move(outer);
  examine();
}

void ContainerFile::examine() {
  origin_.compression = compression_of_content(stream().peek(16));
  if (origin_.region && !origin_.compression) return;
  shared_ = std::make_shared<SharedStream>(
      [origin = origin_, path = path_] { return origin.open(path); });
}

Input ContainerFile::Origin::open(const std::string& path) const {
  Input input(path, region ? region->bytes() : outer->open(*member, {}));
  if (!compression) return input;
  return {path, decompress(*compression, std::move(input))};
}

Input ContainerFile::stream() const { return origin_.open(path_); }

void ContainerFile::finish(Input& stream) {
  if (const std::scoped_lock lock(mutex_); unpacked_) {
    if (cut_) throw StreamError(*cut_);
    return;
  }
  stream.finish();
}

std::unique_ptr<ByteSource> ContainerFile::open(const Member& member, const ReadOptions& options) {
  if (!member.error.empty()) throw FileError(member.error);
  if (const auto read = all_containers()[member.container]->open)
    return read(*this, member, options);
  if (const auto region = gathered(member)) return region->bytes();
  return slice(member.offset, member.size);
}

std::unique_ptr<ByteSource> ContainerFile::slice(std::uint64_t offset, std::uint64_t size) {
  if (!shared_) return seekable_slice(offset, size);
  auto part = shared_->part({offset, size});
  if (size > kMostCopied) return part;
  const auto copy = std::make_shared<ByteVector>(size);
  part->read(copy->data(), size, size);
  return memory_bytes(*copy, copy);
}

std::optional<Region> ContainerFile::gathered(const Member& member) {
  if (!shared_ || !member.gathering) return std::nullopt;
  const Gathering& gathering = *member.gathering;
  const std::scoped_lock lock(gathering.mutex);
  if (!std::exchange(gathering.is_done, true)) {
    std::vector<Extent> parts = gathering.parts;
    std::ranges::sort(parts);
    parts.erase(std::ranges::unique(parts).begin(), parts.end());
    std::uint64_t total = 0;
    for (const Extent& part : parts) total += part.size;
    try {
      Scratch scratch(total);
      for (const Extent& part : parts) {
        Input input(path_, shared_->part(part));
        gathering.copies.emplace(part, scratch.take(input, part.size));
      }
    } catch (const FileError&) {
      // The parts that are left are read from the stream, which is slow but reports any damage.
      return std::nullopt;
    }
  }
  const auto copy = gathering.copies.find({member.offset, member.packed_size});
  if (copy == gathering.copies.end()) return std::nullopt;
  return copy->second;
}

std::shared_ptr<const ByteVector> ContainerFile::unpacked() {
  const std::scoped_lock lock(mutex_);
  if ((!origin_.compression && !origin_.member) || unpacked_) return unpacked_;
  const auto bytes = std::make_shared<ByteVector>();
  if (!origin_.compression && origin_.member->size <= kMostUnpacked)
    bytes->reserve(origin_.member->size);
  Input input = stream();
  try {
    for (Bytes next = input.peek_some(); !next.empty(); next = input.peek_some()) {
      if (bytes->size() + next.size() > kMostUnpacked) {
        throw FileError(
            "a file of this kind that is compressed or in an archive is read in memory, up to a "
            "limit of 2 GiB; unpack it first");
      }
      append(*bytes, next);
      input.skip(next.size());
    }
  } catch (const StreamError& error) {
    if (!error.is_cut || bytes->empty()) throw;
    cut_ = error;
  }
  return unpacked_ = bytes;
}

Region ContainerFile::whole() {
  if (origin_.region && !origin_.compression) return *origin_.region;
  const std::scoped_lock lock(mutex_);
  if (copy_) return *copy_;
  if (origin_.compression || unpacked_) {
    const auto bytes = unpacked();
    return copy_.emplace(Region{.memory = bytes, .size = bytes->size()});
  }
  const std::uint64_t size = origin_.member->size;
  Input input = stream();
  return copy_.emplace(Scratch(size).take(input, size));
}

std::unique_ptr<ByteSource> ContainerFile::seekable_slice(std::uint64_t offset,
                                                          std::optional<std::uint64_t> size) {
  const Region all = whole();
  return all.part({offset, size.value_or(all.size - offset)}).bytes();
}

std::shared_ptr<void> ContainerFile::handle(const std::function<std::shared_ptr<void>()>& open) {
  const std::scoped_lock lock(mutex_);
  if (!handle_) handle_ = open();
  return handle_;
}

}  // namespace grayhound::io
