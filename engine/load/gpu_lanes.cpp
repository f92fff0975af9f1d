#include "engine/load/gpu_lanes.hpp"

#include <algorithm>
#include <cstring>

#include "gpu/gpu.hpp"

namespace grayhound::engine {
namespace {

// CUDA has eight hardware queues by default. Further lanes were no faster.
constexpr std::size_t kLanes = 8, kMostSlowLanes = 6;
// A lane waits this long for company, unless it has this many pictures.
constexpr std::chrono::milliseconds kPatience{1};
constexpr std::size_t kEnoughPictures = 64;
// The first kind of slow JPEG has the files below this size, and each further kind doubles it.
constexpr std::size_t kSmallSlowBytes = 60'000;
constexpr std::size_t kFirstHeapBytes = std::size_t{64} << 20U;

/// The GPU fetches a large file from where it was read, which spares a lane the copy. For a small
/// file, that copy is cheaper than a call of the driver.
constexpr std::size_t kLeastPinnedBytes = std::size_t{256} << 10U;

/// It lasts as long as the process, because releasing pinned memory waits for the whole device.
DeviceHeap& pinned_heap() {
  static DeviceHeap& heap =
      *new DeviceHeap(&PictureDevice::allocate_pinned, 2 * GpuLanes::kUsualPinnedBytes,
                      ImageBatch::kUsualDataBytes);
  return heap;
}

}  // namespace

// The caller's tensors need memory too, so the lanes leave at least half of what is free.
GpuLanes::GpuLanes(int device, std::size_t memory, bool is_streaming, Finish finish)
    : device_(gpu::make_picture_device(device)),
      memory_(std::min(memory, gpu::free_bytes(device) / 2) / 2048 * 2048),
      work_heap_(&PictureDevice::allocate, memory_ / 16 * 11,
                 is_streaming ? memory_ : kFirstHeapBytes),
      picture_heap_(&PictureDevice::allocate, memory_ / 16 * 5, kFirstHeapBytes),
      finish_(std::move(finish)) {}

void GpuLanes::set_request(const BatchRequest& request) {
  request_ = request;
  // The lanes have little memory, so the time for which a batch holds it limits their rate.
  request_.subsequence_bits = 2048;
}

std::uint8_t* GpuLanes::reserve(Task& task, std::size_t bytes) {
  if (bytes >= kLeastPinnedBytes && bytes <= ImageBatch::kUsualDataBytes)
    task.pinned = pinned_heap().take(*device_, bytes);
  return task.pinned ? reinterpret_cast<std::uint8_t*>(task.pinned.get())
                     : task.pageable.reserve<std::uint8_t>(bytes);
}

bool GpuLanes::measure(Task& task) const {
  if (task.coded) task.work_bytes = device_->work_bytes(*task.coded, request_);
  return task.work_bytes <= std::min(work_heap_.limit(), ImageBatch::kMostDeviceBytes);
}

bool GpuLanes::is_full(const Waiting& waiting) const {
  return waiting.tasks.size() >= kEnoughPictures || waiting.work_bytes >= work_heap_.limit() / 8;
}

GpuLanes::Kind GpuLanes::kind_of(const Task& task) {
  if (!task.coded) return kDecoded;
  const auto* const jpeg = std::get_if<JpegIndex>(&task.coded->index);
  if (jpeg == nullptr || !jpeg->has_ac_refinement()) return kQuick;
  const auto doublings = static_cast<int>(std::bit_width(task.host_bytes / kSmallSlowBytes));
  return static_cast<Kind>(std::min(kSlowJpeg + doublings, kKinds - 1));
}

void GpuLanes::add(Task task) {
  const Kind kind = kind_of(task);
  const std::scoped_lock lock(mutex_);
  if (is_stopped_) return;
  if (lanes_.size() < kLanes) lanes_.emplace_back([this] { serve(); });
  Waiting& waiting = waiting_[kind];
  const bool is_first = waiting.tasks.empty(), was_full = is_full(waiting);
  if (is_first) waiting.due = Clock::now() + kPatience;
  waiting.work_bytes += task.work_bytes;
  waiting.tasks.emplace(task.number, std::move(task));
  if (is_first || was_full != is_full(waiting)) changed_.notify_one();
}

void GpuLanes::flush() {
  const std::scoped_lock lock(mutex_);
  for (Waiting& waiting : waiting_) waiting.due = {};
  changed_.notify_one();
}

void GpuLanes::want_until(std::uint64_t number) {
  const std::scoped_lock lock(mutex_);
  wanted_end_ = number;
  changed_.notify_one();
}

void GpuLanes::write_tensor(std::vector<Picture> pictures, const TensorFormat& format, void* to,
                            void* stream) {
  std::vector<Pixels> pixels(pictures.size());
  std::ranges::transform(pictures, pixels.begin(), &Picture::pixels);
  auto fence = device_->write_tensor(pixels, pictures.front().count(), format, to, stream);
  const std::scoped_lock lock(mutex_);
  written_.push_back({std::move(pictures), std::move(fence)});
  changed_.notify_one();
}

void GpuLanes::stop() {
  std::unique_lock lock(mutex_);
  is_stopped_ = true;
  const std::vector<std::jthread> ending = std::move(lanes_);
  changed_.notify_all();
  lock.unlock();
}

/// Leaves the load without work memory if its pictures must go to the CPU instead.
bool GpuLanes::find_memory(Load& load, std::size_t count) {
  std::size_t work_bytes = 0, picture_bytes = 0;
  std::uint64_t last = 0;
  auto next = waiting_[load.kind].tasks.begin();
  for (std::size_t i = 0; i < count; ++i, ++next) {
    work_bytes += next->second.work_bytes;
    picture_bytes += DeviceHeap::aligned(next->second.picture.bytes());
    last = next->first;
  }
  // Quick pictures leave room for the slow ones, which must start long before they are wanted.
  const bool must_yield = load.kind < kSlowJpeg && last >= wanted_end_ &&
                          picture_heap_.lent() + picture_bytes > picture_heap_.limit() / 8 * 7;
  if (must_yield) return false;
  if (work_bytes > 0) {
    load.work = work_heap_.take(*device_, work_bytes);
    if (!load.work) return count == 1 && work_heap_.lent() == 0;
  }
  load.pictures = picture_heap_.take(*device_, picture_bytes);
  // Waiting helps only while the caller's stream has yet to pass some earlier pictures.
  if (!load.pictures && last < wanted_end_ && written_.empty()) {
    load.pictures = device_->allocate(picture_bytes);
    if (!load.pictures && count == 1)
      throw DeviceError("cannot allocate GPU memory for the pictures: out of memory");
  }
  if (!load.pictures) load.work.reset();
  return load.pictures != nullptr;
}

bool GpuLanes::is_ready(Kind kind) const {
  const Waiting& waiting = waiting_[kind];
  if (waiting.tasks.empty()) return false;
  if (kind >= kSlowJpeg) {
    std::size_t slow_lanes = 0;
    for (const Waiting& slow : std::span(waiting_).subspan(kSlowJpeg)) slow_lanes += slow.lanes;
    // A few slow pictures occupy a lane as long as many, so a second lane waits for a full batch.
    if (slow_lanes >= kMostSlowLanes || (waiting.lanes > 0 && !is_full(waiting))) return false;
  }
  return is_full(waiting) || Clock::now() >= waiting.due;
}

std::optional<GpuLanes::Load> GpuLanes::take_load() {
  written_.remove_if([](const Written& written) { return written.fence->is_passed(); });
  // Pictures that the caller is waiting for come first, and then those that take the longest.
  for (const bool is_wanted : {true, false}) {
    for (int kind = kKinds; kind-- > 0;) {
      const Waiting& waiting = waiting_[kind];
      if (!is_ready(static_cast<Kind>(kind)) ||
          (waiting.tasks.begin()->first < wanted_end_) != is_wanted)
        continue;
      std::optional<Load> load = take_load(static_cast<Kind>(kind));
      // Later pictures must not take the memory that a wanted one is waiting for.
      if (load || is_wanted) return load;
    }
  }
  return std::nullopt;
}

std::optional<GpuLanes::Load> GpuLanes::take_load(Kind kind) {
  Waiting& waiting = waiting_[kind];
  // One batch leaves room for others, so that copies and kernels overlap.
  const std::size_t most_work = std::min(work_heap_.limit() / 4, ImageBatch::kMostDeviceBytes);
  std::size_t count = 0, work_bytes = 0, host_bytes = 0;
  for (const auto& [number, task] : waiting.tasks) {
    work_bytes += task.work_bytes;
    host_bytes += DeviceHeap::aligned(task.host_bytes);
    if (count > 0 && (work_bytes > most_work || host_bytes > ImageBatch::kUsualDataBytes)) break;
    ++count;
  }
  Load load{kind};
  while (!find_memory(load, count)) {
    count /= 2;
    if (count == 0) return std::nullopt;
  }
  for (std::size_t i = 0; i < count; ++i) {
    load.tasks.push_back(std::move(waiting.tasks.extract(waiting.tasks.begin()).mapped()));
    waiting.work_bytes -= load.tasks.back().work_bytes;
  }
  return load;
}

void GpuLanes::decode(Load& load) {
  if (!load.work) return;
  const std::unique_ptr<ImageBatch> batch = device_->make_batch(request_);
  batch->lend(load.work.get());
  std::byte* destination = load.pictures.get();
  std::vector<std::byte*> places;
  for (Task& task : load.tasks) {
    if (!task.coded) throw std::logic_error("a decoded picture is among the coded ones");
    ImageTask& coded = *task.coded;
    const std::size_t bytes = coded.data_bytes();
    coded.pinned_data = task.pinned.get();
    if (!task.pinned) std::memcpy(batch->staging(bytes), task.pageable.data(), bytes);
    coded.destination = places.emplace_back(destination);
    destination += DeviceHeap::aligned(task.picture.bytes());
    if (!batch->add(std::move(coded))) throw std::logic_error("a batch is past its limit");
  }
  batch->submit();
  batch->wait();
  for (std::size_t i = 0; i < load.tasks.size(); ++i) {
    if (!batch->result(i)) continue;
    load.tasks[i].picture.memory = load.pictures;
    load.tasks[i].picture.pixels.data = places[i];
  }
}

void GpuLanes::upload(Load& load) {
  std::vector<PictureDevice::Copy> copies;
  std::byte* destination = load.pictures.get();
  for (Task& task : load.tasks) {
    Picture& picture = task.picture;
    copies.push_back(
        {destination, std::exchange(picture.pixels.data, destination), picture.bytes()});
    destination += DeviceHeap::aligned(picture.bytes());
  }
  device_->upload(copies);
  for (Task& task : load.tasks) task.picture.memory = load.pictures;
}

void GpuLanes::serve() try {
  device_->enter();
  std::unique_lock lock(mutex_);
  while (!is_stopped_) {
    if (std::optional<Load> load = take_load()) {
      const Kind kind = load->kind;
      ++waiting_[kind].lanes;
      changed_.notify_one();
      lock.unlock();
      if (kind == kDecoded) {
        upload(*load);
      } else {
        decode(*load);
      }
      load->work = load->pictures = nullptr;
      finish_(load->tasks, nullptr);
      load.reset();
      lock.lock();
      --waiting_[kind].lanes;
      continue;
    }
    // Nothing announces that tasks have become due, or that a fence has been passed. One lane
    // looks.
    const bool has_tasks = std::ranges::any_of(
        waiting_, [](const Waiting& waiting) { return !waiting.tasks.empty(); });
    if (has_watcher_ || (!has_tasks && written_.empty())) {
      changed_.wait(lock);
    } else {
      has_watcher_ = true;
      changed_.wait_for(lock, kPatience);
      has_watcher_ = false;
    }
  }
} catch (...) {
  finish_({}, std::current_exception());
}

}  // namespace grayhound::engine
