#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "core/error.hpp"
#include "io/file/descriptor.hpp"
#include "io/file/status.hpp"

namespace grayhound::io {

/// Another process is writing the same output, or has just written it.
struct ContestedError : FileError {
  using FileError::FileError;
};

/// The hidden name that an output has just before it is renamed into place.
///
/// The name follows from the output's, and its file stays locked while in use. So a later run can
/// tell what `kill -9` left from another process's work, and removes it.
class PartFile {
 public:
  explicit PartFile(const std::string& output);
  PartFile(const PartFile&) = delete;
  PartFile& operator=(const PartFile&) = delete;
  /// Removes the file, unless it was renamed.
  ~PartFile();

  /// It ends in ".part".
  [[nodiscard]] const std::string& path() const { return path_; }

  /// For file systems that have no nameless files.
  Descriptor create();
  /// Gives the name to a nameless file.
  void adopt(const Descriptor& file);
  void rename_to(const std::string& output);

  /// Removes what a killed run left for this output, if anything.
  static void remove_stale(const std::string& output);

  /// Makes the signals of terminals, pipes and job schedulers remove every part file before they
  /// end the process.
  static void remove_all_on_signals();

 private:
  static void on_signal(int signal);
  [[nodiscard]] bool is_ours() const;
  void remove() const;
  void claim(const Descriptor& file, const auto& make);
  void release();

  std::string path_;
  std::size_t slot_ = 0;
  std::optional<FileId> file_;  ///< While it has the name.
};

/// Gives a nameless file its first name. Returns false, with errno set, if it cannot.
bool link_nameless(const Descriptor& file, const std::string& path);

}  // namespace grayhound::io
