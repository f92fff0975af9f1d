#include <isa-l/crc.h>

#include "io/containers/container.hpp"
#include "io/containers/zip_format.hpp"

namespace grayhound::io {
namespace {

/// A stream is checked as it passes. Other bytes are read once more.
class CheckedBytes final : public ByteSource {
 public:
  CheckedBytes(std::unique_ptr<ByteSource> bytes, const Member& member)
      : bytes_(std::move(bytes)), size_(member.size), expected_(member.crc) {}

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return bytes_->size(); }
  void read_at(std::uint64_t offset, void* to, std::size_t size) const override {
    bytes_->read_at(offset, to, size);
  }
  const Mapping* mapping() override { return bytes_->mapping(); }
  void verify() const override { bytes_->verify(); }

  std::size_t read(void* to, std::size_t least, std::size_t most) override {
    const std::size_t got = bytes_->read(to, least, most);
    take(to, got);
    if (seen_ > size_) throw FileError("it is longer than the archive says");
    return got;
  }

  void check_whole() override {
    constexpr std::size_t kPiece = std::size_t{256} << 10U;
    Buffer buffer;
    void* const piece = buffer.reserve(kPiece);
    if (const auto all = size()) {
      while (const std::size_t count = std::min<std::uint64_t>(kPiece, *all - seen_)) {
        read_at(seen_, piece, count);
        take(piece, count);
      }
    } else {
      while (read(piece, kPiece, kPiece) > 0) {
      }
    }
    if (seen_ != size_ || crc_ != expected_)
      throw FileError("it is damaged: the checksum is wrong");
  }

 private:
  void take(const void* data, std::size_t size) {
    crc_ = crc32_gzip_refl(crc_, static_cast<const std::uint8_t*>(data), size);
    seen_ += size;
  }

  std::unique_ptr<ByteSource> bytes_;
  std::uint64_t size_;
  std::optional<std::uint32_t> expected_;
  std::uint64_t seen_ = 0;
  std::uint32_t crc_ = 0;
};

std::unique_ptr<ByteSource> open_zip(ContainerFile& file, const Member& member,
                                     const ReadOptions& options) {
  const auto gathered = file.gathered(member);
  auto bytes =
      gathered ? gathered->bytes() : file.seekable_slice(member.offset, member.packed_size);
  if (member.compression)
    bytes = decompress(*member.compression, {file.path(), std::move(bytes)}, options.inflaters,
                       member.size);
  if (!member.crc) return bytes;
  return std::make_unique<CheckedBytes>(std::move(bytes), member);
}

}  // namespace

extern const Container kZip{
    .name = "zip",
    .extensions = " zip npz ",
    .holds = Container::Holds::files,
    .recognise =
        [](Bytes head) {
          return has_at(head, 0, zip::kLocalHeader) || has_at(head, 0, zip::kEndRecord);
        },
    .list = [](ContainerFile& file, Input&,
               MemberList& members) { zip::list({file.path(), file.seekable_slice()}, members); },
    .open = open_zip,
    .write = zip::make_writer,
};

}  // namespace grayhound::io
