#pragma once

#include <cstddef>
#include <memory>

#include "io/bytes.hpp"

namespace grayhound::io {

/// A part of a file in memory, read-only. Where the file shrinks or a read fails, the memory reads
/// as zeros and faulted() turns true; without this, the process would die of SIGBUS.
class Mapping {
 public:
  /// Installs the handler of that signal, without which nothing is mapped. Only a program that owns
  /// its process may call this, and before it starts any thread.
  static void allow();
  /// Null if the system refuses, as under a limit on address space. `fd` must stay open.
  static std::unique_ptr<Mapping> open(int fd, std::uint64_t offset, std::size_t size);

  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  [[nodiscard]] Bytes bytes() const { return bytes_; }
  [[nodiscard]] bool faulted() const;

  /// Maps a part from front to back, so that the disk sees reads in order and prefetches work.
  static void load(Bytes part);
  /// Takes a part off the process's resident memory. It can still be read.
  void unload(Bytes part) const;
  /// Takes an unloaded part out of the page cache too.
  void evict(Bytes part) const;

 private:
  Mapping(int fd, std::uint64_t offset, Bytes bytes, std::size_t slot)
      : fd_(fd), offset_(offset), bytes_(bytes), slot_(slot) {}

  int fd_;
  std::uint64_t offset_;
  Bytes bytes_;
  std::size_t slot_;
};

}  // namespace grayhound::io
