#pragma once

#include <functional>
#include <limits>
#include <optional>

#include "engine/run/worker.hpp"
#include "io/array/chunked.hpp"
#include "io/file/input.hpp"
#include "io/reader.hpp"

namespace grayhound::engine {

struct Chunk {
  std::uint64_t first = 0;  ///< The place of its first item in the input.
  std::size_t count = 0;
  const std::byte* data = nullptr;
};

/// A run of items, elements or pixels, to be read, computed on and perhaps written in chunks.
struct Chunks {
  std::size_t item_bytes = 1;
  std::uint64_t first = 0;             ///< Where `read` has got to, if that is the only way in.
  std::optional<std::uint64_t> items;  ///< If unknown, a short read is the end.
  std::uint64_t granule = 1;           ///< Every chunk is a multiple of this many items.
  std::uint64_t result_bytes = 0;      ///< Of the tally that each worker fills.

  /// A chunk has no more items than this, unless a granule has.
  std::uint64_t most_items = std::numeric_limits<std::uint64_t>::max();

  // The three ways in, from the slowest. The last two are optional.
  std::function<std::size_t(std::byte* to, std::size_t count)> read;
  std::function<void(std::uint64_t first, std::byte* to, std::size_t count)> read_at;
  const io::Mapping* mapping = nullptr;
  io::Bytes mapped;
  /// For an array that is stored in chunks of its own, a Region reads boxes in place of runs.
  const io::ChunkedArray* chunked = nullptr;
  std::function<void(const io::Box&, std::byte* to)> read_box;
  bool has_plain_chunks = false;  ///< This is as in io::Access.
  /// If this is set, `compute` gets only the places of up to `most_items`, and reads them itself.
  bool computes_from_places = false;

  /// Returns what is to be written.
  std::function<const std::byte*(Worker&, Backend&, const Chunk&)> compute;
  /// Optional. Called in order, by one thread at a time.
  std::function<void(const std::byte* data, std::size_t count)> write;
};

/// Gives the ways into the reader's current page. With `input`, its items may be used where they
/// are mapped.
Chunks chunks_of(io::Reader& reader, io::Input* input = nullptr);

/// Gives what a job must lease from the memory budget to run through a page with one worker, in
/// chunks of at least `least_items`. Further workers lease their own.
std::uint64_t working_bytes(const io::Reader& reader, std::uint64_t least_items,
                            std::uint64_t result_bytes);

/// Does the owner's part of the run, with any workers that are idle, and returns all they counted.
/// While one reads, others compute and write, so even a single stream keeps several cores busy.
Tally run_chunks(Worker& owner, const Chunks& chunks);

}  // namespace grayhound::engine
