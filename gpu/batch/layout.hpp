#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "gpu/batch/regions.hpp"
#include "gpu/batch/stages.hpp"

// Where everything of a batch lies in device memory.
namespace grayhound::gpu::batch {

/// Whether a picture's pixels are so few that they come back in one copy with all the counts.
bool returns_with_results(const ImageTask& task);

/// The sizes of an empty batch's regions, and of those with one picture more.
Regions measure();
Regions measure(Regions sizes, const ImageTask& task, const BatchRequest& request);

struct Layout {
  Regions regions;
  Work work;
  // These are the host's copies.
  std::vector<Picture> pictures;
  std::vector<Stream> streams;
};

/// Places a batch of these `sizes` at `device`, and writes its descriptors to `descriptors`.
Layout lay_out(std::span<const ImageTask> tasks, const BatchRequest& request, const Regions& sizes,
               std::byte* device, std::byte* descriptors);

}  // namespace grayhound::gpu::batch
