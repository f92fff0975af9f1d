#include "engine/load/loader.hpp"

#include <algorithm>

#include "cpu/tensor.hpp"
#include "engine/load/fork_gate.hpp"
#include "engine/resizing.hpp"
#include "engine/run/operation.hpp"
#include "io/codec_threads.hpp"
#include "io/colour/to_srgb.hpp"
#include "io/image/indexed_image.hpp"
#include "io/image/picture.hpp"

namespace grayhound::engine {
namespace {

// No job begins ahead of the caller while the host holds this much.
constexpr std::size_t kMostHeldBytes = std::size_t{256} << 20U;

RuntimeOptions runtime_options_of(const LoaderSetup& setup) {
  RuntimeOptions options{.device = DeviceChoice{DeviceChoice::Kind::cpu}};
  if (setup.threads > 0) options.threads = setup.threads;
  return options;
}

std::optional<io::ByteVector> read_label(const io::Source& source) try {
  if (source.name.empty()) return std::nullopt;
  io::Input input = source.open({.raw = true});
  const io::Bytes bytes = input.contents();
  input.finish();
  return io::ByteVector(bytes.begin(), bytes.end());
} catch (const FileError& error) {
  throw FileError("its label " + source.name + ": " + error.what());
}

}  // namespace

Loader::Loader(const LoaderSetup& setup)
    : setup_(setup), runtime_(runtime_options_of(setup), nullptr, [](const std::string&) {}) {
  if (setup.gpu) {
    lanes_ = std::make_unique<GpuLanes>(*setup.gpu, setup.gpu_memory, setup.works_ahead,
                                        std::bind_front(&Loader::finish_on_gpu, this));
  }
  if (!setup.works_ahead) return;
  background_ = std::jthread([this] {
    try {
      runtime_.pool.run(threads(), threads(),
                        [this](unsigned number) { return step(*runtime_.workers[number]); });
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
      finished_.notify_all();
    }
  });
}

void Loader::set_request(const Request& request, const TensorFormat& tensor) {
  request_ = request;
  tensor_ = tensor;
  if (lanes_)
    lanes_->set_request({.weights = request.weights(), .keeps_colour = tensor.channels == 3});
}

void Loader::stop() {
  const std::scoped_lock lock(stopping_);
  runtime_.is_asked_to_stop = true;
  runtime_.pool.wake();
  if (background_.joinable()) background_.join();
  if (lanes_) lanes_->stop();
}

void Loader::add(std::vector<LoadJob> jobs) {
  const std::scoped_lock lock(mutex_);
  for (LoadJob& job : jobs) slots_.push_back({taken_ + slots_.size(), std::move(job)});
  if (setup_.works_ahead) runtime_.pool.wake();
}

std::vector<Loaded> Loader::take(std::size_t count, const std::function<void()>& poll) {
  std::unique_lock lock(mutex_);
  const auto end = slots_.begin() + static_cast<std::ptrdiff_t>(count);
  wanted_ = taken_ + count;
  missing_ = std::count_if(slots_.begin(), end, [](const Slot& slot) { return !slot.is_done; });
  if (missing_ > 0 && holds_enough()) runtime_.pool.wake();
  while (missing_ > 0 && !failure_) {
    lock.unlock();
    if (lanes_) lanes_->want_until(taken_ + count);
    if (setup_.works_ahead) {
      if (poll) poll();
      lock.lock();
      finished_.wait_for(lock, std::chrono::milliseconds(50),
                         [&] { return missing_ == 0 || failure_; });
      continue;
    }
    runtime_.pool.run(static_cast<unsigned>(std::min<std::size_t>(count, threads())), threads(),
                      [&](unsigned number) {
                        if (number == 0 && poll) poll();
                        return step(*runtime_.workers[number]);
                      });
    lock.lock();
  }
  if (failure_) std::rethrow_exception(failure_);
  std::vector<Loaded> all;
  all.reserve(count);
  for (; taken_ < wanted_; ++taken_, slots_.pop_front()) {
    all.push_back(std::move(slots_.front().loaded));
    all.back().name = std::move(slots_.front().job.job.source.name);
    if (!lanes_) release_bytes(all.back().picture.bytes(), 0);
  }
  return all;
}

void Loader::write_tensor(std::vector<Picture> pictures, const TensorFormat& tensor, void* to,
                          void* stream) {
  if (pictures.empty()) return;
  if (lanes_) return lanes_->write_tensor(std::move(pictures), tensor, to, stream);
  // Less than this is written before a sleeping thread could help.
  constexpr std::size_t kPartPixels = std::size_t{1} << 18U;
  const std::size_t count = pictures.front().count(), parts = divide_up(count, kPartPixels);
  const std::size_t picture_bytes = count * tensor.channels * size_of(tensor.type);
  const auto useful =
      std::min<std::size_t>(divide_up(count * pictures.size(), kPartPixels), threads());
  parallel_for(process_pool(), static_cast<unsigned>(useful), pictures.size() * parts,
               [&](std::size_t i) {
                 const std::size_t first = i % parts * kPartPixels;
                 cpu::write_tensor(pictures[i / parts].pixels, count, first,
                                   std::min(first + kPartPixels, count), tensor,
                                   static_cast<std::byte*>(to) + i / parts * picture_bytes);
               });
}

bool Loader::holds_enough() const {
  return held_bytes_ >= kMostHeldBytes || pinned_bytes_ >= GpuLanes::kUsualPinnedBytes;
}

void Loader::release_bytes(std::size_t bytes, std::size_t pinned) {
  const bool had_enough = holds_enough();
  held_bytes_ -= bytes;
  pinned_bytes_ -= pinned;
  if (had_enough && !holds_enough()) runtime_.pool.wake();
}

void Loader::finish(Slot& slot) {
  slot.is_done = true;
  if (slot.number >= wanted_ || --missing_ > 0) return;
  if (setup_.works_ahead) return finished_.notify_all();
  runtime_.pool.end_run();
}

Loader::Slot* Loader::next_slot(bool& only_on_cpu) {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  Slot* slot = nullptr;
  only_on_cpu = !handed_back_.empty();
  if (only_on_cpu) {
    slot = handed_back_.front();
    handed_back_.pop_front();
  } else if (begun_ < taken_ + slots_.size() &&
             // The lanes take the wanted pictures off the host, but without them those must stay.
             (!holds_enough() || (!lanes_ && begun_ < wanted_))) {
    slot = &slots_[begun_++ - taken_];
  }
  if (slot != nullptr) ++preparing_;
  return slot;
}

bool Loader::step(Worker& worker) {
  runtime_.stop_if_asked();
  bool only_on_cpu = false;
  Slot* const slot = next_slot(only_on_cpu);
  if (slot == nullptr) return false;
  std::optional<GpuLanes::Task> task = prepare(*slot, only_on_cpu, worker);

  std::unique_lock lock(mutex_);
  if (task) held_bytes_ += task->host_bytes;
  if (task && task->pinned) pinned_bytes_ += task->host_bytes;
  if (task && lanes_) {
    lock.unlock();
    lanes_->add(std::move(*task));
    lock.lock();
  } else {
    if (task) slot->loaded.picture = std::move(task->picture);
    finish(*slot);
  }
  const bool is_last = --preparing_ == 0 && begun_ == taken_ + slots_.size();
  lock.unlock();
  if (is_last && lanes_) lanes_->flush();
  return true;
}

std::optional<GpuLanes::Task> Loader::prepare(Slot& slot, bool only_on_cpu, Worker& worker) {
  const ForkGate gate;
  const Job& job = slot.job.job;
  // A loader that works ahead has more files than threads, whatever it has been given so far.
  const io::CodecThreads helpers(
      threads(), setup_.works_ahead ? threads() : wanted_ - taken_,
      [&](unsigned count, const auto& loop) { runtime_.pool.share(worker.number, count, loop); });
  GpuLanes::Task task{slot.number};
  const auto decode = [&](io::Input& input) {
    task.picture = decode_picture(request_, slot.job.framing, tensor_, job, input, worker);
    task.host_bytes = task.picture.bytes();
    return Outcome{};
  };
  bool must_reopen = false;
  const auto index_or_decode = [&](io::Input& input) {
    const std::size_t size = input.size().value_or(job.source.member ? job.status.size : 0);
    const bool may_index = lanes_ && !only_on_cpu && size > 0 &&
                           size < ImageBatch::kMostFileBytes && !input.is_stream() &&
                           request_.slice.empty() && !request_.contrast.changes_values();
    const io::Format* const format = may_index ? io::format_for_gpu(input, request_.read) : nullptr;
    if (format == nullptr) return decode(input);
    must_reopen = !index_file(slot.job, *format, input, size, task);
    return Outcome{};
  };
  const Outcome outcome = attempt([&] {
    if (!job.error.empty()) throw FileError(job.error);
    with_input(job, request_.read, index_or_decode);
    if (must_reopen) {
      task = {slot.number};
      with_input(job, request_.read, decode);
    }
    for (std::size_t i = slot.loaded.labels.size(); i < slot.job.labels.size(); ++i)
      slot.loaded.labels.push_back(read_label(slot.job.labels[i]));
    return Outcome{};
  });
  if (outcome.status != Outcome::Status::failed) return task;
  slot.loaded.error = outcome.error;
  return std::nullopt;
}

/// Returns false if the file is left to the CPU.
bool Loader::index_file(const LoadJob& job, const io::Format& format, io::Input& input,
                        std::size_t size, GpuLanes::Task& task) {
  std::uint8_t* const file = lanes_->reserve(task, size);
  // A member that is compressed once more has another size than its archive says.
  if (input.read(file, size) != size || !input.peek(1).empty()) return false;
  auto image = io::index_image(format, input.path(), {file, size}, request_.read);
  if (!image) return false;
  const io::ImageInfo& info = image->info;
  if (!io::is_plain_picture(info) || io::ToSrgb::applies(info, request_.read) ||
      (info.has_alpha() && request_.alpha.value_or(Alpha::drop) != Alpha::drop))
    return false;
  const Frame frame = whole_frame_for(job.framing, info, request_.read);
  if (frame.pads()) return false;
  const int colours = io::coding_of(info).colour_bands();
  task.picture = picture_in(frame, DType::u8, std::min(colours, tensor_.channels));
  task.picture.pixels.is_planar = true;
  task.coded = {std::move(image->index), frame.orientation, ImageOutput::planes,
                ImageResize::of(frame)};
  task.host_bytes = size;
  return task.picture.bytes() <= ImageBatch::kMostDeviceBytes && lanes_->measure(task);
}

void Loader::finish_on_gpu(std::span<GpuLanes::Task> tasks, std::exception_ptr failure) {
  const std::scoped_lock lock(mutex_);
  if (failure) {
    if (!failure_) failure_ = std::move(failure);
    finished_.notify_all();
    return runtime_.pool.wake();
  }
  for (GpuLanes::Task& task : tasks) {
    Slot& slot = slots_[task.number - taken_];
    const std::size_t pinned = task.pinned ? task.host_bytes : 0;
    task.pinned.reset();
    release_bytes(task.host_bytes, pinned);
    if (task.picture.pixels.data == nullptr) {
      handed_back_.push_back(&slot);
      runtime_.pool.wake();
      continue;
    }
    slot.loaded.picture = std::move(task.picture);
    slot.loaded.decoded_on_gpu = task.coded.has_value();
    finish(slot);
  }
}

}  // namespace grayhound::engine
