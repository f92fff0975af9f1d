#pragma once

#include <vector>

#include "core/reduction.hpp"
#include "core/tally.hpp"
#include "gpu/kernels.hpp"
#include "gpu/runtime.hpp"

namespace grayhound::gpu {

/// Runs a Reduction on data in device memory. Its results stay there until they are taken.
class Reducer {
 public:
  explicit Reducer(cudaStream_t stream) : stream_(stream) {}

  /// Uploads the reduction's tables, and clears the results of `rows` rows.
  void start(const Reduction& reduction, std::size_t rows);
  /// Makes the results zero again.
  void clear();
  /// Queues the kernels for rows of this many pixels. `channel` is as for Backend::reduce.
  void add(const void* data, std::size_t pixels, std::optional<int> channel = {});

  /// Queues the download of the results. After it, take() gives a tally for each row.
  void download();
  [[nodiscard]] std::vector<Tally> take() const;

 private:
  template <class T>
  const T* upload(std::span<const T> table, DeviceBuffer& to);

  // The results are all rows' counts, and then all rows' sums.
  [[nodiscard]] std::size_t count_bytes() const;
  [[nodiscard]] std::size_t result_bytes() const;

  cudaStream_t stream_;
  Reduction reduction_;
  std::size_t rows_ = 0;
  DeviceBinning binning_{};
  const std::uint32_t* light_ = nullptr;
  DeviceBuffer table_, light_table_, gray_, results_;
  PinnedBuffer downloaded_;
};

}  // namespace grayhound::gpu
