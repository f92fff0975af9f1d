#include <grayhound/cuda.hpp>
#include <iostream>
#include <memory>
#include <stdexcept>

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class T>
auto allocate(std::size_t count) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)));
  return std::unique_ptr<T, cudaError_t (*)(void*)>(memory, cudaFree);
}

__global__ void simulate(float* field) { field[blockIdx.x * blockDim.x + threadIdx.x] = 0.1F; }

int main() try {
  constexpr std::size_t kSize = 1 << 25;
  const auto field = allocate<float>(kSize);
  const auto result = allocate<grayhound::ExactSum>(1);
  grayhound::cuda::Workspace workspace;

  // The sum follows our own kernel in the stream, and the data never leaves the GPU.
  simulate<<<kSize / 256, 256, 0, cudaStreamPerThread>>>(field.get());
  check(cudaGetLastError());
  grayhound::cuda::sum(field.get(), kSize, result.get(), workspace, cudaStreamPerThread);

  grayhound::ExactSum total;
  check(
      cudaMemcpyAsync(&total, result.get(), sizeof total, cudaMemcpyDefault, cudaStreamPerThread));
  check(cudaStreamSynchronize(cudaStreamPerThread));
  std::cout << "sum: " << total.to_string() << '\n';  // 3355443.25
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
