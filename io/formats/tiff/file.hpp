#pragma once

#include <tiffio.h>

#include <exception>
#include <string>

#include "core/handle.hpp"
#include "io/image/image.hpp"

namespace grayhound::io::tiff {

/// A libtiff handle on an Input, which turns libtiff's complaints into FileError.
class File {
 public:
  explicit File(Input& input);
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  [[nodiscard]] TIFF* get() const { return handle_.get(); }
  [[nodiscard]] std::uint64_t size() const;

  /// Throws unless `call` returns true. If `strict`, it also throws where libtiff went on after
  /// reporting damage.
  template <class Call>
  void run(const Call& call, bool strict = true) {
    begin_call();
    end_call(call(), strict);
  }

  /// A tag with one value, or libtiff's default for it, or else `otherwise`.
  template <class T>
  [[nodiscard]] T field(std::uint32_t tag, T otherwise = {}) {
    begin_call();
    TIFFGetFieldDefaulted(get(), tag, &otherwise);
    end_call(true, false);
    return otherwise;
  }

  template <class... Values>
  void set(std::uint32_t tag, Values... values) {
    run([&] { return TIFFSetField(get(), tag, values...) == 1; });
  }

 private:
  void begin_call();
  void end_call(bool succeeded, bool strict);
  tmsize_t read(void* to, tmsize_t size);
  template <bool Warning>
  static int on_complaint(TIFF* tiff, void* self, const char* module, const char* format,
                          va_list arguments);

  Input& input_;
  std::uint64_t position_ = 0;
  bool ran_out_ = false;
  std::string lost_pixel_tag_;
  std::string complaint_;
  std::exception_ptr failure_;
  Handle<TIFF*, TIFFCleanup> handle_;
};

}  // namespace grayhound::io::tiff
