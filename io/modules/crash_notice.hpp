#pragma once

namespace grayhound::io::module {

/// Some damage makes libhdf5 or CFITSIO crash, and nothing can go on safely after that. While this
/// object lives, such a crash on its thread at least names the file.
class CrashNotice {
 public:
  /// Installs the signal handlers. Only a program may do so, and not a library.
  static void allow();

  /// `path` must outlive the object.
  explicit CrashNotice(const char* path);
  CrashNotice(const CrashNotice&) = delete;
  CrashNotice& operator=(const CrashNotice&) = delete;
  ~CrashNotice();
};

}  // namespace grayhound::io::module
