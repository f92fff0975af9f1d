#include <fmt/core.h>
#include <isa-l/crc.h>
#include <minizip/unzip.h>
#include <minizip/zip.h>
#include <sys/stat.h>

#include <exception>

#include "core/handle.hpp"
#include "io/containers/container.hpp"
#include "io/text.hpp"

// Through minizip, because libarchive tells neither where a member lies nor its checksum.
namespace grayhound::io {
namespace {

/// What minizip takes for a file. It reads a byte at a time, so reads are buffered.
class Stream {
 public:
  explicit Stream(const ByteSource& source) : source_(&source), size_(source.size().value_or(0)) {}
  explicit Stream(Output& output) : output_(&output) {}

  zlib_filefunc64_def* functions() { return &functions_; }

  void check(bool succeeded) const {
    if (failure_) std::rethrow_exception(failure_);
    if (!succeeded) throw FileError("the zip archive is cut or damaged");
  }

 private:
  static constexpr std::size_t kWindowBytes = 1024;

  static Stream& self(void* stream) { return *static_cast<Stream*>(stream); }

  uLong shielded(const auto& action) noexcept {
    try {
      const uLong size = action();
      position_ += size;
      return size;
    } catch (...) {
      failure_ = std::current_exception();
      return 0;
    }
  }

  uLong read(void* to, std::uint64_t size) {
    if (position_ >= size_) return 0;
    size = std::min(size, size_ - position_);
    if (position_ < window_start_ || position_ + size > window_start_ + window_.size()) {
      window_start_ = position_;
      window_.resize(std::min(std::max<std::uint64_t>(size, kWindowBytes), size_ - position_));
      source_->read_at(position_, window_.data(), window_.size());
    }
    std::copy_n(window_.data() + (position_ - window_start_), size, static_cast<std::uint8_t*>(to));
    return size;
  }

  uLong write(const void* from, uLong size) {
    output_->write_at(position_, from, size);
    size_ = output_->size();
    return size;
  }

  const ByteSource* source_ = nullptr;
  Output* output_ = nullptr;
  std::uint64_t size_ = 0, position_ = 0, window_start_ = 0;
  ByteVector window_;
  std::exception_ptr failure_;
  zlib_filefunc64_def functions_{
      [](void* stream, const void*, int) { return stream; },
      [](void* s, void*, void* to, uLong size) {
        return self(s).shielded([&] { return self(s).read(to, size); });
      },
      [](void* s, void*, const void* from, uLong size) {
        return self(s).shielded([&] { return self(s).write(from, size); });
      },
      [](void* s, void*) -> ZPOS64_T { return self(s).position_; },
      [](void* s, void*, ZPOS64_T offset, int origin) {
        Stream& stream = self(s);
        stream.position_ = offset + (origin == ZLIB_FILEFUNC_SEEK_END   ? stream.size_
                                     : origin == ZLIB_FILEFUNC_SEEK_CUR ? stream.position_
                                                                        : 0);
        return 0L;
      },
      [](void*, void*) { return 0; },
      [](void* s, void*) { return self(s).failure_ ? 1 : 0; },
      this};
};

Member member_of(const unz_file_info64& info, unzFile zip, const Stream& stream) {
  constexpr uLong kUnix = 3;
  const tm_unz& date = info.tmu_date;
  std::tm local{.tm_sec = static_cast<int>(date.tm_sec),
                .tm_min = static_cast<int>(date.tm_min),
                .tm_hour = static_cast<int>(date.tm_hour),
                .tm_mday = static_cast<int>(date.tm_mday),
                .tm_mon = static_cast<int>(date.tm_mon),
                .tm_year = static_cast<int>(date.tm_year) - 1900,
                .tm_isdst = -1};
  Member member{.size = info.uncompressed_size,
                .packed_size = info.compressed_size,
                .crc = static_cast<std::uint32_t>(info.crc),
                .modified = std::timespec{std::mktime(&local), 0}};
  if (info.version >> 8U == kUnix && S_ISLNK(info.external_fa >> 16U))
    member.kind = Member::Kind::other;
  if (info.compression_method == Z_DEFLATED) member.compression = Compression::deflate;
  if (info.compression_method == Z_BZIP2ED) member.compression = Compression::bzip2;
  if ((info.flag & 1U) != 0) {
    member.error = "it is encrypted; unpack it first";
  } else if (info.compression_method != 0 && !member.compression) {
    member.error = fmt::format("its compression, method {}, is not supported; unpack it first",
                               info.compression_method);
  } else if (unzOpenCurrentFile2(zip, nullptr, nullptr, 1) != UNZ_OK) {
    member.error = "its header is damaged";
  } else {
    member.offset = unzGetCurrentFileZStreamPos64(zip);
    stream.check(unzCloseCurrentFile(zip) == UNZ_OK);
  }
  return member;
}

void list_zip(ContainerFile& file, const MemberSink& sink) {
  const auto source = file.seekable_slice();
  Stream stream(*source);
  const Handle<unzFile, unzClose> zip(unzOpen2_64("", stream.functions()));
  unz_global_info64 all{};
  // minizip takes an archive without members for a damaged one.
  if (!zip && has_at(file.stream().peek(4), 0, "PK\5\6")) return;
  stream.check(zip && unzGetGlobalInfo64(zip.get(), &all) == UNZ_OK);
  std::string name(1 << 16, '\0');
  for (std::uint64_t i = 0; i < all.number_entry; ++i) {
    unz_file_info64 info{};
    stream.check((i == 0 ? unzGoToFirstFile(zip.get()) : unzGoToNextFile(zip.get())) == UNZ_OK &&
                 unzGetCurrentFileInfo64(zip.get(), &info, name.data(), name.size(), nullptr, 0,
                                         nullptr, 0) == UNZ_OK);
    // Old tools on Windows write backslashes, and their own code page.
    std::string path = name.c_str();  // NOLINT(readability-redundant-string-cstr): up to the NUL.
    std::ranges::replace(path, '\\', '/');
    if (!to_utf8(path, "UTF-8")) path = to_utf8(path, "CP437").value_or(path);
    if (!path.ends_with('/')) sink(std::move(path), member_of(info, zip.get(), stream));
  }
}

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
                                     const ReadOptions& /*options*/) {
  auto bytes = file.seekable_slice(member.offset, member.packed_size);
  if (member.compression) bytes = decompress(*member.compression, {file.path(), std::move(bytes)});
  return std::make_unique<CheckedBytes>(std::move(bytes), member);
}

int close_zip(zipFile zip) { return zipClose(zip, nullptr); }

/// Stores its members, since images are compressed already.
class ZipWriter final : public ArchiveWriter {
 public:
  explicit ZipWriter(Output& output) : stream_(output) { stream_.check(zip_ != nullptr); }

