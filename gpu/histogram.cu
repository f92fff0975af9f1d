#include "gpu/counters.cuh"
#include "gpu/digit_count.cuh"
#include "gpu/gate.cuh"
#include "gpu/kernels.hpp"
#include "gpu/launch.cuh"
#include "gpu/scan.cuh"

namespace grayhound::gpu {
namespace {

// Keeps a block's 32-bit counters from overflowing.
constexpr std::size_t kMostPerThread = 1 << 20;

// A sorter puts each item into one of its cells, and names the result's slot for each cell.

template <class T>
struct ByPattern {
  /// Cells for every 1,024 patterns. Samples of 12 bits are often stored as multiples of 16, which
  /// would all lie in two banks. Gaps spread the multiples of any power of two over all banks.
  static constexpr unsigned kStretch = sizeof(T) == 1 ? 1024 : 1024 + 32 + 1;
  static constexpr unsigned kCells = (kStretch << 8 * sizeof(T)) / 1024;

  const std::uint32_t* slot_by_pattern;  ///< Null for the pattern itself, or its key.
  /// A key is the pattern with these bits flipped, without the sign bit and with it.
  unsigned flips[2];
  /// A pattern with all of these bits, if there are any, is not finite and has no slot.
  unsigned exponent;

  /// Swapping two bytes deals the values of a narrow range out among the parts, so that no block
  /// has all the work.
  __device__ static unsigned swapped(unsigned pattern) {
    return sizeof(T) == 1 ? pattern : __byte_perm(pattern, 0, 0x4401);
  }
  __device__ static unsigned stretched(unsigned pattern) { return pattern * kStretch / 1024; }
  __device__ unsigned cell_of(T pattern) const { return stretched(swapped(pattern)); }
  /// Not for a gap.
  __device__ unsigned slot_of_cell(unsigned cell) const {
    const unsigned pattern = swapped(divide_up(cell * 1024, kStretch));
    if (slot_by_pattern != nullptr) return slot_by_pattern[pattern];
    if (exponent != 0 && (pattern & exponent) == exponent) return kNoSlot;
    return pattern ^ (pattern < kSignBit<T> ? flips[0] : flips[1]);
  }
};

struct ByFloatBin {
  FloatBinRule rule;
  unsigned bins;

  template <class T>
  __device__ unsigned cell_of(T element) const {
    const auto value = static_cast<float>(widen(element));
    const unsigned cell = rule.cell_of(value);
    return !std::is_integral_v<T> && isnan(value) ? bins + kNan : cell;
  }
  /// Returns false unless the guesses are surely right. One test for all is quicker than one each.
  template <class T, int N>
  __device__ bool guess(const T (&elements)[N], unsigned (&cells)[N]) const {
    float furthest = 0;
    float zero_if_finite = 0;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const auto value = static_cast<float>(widen(elements[i]));
      const auto [cell, distance] = rule.guess(value);
      cells[i] = cell;
      furthest = fmaxf(furthest, fabsf(distance));
      if constexpr (!std::is_integral_v<T>) zero_if_finite = fmaf(value, 0, zero_if_finite);
    }
    return furthest + zero_if_finite < rule.sure_distance;
  }
  __device__ unsigned slot_of_cell(unsigned cell) const {
    return cell == 0 ? bins + kBelow : cell <= bins ? cell - 1 : cell;
  }
};

template <class Value>
struct ByEdge {
  EdgeRule rule;
  unsigned bins;
  /// The thresholds lie in shared memory, in rows of copies like the cells, so that lanes do not
  /// share banks. These are the bytes of a row, and the place of the thread's copy in the first.
  unsigned row_bytes, start;

  /// The block must synchronise before it goes on.
  __device__ void copy_thresholds(unsigned address, unsigned bytes_in_row) {
    row_bytes = bytes_in_row;
    const unsigned copies = row_bytes / sizeof(Value);
    start = address + (threadIdx.x & (copies - 1)) * sizeof(Value);
#pragma unroll 4
    for (unsigned edge = threadIdx.x / copies; edge <= rule.last_edge;
         edge += kScanThreads / copies)
      shared_at<Value>(start + edge * row_bytes) = static_cast<const Value*>(rule.thresholds)[edge];
  }
  __device__ unsigned cell_of(auto element) const {
    const Value value = widen(element);
    const unsigned edge = rule.nearest_edge(static_cast<float>(value));
    return value >= shared_at<Value>(start + edge * row_bytes) ? edge + 1 : edge;
  }
  __device__ unsigned slot_of_cell(unsigned cell) const {
    if (cell < 2) return bins + (cell == 0 ? kNan : kBelow);
    return cell - 2 < bins ? cell - 2 : bins + kAbove;
  }
};

struct ByBin {
  BinRule rule;

