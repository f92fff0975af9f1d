#include "io/formats/tiff/file.hpp"

#include <array>
#include <cstdio>
#include <utility>

namespace grayhound::io::tiff {
namespace {

// libtiff's handlers are global, so they must be told whose call is running.
thread_local File* calling = nullptr;

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Several decoders only warn when their data is damaged or runs out.
bool is_damage(std::string_view module, std::string_view warning) {
  return module.starts_with("Fax") || module.starts_with("PackBits") ||
         contains(warning, "Corrupt JPEG") || contains(warning, "Premature end") ||
         contains(warning, "not terminated with EOI");
}

/// libtiff goes on without a tag that it cannot read, even one that gives the pixels their meaning.
bool is_lost_pixel_tag(std::string_view warning) {
  return contains(warning, "IO error") &&
         (contains(warning, "ColorMap") || contains(warning, "JPEGTables") ||
          contains(warning, "ReferenceBlackWhite") || contains(warning, "YCbCr"));
}

File& file_of(thandle_t handle) { return *static_cast<File*>(handle); }

}  // namespace

File::File(Input& input) : input_(&input) {
  if (!input.size()) input.contents();
  open("rm");
}

File::File(Output& output, bool big) : output_(&output) { open(big ? "wl8" : "wl"); }

// libtiff flushes as it cleans up, which an abandoned output must not receive.
File::~File() { closing_ = true; }

void File::open(const char* mode) {
  [[maybe_unused]] static const bool handlers_set = [] {
    TIFFSetErrorHandler([](const char* module, const char* format, va_list arguments) {
      on_complaint(module, format, arguments, false);
    });
    TIFFSetWarningHandler([](const char* module, const char* format, va_list arguments) {
      on_complaint(module, format, arguments, true);
    });
    return true;
  }();
  const auto read = [](thandle_t file, void* to, tmsize_t size) {
    return file_of(file).transfer(to, size, false);
  };
  const auto write = [](thandle_t file, void* from, tmsize_t size) {
    return file_of(file).transfer(from, size, true);
  };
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
        handle_.reset(
            TIFFClientOpen("TIFF", mode, this, read, write, seek, close, size, nullptr, nullptr));
        return handle_ != nullptr;
      },
      false);
}

std::uint64_t File::size() const {
  return input_ != nullptr ? input_->size().value_or(0) : output_->size();
}

tmsize_t File::transfer(void* data, tmsize_t size, bool writing) try {
  if (closing_) return -1;
  auto done = static_cast<std::size_t>(size);
  if (writing) {
    output_->write_at(position_, data, done);
  } else {
    done = std::min<std::uint64_t>(done, this->size() - std::min(position_, this->size()));
    if (done > 0 && input_ != nullptr) input_->read_at(position_, data, done);
    if (done > 0 && input_ == nullptr) done = output_->read_at(position_, data, done);
    ran_out_ = ran_out_ || (input_ != nullptr && std::cmp_less(done, size));
  }
  position_ += done;
  return static_cast<tmsize_t>(done);
} catch (...) {
  failure_ = std::current_exception();
  return -1;
}

void File::on_complaint(const char* module, const char* format, va_list arguments, bool warning) {
  std::array<char, 256> text{};
  if (calling == nullptr || std::vsnprintf(text.data(), text.size(), format, arguments) < 0) return;
  if (is_lost_pixel_tag(text.data())) calling->lost_pixel_tag_ = true;
  if (calling->complaint_.empty() &&
      (!warning || is_damage(module != nullptr ? module : "", text.data()))) {
    calling->complaint_ = text.data();
  }
}

void File::begin_call() {
  calling = this;
  ran_out_ = false;
  complaint_.clear();
}

void File::end_call(bool succeeded, bool strict) {
  calling = nullptr;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  if (succeeded && !lost_pixel_tag_ && (!strict || complaint_.empty())) return;
  if (ran_out_ || lost_pixel_tag_) throw_truncated();
  throw FileError((input_ != nullptr ? "damaged or unsupported TIFF: " : "cannot write TIFF: ") +
                  (complaint_.empty() ? "libtiff gives no reason" : complaint_));
}

}  // namespace grayhound::io::tiff
