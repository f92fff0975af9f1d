#include "core/error.hpp"
#include "gpu/gpu.hpp"

// Stands in for the rest of this folder where there is no CUDA Toolkit.
namespace grayhound::gpu {
namespace {

[[noreturn]] void throw_absent() {
  throw DeviceError("this build has no GPU support: it was made without the CUDA Toolkit");
}

}  // namespace

bool is_built() { return false; }

bool may_be_present() { return false; }

int count_devices() { throw_absent(); }

std::vector<DeviceInfo> list_devices() { throw_absent(); }

std::unique_ptr<PictureDevice> make_picture_device(int /*device*/) { throw_absent(); }

std::string start(int /*device*/) { throw_absent(); }

std::size_t free_bytes(int /*device*/) { throw_absent(); }

std::unique_ptr<Inflater> make_inflater(int /*device*/) { throw_absent(); }

std::unique_ptr<Backend> make_backend(int /*device*/) { throw_absent(); }

std::vector<std::unique_ptr<ImageBatch>> make_image_batches(int /*device*/,
                                                            const BatchRequest& /*request*/,
                                                            BatchLimits /*limits*/) {
  throw_absent();
}

}  // namespace grayhound::gpu
