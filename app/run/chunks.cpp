#include "app/run/chunks.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "app/run/machine.hpp"

namespace grayhound::app {
namespace {

// Mapped chunks end on huge-page boundaries. The kernel maps whole runs of pages around a fault,
// and would otherwise bring back what a neighbour has just unloaded.
constexpr std::uint64_t kHugePage = std::uint64_t{2} << 20U;
constexpr std::uint64_t kMostMappedChunk = std::uint64_t{8} << 20U;
constexpr std::uint64_t kMostMappedAtOnce = std::uint64_t{128} << 20U;
// Less than this is done before a sleeping thread could help.
constexpr std::uint64_t kBytesPerHelper = std::uint64_t{1} << 20U;
// With reads in order, one thread reads, one computes and one writes.
constexpr unsigned kMostHelpersInOrder = 2;

class Run {
 public:
  Run(Worker& owner, const Chunks& chunks)
      : owner_(owner), chunks_(chunks), team_(owner.crew.team) {
    const Part part = owner.part;
    next_ = written_ = chunks.first;
    end_ = chunks.items ? next_ + *chunks.items : std::numeric_limits<std::uint64_t>::max();
    if (!chunks.read_at && part.index > 0) end_ = next_;
    if (chunks.read_at) {
      const auto boundary = [&](std::uint64_t i) {
        return chunks.first +
               static_cast<std::uint64_t>(__uint128_t{end_ - chunks.first} * i / part.count);
      };
      next_ = written_ = boundary(part.index);
      end_ = boundary(part.index + 1);
    }
    // With very many threads, even the smallest mapped chunks would add up to too much.
    mapped_bytes_ =
        chunks.mapped.empty()
            ? 0
            : std::min(kMostMappedChunk, kMostMappedAtOnce / team_.size()) / kHugePage * kHugePage;
    // What the page cache cannot hold would push out everyone's files, and be gone by the next run.
    const std::uint64_t bytes = mapped_bytes_ > 0 ? (end_ - next_) * chunks.item_bytes : 0;
    evicts_ = bytes > kMostMappedAtOnce && bytes > usable_memory();
  }

  Tally finish() {
    const std::uint64_t useful =
        (end_ - next_) / divide_up<std::uint64_t>(kBytesPerHelper, chunks_.item_bytes);
    const auto helpers = static_cast<unsigned>(
        std::min<std::uint64_t>(useful, chunks_.read_at ? team_.size() : kMostHelpersInOrder));
    team_.share(owner_.number, helpers,
                [this](unsigned member) { work(*owner_.crew.workers[member]); });
    if (failure_) std::rethrow_exception(failure_);
    return std::move(total_);
  }

 private:
  void work(Worker& worker) {
    guarded([&] {
      while (step(worker)) {
      }
    });
    // Also after a failure, so that the worker's next job starts from nothing.
    guarded([&] {
      const Tally tally = worker.collect();
      const std::scoped_lock lock(writing_);
      total_ += tally;
    });
  }

  void guarded(const auto& action) {
    try {
      try {
        action();
      } catch (const DeviceError& error) {
        owner_.crew.accelerator.give_up(error);
        throw;
      }
    } catch (...) {
      const std::scoped_lock lock(writing_);
      if (!failed_.exchange(true)) failure_ = std::current_exception();
      turn_.notify_all();
    }
  }

  bool step(Worker& worker) {
    Backend& backend = worker.backend();
    const bool in_place = mapped_bytes_ > 0 && backend.reads_in_place();
    const Chunk chunk = in_place ? take_mapped() : take_copy(backend);
    if (chunk.count == 0) return false;
    const io::Bytes bytes(reinterpret_cast<const std::uint8_t*>(chunk.data),
                          chunk.count * chunks_.item_bytes);
    if (in_place) io::Mapping::load(bytes);
    const std::byte* const result = chunks_.compute(worker, backend, chunk);
    if (in_place) {
      chunks_.mapping->unload(bytes);
      if (evicts_) chunks_.mapping->evict(bytes);
    }
    if (chunks_.write) write_in_turn(chunk, result);
    report_progress(chunk.count);
    return true;
  }

  /// Call with `reading_` held.
  Chunk claim(std::uint64_t most) {
    Chunk chunk;
    chunk.first = next_;
    chunk.count = failed_ ? 0 : std::min(most, end_ - next_);
    next_ += chunk.count;
    return chunk;
  }

