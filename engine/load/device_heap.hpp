#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "core/picture_device.hpp"

namespace grayhound::engine {

/// Lends blocks of a GPU's memory, or of pinned memory, up to a limit. The driver takes
/// milliseconds to allocate, so the heap keeps what it gets. It must outlive its blocks.
/// Thread-safe.
class DeviceHeap {
 public:
  using Allocate = std::shared_ptr<std::byte> (PictureDevice::*)(std::size_t);

  /// The heap first takes `first_bytes`, and at least doubles whenever it grows.
  DeviceHeap(Allocate allocate, std::size_t limit, std::size_t first_bytes)
      : allocate_(allocate), limit_(limit), first_bytes_(first_bytes) {}

  static std::size_t aligned(std::size_t bytes) { return divide_up<std::size_t>(bytes, 256) * 256; }

  [[nodiscard]] std::size_t limit() const { return limit_; }
  [[nodiscard]] std::size_t lent() const;

  /// Gives null if there is no room for now.
  std::shared_ptr<std::byte> take(PictureDevice& device, std::size_t bytes);

 private:
  struct Segment {
    std::shared_ptr<std::byte> memory;
    std::map<std::size_t, std::size_t> gaps;  ///< These are sizes by their offsets.
  };

  std::shared_ptr<std::byte> take_from(Segment& segment, std::size_t bytes);
  void give_back(Segment& segment, std::size_t offset, std::size_t bytes);
  bool grow(PictureDevice& device, std::size_t bytes);

  Allocate allocate_;
  std::size_t limit_, first_bytes_;
  mutable std::mutex mutex_;
  std::list<Segment> segments_;
  std::size_t held_ = 0, lent_ = 0;
};

}  // namespace grayhound::engine
