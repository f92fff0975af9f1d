#pragma once

#include <map>
#include <memory>

#include "io/file/input.hpp"

namespace grayhound::io {

/// Gives any part of a file as bytes in memory. Unlike Input::contents(), it needs no address space
/// for all of a large file. A part past the end is a truncated file. Not thread-safe.
///
/// That lets JPEG, PNG, TIFF, PNM and arrays stream at any size under `ulimit -v`. Other formats,
/// and a JPEG whose luma is copied, need address space for the whole file.
class FileView {
 public:
  FileView(Bytes whole) : whole_(whole), size_(whole.size()) {}
  /// `input` must outlive the view. A pipe is read to its end.
  explicit FileView(Input& input);
  /// Reads only what is looked at, even of a small file. The input must have a size.
  static FileView of_parts(const Input& input);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// The memory that it takes to read through the file.
  [[nodiscard]] std::uint64_t held_bytes() const { return std::min(size_, kMostWhole); }

  /// Valid until `room` changes.
  [[nodiscard]] Bytes look(std::uint64_t offset, std::uint64_t size, ByteVector& room) const;
  /// Valid for as long as any copy of this view lives.
  [[nodiscard]] Bytes keep(std::uint64_t offset, std::uint64_t size) const;
  /// False if the file ends first.
  [[nodiscard]] bool has_at(std::uint64_t offset, std::string_view text) const;

 private:
  static constexpr std::uint64_t kMostWhole = std::uint64_t{16} << 20U;
  using Kept = std::map<std::pair<std::uint64_t, std::uint64_t>, ByteVector>;

  Bytes whole_;
  std::uint64_t size_ = 0;
  // For a file that is read in parts.
  const Input* input_ = nullptr;
  std::shared_ptr<Kept> kept_;
};

/// Moves through a FileView, and reads only when it leaves the part that it holds.
class FileWindow {
 public:
  /// `file` must outlive the window.
  explicit FileWindow(const FileView& file) : file_(file) {}
  FileWindow(const FileWindow&) = delete;
  FileWindow& operator=(const FileWindow&) = delete;

  [[nodiscard]] const FileView& file() const { return file_; }

  /// Some of the bytes from `offset` on, and none only at the end. Valid until the next call.
  Bytes from(std::uint64_t offset) {
    if (offset - start_ >= bytes_.size()) move_to(offset);
    return bytes_.subspan(offset - start_);
  }
  std::uint8_t operator[](std::uint64_t offset) { return slice(from(offset), 0, 1)[0]; }

 private:
  void move_to(std::uint64_t offset);

  const FileView& file_;
  std::uint64_t start_ = 0;
  Bytes bytes_;
  ByteVector room_;
};

}  // namespace grayhound::io
