#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <exception>

#include "core/handle.hpp"
#include "io/containers/container.hpp"
#include "io/foreign.hpp"

namespace grayhound::io {
namespace {

constexpr std::uint64_t kBlockBytes = 512;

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

  /// A warning is about a name's encoding, and the name's own bytes serve.
  void check(archive* handle, std::int64_t status) const {
    if (failure) std::rethrow_exception(failure);
    if (status >= 0 || status == ARCHIVE_WARN) return;
    const char* const cause = archive_error_string(handle);
    throw FileError(fmt::format("the tar archive is cut or damaged: {}",
                                cause != nullptr ? cause : "no cause is given"));
  }

  std::exception_ptr failure;
};

void list_tar(ContainerFile& file, const MemberSink& sink) {
  struct Reader : Shield {
    Input input;
    std::array<std::uint8_t, kBlockBytes> block{};
  } reader{{}, file.stream()};
  const Handle<archive*, archive_read_free> tar(archive_read_new());
  if (!tar) throw std::bad_alloc();
  reader.check(tar.get(), archive_read_support_format_tar(tar.get()));
  const auto read = [](archive*, void* context, const void** data) -> la_ssize_t {
    auto& self = *static_cast<Reader*>(context);
    *data = self.block.data();
    return self.run([&] {
      const std::optional<std::uint64_t> size = self.input.size();
      if (!size) return self.input.read(self.block.data(), self.block.size());
      // read() would also fetch what follows a header, which is about to be skipped.
      const std::uint64_t offset = self.input.position();
      const std::size_t count = self.input.skip(self.block.size());
      self.input.read_at(offset, self.block.data(), count);
      return count;
    });
  };
  const auto skip = [](archive*, void* context, la_int64_t size) -> la_int64_t {
    auto& self = *static_cast<Reader*>(context);
    return self.run([&] { return self.input.skip(size); });
  };
  reader.check(tar.get(), archive_read_open2(tar.get(), &reader, nullptr, read, skip, nullptr));

  for (archive_entry* entry = nullptr;;) {
    const la_int64_t start = archive_filter_bytes(tar.get(), 0);
    const int status = archive_read_next_header(tar.get(), &entry);
    reader.check(tar.get(), status);
    const la_int64_t offset = archive_filter_bytes(tar.get(), 0);
    // libarchive takes a cut between two members for the end.
    if (status == ARCHIVE_EOF && offset == start) throw_truncated();
    if (status == ARCHIVE_EOF) break;
    const char* const name = archive_entry_pathname(entry);
    if (name == nullptr) throw FileError("a member has no name that can be read");
    Member member{
        .offset = static_cast<std::uint64_t>(offset),
        .size = static_cast<std::uint64_t>(archive_entry_size(entry)),
        .modified = std::timespec{archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)}};
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != nullptr)
      member.kind = Member::Kind::other;
    if (archive_entry_sparse_count(entry) > 0)
      member.error = "it is stored as a sparse file; unpack it first";
    const std::string path = name;
    const bool is_folder = archive_entry_filetype(entry) == AE_IFDIR;
    reader.check(tar.get(), archive_read_data_skip(tar.get()));
    if (!is_folder) sink(path, std::move(member));
  }
  reader.input.finish();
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
    .recognise = is_tar,
    .list = list_tar,
    .write = [](Output& output) -> std::unique_ptr<ArchiveWriter> {
      return std::make_unique<TarWriter>(output);
    },
};

}  // namespace grayhound::io
