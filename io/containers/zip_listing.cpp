#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <climits>

#include "io/containers/zip_format.hpp"
#include "io/text.hpp"

namespace grayhound::io::zip {
namespace {

constexpr unsigned kIsEncrypted = 1, kHasDescriptor = 8;
constexpr std::uint64_t kWrap = kFull32 + 1;

[[noreturn]] void throw_bad_zip(std::string_view cause) {
  throw FileError(fmt::format("the zip archive is cut or damaged: {}", cause));
}

std::uint64_t field(Bytes record, std::size_t offset, std::size_t size) {
  return number_at<std::uint64_t>(record, offset, size, Endian::little);
}

/// What a local and a central header both say.
struct Entry {
  /// `fields` begins at the flags.
  explicit Entry(Bytes fields)
      : flags(field(fields, 0, 2)),
        method(field(fields, 2, 2)),
        dos_time(field(fields, 4, 4)),
        crc(field(fields, 8, 4)),
        packed_size(field(fields, 12, 4)),
        size(field(fields, 16, 4)),
        name_bytes(field(fields, 20, 2)),
        extra_bytes(field(fields, 22, 2)) {}

  /// Takes the name and the extra fields, which follow the header's fixed part.
  void take_rest(Bytes rest) {
    name = name_of(slice(rest, 0, name_bytes));
    // Tools that align members pad the extra fields with any bytes.
    for (Bytes extra = slice(rest, name_bytes, extra_bytes); extra.size() >= 4;) {
      Bytes values = extra.subspan(4, std::min(field(extra, 2, 2), extra.size() - 4));
      const bool is_zip64 = field(extra, 0, 2) == kZip64Extra;
      extra = extra.subspan(4 + values.size());
      if (!is_zip64) continue;
      has_zip64 = true;
      for (std::uint64_t* const value : {&size, &packed_size, &header_offset}) {
        if (*value != kFull32 || values.size() < 8) continue;
        *value = field(values, 0, 8);
        values = values.subspan(8);
      }
    }
  }

  /// Old tools on Windows write backslashes.
  static std::string name_of(Bytes stored) {
    std::string name(as_text(stored).substr(0, as_text(stored).find('\0')));
    std::ranges::replace(name, '\\', '/');
    return name;
  }

  unsigned flags, method;
  std::uint32_t dos_time, crc;
  std::uint64_t packed_size, size, header_offset = 0;
  std::size_t name_bytes, extra_bytes;
  std::string name;
  bool has_zip64 = false;
};

struct Directory {
  Extent extent;
  std::uint64_t count;
  bool is_zip64;
  /// The bytes before the archive, as in one that unpacks itself. Its offsets do not count them.
  std::uint64_t prefix = 0;
  /// How often the offsets went past 32 bits and began again, as they do in the zips of macOS.
  std::uint64_t wraps = 0;
};

class Lister {
 public:
  Lister(const Input& file, MemberList& members)
      : file_(file), size_(file.size().value_or(0)), members_(members) {}

  void list() {
    try {
      list_directory(find_directory());
    } catch (const FileError&) {
      members_.clear();
      list_local_headers();
      throw;
    }
    // The damage may be in the very name that makes a command pass the member over.
    if (mismatch_)
      throw_bad_zip(fmt::format("the header of {} differs from the directory", *mismatch_));
  }

 private:
  /// Gives fewer bytes at the file's end.
  [[nodiscard]] ByteVector bytes_at(std::uint64_t offset, std::uint64_t size) const {
    ByteVector bytes(offset < size_ ? std::min(size, size_ - offset) : 0);
    if (!bytes.empty()) file_.read_at(offset, bytes.data(), bytes.size());
    return bytes;
  }

  /// A comment of up to 64 KiB follows the end record.
  [[nodiscard]] std::uint64_t find_end_record() const {
    const std::uint64_t start = size_ - std::min(size_, kEndRecordBytes + kFull16);
    const ByteVector tail = bytes_at(start, size_ - start);
    for (std::size_t end = tail.size(); end >= kEndRecordBytes; --end) {
      const std::size_t at = end - kEndRecordBytes;
      if (has_at(tail, at, kEndRecord) && field(tail, at + 20, 2) <= tail.size() - end)
        return start + at;
    }
    throw_bad_zip("its directory is missing");
  }

