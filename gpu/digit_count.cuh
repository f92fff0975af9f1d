#pragma once

#include <bit>

#include "core/digit_rule.hpp"
#include "core/reduction.hpp"
#include "gpu/counters.cuh"
#include "gpu/gate.cuh"
#include "gpu/launch.cuh"
#include "gpu/scan.cuh"

// Counts the digits of a radix selection. A DigitRule has several times more slots than shared
// memory has counters, but most data uses few of them. So the cells are cut into pages, and a
// sample of the data decides which pages get a frame of counters in shared memory. The few elements
// of the other pages are added straight to the result. If they would be many, the blocks form
// parts, each of which has frames for other pages and reads all the data. The sample decides only
// the speed.
namespace grayhound::gpu {

/// One thread ranks each page.
inline constexpr unsigned kMostPages = kScanThreads;
inline constexpr int kLeastPageBits = 9;
inline constexpr unsigned kMostParts = 8;
inline constexpr unsigned kSamples = 4 * kScanThreads;
/// A further reading of the data costs as much as global atomics for this share of the sample.
inline constexpr unsigned kSamplesWorthAPart = kSamples / 24;
/// The size of the hash table of prefixes. Each bucket has its own bank.
inline constexpr int kBucketBits = 5;
inline constexpr unsigned kBuckets = 1U << kBucketBits;

/// The start of a block's shared memory. The frames follow it.
struct alignas(16) PageDirectory {
  /// Offsets that lead past the frames. The second is the only offset that is odd.
  static constexpr unsigned kIgnored = 1U << 31, kUnframed = kIgnored + 1;

  __device__ static PageDirectory& get() { return shared_at<PageDirectory>(shared_start()); }

  /// For each page, what leads from the stretched byte of a cell to its counter.
  unsigned offsets[kMostPages];
  /// It has the samples of each page at first, and then a list of the pages that have any.
  unsigned page_samples[kMostPages];
  unsigned sampled_pages;
  unsigned part_samples[kMostParts];
  /// For each bucket, the stored bits of a prefix in two words. The bits below the prefix have its
  /// index, or the number of prefixes if the bucket is empty.
  unsigned prefix_words[2][kBuckets];
  unsigned multiplier;
  unsigned set_bits[2];
};

struct Paging {
  int page_bits;
  unsigned pages;   ///< Those that have slots.
  unsigned frames;  ///< In each block.

  /// Gaps spread the cells of coarse data, such as the multiples of 16, over all banks.
  [[nodiscard]] __host__ __device__ static unsigned stretched_byte(unsigned cell) {
    return (cell + cell / 32) * sizeof(unsigned);
  }
  [[nodiscard]] __host__ __device__ unsigned frame_byte(unsigned frame) const {
    return sizeof(PageDirectory) + frame * (stretched_byte(1U << page_bits) + sizeof(unsigned));
  }
};

/// Not inlined, because the loop seldom needs it.
template <class T>
__device__ __noinline__ unsigned search_slot(T element, unsigned channel, DigitRule rule) {
  return slot_of(element, channel, rule);
}

/// Puts elements into cells. Those from rule.slots() on are for elements that have no slot.
///
/// Where it can, it works on the stored bits. It finds their prefix in a perfect hash table, and
/// leaves the key and the test for a finite value to slot_of_cell(). Otherwise the cells are slots.
template <class T>
class DigitSorter {
 public:
  /// The whole block calls this, with a directory of zeros.
  __device__ DigitSorter(const DigitRule& rule, unsigned channel)
      : rule_(rule),
        channel_(channel),
        prefix_mask_(static_cast<KeyOf<T>>(~std::uint64_t{0} << rule.shift << rule.bits)) {
    if (rule.as_doubles || rule.prefix_count > kBuckets) return;
    if (bit_width(rule.prefix_count) > rule.shift + rule.bits) return;
    // The prefix and the digit must tell whether an element is finite.
    if (!std::is_integral_v<T> && rule.shift > kFractionBits<T>) return;
    auto& directory = PageDirectory::get();
    // Each thread tries a multiplier.
    multiplier_ = (2 * threadIdx.x + 1) * 0x9e3779b9;
    unsigned taken = 0, clashes = 0;
    for (unsigned i = 0; i < rule.prefix_count; ++i) {
      const unsigned bucket = is_repeat(i) ? 0 : 1U << bucket_of(stored_prefix(i));
      clashes |= taken & bucket;
      taken |= bucket;
    }
    if (clashes == 0) atomicMax(&directory.multiplier, multiplier_);
    if (threadIdx.x < kBuckets) directory.prefix_words[0][threadIdx.x] = rule.prefix_count;
    __syncthreads();
    multiplier_ = directory.multiplier;
    if (multiplier_ != 0 && threadIdx.x < rule.prefix_count && !is_repeat(threadIdx.x)) {
      const Bits prefix = stored_prefix(threadIdx.x);
      directory.prefix_words[0][bucket_of(prefix)] = static_cast<unsigned>(prefix) | threadIdx.x;
      directory.prefix_words[1][bucket_of(prefix)] = std::uint64_t{prefix} >> 32;
    }
    __syncthreads();
  }