  __device__ unsigned cell_of(auto element) const { return slot_of(element, rule); }
  __device__ unsigned slot_of_cell(unsigned cell) const { return cell; }
};

template <class T, int Channels>
struct Colour {
  T at[Channels];
};

struct GrayRule {
  Weights weights;
  bool bgr;

  /// An item that is no colour is its own value.
  __device__ auto value_of(auto element) const { return element; }

  template <class T, int Channels>
  __device__ T value_of(Colour<T, Channels> pixel) const {
    const T* const at = pixel.at;
    return luma<Formula::convex>(bgr ? at[2] : at[0], at[1], bgr ? at[0] : at[2], weights, nullptr);
  }
};

/// Finds the cells of a vector's items.
template <class Sorter, class T, int N>
__device__ void sort(const Sorter& sorter, const GrayRule& gray, const Vector<T>& vector,
                     unsigned (&cells)[N]) {
  const auto items = vector.items();
  decltype(gray.value_of(T{})) values[N];
#pragma unroll
  for (int i = 0; i < N; ++i) values[i] = gray.value_of(items.at[i]);
  if constexpr (std::is_same_v<Sorter, ByFloatBin>) {
    if (sorter.guess(values, cells)) return;
  }
#pragma unroll
  for (int i = 0; i < N; ++i) cells[i] = sorter.cell_of(values[i]);
}

/// Here one instruction both takes a pattern from its word and swaps its bytes.
__device__ void sort(const ByPattern<std::uint16_t>& sorter, const GrayRule&,
                     const Vector<std::uint16_t>& vector, unsigned (&cells)[8]) {
  const auto words = bits_as<Array<unsigned, 4>>(vector);
#pragma unroll
  for (int i = 0; i < 8; ++i)
    cells[i] = sorter.stretched(__byte_perm(words.at[i / 2], 0, i % 2 == 0 ? 0x4401 : 0x4423));
}

/// The cells of all channels, in shared memory. A column for each lane is a bank for each lane, so
/// that no data can cause a conflict. A larger table has fewer columns. One that is larger still
/// is cut into parts, and the blocks of each part read all the data.
struct Table {
  unsigned cells;  ///< For each channel.
  unsigned slots;  ///< The same in the result.
  unsigned channels;
  unsigned columns = 32;
  unsigned parts = 1;
  unsigned part_cells = 0;
  unsigned edges = 0;  ///< The rows of thresholds, which follow the cells and the discarded ones.

