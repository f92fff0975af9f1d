#include "io/formats/tiff/file.hpp"

#include <array>
#include <cstdio>
#include <utility>

namespace grayhound::io::tiff {
namespace {

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Several decoders only warn when their data is damaged or runs out.
bool is_damage(TIFF* tiff, std::string_view module, std::string_view warning) {
  return module.starts_with("Fax") || module.starts_with("PackBits") ||
         contains(warning, "Corrupt JPEG") || contains(warning, "Premature end") ||
         contains(warning, "not terminated with EOI") || contains(warning, "Only decoded") ||
         // A tile at the edge may be small and still cover its part of the image.
         (contains(warning, "Improper JPEG strip") && TIFFIsTiled(tiff) == 0);
}

/// libtiff goes on without a tag that it cannot read, even one that gives the pixels their meaning.
bool is_lost_pixel_tag(std::string_view warning) {
  const bool cut_off = contains(warning, "IO error");
  if (!cut_off && !contains(warning, "tag ignored")) return false;
  return contains(warning, "Predictor") || contains(warning, "Photometric") ||
         (cut_off && (contains(warning, "ColorMap") || contains(warning, "JPEGTables") ||
                      contains(warning, "ReferenceBlackWhite") || contains(warning, "YCbCr")));
}

File& file_of(thandle_t handle) { return *static_cast<File*>(handle); }

}  // namespace

File::File(Input& input) : input_(input) {
  input.make_seekable();
  const Handle<TIFFOpenOptions*, TIFFOpenOptionsFree> options(TIFFOpenOptionsAlloc());
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_complaint<false>, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_complaint<true>, this);
  const auto read = [](thandle_t file, void* to, tmsize_t size) {
    return file_of(file).read(to, size);
  };
  const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
  const auto seek = [](thandle_t handle, toff_t offset, int origin) -> toff_t {
    File& file = file_of(handle);
    return file.position_ = offset + (origin == SEEK_SET   ? 0
                                      : origin == SEEK_CUR ? file.position_
                                                           : file.size());
  };
  const auto close = [](thandle_t) { return 0; };
  const auto size = [](thandle_t file) -> toff_t { return file_of(file).size(); };
  run(
      [&] {
        handle_.reset(TIFFClientOpenExt("TIFF", "rm", this, read, write, seek, close, size, nullptr,
                                        nullptr, options.get()));
        return handle_ != nullptr;
      },
      false);
}

std::uint64_t File::size() const { return input_.size().value_or(0); }

tmsize_t File::read(void* to, tmsize_t size) try {
  const auto done = std::min<std::uint64_t>(size, this->size() - std::min(position_, this->size()));
  if (done > 0) input_.read_at(position_, to, done);
  ran_out_ = ran_out_ || std::cmp_less(done, size);
  position_ += done;
  return static_cast<tmsize_t>(done);
} catch (...) {
  failure_ = std::current_exception();
  return -1;
}

/// Returns 1, which keeps libtiff from printing it.
template <bool Warning>
int File::on_complaint(TIFF* tiff, void* self, const char* module, const char* format,
                       va_list arguments) {
  File& file = file_of(self);
  std::array<char, 256> text{};
  if (std::vsnprintf(text.data(), text.size(), format, arguments) < 0) return 1;
  try {
    if (is_lost_pixel_tag(text.data())) file.lost_pixel_tag_ = text.data();
    if (file.complaint_.empty() &&
        (!Warning || is_damage(tiff, module != nullptr ? module : "", text.data())))
      file.complaint_ = text.data();
  } catch (...) {
    file.failure_ = std::current_exception();
  }
  return 1;
}

void File::begin_call() {
  ran_out_ = false;
  complaint_.clear();
}

void File::end_call(bool succeeded, bool strict) {
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  if (succeeded && lost_pixel_tag_.empty() && (!strict || complaint_.empty())) return;
  if (ran_out_ || contains(lost_pixel_tag_, "IO error")) throw_truncated();
  if (!lost_pixel_tag_.empty()) complaint_ = lost_pixel_tag_.substr(0, lost_pixel_tag_.find(';'));
  throw FileError("damaged or unsupported TIFF: " +
                  (complaint_.empty() ? "libtiff gives no reason" : complaint_));
}

}  // namespace grayhound::io::tiff