  /// It may return false instead, if no element has a slot. That is the usual case after the first
  /// digit.
  template <int N>
  __device__ bool sort(const T (&elements)[N], unsigned (&cells)[N]) const {
    if (multiplier_ == 0) {
#pragma unroll
      for (int i = 0; i < N; ++i)
        cells[i] = min(search_slot(elements[i], channel_, rule_), rule_.slots());
      return true;
    }
    if (prefix_mask_ == 0) {
#pragma unroll
      for (int i = 0; i < N; ++i) cells[i] = digit_of(bits_as<KeyOf<T>>(elements[i]));
      return true;
    }
    unsigned indices[N], least = ~0U;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      indices[i] = index_of(bits_as<KeyOf<T>>(elements[i]) & prefix_mask_);
      least = min(least, indices[i]);
    }
    if (least >= rule_.prefix_count) return false;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      cells[i] = min(indices[i], rule_.prefix_count) << rule_.bits |
                 digit_of(bits_as<KeyOf<T>>(elements[i]));
    }
    return true;
  }

  /// For any element of the cell. It may give kNoSlot.
  __device__ unsigned slot_of_cell(unsigned cell, T element) const {
    if (cell >= rule_.slots() || !is_finite(element)) return kNoSlot;
    return multiplier_ == 0 ? cell : cell - digit_of(cell, 0) + digit_of(key_of(element));
  }

  /// Gives an element that slot_of_cell() takes for a cell below rule.slots().
  __device__ T element_of(unsigned cell) const {
    if (multiplier_ == 0) return T{};
    const Bits bits = stored_prefix(cell >> rule_.bits) | Bits{digit_of(cell, 0)} << rule_.shift;
    return bits_as<T>(static_cast<KeyOf<T>>(bits));
  }

 private:
  using Bits = decltype(KeyOf<T>{} + 0U);

  __device__ unsigned digit_of(Bits bits, int shift) const {
    return bits >> shift & ((1U << rule_.bits) - 1);
  }
  __device__ unsigned digit_of(Bits bits) const { return digit_of(bits, rule_.shift); }

  __device__ std::uint64_t key_prefix(unsigned index) const {
    return rule_.prefixes[channel_ * rule_.prefix_count + index];
  }
  __device__ bool is_repeat(unsigned index) const {
    return index > 0 && key_prefix(index) == key_prefix(index - 1);
  }
  __device__ Bits stored_prefix(unsigned index) const {
    const auto key = static_cast<KeyOf<T>>(key_prefix(index) << rule_.shift << rule_.bits);
    return bits_as<KeyOf<T>>(element_of_key<T>(key)) & prefix_mask_;
  }
  __device__ unsigned bucket_of(Bits prefix) const {
    const auto high = static_cast<unsigned>(std::uint64_t{prefix} >> 32);
    return (high * multiplier_ + static_cast<unsigned>(prefix)) * multiplier_ >> (32 - kBucketBits);
  }
  /// For bits that are no prefix, it gives at least the number of prefixes.
  __device__ unsigned index_of(Bits prefix) const {
    const auto& words = PageDirectory::get().prefix_words;
    const unsigned bucket = bucket_of(prefix);
    if (sizeof(T) == 8 && words[1][bucket] != std::uint64_t{prefix} >> 32) return ~0U;
    return words[0][bucket] ^ static_cast<unsigned>(prefix);
  }

  const DigitRule& rule_;
  unsigned channel_;
  Bits prefix_mask_;
  unsigned multiplier_ = 0;  ///< Of the hash function, or 0 if there is no table.
};

