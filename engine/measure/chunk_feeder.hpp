#pragma once

#include <array>

#include "engine/decoder.hpp"
#include "engine/run/worker.hpp"
#include "io/array/chunked.hpp"

namespace grayhound::engine {

/// Takes one worker's chunks of a deflated array through the GPU. It fills one inflater while the
/// GPU empties another. Chunks that cannot go that way, or that the GPU doubts, go to the CPU.
class ChunkFeeder {
 public:
  /// Each chunk reaches one of these.
  struct Receiver {
    /// Reads this part of a chunk on the CPU.
    std::function<void(const io::Box& part)> read;
    /// Gets a whole chunk in host memory. It may reach past the array's edges.
    std::function<void(const io::Box& chunk, const std::byte* data)> take;
    /// Optional. Gets chunks of which every item is wanted, in the GPU's memory.
    std::function<void(Values items)> take_resident;
  };

  /// Whether the array's chunks are of a kind and a size for the GPU.
  static bool suits(const io::ChunkedArray& array);

  ChunkFeeder(const io::ChunkedArray& array, InflaterPool& pool, Receiver receiver);

  void add(const io::Box& box);
  /// Delivers all that has been added.
  void finish();

 private:
  struct Load {
    std::shared_ptr<Inflater> inflater;
    std::uint8_t* data = nullptr;
    std::size_t data_bytes = 0;
    std::vector<PackedStream> streams;
    std::vector<io::Box> parts;
  };

  void add_part(const io::Box& part);
  /// Submits the current load, and makes the other one current and empty.
  void turn();
  void deliver(Load& load);
  void deliver_run(Load& load, std::size_t first, std::size_t end, const std::byte* bytes);
  [[nodiscard]] bool stays_resident(const io::Box& part) const;

  const io::ChunkedArray& array_;
  InflaterPool& pool_;
  Receiver receiver_;
  std::size_t chunk_bytes_;
  std::size_t most_data_bytes_;
  std::array<Load, 2> loads_;
  Buffer stored_;
};

}  // namespace grayhound::engine
