#include "engine/devices/batch_pool.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "engine/resizing.hpp"
#include "engine/run/operation.hpp"
#include "io/image/picture.hpp"

namespace grayhound::engine {
namespace {

/// Takes the image's index, unless it gives nothing.
std::optional<ImageTask> task_for(const Request& request, const BatchOperation& operation,
                                  const Job& job, io::IndexedImage& image) {
  const auto frame = frame_for(request.framing, image.info, request.read);
  const bool is_plain = io::is_plain_picture(image.info) && !(frame && frame->pads());
  const auto output = is_plain ? operation.output(job, image) : std::nullopt;
  if (!output) {
    if (image.format == &io::kJpeg) return std::nullopt;
    return ImageTask{std::move(image.index), 1, ImageOutput::stored};
  }
  ImageTask task{std::move(image.index), image.info.metadata.orientation, *output};
  if (frame) task.resize = ImageResize::of(*frame);
  return task;
}

std::uint64_t returned_bytes(const ImageTask& task, const io::ImageInfo& info) {
  if (task.output == ImageOutput::none) return 0;
  if (task.output == ImageOutput::stored) return info.bytes();
  return task.resize ? std::uint64_t{task.resize->frame.x.count} * task.resize->frame.y.count
                     : info.pixels();
}

}  // namespace

LoadedBatch::Added LoadedBatch::add_file(const Context& context, const BatchOperation& operation,
                                         const Job& job) try {
  const std::uint64_t size = job.status.size;
  // A batch keeps its memory, so each may have only its share of the budget.
  const std::uint64_t share = context.runtime.accelerator.setup().batches.host_bytes;
  if (size > std::min<std::uint64_t>(share / 2, ImageBatch::kMostFileBytes) ||
      !operation.reads(job))
    return Added::never;
  io::Input input = job.source.open(context.request.read);
  // A compressed member's size is known only from its archive.
  if (input.size().value_or(job.source.member ? size : 0) != size) return Added::never;
  const io::Format* const format = io::format_for_gpu(input, context.request.read);
  if (format == nullptr) return Added::never;
  std::uint8_t* const file = batch->staging(size);
  if (input.size()) {
    input.read_at(0, file, size);
  } else {
    input.read_exactly(file, size);
    if (!input.peek(1).empty()) return Added::never;
  }
  input.finish();
  auto image = io::index_image(*format, input.path(), {file, size}, context.request.read);
  auto task = image ? task_for(context.request, operation, job, *image) : std::nullopt;
  if (!task || 2 * size + returned_bytes(*task, image->info) > share) return Added::never;
  const ImageOutput output = task->output;
  if (!batch->add(std::move(*task))) return pictures.size() > 1 ? Added::next_batch : Added::never;
  pictures.back() = {pictures.back().job, format, std::move(image->info), output};
  return Added::yes;
} catch (const FileError&) {
  // The CPU will meet the same error, and report it.
  return Added::never;
} catch (const std::bad_alloc&) {
  return Added::never;
}

void BatchPool::add(int device, std::vector<std::unique_ptr<ImageBatch>> batches) {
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
      // The worker that waits for this batch will get the same error.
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
