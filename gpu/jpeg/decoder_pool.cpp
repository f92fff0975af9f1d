#include "gpu/jpeg/decoder_pool.hpp"

#include <utility>

namespace grayhound::gpu {
namespace {

// Bounds the memory of a batch's planes.
constexpr std::size_t kMostBatchPixels = std::size_t{320} << 20U;

}  // namespace

void DecoderPool::add_decoder() {
  auto decoder = std::make_unique<Decoder>(library(), request_);
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(decoder));
  changed_.notify_all();
}

void DecoderPool::decode(const std::vector<Order>& orders) {
  Ticket mine{orders};
  std::unique_lock lock(mutex_);
  waiting_.push_back(&mine);
  for (;;) {
    changed_.wait(lock, [&] { return mine.done || (!mine.taken && !idle_.empty()); });
    if (mine.done) break;
    run_waiting(lock);
  }
  if (mine.failure) std::rethrow_exception(mine.failure);
}

void DecoderPool::run_waiting(std::unique_lock<std::mutex>& lock) {
  std::vector<Ticket*> tickets;
  std::vector<Order> batch;
  for (std::size_t pixels = 0; !waiting_.empty() && pixels < kMostBatchPixels;
       waiting_.pop_front()) {
    tickets.push_back(waiting_.front());
    tickets.back()->taken = true;
    for (const Order& order : tickets.back()->orders)
      pixels += batch.emplace_back(order).task->layout.pixels();
  }
  std::unique_ptr<Decoder> decoder = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();
  std::exception_ptr failure;
  try {
    decoder->run(batch);
    // Which device encodes a file must not depend on its neighbours in a batch.
    for (const Order& order : batch) {
      if (!order.task->decoded && batch.size() > 1) decoder->run({&order, 1});
    }
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  idle_.push_back(std::move(decoder));
  for (Ticket* const ticket : tickets) {
    ticket->failure = failure;
    ticket->done = true;
  }
  changed_.notify_all();
}

}  // namespace grayhound::gpu
