#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include "gpu/jpeg/decoder.hpp"

namespace grayhound::gpu {

/// Lanes queue their orders here. Whichever finds a decoder free runs all that are waiting, so the
/// batches grow just when the hardware is the bottleneck. Thread-safe.
class DecoderPool {
 public:
  DecoderPool(nvjpegHandle_t library, const JpegRequest& request)
      : library_(library), request_(request) {}

  [[nodiscard]] nvjpegHandle_t library() const { return library_; }
  [[nodiscard]] const JpegRequest& request() const { return request_; }

  void add_decoder();
  /// Returns when the results are complete.
  void decode(const std::vector<Order>& orders);

 private:
  struct Ticket {
    const std::vector<Order>& orders;
    bool taken = false;
    bool done = false;
    std::exception_ptr failure = nullptr;
  };

  void run_waiting(std::unique_lock<std::mutex>& lock);

  nvjpegHandle_t library_;
  JpegRequest request_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Ticket*> waiting_;
  std::vector<std::unique_ptr<Decoder>> idle_;
};

}  // namespace grayhound::gpu
