#include <isa-l/crc.h>
#include <sys/stat.h>

#include <ctime>
#include <utility>

#include "io/containers/zip_format.hpp"
#include "io/text.hpp"

namespace grayhound::io::zip {
namespace {

// The versions of the format that a reader needs.
constexpr unsigned kPlainVersion = 20, kZip64Version = 45;

/// Appends numbers, each of which comes with its size in bytes.
void append_fields(ByteVector& record,
                   std::initializer_list<std::pair<std::uint64_t, std::size_t>> fields) {
  for (const auto& [value, size] : fields) append_number(record, value, size, Endian::little);
}

/// Empty if there are no values.
ByteVector zip64_extra(const std::vector<std::uint64_t>& values) {
  ByteVector extra;
  if (!values.empty()) append_fields(extra, {{kZip64Extra, 2}, {8 * values.size(), 2}});
  for (const std::uint64_t value : values) append_fields(extra, {{value, 8}});
  return extra;
}

/// The format's years run from 1980 to 2107. These limits lie within them in every time zone.
std::uint32_t dos_time_of(std::timespec modified) {
  const std::time_t time = std::clamp<std::time_t>(modified.tv_sec, 315'619'200, 4'354'732'800);
  std::tm local{};
  if (::localtime_r(&time, &local) == nullptr) throw FileError("a member's time is out of range");
  return static_cast<std::uint32_t>(local.tm_year - 80) << 25U | (local.tm_mon + 1) << 21U |
         local.tm_mday << 16U | local.tm_hour << 11U | local.tm_min << 5U | local.tm_sec / 2;
}

class Writer final : public ArchiveWriter {
 public:
  explicit Writer(Output& output) : output_(output) {}

  void start(const std::string& name, std::uint64_t size, std::timespec modified) override {
    constexpr unsigned kNameIsUtf8 = 1U << 11U;
    if (name.size() > kFull16) throw FileError("a member's name is too long for a zip archive");
    end_member();
    has_member_ = true;
    member_ = {.name = name,
               .flags = to_utf8(name, "UTF-8") ? kNameIsUtf8 : 0,
               .dos_time = dos_time_of(modified),
               .size = size,
               .offset = output_.size()};
  }

  void write(Bytes bytes) override {
    member_.crc = crc32_gzip_refl(member_.crc, bytes.data(), bytes.size());
    // The header waits for the first bytes, so that a member of one piece needs no second visit.
    if (output_.size() == member_.offset) {
      output_.write(local_header());
      member_.crc_in_header = member_.crc;
    }
    output_.write(bytes);
    member_.written += bytes.size();
  }

  void finish() override {
    end_member();
    const std::uint64_t offset = output_.size(), size = directory_.size();
    ByteVector end;
    if (count_ >= kFull16 || size >= kFull32 || offset >= kFull32) {
      append(end, as_bytes(kEndRecord64));
      // The record's size leaves out its first two fields. The zeros number the disk.
      append_fields(end, {{kEndRecord64Bytes - 12, 8}, {kZip64Version, 2}, {kZip64Version, 2}});
      append_fields(end, {{0, 8}, {count_, 8}, {count_, 8}, {size, 8}, {offset, 8}});
      append(end, as_bytes(kEndLocator64));
      append_fields(end, {{0, 4}, {offset + size, 8}, {1, 4}});
    }
    append(end, as_bytes(kEndRecord));
    append_fields(end, {{0, 4}, {std::min(count_, kFull16), 2}, {std::min(count_, kFull16), 2}});
    append_fields(end, {{std::min(size, kFull32), 4}, {std::min(offset, kFull32), 4}, {0, 2}});
    output_.write(directory_);
    output_.write(end);
  }

 private:
  struct OpenMember {
    std::string name;
    unsigned flags = 0;
    std::uint32_t dos_time = 0, crc = 0, crc_in_header = 0;
    std::uint64_t size = 0, offset = 0, written = 0;
  };

  /// The fields from the version needed to the extra field's size, which both headers have.
  void append_shared_fields(ByteVector& header, std::size_t extra_bytes) const {
    const bool is_zip64 = member_.size >= kFull32 || member_.offset >= kFull32;
    const std::uint64_t size = std::min(member_.size, kFull32);
    append_fields(header, {{is_zip64 ? kZip64Version : kPlainVersion, 2}, {member_.flags, 2}});
    // Method 0 means that the member is stored.
    append_fields(header, {{0, 2}, {member_.dos_time, 4}, {member_.crc, 4}, {size, 4}, {size, 4}});
    append_fields(header, {{member_.name.size(), 2}, {extra_bytes, 2}});
  }

  [[nodiscard]] std::vector<std::uint64_t> wide_sizes() const {
    if (member_.size < kFull32) return {};
    return {member_.size, member_.size};
  }

  [[nodiscard]] ByteVector local_header() const {
    const ByteVector extra = zip64_extra(wide_sizes());
    ByteVector header;
    append(header, as_bytes(kLocalHeader));
    append_shared_fields(header, extra.size());
    append(header, as_bytes(member_.name));
    append(header, extra);
    return header;
  }

  void end_member() {
    if (!std::exchange(has_member_, false)) return;
    if (member_.written != member_.size) throw FileError("a member changed while it was copied");
    if (member_.size == 0 || member_.crc != member_.crc_in_header) {
      const ByteVector header = local_header();
      output_.write_at(member_.offset, header.data(), header.size());
    }
    std::vector<std::uint64_t> wide = wide_sizes();
    if (member_.offset >= kFull32) wide.push_back(member_.offset);
    const ByteVector extra = zip64_extra(wide);
    append(directory_, as_bytes(kCentralHeader));
    append_fields(directory_, {{kZip64Version, 1}, {kUnix, 1}});
    append_shared_fields(directory_, extra.size());
    // The zeros are the comment's size, the disk, and the attributes other than the mode.
    append_fields(directory_,
                  {{0, 8}, {S_IFREG | 0644, 2}, {std::min(member_.offset, kFull32), 4}});
    append(directory_, as_bytes(member_.name));
    append(directory_, extra);
    ++count_;
  }

  Output& output_;
  bool has_member_ = false;
  OpenMember member_;
  ByteVector directory_;
  std::uint64_t count_ = 0;
};

}  // namespace

std::unique_ptr<ArchiveWriter> make_writer(Output& output) {
  return std::make_unique<Writer>(output);
}

}  // namespace grayhound::io::zip
