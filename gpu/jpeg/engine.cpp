#include "gpu/gpu.hpp"
#include "gpu/jpeg/lane.hpp"

namespace grayhound::gpu {
namespace {

// Each decoder takes 0.2 s to make. A second keeps the hardware fed while the first is refilled.
constexpr int kDecoders = 2;

NvjpegHandle<nvjpegHandle_t> open_hardware(int device) {
  use_device(device);
  // The decoder of these cards has been reported to skip pictures of a batch, and report success.
  if (attribute(cudaDevAttrComputeCapabilityMajor) == 12)
    throw NoJpegEngine("the JPEG decoder of GeForce and RTX Blackwell GPUs is not trusted");
  nvjpegHandle_t library = nullptr;
  const nvjpegStatus_t status =
      nvjpeg().CreateEx(NVJPEG_BACKEND_HARDWARE, nullptr, nullptr, NVJPEG_FLAGS_DEFAULT, &library);
  if (status == NVJPEG_STATUS_ALLOCATOR_FAILURE) check(status, "start nvJPEG");
  if (status != NVJPEG_STATUS_SUCCESS)
    throw NoJpegEngine("this GPU has no hardware JPEG decoder that nvJPEG can use");
  return {library, nvjpeg().Destroy};
}

class Engine final : public JpegEngine {
 public:
  Engine(int device, const JpegRequest& request)
      : device_(device), library_(open_hardware(device)), pool_(library_.get(), request) {
    pool_.add_decoder();
  }

  std::unique_ptr<JpegLane> make_lane() override {
    use_device(device_);
    return gpu::make_lane(pool_);
  }

  void expand() override {
    use_device(device_);
    for (int i = 1; i < kDecoders; ++i) pool_.add_decoder();
  }

 private:
  int device_;
  NvjpegHandle<nvjpegHandle_t> library_;
  DecoderPool pool_;
};

}  // namespace

std::unique_ptr<JpegEngine> make_jpeg_engine(int device, const JpegRequest& request) {
  return std::make_unique<Engine>(device, request);
}

}  // namespace grayhound::gpu
