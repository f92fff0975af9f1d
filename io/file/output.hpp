#pragma once

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>

#include "core/error.hpp"
#include "io/bytes.hpp"
#include "io/file/descriptor.hpp"
#include "io/file/input.hpp"
#include "io/file/part_file.hpp"

namespace grayhound::io {

/// A failure of an output, which names that file and not the input.
struct OutputError : FileError {
  OutputError(std::string file, const std::string& cause)
      : FileError(cause), path(std::move(file)) {}
  std::string path;
};

/// An OutputError whose cause is a ContestedError.
struct ContestedOutput : OutputError {
  using OutputError::OutputError;
};

struct OutputOptions {
  /// Write to a pipe or device as the data comes. Otherwise it gets nothing until commit().
  /// write_at() and read_back() need this off.
  bool streams = false;
  /// The file replaces the only copy of its data. So it reaches the disk before the old one goes,
  /// and it is an error if it cannot have the old one's owner, group and extended attributes.
  bool in_place = false;
  bool make_folders = false;
  /// Off, a file that has appeared under the name meanwhile is an error.
  bool replaces = true;
  /// The file's modification time, if that is not to be now.
  std::optional<std::timespec> modified;
  /// If set, it gets the bytes, and no file is made. read_back() does not work then.
  ByteVector* memory = nullptr;
};

/// A file that appears whole, at commit(), or not at all. One that it replaces passes on its owner
/// and permissions. Pipes and devices are written to, never replaced. Throws OutputError.
class Output {
 public:
  /// "-" is standard output.
  explicit Output(std::string path, OutputOptions options = {});

  void write(const void* data, std::size_t size);
  void write(Bytes bytes) { write(bytes.data(), bytes.size()); }
  void write(std::string_view text) { write(text.data(), text.size()); }
  void write_at(std::uint64_t offset, const void* data, std::size_t size);
  /// All that has been written, as the system now has it.
  Input read_back();
  [[nodiscard]] std::uint64_t size() const { return flushed_ + pending_.size(); }
  [[nodiscard]] bool is_terminal() const { return is_terminal_; }
  void flush();
  void commit();

 private:
  void open();
  void open_temporary();
  void put(const void* data, std::size_t size, std::uint64_t offset);
  void move_into_place();
  auto naming_failures(const auto& action);

  std::string path_;
  OutputOptions options_;
  std::string target_;  ///< `path_` with links followed.
  Descriptor stream_;
  bool is_terminal_ = false;
  Descriptor temporary_;
  std::optional<PartFile> part_;
  ByteVector pending_;
  std::uint64_t flushed_ = 0;
};

}  // namespace grayhound::io
