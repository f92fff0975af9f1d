#include "cpu/sliced_histogram.hpp"

#include "core/dispatch.hpp"

#ifdef __x86_64__
#include <immintrin.h>

#include <array>
#include <cstring>

// Bytes are sorted by their top two bits. The other six then pick one bit of a 64-bit word, and
// carry-save adders count those bits in all 64 places at once. Highway 1.0 has no byte compress.
#define GRAYHOUND_SLICED [[gnu::target("avx512f,avx512bw,avx512vbmi2,popcnt")]]

namespace grayhound::cpu {
namespace {

// A block and its four parts stay in L1, and its carries fit the 8-bit counters of a Tally64.
constexpr std::size_t kBlock = 8192;
constexpr int kPlanes = 6;
constexpr std::size_t kGroup = std::size_t{8} << kPlanes;

template <class T>
GRAYHOUND_SLICED std::array<T, 64 / sizeof(T)> lanes_of(__m512i vector) {
  std::array<T, 64 / sizeof(T)> lanes{};
  _mm512_storeu_si512(lanes.data(), vector);
  return lanes;
}

/// Counts the set bits of words, for each place, up to 255.
class Tally64 {
 public:
  GRAYHOUND_SLICED Tally64() : places_(_mm512_setzero_si512()) {}

  GRAYHOUND_SLICED void add(__m512i words) {
    for (const std::uint64_t word : lanes_of<std::uint64_t>(words)) {
      places_ = _mm512_mask_add_epi8(places_, word, places_, _mm512_set1_epi8(1));
    }
  }

  GRAYHOUND_SLICED void add_to(std::uint64_t* counts, int weight_bits) const {
    const auto places = lanes_of<std::uint8_t>(places_);
    for (std::size_t i = 0; i < places.size(); ++i)
      counts[i] += std::uint64_t{places[i]} << weight_bits;
  }

 private:
  __m512i places_;
};

/// Adds 8 * 2^Level bytes to the planes below Level, and returns what they carry out.
template <int Level>
GRAYHOUND_SLICED [[gnu::always_inline]] inline __m512i add_bytes(const std::uint8_t* group,
                                                                 std::size_t index,
                                                                 __m512i* planes) {
  if constexpr (Level == 0) {
    // A rotation reads the low six bits of each word, so eight shifted loads reach all 64 bytes.
    return _mm512_maskz_rolv_epi64(0xff, _mm512_set1_epi64(1),
                                   _mm512_loadu_si512(group + index / 8 * 64 + index % 8));
  } else {
    constexpr int kMajority = 0xe8, kParity = 0x96;
    const __m512i a = add_bytes<Level - 1>(group, 2 * index, planes);
    const __m512i b = add_bytes<Level - 1>(group, 2 * index + 1, planes);
    const __m512i before = planes[Level - 1];
    planes[Level - 1] = _mm512_ternarylogic_epi64(before, a, b, kParity);
    return _mm512_ternarylogic_epi64(a, b, before, kMajority);
  }
}

/// The bytes that share their top two bits.
struct Quarter {
  __m512i planes[kPlanes];
  alignas(64) std::array<std::uint8_t, kBlock + kGroup + 64> bytes;

  /// Counts the whole groups of the first `size` bytes, and moves the rest to the front.
  GRAYHOUND_SLICED std::size_t drain(std::size_t size, std::uint64_t* counts) {
    __m512i held[kPlanes];
    std::memcpy(held, planes, sizeof held);
    Tally64 carries;
    std::size_t done = 0;
    for (; done + kGroup <= size; done += kGroup)
      carries.add(add_bytes<kPlanes>(&bytes[done], 0, held));
    carries.add_to(counts, kPlanes);
    std::memcpy(planes, held, sizeof held);
    if (done > 0) std::memcpy(bytes.data(), &bytes[done], kGroup);
    return size - done;
  }

  GRAYHOUND_SLICED void finish(std::size_t size, std::uint64_t* counts) const {
    for (std::size_t i = 0; i < size; ++i) ++counts[bytes[i] % 64];
    for (int level = 0; level < kPlanes; ++level) {
      Tally64 bits;
      bits.add(planes[level]);
      bits.add_to(counts, level);
    }
  }
};

GRAYHOUND_SLICED void count_blocks(const std::uint8_t* data, std::size_t size,
                                   std::uint64_t* counts) {
  std::array<Quarter, 4> quarters{};
  std::array<std::size_t, 4> filled{};
  for (const std::uint8_t* const end = data + size; data != end;) {
    for (const std::uint8_t* const stop = data + kBlock; data != stop; data += 64) {
      __builtin_prefetch(data + kBlock, 0, 2);
      const __m512i bytes = _mm512_loadu_si512(data);
      const std::uint64_t high = _mm512_movepi8_mask(bytes);
      const std::uint64_t low = _mm512_movepi8_mask(_mm512_add_epi8(bytes, bytes));
      const std::array masks{~high & ~low, ~high & low, high & ~low, high & low};
#pragma GCC unroll 4
      for (std::size_t q = 0; q < 4; ++q) {
        _mm512_storeu_si512(&quarters[q].bytes[filled[q]],
                            _mm512_mask_compress_epi8(bytes, masks[q], bytes));
        filled[q] += __builtin_popcountll(masks[q]);
      }
    }
#pragma GCC unroll 4
    for (std::size_t q = 0; q < 4; ++q) filled[q] = quarters[q].drain(filled[q], counts + 64 * q);
  }
#pragma GCC unroll 4
  for (std::size_t q = 0; q < 4; ++q) quarters[q].finish(filled[q], counts + 64 * q);
}

}  // namespace

bool can_count_sliced() {
  return current_target() == SimdTarget::avx512 && __builtin_cpu_supports("avx512vbmi2");
}

std::size_t count_sliced(const std::uint8_t* data, std::size_t size, std::uint64_t* counts) {
  if (size < 3 * kBlock || !can_count_sliced()) return 0;
  size -= size % kBlock;
  count_blocks(data, size, counts);
  return size;
}

}  // namespace grayhound::cpu
#else
bool grayhound::cpu::can_count_sliced() { return false; }

std::size_t grayhound::cpu::count_sliced(const std::uint8_t* /*data*/, std::size_t /*size*/,
                                         std::uint64_t* /*counts*/) {
  return 0;
}
#endif
