#include "engine/load/device_heap.hpp"

#include <algorithm>
#include <utility>

namespace grayhound::engine {

std::size_t DeviceHeap::lent() const {
  const std::scoped_lock lock(mutex_);
  return lent_;
}

std::shared_ptr<std::byte> DeviceHeap::take(PictureDevice& device, std::size_t bytes) {
  bytes = aligned(bytes);
  if (bytes > limit_) return nullptr;
  const std::scoped_lock lock(mutex_);
  for (Segment& segment : segments_) {
    if (auto block = take_from(segment, bytes)) return block;
  }
  if (grow(device, bytes)) return take_from(segments_.back(), bytes);
  if (lent_ > 0 || segments_.empty()) return nullptr;
  // The block is larger than any segment, so they all give way to a new one.
  segments_.clear();
  first_bytes_ = std::exchange(held_, 0);
  return grow(device, bytes) ? take_from(segments_.back(), bytes) : nullptr;
}

bool DeviceHeap::grow(PictureDevice& device, std::size_t bytes) {
  if (bytes > limit_ - held_) return false;
  // A GPU that is nearly full may still have room for less.
  for (std::size_t size = std::clamp(aligned(std::max(first_bytes_, held_)), bytes, limit_ - held_);
       ; size = std::max(aligned(size / 2), bytes)) {
    if (auto memory = (device.*allocate_)(size)) {
      segments_.push_back({std::move(memory), {{0, size}}});
      held_ += size;
      return true;
    }
    if (size == bytes) return false;
  }
}

std::shared_ptr<std::byte> DeviceHeap::take_from(Segment& segment, std::size_t bytes) {
  const auto gap =
      std::ranges::find_if(segment.gaps, [&](const auto& one) { return one.second >= bytes; });
  if (gap == segment.gaps.end()) return nullptr;
  const std::size_t offset = gap->first, rest = gap->second - bytes;
  segment.gaps.erase(gap);
  if (rest > 0) segment.gaps.emplace(offset + bytes, rest);
  lent_ += bytes;
  return {segment.memory.get() + offset,
          [this, &segment, offset, bytes](std::byte*) { give_back(segment, offset, bytes); }};
}

void DeviceHeap::give_back(Segment& segment, std::size_t offset, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  lent_ -= bytes;
  auto& gaps = segment.gaps;
  if (const auto after = gaps.extract(offset + bytes)) bytes += after.mapped();
  const auto gap = gaps.emplace(offset, bytes).first;
  if (gap == gaps.begin()) return;
  if (const auto before = std::prev(gap); before->first + before->second == offset) {
    before->second += bytes;
    gaps.erase(gap);
  }
}

}  // namespace grayhound::engine
