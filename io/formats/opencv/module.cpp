#include <iostream>
#include <limits>
#include <opencv2/core/utils/logger.hpp>
#include <opencv2/imgcodecs.hpp>

#include "io/formats/opencv/module_interface.hpp"

// Built apart and loaded on first use: OpenCV's codecs bring in over a hundred libraries.
namespace grayhound::io::opencv {
namespace {

/// OpenCV prints its failures, which the program reports in its own words.
void silence() {
  [[maybe_unused]] static const bool done = [] {
    cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
    std::cerr.rdbuf(nullptr);
    return true;
  }();
}

Sample sample_of(int depth) {
  switch (depth) {
    case CV_8U: return Sample::u8;
    case CV_8S: return Sample::i8;
    case CV_16U: return Sample::u16;
    case CV_16S: return Sample::i16;
    case CV_32F: return Sample::f32;
    default: return Sample::other;
  }
}

bool decode(const std::uint8_t* file, std::size_t size, void (*receive)(void*, const Picture*),
            void* context) try {
  silence();
  if (size > std::numeric_limits<int>::max()) return false;
  const cv::Mat image =
      cv::imdecode(cv::_InputArray(file, static_cast<int>(size)), cv::IMREAD_UNCHANGED);
  if (image.empty() || !image.isContinuous()) return false;
  const Picture picture{image.cols, image.rows, image.channels(), sample_of(image.depth()),
                        image.data};
  receive(context, &picture);
  return true;
} catch (...) {
  return false;
}

bool encode(const char* extension, const Picture* picture,
            void (*receive)(void*, const std::uint8_t*, std::size_t), void* context) try {
  silence();
  const int type = picture->sample == Sample::u8    ? CV_8U
                   : picture->sample == Sample::u16 ? CV_16U
                                                    : CV_32F;
  const cv::Mat image(picture->height, picture->width, type, const_cast<void*>(picture->pixels));
  std::vector<int> options;
  // Without this, OpenCV's JPEG 2000 is lossy.
  if (std::string_view(extension) == ".jp2")
    options = {cv::IMWRITE_JPEG2000_COMPRESSION_X1000, 1000};
  std::vector<std::uint8_t> file;
  if (!cv::imencode(extension, image, file, options)) return false;
  receive(context, file.data(), file.size());
  return true;
} catch (...) {
  return false;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const ModuleInterface grayhound_opencv_1{decode, encode};

}  // namespace grayhound::io::opencv