  Chunk take_mapped() {
    const std::scoped_lock lock(reading_);
    const std::uint8_t* const start = chunks_.mapped.data() + next_ * chunks_.item_bytes;
    Chunk chunk = claim((mapped_bytes_ - std::bit_cast<std::uintptr_t>(start) % kHugePage) /
                        chunks_.item_bytes);
    chunk.data = reinterpret_cast<const std::byte*>(start);
    return chunk;
  }

  Chunk take_copy(Backend& backend) {
    const std::uint64_t most =
        std::max<std::uint64_t>(backend.chunk_bytes() / chunks_.item_bytes / chunks_.granule, 1) *
        chunks_.granule;
    std::byte* const memory = backend.staging(most * chunks_.item_bytes);
    std::unique_lock lock(reading_);
    Chunk chunk = claim(chunks_.block_start ? chunks_.block_start(next_ + most) - next_ : most);
    chunk.data = memory;
    if (chunk.count == 0) return chunk;
    if (chunks_.read_at) {
      lock.unlock();
      chunks_.read_at(chunk.first, memory, chunk.count);
      return chunk;
    }
    // Until the read has succeeded, nobody may go on: a codec that threw is in no state to.
    const std::uint64_t end = std::exchange(end_, next_);
    const std::size_t wanted = std::exchange(chunk.count, chunks_.read(memory, chunk.count));
    if (chunk.count == wanted) end_ = end;
    return chunk;
  }

  void write_in_turn(const Chunk& chunk, const std::byte* result) {
    std::unique_lock lock(writing_);
    turn_.wait(lock, [&] { return failed_ || written_ == chunk.first; });
    if (failed_) return;
    chunks_.write(result, chunk.count);
    written_ += chunk.count;
    turn_.notify_all();
  }

  void report_progress(std::size_t count) {
    const std::uint64_t size = owner_.job_bytes;
    std::uint64_t bytes = count * chunks_.item_bytes;
    if (size > 0 && chunks_.items)
      bytes = static_cast<std::uint64_t>(__uint128_t{size} * count / *chunks_.items);
    // The first of several pages has claimed the whole file.
    if (owner_.reported_bytes.fetch_add(bytes) + bytes > size && size > 0)
      return void(owner_.reported_bytes -= bytes);
    owner_.crew.progress.add(0, bytes);
  }

  Worker& owner_;
  const Chunks& chunks_;
  Team& team_;
  std::uint64_t mapped_bytes_ = 0;
  bool evicts_ = false;

  std::mutex reading_;
  std::uint64_t next_ = 0;
  std::uint64_t end_ = 0;

  std::mutex writing_;
  std::condition_variable turn_;
  std::uint64_t written_ = 0;
  Tally total_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

}  // namespace

Chunks chunks_of(io::ArrayReader& array, io::Input& input) {
  Chunks chunks;
  chunks.item_bytes = size_of(array.type());
  chunks.read = [&](std::byte* to, std::size_t count) { return array.read(to, count); };
  if (!array.seekable()) return chunks;
  chunks.items = array.elements();
  chunks.read_at = [&](std::uint64_t first, std::byte* to, std::size_t count) {
    array.read_at(first, to, count);
  };
  chunks.granule = array.block_elements();
  if (chunks.granule > 1)
    chunks.block_start = [&](std::uint64_t item) { return array.block_start(item); };
  chunks.mapped = array.mapped();
  if (!chunks.mapped.empty()) chunks.mapping = input.mapping();
  return chunks;
}

Chunks chunks_of(io::ImageReader& image, std::optional<std::uint64_t> frames, bool whole_rows) {
  const io::ImageInfo& info = image.info();
  Chunks chunks;
  chunks.item_bytes = info.pixel_bytes();
  if (frames) chunks.items = info.pixels() * *frames;
  if (whole_rows || !info.streams) chunks.granule = info.width;
  chunks.read = [&](std::byte* to, std::size_t count) { return image.read(to, count); };
  if (info.random_access) {
    chunks.read_at = [&](std::uint64_t first, std::byte* to, std::size_t count) {
      image.read_at(first, to, count);
    };
  }
  return chunks;
}

Tally run_chunks(Worker& owner, const Chunks& chunks) { return Run(owner, chunks).finish(); }

}  // namespace grayhound::app
