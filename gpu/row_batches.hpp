#pragma once

#include <vector>

#include "core/layout.hpp"
#include "core/reduction.hpp"

namespace grayhound::gpu {

struct RowBatch {
  std::size_t first;
  std::size_t count;
};

/// Cuts an array into what one launch can take. It needs no CUDA, so the tests can run it anywhere.
///
/// The kernels read rows that follow each other without gaps. They can also add up repeats of such
/// rows, as the planes of a batch of images are. Any other array is first gathered into that form.
class RowBatches {
 public:
  struct Run {
    std::size_t offset;  ///< In bytes.
    Rows rows;
  };

  explicit RowBatches(const ReductionLayout& layout);

  [[nodiscard]] std::vector<RowBatch> all() const;
  [[nodiscard]] std::size_t most_rows() const { return most_rows_; }
  /// The memory that a gathered batch takes, or 0 if the array is read in place.
  [[nodiscard]] std::size_t gather_bytes() const { return gather_bytes_; }
  /// The launches for a batch that is read in place.
  [[nodiscard]] std::vector<Run> runs_of(RowBatch batch) const;

 private:
  std::size_t rows_;
  std::size_t most_rows_;
  std::size_t gather_bytes_ = 0;
  std::size_t repeats_ = 1;
  std::size_t run_pixels_;
  std::size_t run_bytes_ = 0;
};

}  // namespace grayhound::gpu