/// Gives frames to the pages that have the most samples, and returns the number of parts. `block`
/// is this one's number among the `blocks` of its channel, which all come to the same result.
__device__ inline unsigned assign_frames(const Paging& paging, unsigned block, unsigned blocks) {
  auto& directory = PageDirectory::get();
  const unsigned page = threadIdx.x;
  // Ranking takes a step for each page in the list, and after the first digit that has few.
  const unsigned own = directory.page_samples[page];
  const unsigned own_entry = own * kMostPages + page;
  __syncthreads();
  if (own > 0) directory.page_samples[atomicAdd(&directory.sampled_pages, 1U)] = own_entry;
  __syncthreads();
  // The pages without samples come last, in their own order. So the rank of one is its number plus
  // the sampled pages that have higher numbers.
  unsigned rank = own > 0 ? 0 : page, part = kMostParts;
  if (page < paging.pages && paging.frames > 0) {
#pragma unroll 4
    for (unsigned i = 0; i < directory.sampled_pages; ++i) {
      const unsigned entry = directory.page_samples[i];
      rank += (own > 0 ? entry : entry % kMostPages) > own_entry ? 1 : 0;
    }
    part = rank / paging.frames;
    if (part < kMostParts && own > 0) atomicAdd(directory.part_samples + part, own);
  }
  __syncthreads();
  unsigned parts = 1;
  while (parts < min(kMostParts, blocks) && directory.part_samples[parts] > kSamplesWorthAPart)
    ++parts;
  unsigned offset = PageDirectory::kIgnored;
  if (part == block % parts) {
    offset = shared_start() + paging.frame_byte(rank % paging.frames) -
             Paging::stretched_byte(page << paging.page_bits);
  } else if (page < paging.pages && part >= parts && block % parts == 0) {
    offset = PageDirectory::kUnframed;
  }
  directory.offsets[page] = offset;
  return parts;
}

