#include "gpu/row_batches.hpp"

#include <algorithm>

namespace grayhound::gpu {
namespace {

// Bounds the scratch memory, where each result takes up to 2 kB.
constexpr std::size_t kMostResults = 8192;
constexpr std::size_t kMostGatherBytes = std::size_t{64} << 20U;
// A block of threads takes each run, and shorter ones would leave most of it idle.
constexpr std::size_t kLeastRepeatedPixels = 1024;

}  // namespace

RowBatches::RowBatches(const ReductionLayout& layout)
    : rows_(layout.rows.size()),
      most_rows_(std::min(rows_, kMostResults / layout.channels)),
      run_pixels_(layout.pixels.size()) {
  if (run_pixels_ == 0) return;
  const auto has_stride = [](IndexSpace::Axis axis, std::size_t bytes) {
    return axis.size == 1 || axis.stride == static_cast<std::ptrdiff_t>(bytes);
  };
  const IndexSpace& pixels = layout.pixels;
  run_pixels_ = pixels.inner().size;
  run_bytes_ = run_pixels_ * layout.pixel_bytes();
  repeats_ = pixels.size() / run_pixels_;
  const bool rows_follow = has_stride(pixels.inner(), layout.pixel_bytes()) &&
                           layout.rows.rank <= 1 && has_stride(layout.rows.inner(), run_bytes_);
  const bool repeats_follow =
      repeats_ == 1 || (pixels.rank == 2 && has_stride(pixels.axes[0], rows_ * run_bytes_) &&
                        run_pixels_ >= kLeastRepeatedPixels && rows_ == most_rows_);
  if (rows_follow && repeats_follow) return;
  const std::size_t row_bytes = pixels.size() * layout.pixel_bytes();
  most_rows_ = std::clamp<std::size_t>(kMostGatherBytes / row_bytes, 1, most_rows_);
  gather_bytes_ = most_rows_ * row_bytes;
}

std::vector<RowBatch> RowBatches::all() const {
  std::vector<RowBatch> batches;
  for (std::size_t first = 0; first < rows_; first += most_rows_)
    batches.push_back({first, std::min(most_rows_, rows_ - first)});
  return batches;
}

std::vector<RowBatches::Run> RowBatches::runs_of(RowBatch batch) const {
  std::vector<Run> runs;
  const std::size_t most_repeats = Rows::kMost / batch.count;
  for (std::size_t done = 0; done < repeats_; done += most_repeats) {
    runs.push_back({(done * rows_ + batch.first) * run_bytes_,
                    {std::min(most_repeats, repeats_ - done) * batch.count, run_pixels_,
                     static_cast<unsigned>(batch.count)}});
  }
  return runs;
}

}  // namespace grayhound::gpu
