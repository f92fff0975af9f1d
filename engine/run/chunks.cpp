#include "engine/run/chunks.hpp"

#include <algorithm>

#include "engine/run/chunk_reader.hpp"

namespace grayhound::engine {
namespace {

// Less than this is done before a sleeping thread could help.
constexpr std::uint64_t kBytesPerHelper = std::uint64_t{1} << 20U;
// With reads in order, one thread reads, one computes and one writes.
constexpr unsigned kMostHelpersInOrder = 2;

// Buffers up to this size are a fixed cost of each thread, which the memory budget leaves out.
constexpr std::uint64_t kMostUncountedBytes = std::uint64_t{256} << 10U;
// A worker keeps buffers up to this size for its next job, since new ones cost page faults.
constexpr std::uint64_t kMostKeptBytes = std::uint64_t{2} << 20U;
// A worker has a chunk as it is stored, as a picture, in gray and at the output's depth.
constexpr std::uint64_t kChunkCopies = 4;
// A worker has a block of a chunked array as it is read, and once more as it is sliced or masked.
constexpr std::uint64_t kBlockCopies = 2;
// A codec has a few rows of its own, such as the one above.
constexpr std::uint64_t kCodecRows = 4;
// A job has a worker's result, the total of all workers, and that total in the output's channels.
constexpr std::uint64_t kResultCopies = 3;

std::uint64_t counted(std::uint64_t bytes) { return bytes > kMostUncountedBytes ? bytes : 0; }

class Run {
 public:
  Run(Worker& owner, const Chunks& chunks)
      : owner_(owner),
        chunks_(chunks),
        pool_(owner.runtime.pool),
        reader_(chunks, owner.part, pool_.size()),
        written_(reader_.first()) {}

  Tally finish() {
    const std::uint64_t useful =
        reader_.size() / divide_up<std::uint64_t>(kBytesPerHelper, chunks_.item_bytes);
    const auto helpers = static_cast<unsigned>(
        std::min<std::uint64_t>(useful, chunks_.read_at ? pool_.size() : kMostHelpersInOrder));
    pool_.share(owner_.number, helpers,
                [this](unsigned number) { work(*owner_.runtime.workers[number]); });
    if (failure_) std::rethrow_exception(failure_);
    return std::move(total_);
  }

 private:
  void work(Worker& worker) {
    const std::uint64_t chunk_bytes = counted(chunks_.granule * chunks_.item_bytes);
    MemoryBudget::Lease memory(owner_.runtime.budget);
    if (&worker != &owner_ &&
        !memory.try_take(kChunkCopies * chunk_bytes + counted(chunks_.result_bytes)))
      return;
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
    if (chunk_bytes > kMostKeptBytes) worker.release_buffers();
  }

  void guarded(const auto& action) {
    try {
      try {
        action();
      } catch (const DeviceError& error) {
        owner_.runtime.accelerator.give_up(error);
        throw;
      }
    } catch (...) {
      reader_.stop();
      const std::scoped_lock lock(writing_);
      if (!failed_.exchange(true)) failure_ = std::current_exception();
      turn_.notify_all();
    }
  }

  bool step(Worker& worker) {
    worker.runtime.stop_if_asked();
    Backend& backend = worker.backend();
    const ChunkReader::Taken taken = reader_.take(backend);
    const Chunk& chunk = taken.chunk;
    if (chunk.count == 0) return false;
    const std::byte* const result = chunks_.compute(worker, backend, chunk);
    reader_.release(taken);
    if (chunks_.write) write_in_turn(chunk, result);
    report_progress(chunk.count);
    return true;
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
    owner_.runtime.progress.bytes += bytes;
  }

  Worker& owner_;
  const Chunks& chunks_;
  ThreadPool& pool_;
  ChunkReader reader_;

  std::mutex writing_;
  std::condition_variable turn_;
  std::uint64_t written_;
  Tally total_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

}  // namespace

Chunks chunks_of(io::Reader& reader, io::Input* input) {
  const io::Access access = reader.access();
  Chunks chunks{.item_bytes = reader.samples().pixel_bytes(),
                .items = access.items,
                .granule = access.granule,
                .chunked = access.chunked,
                .has_plain_chunks = access.has_plain_chunks};
  chunks.read = [&](std::byte* to, std::size_t count) { return reader.read(to, count); };
  if (!access.is_random) return chunks;
  chunks.read_at = [&](std::uint64_t first, std::byte* to, std::size_t count) {
    reader.read_at(first, to, count);
  };
  chunks.read_box = [&](const io::Box& box, std::byte* to) { reader.read_box(box, to); };
  if (input == nullptr) return chunks;
  chunks.mapped = reader.mapped();
  if (!chunks.mapped.empty()) chunks.mapping = input->mapping();
  return chunks;
}

std::uint64_t working_bytes(const io::Reader& reader, std::uint64_t least_items,
                            std::uint64_t result_bytes) {
  const io::Access access = reader.access();
  const bool is_chunked = access.chunked != nullptr;
  const std::uint64_t items = is_chunked ? io::volume_of(access.chunked->block_shape())
                                         : std::max(access.granule, least_items);
  const std::uint64_t chunk_bytes = io::checked_product(items, reader.samples().pixel_bytes());
  return access.held_bytes +
         (is_chunked ? kBlockCopies : kChunkCopies + kCodecRows) * counted(chunk_bytes) +
         kResultCopies * counted(result_bytes);
}

Tally run_chunks(Worker& owner, const Chunks& chunks) { return Run(owner, chunks).finish(); }

}  // namespace grayhound::engine
