#include "io/modules/module.hpp"

#include <cstdlib>

#include "io/modules/call.hpp"

namespace grayhound::io::module {
namespace {

const Codec& load(Library library) {
  return *static_cast<const Codec*>(
      load_symbol(library, GRAYHOUND_TEXT_OF(GRAYHOUND_MODULE_CODEC)));
}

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
    ByteVector annotations = info.quality.exr_attributes;
    for (const Annotation& annotation : info.metadata.annotations) {
      if (annotation.format == format_) append(annotations, annotation.bytes);
    }
    Call call;
    call.output = &output_;
    call.finish(codec_.encode(&raster_, pixels, {annotations.data(), annotations.size()},
                              info.quality.coded_bytes, &call.host));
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
  // The DICOM module knows the few elements that it reads, so DCMTK need not load its dictionary.
  if (::setenv("DCMDICTPATH", "/dev/null", 1) != 0) throw std::bad_alloc();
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
