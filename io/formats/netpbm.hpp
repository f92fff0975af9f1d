#pragma once

#include "io/image/image.hpp"
#include "io/read_options.hpp"

// A PNM or PFM file may be several images in a row, which are then its pages.
namespace grayhound::io {

/// Reads one image. It counts two pages if another follows.
class NetpbmReader : public ImageReader {
 public:
  /// Gives the offset after the pixels, or 0 for plain text and for an input without a size.
  [[nodiscard]] std::uint64_t end() const { return end_; }

 protected:
  std::uint64_t end_ = 0;
};

using OpenNetpbm = std::unique_ptr<NetpbmReader> (*)(Input&, const ReadOptions&);

std::unique_ptr<ImageReader> read_netpbm(Input& input, const ReadOptions& options, OpenNetpbm open);

template <class Reader>
std::unique_ptr<ImageReader> make_netpbm_reader(Input& input, const ReadOptions& options) {
  return read_netpbm(input, options,
                     [](Input& image, const ReadOptions& same) -> std::unique_ptr<NetpbmReader> {
                       return std::make_unique<Reader>(image, same);
                     });
}

}  // namespace grayhound::io
