#include "engine/measure/chunk_feeder.hpp"

#include <algorithm>
#include <cstring>

namespace grayhound::engine {
namespace {

// For a smaller chunk, the host would spend about as long on fetching it as on inflating it.
constexpr std::size_t kLeastChunkBytes = std::size_t{16} << 10U;
// This fills a GPU when a few workers feed it, and more would take long to pin.
constexpr std::size_t kUsualDataBytes = std::size_t{16} << 20U;

std::uint64_t chunk_bytes_of(const io::ChunkedArray& array) {
  return io::volume_of(array.chunk_shape()) * array.element_bytes();
}

}  // namespace

bool ChunkFeeder::suits(const io::ChunkedArray& array) {
  return array.deflated_shuffle() && chunk_bytes_of(array) >= kLeastChunkBytes &&
         chunk_bytes_of(array) <= Inflater::kMostBytes;
}

ChunkFeeder::ChunkFeeder(const io::ChunkedArray& array, InflaterPool& pool, Receiver receiver)
    : array_(array),
      pool_(pool),
      receiver_(std::move(receiver)),
      chunk_bytes_(chunk_bytes_of(array)),
      most_data_bytes_(std::clamp<std::size_t>(io::ChunkDecoder::most_stored_bytes(chunk_bytes_),
                                               kUsualDataBytes, Inflater::kMostDataBytes)) {
  loads_[0].inflater = pool.lend();
}

void ChunkFeeder::add(const io::Box& box) {
  if (!loads_[0].inflater) return receiver_.read(box);
  io::for_each_part(box, array_.chunk_shape(), [this](const io::Box& part) { add_part(part); });
}

void ChunkFeeder::add_part(const io::Box& part) {
  std::optional<io::DeflatedChunk> chunk = array_.fetch_deflated(part.start, stored_);
  if (!chunk || chunk->data.size() > most_data_bytes_) return receiver_.read(part);
  Load& load = loads_[0];
  if (load.data_bytes + chunk->data.size() > most_data_bytes_ ||
      load.streams.size() ==
          std::min(Inflater::kMostStreams, Inflater::kMostBytes / chunk_bytes_)) {
    if (!loads_[1].inflater) loads_[1].inflater = pool_.lend();
    turn();
  }
  if (load.streams.empty()) load.data = load.inflater->data_buffer(0, most_data_bytes_);
  std::memcpy(load.data + load.data_bytes, chunk->data.data(), chunk->data.size());
  chunk->stream.begin += 8 * load.data_bytes;
  chunk->stream.end += 8 * load.data_bytes;
  load.data_bytes += chunk->data.size();
  load.streams.push_back(chunk->stream);
  load.parts.push_back(part);
}

void ChunkFeeder::turn() {
  // This comes first, because its reduction could otherwise queue behind the new load's kernels.
  deliver(loads_[1]);
  Load& load = loads_[0];
  if (load.streams.empty()) return;
  load.inflater->submit({.data = {load.data, load.data_bytes},
                         .streams = load.streams,
                         .element_bytes = array_.deflated_shuffle().value_or(1)});
  if (loads_[1].inflater) return std::swap(loads_[0], loads_[1]);
  deliver(load);
}

void ChunkFeeder::finish() {
  turn();
  deliver(loads_[1]);
}

bool ChunkFeeder::stays_resident(const io::Box& part) const {
  return receiver_.take_resident && part.extent == array_.chunk_shape();
}

void ChunkFeeder::deliver(Load& load) {
  if (load.streams.empty()) return;
  load.inflater->wait();
  // Neighbours that go the same way are taken together.
  for (std::size_t first = 0, end = 1; first < load.parts.size(); first = end++) {
    const auto result = load.inflater->result(first);
    if (!result) {
      receiver_.read(load.parts[first]);
      continue;
    }
    while (end < load.parts.size() && load.inflater->result(end) &&
           stays_resident(load.parts[end]) == stays_resident(load.parts[first]))
      ++end;
    deliver_run(load, first, end, result->bytes);
    pool_.count(end - first);
  }
  load.streams.clear();
  load.parts.clear();
  load.data_bytes = 0;
}

void ChunkFeeder::deliver_run(Load& load, std::size_t first, std::size_t end,
                              const std::byte* bytes) {
  const std::size_t size = (end - first) * chunk_bytes_;
  if (stays_resident(load.parts[first]))
    return receiver_.take_resident({bytes, size / array_.element_bytes()});
  std::uint8_t* const copy = load.inflater->output_buffer(0);
  load.inflater->download(copy, bytes, size);
  for (std::size_t i = first; i < end; ++i) {
    io::Box chunk{load.parts[i].start, array_.chunk_shape()};
    for (std::size_t axis = 0; axis < chunk.start.size(); ++axis)
      chunk.start[axis] -= chunk.start[axis] % chunk.extent[axis];
    receiver_.take(chunk, reinterpret_cast<const std::byte*>(copy) + (i - first) * chunk_bytes_);
  }
}

}  // namespace grayhound::engine
