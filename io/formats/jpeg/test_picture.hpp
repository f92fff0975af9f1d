#pragma once

#include <vector>

#include "io/bytes.hpp"

namespace grayhound::io::jpeg {

struct TestPicture {
  ByteVector file;
  ByteVector rgb;  ///< As libjpeg decodes it.
};

/// Noise at each chroma sampling, in which a decoder that rounds differently is wrong at many
/// pixels.
std::vector<TestPicture> make_test_pictures();

}  // namespace grayhound::io::jpeg
