#include "engine/devices/inflater_pool.hpp"

#include <algorithm>
#include <chrono>

#include "engine/devices/accelerator.hpp"
#include "gpu/gpu.hpp"

namespace grayhound::engine {

bool InflaterPool::offer(Estimate work) {
  if (!accelerator_.setup().required && work.on_gpu >= work.on_cpu) return false;
  if (!accelerator_.started()) {
    offered_.on_cpu += work.on_cpu;
    offered_.on_gpu += work.on_gpu;
    if (!offered_.gpu_pays()) return false;
    accelerator_.explain("using the GPU to inflate: " + offered_.describe());
    accelerator_.start_next();
  }
  return accelerator_.wait_for_first().has_value();
}

bool InflaterPool::offer_chunks(double bytes, const std::function<double()>& try_on_cpu) {
  const Accelerator::Setup& setup = accelerator_.setup();
  if (setup.inflaters == 0) return false;
  const std::scoped_lock lock(mutex_);
  if (!setup.required && !seconds_per_byte_) {
    constexpr double kSlowestCore = 0.2e9;
    untried_bytes_ += bytes;
    if (untried_bytes_ / (kSlowestCore * setup.cores) < kGpuStartSeconds) return false;
    const auto start = std::chrono::steady_clock::now();
    const double tried = try_on_cpu();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    seconds_per_byte_ = time.count() / tried;
  }
  return offer(estimate_chunks(setup.cores, setup.jobs_at_once, bytes,
                               bytes * seconds_per_byte_.value_or(0)));
}

std::shared_ptr<Inflater> InflaterPool::lend() {
  const std::optional<int> device = accelerator_.wait_for_first();
  if (!device) return nullptr;
  const std::scoped_lock lock(mutex_);
  if (!unmade_) {
    const Accelerator::Setup& setup = accelerator_.setup();
    // Batches of images count on three quarters of the memory.
    const std::size_t share = gpu::free_bytes(*device) / 16 * (setup.batch ? 3 : 12);
    unmade_ = std::min<std::size_t>(share / Inflater::kDeviceBytes, setup.inflaters);
    idle_.reserve(*unmade_);
  }
  if (idle_.empty()) {
    if (*unmade_ == 0) return nullptr;
    idle_.push_back(gpu::make_inflater(*device));
    --*unmade_;
  }
  Inflater* const inflater = idle_.back().release();
  idle_.pop_back();
  return {inflater, [this](Inflater* lent) {
            const std::scoped_lock returning(mutex_);
            idle_.emplace_back(lent);
          }};
}

std::shared_ptr<Inflater> InflaterPool::lend_for_stream(double bytes, double seconds) {
  const Accelerator::Setup& setup = accelerator_.setup();
  if (const std::scoped_lock lock(mutex_);
      setup.inflaters == 0 || !offer(estimate_stream(setup.jobs_at_once, bytes, seconds)))
    return nullptr;
  return lend();
}

}  // namespace grayhound::engine