  [[nodiscard]] std::optional<std::uint64_t> find_end_record64(std::uint64_t end_record) const {
    if (end_record < kEndLocator64Bytes + kEndRecord64Bytes) return std::nullopt;
    const std::uint64_t at = end_record - kEndLocator64Bytes;
    const ByteVector locator = bytes_at(at, kEndLocator64Bytes);
    if (!has_at(locator, 0, kEndLocator64)) return std::nullopt;
    // The locator's offset is wrong after a prefix.
    for (const std::uint64_t place : {at - kEndRecord64Bytes, field(locator, 8, 8)}) {
      if (has_at(bytes_at(place, 4), 0, kEndRecord64)) return place;
    }
    return std::nullopt;
  }

  [[nodiscard]] Directory find_directory() const {
    const std::uint64_t end32 = find_end_record();
    const std::optional<std::uint64_t> end64 = find_end_record64(end32);
    const std::uint64_t end = end64.value_or(end32);
    const ByteVector record = bytes_at(end, kEndRecord64Bytes);
    const std::uint64_t disk = end64 ? field(record, 16, 4) : field(record, 4, 2);
    const std::uint64_t count = end64 ? field(record, 32, 8) : field(record, 10, 2);
    const std::uint64_t size = end64 ? field(record, 40, 8) : field(record, 12, 4);
    const std::uint64_t offset = end64 ? field(record, 48, 8) : field(record, 16, 4);
    if (disk != 0)
      throw FileError("it is one part of a split zip archive; join the parts with zip -s 0 first");
    if (size > end || offset > end - size) throw_bad_zip("its directory is out of place");
    const std::uint64_t shift = end - size - offset;
    const Directory directory{.extent = {end - size, size},
                              .count = count,
                              .is_zip64 = end64.has_value(),
                              .prefix = end64 ? shift : shift % kWrap,
                              .wraps = end64 ? 0 : shift / kWrap};
    // After a cut, the last end record may be that of a zip among the members.
    if (directory.prefix != 0 && has_at(bytes_at(0, 4), 0, kLocalHeader))
      throw_bad_zip("its directory does not begin with its first member");
    return directory;
  }

  /// The directory's size says where it ends, since its count may have wrapped.
  void list_directory(const Directory& directory) {
    constexpr std::uint64_t kPieceBytes = std::uint64_t{1} << 20U;
    constexpr std::uint64_t kLongestHeader = kCentralHeaderBytes + 3 * kFull16;
    std::uint64_t count = 0;
    for (std::uint64_t done = 0; done < directory.extent.size;) {
      const ByteVector piece =
          bytes_at(directory.extent.begin + done,
                   std::min(directory.extent.size - done, kPieceBytes + kLongestHeader));
      std::size_t at = 0;
      for (; at < std::min(piece.size(), kPieceBytes); ++count)
        at += add_central_header(Bytes(piece).subspan(at), directory);
      done += at;
    }
    const bool has_wrapped = !directory.is_zip64 && count > kFull16 &&
                             (directory.count == (count & kFull16) || directory.count == kFull16);
    if (count != directory.count && !has_wrapped) throw_bad_zip("its directory lacks members");
  }

  /// Returns the size of the header.
  std::size_t add_central_header(Bytes header, const Directory& directory) {
    if (!has_at(header, 0, kCentralHeader) || header.size() < kCentralHeaderBytes)
      throw_bad_zip("its directory is not valid");
    Entry entry(header.subspan(8));
    entry.header_offset = field(header, 42, 4);
    const std::size_t rest = entry.name_bytes + entry.extra_bytes + field(header, 32, 2);
    if (rest > header.size() - kCentralHeaderBytes) throw_bad_zip("its directory is not valid");
    entry.take_rest(header.subspan(kCentralHeaderBytes));
    Member member = member_of(entry);
    // One wrong bit turns a file's mode into a link's, but a link holds only a path.
    if (header[5] == kUnix && S_ISLNK(field(header, 40, 2)) && entry.size < PATH_MAX)
      member.kind = Member::Kind::other;
    if (const auto offset = find_data(entry, directory)) {
      member.offset = *offset;
    } else {
      member.error = "its header is damaged";
      if (!mismatch_) mismatch_ = entry.name;
    }
    add(entry.name, std::move(member));
    return kCentralHeaderBytes + rest;
  }

  /// Nothing unless a local header with the same name lies where the directory says.
  std::optional<std::uint64_t> find_data(const Entry& entry, const Directory& directory) {
    for (std::uint64_t tries = 0; tries <= directory.wraps; ++tries) {
      const std::uint64_t at = directory.prefix + entry.header_offset + wraps_ * kWrap;
      const ByteVector header = bytes_at(at, kLocalHeaderBytes + entry.name_bytes);
      if (header.size() == kLocalHeaderBytes + entry.name_bytes &&
          has_at(header, 0, kLocalHeader)) {
        const Entry local(Bytes(header).subspan(6));
        if (local.name_bytes == entry.name_bytes &&
            Entry::name_of(Bytes(header).subspan(kLocalHeaderBytes)) == entry.name)
          return at + header.size() + local.extra_bytes;
      }
      wraps_ = (wraps_ + 1) % (directory.wraps + 1);
    }
    return std::nullopt;
  }

