#include "gpu/gpu.hpp"

// Stands in for the rest of this folder where nvJPEG's header is missing.
namespace grayhound::gpu {

std::unique_ptr<JpegEngine> make_jpeg_engine(int /*device*/, const JpegRequest& /*request*/) {
  throw NoJpegEngine("this build was made without nvJPEG's header");
}

}  // namespace grayhound::gpu
