#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <iostream>
#include <limits>
#include <opencv2/core/utils/logger.hpp>
#include <opencv2/imgcodecs.hpp>
#include <string_view>
#include <system_error>

#include "io/file/descriptor.hpp"
#include "io/modules/interface.hpp"

// Decodes JPEG 2000 and Sun raster.
namespace grayhound::io::module {
namespace {

/// OpenCV prints its failures, which the program reports in its own words.
void silence() {
  [[maybe_unused]] static const bool done = [] {
    cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
    std::cerr.rdbuf(nullptr);
    return true;
  }();
}

DType type_of(int depth) {
  switch (depth) {
    case CV_8U: return DType::u8;
    case CV_8S: return DType::i8;
    case CV_16U: return DType::u16;
    case CV_16S: return DType::i16;
    case CV_32S: return DType::i32;
    case CV_32F: return DType::f32;
    default: throw std::runtime_error("OpenCV gives samples of an unknown type");
  }
}

/// For a decoder that needs a path, imdecode() would leave a copy in the temporary folder, for all
/// to read. A file in memory has no name, and goes with the process.
cv::Mat read_through_memory_file(std::string_view file) {
  const auto require = [](bool holds) {
    if (!holds)
      throw std::system_error(errno, std::generic_category(), "cannot make a copy in memory");
  };
  const Descriptor copy(::memfd_create("grayhound", MFD_CLOEXEC));
  require(copy && ::fchmod(copy.get(), S_IRUSR | S_IWUSR) == 0);
  while (!file.empty()) {
    const ssize_t written = ::write(copy.get(), file.data(), file.size());
    require(written > 0 || errno == EINTR);
    if (written > 0) file.remove_prefix(written);
  }
  const std::string path = "/proc/self/fd/" + std::to_string(copy.get());
  // OpenCV would not say why it cannot open it.
  require(static_cast<bool>(Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC))));
  return cv::imread(path, cv::IMREAD_UNCHANGED);
}

std::size_t decode(Block file, const Raster* /*expected*/, const Host* host) try {
  silence();
  const std::string_view bytes(reinterpret_cast<const char*>(file.data), file.size);
  const bool sun_raster = bytes.starts_with("\x59\xa6\x6a\x95");
  const cv::Mat image = sun_raster || file.size > std::numeric_limits<int>::max()
                            ? read_through_memory_file(bytes)
                            : cv::imdecode(cv::_InputArray(file.data, static_cast<int>(file.size)),
                                           cv::IMREAD_UNCHANGED);
  if (image.empty())
    throw std::runtime_error(
        "the file is truncated, damaged, or a variant that OpenCV does not read");
  const Raster raster{static_cast<std::uint32_t>(image.cols),
                      static_cast<std::uint32_t>(image.rows), image.channels(),
                      type_of(image.depth()), nullptr};
  void* const memory = host->allocate(host->context, &raster);
  if (memory == nullptr) return 0;
  cv::Mat samples(image.size(), image.type(), memory);
  // OpenCV puts blue first.
  if (image.channels() < 3) {
    image.copyTo(samples);
  } else {
    constexpr std::array kFromTo{0, 2, 1, 1, 2, 0, 3, 3};
    cv::mixChannels(&image, 1, &samples, 1, kFromTo.data(), std::min(image.channels(), 4));
  }
  return file.size;
} catch (const cv::Exception& error) {
  host->fail(host->context,
             error.code == cv::Error::StsNoMem ? "out of memory" : error.err.c_str());
  return 0;
} catch (const std::exception& error) {
  host->fail(host->context, error.what());
  return 0;
} catch (...) {
  return 0;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const Codec GRAYHOUND_MODULE_CODEC{decode, nullptr};

}  // namespace grayhound::io::module