  /// Without a directory, this finds the whole members from the start up to the first damage.
  void list_local_headers() {
    for (std::uint64_t at = 0;;) {
      const ByteVector header = bytes_at(at, kLocalHeaderBytes);
      if (header.size() < kLocalHeaderBytes || !has_at(header, 0, kLocalHeader)) return;
      Entry entry(Bytes(header).subspan(6));
      const std::uint64_t rest = entry.name_bytes + entry.extra_bytes;
      const std::uint64_t data = at + header.size() + rest;
      if (data > size_) return;
      entry.take_rest(bytes_at(data - rest, rest));
      const std::optional<std::uint64_t> end = find_end(entry, data);
      if (!end) return;
      Member member = member_of(entry);
      member.offset = data;
      add(entry.name, std::move(member));
      at = *end;
    }
  }

  /// Where the member ends whose data begins at `data`, if it is whole. A writer that cannot seek
  /// puts the checksum and the sizes in a descriptor after the data, and `entry` gets those.
  std::optional<std::uint64_t> find_end(Entry& entry, std::uint64_t data) const {
    if ((entry.flags & kHasDescriptor) == 0) {
      if (entry.packed_size > size_ - data) return std::nullopt;
      return data + entry.packed_size;
    }
    constexpr std::size_t kPieceBytes = 16384;
    const std::size_t width = entry.has_zip64 ? 8 : 4, descriptor_bytes = 8 + 2 * width;
    for (std::uint64_t start = data; start < size_; start += kPieceBytes) {
      const ByteVector piece = bytes_at(start, kPieceBytes + descriptor_bytes);
      for (std::size_t at = as_text(piece).find(kDataDescriptor);
           at < kPieceBytes && at + descriptor_bytes <= piece.size();
           at = as_text(piece).find(kDataDescriptor, at + 1)) {
        entry.packed_size = field(piece, at + 8, width);
        if (entry.packed_size != start + at - data) continue;
        entry.crc = field(piece, at + 4, 4);
        entry.size = field(piece, at + 8 + width, width);
        return start + at + descriptor_bytes;
      }
    }
    return std::nullopt;
  }

  /// The time is local, and counts seconds in twos.
  static std::timespec time_of(std::uint32_t dos_time) {
    const auto bits = [&](unsigned first, unsigned count) {
      return static_cast<int>(dos_time >> first & ((1U << count) - 1));
    };
    std::tm local{.tm_sec = 2 * bits(0, 5),
                  .tm_min = bits(5, 6),
                  .tm_hour = bits(11, 5),
                  .tm_mday = bits(16, 5),
                  .tm_mon = bits(21, 4) - 1,
                  .tm_year = bits(25, 7) + 80,
                  .tm_isdst = -1};
    return {std::mktime(&local), 0};
  }

  static Member member_of(const Entry& entry) {
    constexpr auto kMethods =
        std::to_array<std::pair<unsigned, Compression>>({{8, Compression::deflate},
                                                         {9, Compression::deflate64},
                                                         {12, Compression::bzip2},
                                                         {14, Compression::lzma},
                                                         {93, Compression::zstd},
                                                         {95, Compression::xz}});
    Member member{.size = entry.size,
                  .packed_size = entry.packed_size,
                  .crc = entry.crc,
                  .modified = time_of(entry.dos_time)};
    for (const auto& [method, compression] : kMethods) {
      if (method == entry.method) member.compression = compression;
    }
    if ((entry.flags & kIsEncrypted) != 0) {
      member.error = "it is encrypted; unpack it first";
    } else if (entry.method != 0 && !member.compression) {
      member.error = fmt::format("its compression, method {}, is not supported; unpack it first",
                                 entry.method);
    }
    return member;
  }

  void add(const std::string& name, Member member) {
    if (name.ends_with('/')) return;
    // Old tools on Windows write their own code page.
    members_.add(to_utf8(name, "UTF-8") ? name : to_utf8(name, "CP437").value_or(name),
                 std::move(member));
  }

  const Input& file_;
  std::uint64_t size_;
  MemberList& members_;
  std::uint64_t wraps_ = 0;  ///< Of the last member's offset. The next one's are mostly the same.
  std::optional<std::string> mismatch_;  ///< The first name that has no local header.
};

}  // namespace

void list(const Input& file, MemberList& members) { Lister(file, members).list(); }

}  // namespace grayhound::io::zip
