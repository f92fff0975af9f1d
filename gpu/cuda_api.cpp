#include "core/api.hpp"
#include "core/error.hpp"
#include "gpu/kernels.hpp"
#include "gpu/runtime.hpp"
#include "grayhound/cuda.hpp"

namespace grayhound::cuda {
namespace {

template <class T>
void require_usable(const T* pointer, const char* name) {
  gpu::require_usable(pointer, alignof(T), name);
}

template <class T>
void gray_of(DType type, const T* colour, T* gray, std::size_t pixels, cudaStream_t stream,
             Pixel pixel, Luma luma) {
  const DefaultFloatMode mode;
  const GraySpec spec = gray_spec(type, pixel, luma);
  if (pixels == 0) return;
  require_usable(colour, "the input");
  require_usable(gray, "the output");
  require_apart(spec, colour, gray, pixels);
  gpu::launch_gray(spec, nullptr, colour, gray, pixels, stream);
}

}  // namespace

struct WorkspaceAccess {
  /// Checks the arguments that all reductions have.
  static gpu::Gate* gate(const auto* data, std::size_t size, const auto* result,
                         Workspace& workspace) {
    if (size > 0) require_usable(data, "the input");
    require_usable(result, "the result");
    if (!workspace.memory_) throw UsageError("grayhound: the workspace has been moved from");
    auto* const memory = static_cast<gpu::Gate*>(workspace.memory_.get());
    require_usable(memory, "the workspace");
    return memory;
  }
};

Workspace::Workspace() : memory_(gpu::DeviceAllocator::allocate(sizeof(gpu::Gate))) {
  const gpu::Stream stream;
  stream.clear(memory_.get(), sizeof(gpu::Gate));
  stream.wait();
}

void Workspace::Release::operator()(void* memory) const { gpu::DeviceAllocator::release(memory); }

void gray(const std::uint8_t* colour, std::uint8_t* gray, std::size_t pixels, cudaStream_t stream,
          Pixel pixel, Luma luma) {
  gray_of(DType::u8, colour, gray, pixels, stream, pixel, luma);
}

void gray(const std::uint16_t* colour, std::uint16_t* gray, std::size_t pixels, cudaStream_t stream,
          Pixel pixel, Luma luma) {
  gray_of(DType::u16, colour, gray, pixels, stream, pixel, luma);
}

void gray(const float* colour, float* gray, std::size_t pixels, cudaStream_t stream, Pixel pixel,
          Luma luma) {
  gray_of(DType::f32, colour, gray, pixels, stream, pixel, luma);
}

void histogram(const std::uint8_t* bytes, std::size_t size, Histogram* result, Workspace& workspace,
               cudaStream_t stream) {
  gpu::Gate* const gate = WorkspaceAccess::gate(bytes, size, result, workspace);
  gpu::launch_byte_histogram(bytes, size, reinterpret_cast<std::uint64_t*>(result), gate, stream);
}

void sum(const float* values, std::size_t size, ExactSum* result, Workspace& workspace,
         cudaStream_t stream) {
  gpu::Gate* const gate = WorkspaceAccess::gate(values, size, result, workspace);
  gpu::launch_sum({.type = DType::f32}, values, {1, size}, 1,
                  reinterpret_cast<Accumulator*>(result), gate, stream);
}

void sum(const double* values, std::size_t size, ExactSum* result, Workspace& workspace,
         cudaStream_t stream) {
  gpu::Gate* const gate = WorkspaceAccess::gate(values, size, result, workspace);
  gpu::launch_sum({.type = DType::f64}, values, {1, size}, 1,
                  reinterpret_cast<Accumulator*>(result), gate, stream);
}

}  // namespace grayhound::cuda
