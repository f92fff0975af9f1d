#pragma once

#include <array>
#include <cstdio>
// jpeglib.h needs <cstdio> first.
#include <jpeglib.h>

#include "io/formats/jpeg/source_manager.hpp"
#include "io/formats/long_jump.hpp"
#include "io/image/image.hpp"

// Owners of libjpeg's state, which turn its errors into FileError.
namespace grayhound::io::jpeg {

inline constexpr std::string_view kStart = "\xff\xd8\xff";

class Decompressor {
 public:
  /// Reads the header. Warnings of damaged pixel data will be errors.
  explicit Decompressor(const FileView& file);
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  ~Decompressor() { jpeg_destroy_decompress(&state_); }

  jpeg_decompress_struct* get() { return &state_; }
  jpeg_decompress_struct* operator->() { return &state_; }
  /// Calls `call` with the state. See LongJump.
  template <class Call>
  void run(const Call& call) {
    jump_.run([&] { call(&state_); });
  }

  /// The offset of the first byte that libjpeg has not taken.
  [[nodiscard]] std::uint64_t position() const { return source_.position(); }
  [[nodiscard]] ImageInfo info();
  [[nodiscard]] Quality quality() const;
  /// Ends the decoding, and adds to `info` what followed the pixels. libjpeg says nothing of the
  /// few spare bytes that it has read ahead; `finds_every_spare_byte` pays for a second reading.
  void finish(ImageInfo& info, bool finds_every_spare_byte);
  /// Where the scan ends, if it is whole and other data stands in place of the end marker.
  [[nodiscard]] std::optional<std::uint64_t> end_without_marker() const;
  /// Whether libjpeg has had nothing to remark, not even of a harmless kind.
  [[nodiscard]] bool flawless() const { return flawless_; }
  /// Whether all the coefficients must be held, because the file has several scans.
  [[nodiscard]] bool has_several_scans() const;
  [[nodiscard]] std::uint64_t coefficient_bytes() const;

 private:
  Decompressor(FileView file, std::nullptr_t);
  void on_message(int level);
  [[nodiscard]] bool is_fully_refined() const;
  [[nodiscard]] bool lacks_only_end_marker() const;
  [[nodiscard]] bool may_end_scan(int marker) const;
  void supply_end_marker();
  bool is_padding(std::size_t stray);
  void judge_spare_bytes(std::uint64_t end, ImageInfo& info) const;
  [[noreturn]] void throw_message();

  FileView file_;
  LongJump jump_;
  SourceManager source_{file_, jump_};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  jpeg_decompress_struct state_{};
  FileWindow padding_window_{file_};
  std::uint64_t padding_checked_ = 0;
  bool in_scan_ = false;
  bool flawless_ = true;
  bool ran_out_ = false;
  bool end_is_supplied_ = false;
  bool has_late_segment_ = false;
  bool has_spare_bytes_ = false;
};

/// Sets all but the size of the gray files that we write. A table in `kept` overrides the options.
void set_gray_defaults(j_compress_ptr state, const WriteOptions& options, const Quality& kept);

/// Writes `metadata` and then libjpeg's stream to an output.
class Compressor {
 public:
  Compressor(Output& output, const Metadata& metadata);
  /// For asking libjpeg about its settings. It must not be started.
  Compressor();
  Compressor(const Compressor&) = delete;
  Compressor& operator=(const Compressor&) = delete;
  ~Compressor() { jpeg_destroy_compress(&state_); }

  template <class Call>
  void run(const Call& call) {
    jump_.run([&] { call(&state_); });
  }

 private:
  explicit Compressor(std::nullptr_t);
  void drain(std::size_t size);

  Output* output_ = nullptr;
  bool at_start_ = true;
  LongJump jump_;
  jpeg_error_mgr errors_{};
  jpeg_destination_mgr destination_{};
  jpeg_compress_struct state_{};
  std::array<JOCTET, std::size_t{1} << 16U> buffer_;
};

}  // namespace grayhound::io::jpeg