  void start(const std::string& name, std::uint64_t size, std::timespec modified) override {
    constexpr uLong kMadeOnUnix = 3U << 8U, kNameIsUtf8 = 1U << 11U;
    constexpr std::time_t kFirstZipTime = 315'619'200;
    std::tm local{};
    const std::time_t time = std::max(modified.tv_sec, kFirstZipTime);
    if (::localtime_r(&time, &local) == nullptr) throw FileError("a member's time is out of range");
    zip_fileinfo info{.external_fa = uLong{S_IFREG | 0644} << 16U};
    info.dosDate = uLong{static_cast<unsigned>(local.tm_year - 80) % 128} << 25U |
                   (local.tm_mon + 1) << 21U | local.tm_mday << 16U | local.tm_hour << 11U |
                   local.tm_min << 5U | local.tm_sec / 2;
    stream_.check(zipOpenNewFileInZip4_64(zip_.get(), name.c_str(), &info, nullptr, 0, nullptr, 0,
                                          nullptr, 0, 0, 0, 0, 0, 0, nullptr, 0, kMadeOnUnix,
                                          to_utf8(name, "UTF-8") ? kNameIsUtf8 : 0,
                                          size >= 0xffffffff ? 1 : 0) == ZIP_OK);
  }

  void write(Bytes bytes) override {
    stream_.check(zipWriteInFileInZip(zip_.get(), bytes.data(),
                                      static_cast<unsigned>(bytes.size())) == ZIP_OK);
  }

  void finish() override { stream_.check(close_zip(zip_.release()) == ZIP_OK); }

 private:
  Stream stream_;
  Handle<zipFile, close_zip> zip_{
      zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, stream_.functions())};
};

}  // namespace

extern const Container kZip{
    .name = "zip",
    .extensions = " zip npz ",
    .holds = Container::Holds::files,
    .recognise = [](Bytes head) { return has_at(head, 0, "PK\3\4") || has_at(head, 0, "PK\5\6"); },
    .list = list_zip,
    .open = open_zip,
    .write = [](Output& output) -> std::unique_ptr<ArchiveWriter> {
      return std::make_unique<ZipWriter>(output);
    },
};

}  // namespace grayhound::io