  [[nodiscard]] __host__ __device__ unsigned vectors() const {
    return divide_up(part_cells * columns, 4U);
  }
  [[nodiscard]] __host__ __device__ unsigned counter_bytes() const {
    return vectors() * sizeof(uint4) + kDiscardBytes;
  }
  /// A row has room for a threshold of 64 bits.
  [[nodiscard]] __host__ __device__ unsigned edge_bytes() const {
    return (columns > 1 ? columns : 2) * sizeof(unsigned);
  }
};

Table make_table(unsigned cells, unsigned slots, unsigned channels, unsigned edges = 0) {
  const unsigned room = counter_room_bytes() / sizeof(unsigned);
  Table table{.cells = cells, .slots = slots, .channels = channels, .edges = edges};
  const unsigned all = cells * channels;
  while (table.columns > 1 && all + edges > room / table.columns) table.columns /= 2;
  table.parts = divide_up<unsigned>(all, room - edges * table.edge_bytes() / sizeof(unsigned));
  table.part_cells = divide_up(all, table.parts);
  return table;
}

/// What the compiler knows of a table.
enum class Known : std::uint8_t {
  nothing,
  one_part,
  /// One channel of bytes. Its sizes are constants, which saves microseconds on a short input.
  all,
};

/// The grid's y is the row. Neighbours along x have the table's parts.
template <class T, class Sorter, Known What>
__global__ void __launch_bounds__(kScanThreads)
    count(const T* data, std::size_t pixels, GrayRule gray, Sorter sorter, Table table,
          unsigned period, Word* counts, Gate* gate) {
  constexpr int kSize = Vector<T>::kSize;
  if constexpr (What == Known::all) table = {256, table.slots, 1, 32, 1, 256};
  const std::size_t size = pixels * table.channels;
  counts += std::size_t{blockIdx.y % period} * table.channels * table.slots;
  const unsigned parts = What == Known::nothing ? table.parts : 1;
  const unsigned first_cell = blockIdx.x % parts * table.part_cells;
  const unsigned cell_bytes = table.columns * sizeof(unsigned);
  // Items of other parts are counted past the table's end, which is quicker than a branch.
  const unsigned discard = table.part_cells * cell_bytes + discard_offset();
  // The offsets of cells before a part wrap around, and are compared before they become addresses.
  const unsigned origin = What == Known::nothing ? 0 : shared_start();
  const auto start_of = [&](unsigned channel) {
    return origin + (channel * table.cells - first_cell) * cell_bytes +
           (threadIdx.x & (table.columns - 1)) * unsigned{sizeof(unsigned)};
  };
  const auto add = [&](unsigned cell, unsigned start) {
    unsigned byte = start + cell * cell_bytes;
    if constexpr (What == Known::nothing) byte = shared_start() + min(byte, discard);
    atomicAdd(&shared_at<unsigned>(byte), 1U);
  };

  // The period gives each place in a thread's vectors the same channel throughout.
  unsigned starts[kSize];
  scan<Steps::one>(
      Items<T>{data + blockIdx.y * size, size, 1, table.channels, parts},
      [&](std::size_t first) {
        unsigned channel = static_cast<unsigned>(first) % table.channels;
#pragma unroll
        for (int i = 0; i < kSize; ++i) {
          starts[i] = start_of(channel);
          // Otherwise the compiler saves registers by computing this again for every vector.
          if constexpr (What != Known::all) asm volatile("" : "+r"(starts[i]));
          if (++channel == table.channels) channel = 0;
        }
#pragma unroll 1
        for (unsigned i = threadIdx.x; i < table.vectors(); i += kScanThreads)
          shared_at<uint4>(shared_start() + i * sizeof(uint4)) = uint4{};
        if constexpr (requires { sorter.row_bytes; })
          sorter.copy_thresholds(shared_start() + table.counter_bytes(), table.edge_bytes());
        __syncthreads();
        clear_if_first(gate, counts, table.channels * table.slots);
      },
      [&](const Vector<T>& vector) {
        unsigned cells[kSize];
        sort(sorter, gray, vector, cells);
#pragma unroll
        for (int i = 0; i < kSize; ++i) add(cells[i], starts[i]);
      },
      [&](T item, std::size_t index) {
        add(sorter.cell_of(gray.value_of(item)), start_of(index % table.channels));
      });
  sync_and_await_clear(gate);

  for (unsigned i = threadIdx.x; i < table.part_cells; i += kScanThreads) {
    const unsigned* const row = &shared_at<unsigned>(shared_start() + i * cell_bytes);
    unsigned total = 0;
    // Each thread starts elsewhere in its row, to stay out of its neighbours' banks.
#pragma unroll 8
    for (unsigned j = 0; j < table.columns; ++j) total += row[(i + j) & (table.columns - 1)];
    if (total == 0) continue;
    const unsigned cell = first_cell + i;
    const unsigned slot = sorter.slot_of_cell(cell % table.cells);
    if (slot < table.slots)
      atomicAdd(counts + cell / table.cells * table.slots + slot, Word{total});
  }
}

struct Job {
  const void* data;
  Rows rows;
  std::uint64_t* counts;
  Gate* gate;
  cudaStream_t stream;
  GrayRule gray{};
};

template <class T, Known What = Known::nothing, class Sorter>
void launch_count(const Sorter& sorter, const Table& table, const Job& job) {
  const auto kernel = count<T, Sorter, What>;
  const std::size_t shared_bytes = table.counter_bytes() + table.edges * table.edge_bytes();
  const unsigned blocks =
      std::max(scan_blocks<T>(kernel, shared_bytes, job.rows.count * table.parts,
                              job.rows.pixels * table.channels, kMostPerThread),
               divide_up<unsigned>(table.channels, kScanThreads));
  launch(kernel,
         {dim3(blocks * table.parts, job.rows.count), kScanThreads, job.stream, shared_bytes},
         static_cast<const T*>(job.data), job.rows.pixels, job.gray, sorter, table, job.rows.period,
         reinterpret_cast<Word*>(job.counts), job.gate);
}

Table table_for(const DeviceBinning& binning, int channels) {
  const unsigned cells = !binning.by_pattern          ? binning.rule.bins + kOutsideSlots
                         : size_of(binning.type) == 1 ? ByPattern<std::uint8_t>::kCells
                                                      : ByPattern<std::uint16_t>::kCells;
  return make_table(cells, binning.slots, channels,
                    binning.edges ? binning.edges->last_edge + 1 : 0);
}

/// For the sorters whose loops have no instruction to spare.
template <class T>
void launch_lean_count(const auto& sorter, const Table& table, const Job& job) {
  if (table.parts == 1) return launch_count<T, Known::one_part>(sorter, table, job);
  launch_count<T>(sorter, table, job);
}

template <class T>
void launch_pattern_count(const ByPattern<T>& sorter, unsigned slots, int channels,
                          const Job& job) {
  const Table table = make_table(sorter.kCells, slots, channels);
  if constexpr (sizeof(T) == 1) {
    if (channels == 1) return launch_count<T, Known::all>(sorter, table, job);
    launch_lean_count<T>(sorter, table, job);
  } else {
    launch_count<T>(sorter, table, job);
  }
}

/// Gives the sorter whose slots are the keys of the elements.
template <class T>
ByPattern<KeyOf<T>> by_key(bool only_finite) {
  const unsigned negative = key_of(bits_as<T>(kSignBit<T>)) ^ kSignBit<T>;
  const unsigned exponent =
      std::is_integral_v<T> || !only_finite ? 0 : kSignBit<T> - (1U << kFractionBits<T>);
  return {nullptr, {key_of(T{}), negative}, exponent};
}

}  // namespace

