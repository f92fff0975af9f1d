#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <exception>

#include "core/handle.hpp"
#include "io/containers/container.hpp"
#include "io/containers/sparse_bytes.hpp"
#include "io/containers/tar_blocks.hpp"

namespace grayhound::io {
namespace {

/// Keeps what a callback throws from crossing libarchive.
struct Shield {
  std::int64_t run(const auto& action) noexcept {
    try {
      return static_cast<std::int64_t>(action());
    } catch (...) {
      failure = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  /// A warning is about a name's encoding, where the name's own bytes serve, or about an attribute.
  void check(archive* handle, std::int64_t status) const {
    if (failure) std::rethrow_exception(failure);
    if (status >= 0 || status == ARCHIVE_WARN) return;
    const char* const cause = archive_error_string(handle);
    throw FileError(fmt::format("the tar archive is cut or damaged: {}",
                                cause != nullptr ? cause : "no cause is given"));
  }

  std::exception_ptr failure;
};

/// libarchive reads each member's headers. What lies between the members is kept from it, because
/// it takes any zeros or a cut there for the archive's end.
class TarReader : Shield {
 public:
  explicit TarReader(Input& input) : input_(input) {
    if (!tar_) throw std::bad_alloc();
    check(tar_.get(), archive_read_support_format_tar(tar_.get()));
  }

  void list(MemberList& members) {
    if (!find_header(true)) return;
    check(tar_.get(), archive_read_open2(tar_.get(), this, nullptr, read, skip, nullptr));
    do {
      add_member(read_headers(), members);
    } while (find_header(false));
  }

 private:
  /// It gives one block at a time, so that libarchive never reads ahead.
  static la_ssize_t read(archive* /*tar*/, void* context, const void** data) {
    auto& self = *static_cast<TarReader*>(context);
    *data = self.block_.data();
    if (self.failure) return ARCHIVE_FATAL;
    if (std::exchange(self.holds_header_, false)) return kTarBlockBytes;
    return self.run([&] { return read_tar_block(self.input_, self.block_); });
  }

  /// libarchive repeats a skip that has failed for ever. After a skip of nothing, it reads instead.
  static la_int64_t skip(archive* /*tar*/, void* context, la_int64_t size) {
    auto& self = *static_cast<TarReader*>(context);
    return std::max<la_int64_t>(self.run([&] { return self.input_.skip(size); }), 0);
  }

  bool find_header(bool is_first) {
    holds_header_ = find_tar_header(input_, block_, is_first);
    return holds_header_;
  }

  archive_entry* read_headers() {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(tar_.get(), &entry);
    check(tar_.get(), status);
    const char* const warning = status == ARCHIVE_WARN ? archive_error_string(tar_.get()) : nullptr;
    // Without its pax records, a member may have the wrong name or size.
    const bool lost_records =
        warning != nullptr && std::string_view(warning).ends_with("pax extended attributes");
    if (status == ARCHIVE_EOF || lost_records)
      throw FileError("the tar archive is cut or damaged: a member's header is not whole");
    return entry;
  }

  static Member member_of(archive_entry* entry, std::uint64_t offset) {
    Member member{
        .offset = offset,
        .size = static_cast<std::uint64_t>(archive_entry_size(entry)),
        .modified = std::timespec{archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)}};
    if (archive_entry_filetype(entry) != AE_IFREG && archive_entry_hardlink(entry) == nullptr)
      member.kind = Member::Kind::other;
    if (archive_entry_sparse_reset(entry) == 0) member.packed_size = member.size;
    for (la_int64_t begin = 0, size = 0;
         archive_entry_sparse_next(entry, &begin, &size) == ARCHIVE_OK;) {
      member.stored_parts.push_back(
          {static_cast<std::uint64_t>(begin), static_cast<std::uint64_t>(size)});
      member.packed_size += size;
    }
    return member;
  }

  void add_member(archive_entry* entry, MemberList& members) {
    const char* const name = archive_entry_pathname(entry);
    if (name == nullptr) throw FileError("a member has no name that can be read");
    Member member = member_of(entry, input_.position());
    const int status = archive_read_data_skip(tar_.get());
    const std::uint64_t stored = input_.position() - member.offset;
    // libarchive silently drops the parts of a sparse member that make no sense.
    if (status == ARCHIVE_OK &&
        (stored < member.packed_size || stored - member.packed_size >= kTarBlockBytes))
      member.error = "its header is damaged";
    const char* const target = archive_entry_hardlink(entry);
    // A cut in the padding leaves the member whole.
    const bool is_whole = status == ARCHIVE_OK || stored >= member.packed_size;
    if (target != nullptr && member.size == 0) {
      members.add_hard_link(name, target, input_.position());
    } else if (is_whole && archive_entry_filetype(entry) != AE_IFDIR) {
      members.add(name, std::move(member), input_.position());
    }
    check(tar_.get(), status);
  }

  Input& input_;
  TarBlock block_{};
  bool holds_header_ = false;
  Handle<archive*, archive_read_free> tar_{archive_read_new()};
};

std::unique_ptr<ByteSource> open_tar(ContainerFile& file, const Member& member,
                                     const ReadOptions& /*options*/) {
  const auto gathered = file.gathered(member);
  auto stored = gathered ? gathered->bytes() : file.slice(member.offset, member.packed_size);
  if (member.stored_parts.empty()) return stored;
  return sparse_bytes(std::move(stored), member.stored_parts, member.size);
}

class TarWriter final : public ArchiveWriter, Shield {
 public:
  explicit TarWriter(Output& output) : output_(output) {
    if (!tar_) throw std::bad_alloc();
    // GNU's format takes any bytes as a name, whatever the locale is.
    check(tar_.get(), archive_write_set_format_gnutar(tar_.get()));
    const auto write = [](archive*, void* context, const void* data,
                          std::size_t size) -> la_ssize_t {
      auto& self = *static_cast<TarWriter*>(context);
      return self.run([&] { return self.output_.write(data, size), size; });
    };
    check(tar_.get(), archive_write_open(tar_.get(), this, nullptr, write, nullptr));
  }

  void start(const std::string& name, std::uint64_t size, std::timespec modified) override {
    const Handle<archive_entry*, archive_entry_free> entry(archive_entry_new());
    if (!entry) throw std::bad_alloc();
    archive_entry_copy_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(size));
    archive_entry_set_mtime(entry.get(), std::max<std::time_t>(modified.tv_sec, 0), 0);
    check(tar_.get(), archive_write_header(tar_.get(), entry.get()));
  }

  void write(Bytes bytes) override {
    check(tar_.get(), archive_write_data(tar_.get(), bytes.data(), bytes.size()));
  }

  void finish() override { check(tar_.get(), archive_write_close(tar_.get())); }

 private:
  Output& output_;
  Handle<archive*, archive_write_free> tar_{archive_write_new()};
};

}  // namespace

extern const Container kTar{
    .name = "tar",
    .extensions = " tar ",
    .holds = Container::Holds::files,
    .recognise = is_tar_header,
    .list = [](ContainerFile&, Input& stream,
               MemberList& members) { TarReader(stream).list(members); },
    .open = open_tar,
    .write = [](Output& output) -> std::unique_ptr<ArchiveWriter> {
      return std::make_unique<TarWriter>(output);
    },
};

}  // namespace grayhound::io
