#pragma once

#include <vector>

#include "io/bytes.hpp"

namespace grayhound::io::jpeg {

struct TestPicture {
  ByteVector file;
  ByteVector samples;  ///< RGB or gray, as libjpeg decodes them.
};

/// Noise, in gray and at each chroma sampling. A decoder that rounds differently is wrong at many
/// of its pixels.
std::vector<TestPicture> make_test_pictures();

}  // namespace grayhound::io::jpeg