void launch_byte_histogram(const std::uint8_t* data, std::size_t size, std::uint64_t* counts,
                           Gate* gate, cudaStream_t stream) {
  launch_count<std::uint8_t, Known::all>(ByPattern<std::uint8_t>{}, make_table(256, 256, 1),
                                         {data, {1, size}, counts, gate, stream});
}

void launch_histogram(const DeviceBinning& binning, const void* data, Rows rows, int channels,
                      std::uint64_t* counts, cudaStream_t stream) {
  const Job job{data, rows, counts, nullptr, stream};
  visit_dtype(binning.type, [&]<class T>(T) {
    if constexpr (sizeof(T) <= 2) {
      const ByPattern<KeyOf<T>> sorter{binning.slot_by_pattern};
      if (binning.by_pattern) return launch_pattern_count(sorter, binning.slots, channels, job);
    }
    const Table table = table_for(binning, channels);
    if constexpr (kTakesEdgeRule<T>) {
      if (binning.edges) {
        const ByEdge<Widened<T>> sorter{*binning.edges, binning.rule.bins};
        if constexpr (sizeof(T) == 2) launch_lean_count<T>(sorter, table, job);
        if constexpr (sizeof(T) > 2) launch_count<T>(sorter, table, job);
        return;
      }
    }
    if constexpr (sizeof(T) == 2 || std::is_same_v<T, float>) {
      if (binning.floats) {
        const ByFloatBin sorter{*binning.floats, binning.rule.bins};
        if constexpr (kTakesEdgeRule<T>) launch_count<T>(sorter, table, job);
        if constexpr (!kTakesEdgeRule<T>) launch_lean_count<T>(sorter, table, job);
        return;
      }
    }
    if constexpr (sizeof(T) > 2) launch_count<T>(ByBin{binning.rule}, table, job);
  });
}

bool counts_gray(const DeviceBinning& binning, const GraySpec& spec) {
  return spec.channels >= 3 && spec.alpha == Alpha::drop &&
         (spec.type == DType::f32 ? spec.weights.formula != Formula::linear
                                  : spec.weights.formula == Formula::convex) &&
         (binning.by_pattern || binning.floats);
}

void launch_gray_histogram(const DeviceBinning& binning, const GraySpec& spec, const void* data,
                           Rows rows, std::uint64_t* counts, cudaStream_t stream) {
  const Job job{data, rows, counts, nullptr, stream, {spec.weights, spec.bgr}};
  visit_sample_type(spec.type, [&]<class T>(T) {
    const auto count_by = [&](const auto& sorter) {
      const Table table = table_for(binning, 1);
      spec.channels == 3 ? launch_count<Colour<T, 3>>(sorter, table, job)
                         : launch_count<Colour<T, 4>>(sorter, table, job);
    };
    if constexpr (sizeof(T) <= 2) {
      if (binning.by_pattern) count_by(ByPattern<T>{binning.slot_by_pattern});
    }
    if constexpr (sizeof(T) >= 2) {
      if (binning.floats) count_by(ByFloatBin{*binning.floats, binning.rule.bins});
    }
  });
}

void launch_digit_histogram(DType type, const DigitRule& rule, const void* data, Rows rows,
                            int channels, std::uint64_t* counts, std::uint64_t* set_bits,
                            cudaStream_t stream) {
  visit_dtype(type, [&]<class T>(T) {
    if constexpr (sizeof(T) <= 2) {
      if (!rule.as_doubles && rule.bits == 8 * sizeof(T) && rule.prefix_count == 1) {
        return launch_pattern_count(by_key<T>(true), rule.slots(), channels,
                                    {data, rows, counts, nullptr, stream});
      }
    }
    launch_digit_count(rule, static_cast<const T*>(data), rows, channels,
                       reinterpret_cast<Word*>(counts), reinterpret_cast<Word*>(set_bits), stream);
  });
}

void launch_key_histogram(DType type, const void* data, Rows rows, std::uint64_t* counts,
                          cudaStream_t stream) {
  visit_dtype(type, [&]<class T>(T) {
    if constexpr (sizeof(T) <= 2) {
      launch_pattern_count(by_key<T>(false), 1U << 8 * sizeof(T), 1,
                           {data, rows, counts, nullptr, stream});
    }
  });
}

}  // namespace grayhound::gpu
