#include "io/file/byte_source.hpp"

#include <sys/stat.h>

#include <mutex>

namespace grayhound::io {
namespace {

// Below this, a copy is cheaper than setting up and tearing down a mapping.
constexpr std::uint64_t kLeastMapped = std::uint64_t{1} << 20U;

[[noreturn]] void throw_shrunk() { throw FileError("the file shrank while it was being read"); }

class StreamBytes final : public ByteSource {
 public:
  explicit StreamBytes(Descriptor file) : file_(std::move(file)) {}

  std::size_t read(void* to, std::size_t least, std::size_t most) override {
    return file_.read(to, least, most);
  }

 private:
  Descriptor file_;
};

class FileBytes final : public ByteSource {
 public:
  FileBytes(std::shared_ptr<const Descriptor> file, std::uint64_t offset, std::uint64_t size)
      : file_(std::move(file)), offset_(offset), size_(size) {}

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return size_; }

  void read_at(std::uint64_t offset, void* to, std::size_t size) const override try {
    if (file_->read(to, size, size, offset_ + offset) != size) throw_shrunk();
  } catch (const FileError& error) {
    // A reader that probes for a structure may take the failure for that structure's absence.
    const std::scoped_lock lock(mutex_);
    failure_ = error.what();
    throw;
  }

  const Mapping* mapping() override {
    if (!mapping_ && size_ >= kLeastMapped) mapping_ = Mapping::open(file_->get(), offset_, size_);
    return mapping_.get();
  }

  void verify() const override {
    if (const std::scoped_lock lock(mutex_); !failure_.empty()) throw FileError(failure_);
    if (!mapping_) return;
    // A cut within the last page raises no fault: its tail just reads as zeros.
    struct stat status{};
    if (::fstat(file_->get(), &status) != 0) throw_errno("cannot read");
    if (static_cast<std::uint64_t>(status.st_size) < offset_ + size_) throw_shrunk();
    if (mapping_->faulted()) throw FileError("cannot read: the file changed or the disk failed");
  }

 private:
  std::shared_ptr<const Descriptor> file_;
  std::uint64_t offset_;
  std::uint64_t size_;
  std::unique_ptr<Mapping> mapping_;
  mutable std::mutex mutex_;
  mutable std::string failure_;
};

class MemoryBytes final : public ByteSource {
 public:
  MemoryBytes(Bytes bytes, std::shared_ptr<const void> owner)
      : bytes_(bytes), owner_(std::move(owner)) {}

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return bytes_.size(); }

  void read_at(std::uint64_t offset, void* to, std::size_t size) const override {
    std::copy_n(bytes_.data() + offset, size, static_cast<std::uint8_t*>(to));
  }

 private:
  Bytes bytes_;
  std::shared_ptr<const void> owner_;
};

}  // namespace

std::unique_ptr<ByteSource> stream_bytes(Descriptor file) {
  return std::make_unique<StreamBytes>(std::move(file));
}

std::unique_ptr<ByteSource> file_bytes(std::shared_ptr<const Descriptor> file, std::uint64_t offset,
                                       std::uint64_t size) {
  return std::make_unique<FileBytes>(std::move(file), offset, size);
}

std::unique_ptr<ByteSource> memory_bytes(Bytes bytes, std::shared_ptr<const void> owner) {
  return std::make_unique<MemoryBytes>(bytes, std::move(owner));
}

}  // namespace grayhound::io
