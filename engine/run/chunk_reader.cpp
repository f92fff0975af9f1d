#include "engine/run/chunk_reader.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "engine/run/machine.hpp"

namespace grayhound::engine {
namespace {

// Mapped chunks end on huge-page boundaries. The kernel maps whole runs of pages around a fault,
// and would otherwise bring back what a neighbour has just unloaded.
constexpr std::uint64_t kHugePage = std::uint64_t{2} << 20U;
constexpr std::uint64_t kMostMappedChunk = std::uint64_t{8} << 20U;
constexpr std::uint64_t kMostMappedAtOnce = std::uint64_t{128} << 20U;

}  // namespace

ChunkReader::ChunkReader(const Chunks& chunks, Part part, unsigned threads)
    : chunks_(chunks), next_(chunks.first) {
  end_ = chunks.items ? next_ + *chunks.items : std::numeric_limits<std::uint64_t>::max();
  if (!chunks.read_at && part.index > 0) end_ = next_;
  if (chunks.read_at) {
    const auto boundary = [&](std::uint64_t i) {
      return chunks.first +
             static_cast<std::uint64_t>(__uint128_t{end_ - chunks.first} * i / part.count);
    };
    next_ = boundary(part.index);
    end_ = boundary(part.index + 1);
  }
  // With very many threads, even the smallest mapped chunks would add up to too much.
  mapped_bytes_ = chunks.mapped.empty() ? 0
                                        : std::min(kMostMappedChunk, kMostMappedAtOnce / threads) /
                                              kHugePage * kHugePage;
  if (mapped_bytes_ == 0) return;
  // What the page cache cannot hold would push out everyone's files, and be gone by the next run.
  const std::uint64_t bytes = (end_ - next_) * chunks.item_bytes;
  evicts_ = bytes > kMostMappedAtOnce && bytes > usable_memory();
  // Only mapped chunks are evicted, and such a file comes at the speed of its disk either way.
  trial_.emplace(threads, evicts_ ? 0 : bytes / mapped_bytes_);
}

io::Bytes ChunkReader::bytes_of(const Chunk& chunk) const {
  return {reinterpret_cast<const std::uint8_t*>(chunk.data), chunk.count * chunks_.item_bytes};
}

ChunkReader::Taken ChunkReader::take(Backend& backend) {
  if (chunks_.computes_from_places) {
    const std::scoped_lock lock(mutex_);
    return {.chunk = claim(chunks_.most_items)};
  }
  Taken taken;
  if (trial_ && backend.reads_in_place()) taken.turn = trial_->next();
  if (taken.turn.is_timed) taken.start = std::chrono::steady_clock::now();
  taken.chunk = taken.turn.copies ? take_copy(backend) : take_mapped();
  if (!taken.turn.copies) io::Mapping::load(bytes_of(taken.chunk));
  return taken;
}

void ChunkReader::release(const Taken& taken) {
  const io::Bytes bytes = bytes_of(taken.chunk);
  if (!taken.turn.copies) {
    chunks_.mapping->unload(bytes);
    if (evicts_) chunks_.mapping->evict(bytes);
  }
  if (trial_ && taken.turn.is_timed)
    trial_->record(taken.turn, bytes.size(), std::chrono::steady_clock::now() - taken.start);
}

/// Call with `mutex_` held.
Chunk ChunkReader::claim(std::uint64_t most) {
  Chunk chunk;
  chunk.first = next_;
  chunk.count = stopped_ ? 0 : std::min(most, end_ - next_);
  next_ += chunk.count;
  return chunk;
}

Chunk ChunkReader::take_mapped() {
  const std::scoped_lock lock(mutex_);
  const std::uint8_t* const start = chunks_.mapped.data() + next_ * chunks_.item_bytes;
  Chunk chunk = claim((mapped_bytes_ - std::bit_cast<std::uintptr_t>(start) % kHugePage) /
                      chunks_.item_bytes);
  chunk.data = reinterpret_cast<const std::byte*>(start);
  return chunk;
}

Chunk ChunkReader::take_copy(Backend& backend) {
  const std::uint64_t most =
      std::max<std::uint64_t>(
          std::min(backend.chunk_bytes() / chunks_.item_bytes, chunks_.most_items) /
              chunks_.granule,
          1) *
      chunks_.granule;
  std::byte* const memory = backend.staging(most * chunks_.item_bytes);
  std::unique_lock lock(mutex_);
  Chunk chunk = claim(most);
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

}  // namespace grayhound::engine
