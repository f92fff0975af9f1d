#include "io/modules/module.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <mutex>

#include "io/modules/interface.hpp"
#include "io/text.hpp"

#define GRAYHOUND_QUOTED(name) #name
#define GRAYHOUND_TEXT_OF(macro) GRAYHOUND_QUOTED(macro)

namespace grayhound::io::module {
namespace {

// In the order of Library.
constexpr std::array<std::string_view, 3> kNames{"OpenCV", "OpenEXR", "OpenJPEG"};

const Codec& load(Library library) {
  struct Slot {
    std::once_flag tried;
    const Codec* codec = nullptr;
    std::string reason;
  };
  static std::array<Slot, kNames.size()> slots;
  const std::string name(kNames.at(static_cast<std::size_t>(library)));
  Slot& slot = slots.at(static_cast<std::size_t>(library));
  std::call_once(slot.tried, [&] {
    std::error_code ignored;
    const auto program = std::filesystem::read_symlink("/proc/self/exe", ignored);
    const auto path =
        program.parent_path().parent_path() / GRAYHOUND_MODULE_FOLDER / (lower_case(name) + ".so");
    // It stays loaded for good: a library's threads and destructors outlive any owner.
    void* const handle = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle != nullptr)
      slot.codec =
          static_cast<const Codec*>(::dlsym(handle, GRAYHOUND_TEXT_OF(GRAYHOUND_MODULE_CODEC)));
    const char* const reason = slot.codec == nullptr ? ::dlerror() : nullptr;
    if (reason != nullptr) slot.reason = reason;
  });
  if (slot.codec == nullptr) {
    throw FileError(
        fmt::format("this format needs the {} module, which does not load: {}", name, slot.reason));
  }
  return *slot.codec;
}

/// Serves one call into a module, and keeps what its callbacks throw from crossing that.
class Call {
 public:
  std::function<void*(const Raster&)> allocate;
  Output* output = nullptr;

  const Host host{
      .context = this,
      .allocate = [](void* context, const Raster* raster) -> void* {
        void* memory = nullptr;
        shield(context, [&](Call& call) { memory = call.allocate(*raster); });
        return memory;
      },
      .write_at =
          [](void* context, std::uint64_t offset, const void* data, std::size_t size) {
            return shield(context, [&](Call& call) { call.output->write_at(offset, data, size); });
          },
      .fail = [](void* context,
                 const char* cause) { shield(context, [&](Call&) { throw FileError(cause); }); },
  };

  /// A library may pass over a failed callback, so that counts whatever the module returned.
  void finish(bool succeeded) const {
    if (failure_) std::rethrow_exception(failure_);
    if (!succeeded) throw FileError("its codec fails, and gives no reason");
  }

 private:
  static bool shield(void* context, const std::function<void(Call&)>& action) noexcept {
    Call& call = *static_cast<Call*>(context);
    try {
      if (!call.failure_) action(call);
    } catch (...) {
      call.failure_ = std::current_exception();
    }
    return !call.failure_;
  }

  std::exception_ptr failure_;
};

Raster raster_of(const ImageInfo& info, std::string_view format) {
  check_sides(info, format, 0x7fffffff);
  return {static_cast<std::uint32_t>(info.width), static_cast<std::uint32_t>(info.height),
          info.channels, info.type, nullptr};
}

class Writer final : public WholeImageWriter {
 public:
  Writer(Library library, std::string_view format, Output& output)
      : codec_(load(library)), format_(format), output_(output) {}

  void start(const ImageInfo& info) override {
    raster_ = raster_of(info, format_);
    WholeImageWriter::start(info);
  }

 private:
  void encode(const ImageInfo& info, const std::uint8_t* pixels) override {
    ByteVector annotations;
    for (const Annotation& annotation : info.metadata.annotations) {
      if (annotation.format == format_) append(annotations, annotation.bytes);
    }
    Call call;
    call.output = &output_;
    call.finish(
        codec_.encode(&raster_, pixels, {annotations.data(), annotations.size()}, &call.host));
  }

  const Codec& codec_;
  std::string_view format_;
  Output& output_;
  Raster raster_{};
};

}  // namespace

void prepare_environment() {
  // We have checked the sizes against --max-pixels by the time OpenCV sees a file.
  for (const auto& [name, value] : {std::pair{"OPENCV_IO_MAX_IMAGE_WIDTH", "2147483647"},
                                    {"OPENCV_IO_MAX_IMAGE_HEIGHT", "2147483647"},
                                    {"OPENCV_IO_MAX_IMAGE_PIXELS", "1099511627776"}}) {
    if (::setenv(name, value, 0) != 0) throw std::bad_alloc();
  }
}

Decoded decode(Library library, Bytes file, const ImageInfo& header,
               const std::vector<std::string>& names) {
  std::vector<const char*> pointers(names.size());
  std::ranges::transform(names, pointers.begin(), &std::string::c_str);
  Raster expected = raster_of(header, "its codec");
  if (!names.empty()) expected.names = pointers.data();
  Decoded decoded;
  Call call;
  call.allocate = [&](const Raster& raster) {
    if (raster.width != header.width || raster.height != header.height)
      throw FileError("its pixel data has another size than its header gives");
    decoded.channels = raster.channels;
    decoded.type = raster.type;
    return decoded.samples.reserve(header.pixels() * raster.channels * size_of(raster.type));
  };
  decoded.end = load(library).decode({file.data(), file.size()}, &expected, &call.host);
  call.finish(decoded.end > 0);
  return decoded;
}

std::uint64_t held_while_decoding(Bytes file, const ImageInfo& header) {
  return 2 * file.size() + header.pixels() * header.channels * 4 + 2 * header.bytes();
}

std::unique_ptr<ImageWriter> write(Library library, std::string_view format, Output& output) {
  return std::make_unique<Writer>(library, format, output);
}

}  // namespace grayhound::io::module
