#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "core/image_batch.hpp"
#include "core/tensor.hpp"

namespace grayhound {

/// A GPU that decodes pictures into the tensors of a program that uses it too. So none of these
/// calls waits for any work but its own. Thread-safe. Failures throw DeviceError.
class PictureDevice {
 public:
  /// Marks a place in the caller's stream. Memory that is released after its fence has been
  /// destroyed stays as it is until the stream has got there.
  class Fence {
   public:
    Fence() = default;
    Fence(const Fence&) = delete;
    Fence& operator=(const Fence&) = delete;
    virtual ~Fence() = default;

    [[nodiscard]] virtual bool is_passed() const = 0;
  };

  struct Copy {
    void* to;
    const void* from;
    std::size_t bytes;
  };

  PictureDevice() = default;
  PictureDevice(const PictureDevice&) = delete;
  PictureDevice& operator=(const PictureDevice&) = delete;
  virtual ~PictureDevice() = default;

  /// A thread of our own calls this before it allocates, decodes or uploads.
  virtual void enter() = 0;

  /// Gives null if the device is full. The result must not outlive this object.
  virtual std::shared_ptr<std::byte> allocate(std::size_t bytes) = 0;
  /// Gives host memory that the device can read. It may outlive this object, but releasing it waits
  /// for the whole device.
  virtual std::shared_ptr<std::byte> allocate_pinned(std::size_t bytes) = 0;

  /// The batch works in the memory that it is lent.
  virtual std::unique_ptr<ImageBatch> make_batch(const BatchRequest& request) = 0;
  /// Gives the memory that a picture needs in such a batch.
  [[nodiscard]] virtual std::size_t work_bytes(const ImageTask& task,
                                               const BatchRequest& request) const = 0;
  /// Returns when the copies from the host are done.
  virtual void upload(std::span<const Copy> copies) = 0;

  /// Queues the work that writes these pictures, each of `count` pixels, on the caller's stream.
  virtual std::unique_ptr<Fence> write_tensor(std::span<const Pixels> pictures, std::size_t count,
                                              const TensorFormat& format, void* to,
                                              void* stream) = 0;
};

}  // namespace grayhound
