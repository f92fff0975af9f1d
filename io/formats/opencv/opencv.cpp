#include "io/formats/opencv/opencv.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <functional>
#include <utility>

#include "io/formats/opencv/module_interface.hpp"
#include "io/image/samples.hpp"

namespace grayhound::io::opencv {
namespace {

const ModuleInterface& load_module() {
  // The module stays loaded for good: OpenCV's threads and destructors outlive any owner.
  static const auto loaded = []() -> std::pair<const ModuleInterface*, std::string> {
    std::error_code ignored;
    const auto program = std::filesystem::read_symlink("/proc/self/exe", ignored);
    const auto path = program.parent_path().parent_path() / GRAYHOUND_OPENCV_MODULE;
    void* const library = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    void* const symbol = library != nullptr ? ::dlsym(library, kModuleSymbol) : nullptr;
    const char* const reason = symbol == nullptr ? ::dlerror() : nullptr;
    return {static_cast<const ModuleInterface*>(symbol), reason != nullptr ? reason : ""};
  }();
  if (loaded.first == nullptr) {
    throw FileError("this format needs the OpenCV module, which does not load: " + loaded.second);
  }
  return *loaded.first;
}

/// Keeps what a callback throws from crossing the module.
template <class... Arguments>
struct Receiver {
  std::function<void(Arguments...)> action;
  std::exception_ptr failure = nullptr;

  static void call(void* context, Arguments... arguments) {
    auto& self = *static_cast<Receiver*>(context);
    try {
      self.action(arguments...);
    } catch (...) {
      self.failure = std::current_exception();
    }
  }
};

template <class T>
void to_full_range(T* samples, std::size_t count, unsigned bits, bool is_signed) {
  if (bits == 0 || bits > 8 * sizeof(T)) bits = 8 * sizeof(T);
  if (bits == 8 * sizeof(T) && !is_signed) return;
  const std::uint32_t most = (1U << bits) - 1;
  for (std::size_t i = 0; i < count; ++i) {
    samples[i] = rescale<T>((samples[i] + (is_signed ? most / 2 + 1 : 0)) & most, most);
  }
}

class Writer final : public WholeImageWriter {
 public:
  Writer(Output& output, const char* extension)
      : module_(load_module()), output_(output), extension_(extension) {}

  void start(const ImageInfo& info) override {
    check_sides(info, "OpenCV", 0x7fffffff);
    if (std::string_view(extension_) == ".jp2" && std::min(info.width, info.height) < 32) {
      throw FileError("OpenCV writes JPEG 2000 only from 32x32 pixels up; use another format");
    }
    WholeImageWriter::start(info);
  }

 private:
  void encode(const ImageInfo& info, const std::uint8_t* pixels) override {
    const Sample sample = info.type == DType::u8    ? Sample::u8
                          : info.type == DType::u16 ? Sample::u16
                                                    : Sample::f32;
    const Picture picture{static_cast<int>(info.width), static_cast<int>(info.height), 1, sample,
                          pixels};
    Receiver<const std::uint8_t*, std::size_t> receiver{
        [&](const std::uint8_t* file, std::size_t size) { output_.write(file, size); }};
    if (!module_.encode(extension_, &picture, receiver.call, &receiver)) {
      throw FileError(std::string("OpenCV cannot encode this image as ") + extension_);
    }
    if (receiver.failure) std::rethrow_exception(receiver.failure);
  }

  const ModuleInterface& module_;
  Output& output_;
  const char* extension_;
};

}  // namespace

void prepare_environment() {
  // We have checked the sizes against --max-pixels by the time OpenCV sees a file.
  for (const auto& [name, value] : {std::pair{"OPENCV_IO_ENABLE_OPENEXR", "1"},
                                    {"OPENCV_IO_MAX_IMAGE_WIDTH", "2147483647"},
                                    {"OPENCV_IO_MAX_IMAGE_HEIGHT", "2147483647"},
                                    {"OPENCV_IO_MAX_IMAGE_PIXELS", "1099511627776"}}) {
    if (::setenv(name, value, 0) != 0) throw std::bad_alloc();
  }
}

Buffer decode(Bytes file, ImageInfo& info, unsigned bits) {
  Buffer pixels;
  Sample sample = Sample::other;
  Receiver<const Picture*> receiver{[&](const Picture* picture) {
    sample = picture->sample;
    if (std::cmp_not_equal(picture->width, info.width) ||
        std::cmp_not_equal(picture->height, info.height) || picture->channels > 4 ||
        sample == Sample::other) {
      throw FileError("OpenCV reads other sizes or samples than the header gives");
    }
    info.channels = picture->channels;
    info.type = sample == Sample::f32 ? DType::f32 : sample >= Sample::u16 ? DType::u16 : DType::u8;
    info.bgr = true;
    std::memcpy(pixels.reserve(info.bytes()), picture->pixels, info.bytes());
  }};
  if (!load_module().decode(file.data(), file.size(), receiver.call, &receiver)) {
    throw FileError("the file is truncated, damaged, or a variant that OpenCV does not read");
  }
  if (receiver.failure) std::rethrow_exception(receiver.failure);
  const bool is_signed = sample == Sample::i8 || sample == Sample::i16;
  if (is_signed) info.loss = "signed samples are shifted so that the least is black";
  visit_sample_type(info.type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>)
      to_full_range(pixels.data<T>(), info.pixels() * info.channels, bits, is_signed);
  });
  return pixels;
}

std::unique_ptr<ImageWriter> write(Output& output, const char* extension) {
  return std::make_unique<Writer>(output, extension);
}

}  // namespace grayhound::io::opencv