/// The grid's y is the row. Neighbours along x have its channels, and then the parts.
template <class T>
__global__ void __launch_bounds__(kScanThreads)
    count_digits(const T* data, std::size_t pixels, unsigned channels,
                 const __grid_constant__ DigitRule rule, Paging paging, unsigned period,
                 Word* counts, Word* set_bits) {
  auto& directory = PageDirectory::get();
  const unsigned channel = blockIdx.x % channels;
  const unsigned end = paging.frame_byte(paging.frames);
  const unsigned page_cells = 1U << paging.page_bits;
  data += blockIdx.y * pixels * channels + channel;
  counts += (std::size_t{blockIdx.y % period} * channels + channel) * rule.slots();
  for (unsigned byte = threadIdx.x * sizeof(uint4); byte < end;
       byte += kScanThreads * sizeof(uint4))
    shared_at<uint4>(shared_start() + byte) = uint4{};
  __syncthreads();
  const DigitSorter<T> sorter(rule, channel);

  if (paging.pages > paging.frames && pixels > 0) {
    T sample[kSamples / kScanThreads];
    unsigned cells[kSamples / kScanThreads];
    // Steps of the golden ratio cover the data evenly, whatever its periods are.
#pragma unroll
    for (unsigned i = 0; i < kSamples / kScanThreads; ++i) {
      const Word place = (i * kScanThreads + threadIdx.x) * Word{0x9e3779b97f4a7c15};
      sample[i] = data[__umul64hi(place, pixels) * channels];
    }
    if (sorter.sort(sample, cells)) {
#pragma unroll
      for (const unsigned cell : cells) {
        if (cell < rule.slots()) atomicAdd(directory.page_samples + (cell >> paging.page_bits), 1U);
      }
    }
    __syncthreads();
  }
  const unsigned readers =
      channels * assign_frames(paging, blockIdx.x / channels, gridDim.x / channels);
  if (blockIdx.x / readers >= gridDim.x / readers) return;

  const auto add_to_result = [&](unsigned cell, T element, unsigned count) {
    const unsigned slot = sorter.slot_of_cell(cell, element);
    if (slot != kNoSlot) atomicAdd(counts + slot, Word{count});
  };
  // Elements without a frame are counted past the last one, which is quicker than a branch.
  const unsigned discard = shared_start() + end + discard_offset();
  KeyOf<T> own_bits = 0;
  const auto take = [&]<int N>(const T(&elements)[N]) {
#pragma unroll
    for (const T element : elements) own_bits |= bits_as<KeyOf<T>>(element);
    unsigned cells[N], offsets[N], any = 0;
    if (!sorter.sort(elements, cells)) return;
#pragma unroll
    for (int i = 0; i < N; ++i) offsets[i] = directory.offsets[cells[i] >> paging.page_bits];
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const unsigned byte = offsets[i] + Paging::stretched_byte(cells[i]);
      atomicAdd(&shared_at<unsigned>(min(byte, discard)), 1U);
      any |= offsets[i];
    }
    if (__builtin_expect(any % 2 == 0, true)) return;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (offsets[i] == PageDirectory::kUnframed) add_to_result(cells[i], elements[i], 1);
    }
  };
  scan<Steps::any>(
      Items<T>{data, pixels, channels, 1, readers}, [](std::size_t) { __syncthreads(); },
      [&](const Vector<T>& vector) { take(vector.items().at); },
      [&](T element, std::size_t) { take(Array<T, 1>{element}.at); });
  atomicOr(directory.set_bits, static_cast<unsigned>(own_bits));
  if constexpr (sizeof(T) == 8) atomicOr(directory.set_bits + 1, own_bits >> 32);
  __syncthreads();
  if (threadIdx.x == 0 && set_bits != nullptr)
    atomicOr(set_bits, Word{directory.set_bits[1]} << 32 | directory.set_bits[0]);

  for (unsigned page = threadIdx.x / 32; page < paging.pages; page += kScanThreads / 32) {
    const unsigned offset = directory.offsets[page];
    if (offset == PageDirectory::kIgnored || offset == PageDirectory::kUnframed) continue;
    for (unsigned i = threadIdx.x % 32; i < page_cells; i += 32) {
      const unsigned cell = page * page_cells + i;
      const unsigned count = shared_at<unsigned>(offset + Paging::stretched_byte(cell));
      if (count != 0 && cell < rule.slots()) add_to_result(cell, sorter.element_of(cell), count);
    }
  }
}

template <class T>
void launch_digit_count(const DigitRule& rule, const T* data, Rows rows, int channels, Word* counts,
                        Word* set_bits, cudaStream_t stream) {
  // Keeps a block's 32-bit counters from overflowing, however many parts there are.
  constexpr std::size_t kMostPerThread = (1 << 20) / kMostParts;
  const unsigned last_cell = rule.slots() + (1U << rule.bits) - 1;
  Paging paging{std::max<int>(kLeastPageBits, std::bit_width(last_cell / kMostPages))};
  paging.pages = divide_up(rule.slots(), 1U << paging.page_bits);
  paging.frames = std::min(paging.pages, (counter_room_bytes() - paging.frame_byte(0)) /
                                             (paging.frame_byte(1) - paging.frame_byte(0)));
  const std::size_t shared_bytes = paging.frame_byte(paging.frames) + kDiscardBytes;
  const auto kernel = count_digits<T>;
  const unsigned blocks =
      scan_blocks<T>(kernel, shared_bytes, rows.count * channels, rows.pixels, kMostPerThread);
  launch(kernel, {dim3(blocks * channels, rows.count), kScanThreads, stream, shared_bytes}, data,
         rows.pixels, channels, rule, paging, rows.period, counts, set_bits);
}

}  // namespace grayhound::gpu
