#include "engine/devices/batch_pool.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace grayhound::engine {

void BatchPool::add(int device, std::vector<std::unique_ptr<JpegBatch>> batches) {
  const std::scoped_lock lock(mutex_);
  for (auto& batch : batches)
    free_.push_back(&all_.emplace_back(LoadedBatch{std::move(batch), device}));
}

bool BatchPool::has_batches() const {
  const std::scoped_lock lock(mutex_);
  return all_.size() > retired_;
}

LoadedBatch* BatchPool::take_free() {
  const std::scoped_lock lock(mutex_);
  if (free_.empty()) return nullptr;
  // The GPU with the most free batches has the least to do. Of its batches, the last one used has
  // its memory already.
  const auto free_beside = [&](const LoadedBatch* loaded) {
    return std::ranges::count(free_, loaded->device, &LoadedBatch::device);
  };
  LoadedBatch* const loaded =
      *std::ranges::max_element(free_.rbegin(), free_.rend(), {}, free_beside);
  std::erase(free_, loaded);
  return loaded;
}

LoadedBatch* BatchPool::take_done() {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(submitted_, [](LoadedBatch* loaded) {
    try {
      return loaded->batch->is_done();
    } catch (const DeviceError&) {
      // Whoever waits for it will hear of that too.
      return true;
    }
  });
  if (found == submitted_.end()) return nullptr;
  LoadedBatch* const loaded = *found;
  submitted_.erase(found);
  return loaded;
}

LoadedBatch* BatchPool::take_oldest() {
  const std::scoped_lock lock(mutex_);
  if (submitted_.empty()) return nullptr;
  LoadedBatch* const loaded = submitted_.front();
  submitted_.pop_front();
  return loaded;
}

void BatchPool::put_submitted(LoadedBatch* loaded) {
  const std::scoped_lock lock(mutex_);
  submitted_.push_back(loaded);
}

void BatchPool::put_free(LoadedBatch* loaded) {
  loaded->batch->clear();
  loaded->pictures.clear();
  const std::scoped_lock lock(mutex_);
  free_.push_back(loaded);
}

bool BatchPool::retire_one() {
  const std::scoped_lock lock(mutex_);
  return ++retired_ == all_.size();
}

}  // namespace grayhound::engine
