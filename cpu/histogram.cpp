#include <algorithm>
#include <array>
#include <cstring>

#include "cpu/kernels.hpp"
#include "cpu/sliced_histogram.hpp"
#include "cpu/wide_histogram.hpp"

namespace grayhound::cpu {
namespace {

/// Counts `Tables` bytes at a time, each into a table of its own: a run of equal bytes then never
/// waits for its last increment. Table t holds the bytes whose index is t modulo `Tables`.
template <std::size_t Tables>
void count_in_tables(const std::uint8_t* data, std::size_t size, std::size_t channels,
                     std::uint64_t* counts) {
  // The padding keeps equal bins from lying 4 KiB apart, where loads and stores falsely conflict.
  using Table = std::array<std::uint32_t, 256 + 8>;
  constexpr std::size_t kMostPerPass = Tables << 31U;
  for (std::size_t done = 0; done < size; done += kMostPerPass) {
    const std::uint8_t* next = data + done;
    const std::uint8_t* const end = next + std::min(kMostPerPass, size - done);
    std::array<Table, Tables> tables{};
    for (; static_cast<std::size_t>(end - next) >= 2 * Tables; next += 2 * Tables) {
      __builtin_prefetch(next + 1024);
#pragma GCC unroll 24
      for (std::size_t i = 0; i < 2 * Tables; ++i) ++tables[i % Tables][next[i]];
    }
    for (std::size_t t = 0; next != end; ++t) ++tables[t % Tables][*next++];
    for (std::size_t t = 0; t < Tables; ++t) {
      std::uint64_t* const channel = counts + t % channels * 256;
      for (std::size_t bin = 0; bin < 256; ++bin) channel[bin] += tables[t][bin];
    }
  }
}

void count_byte_channels(const Binning& binning, std::size_t channels, const std::uint8_t* data,
                         std::size_t pixels, std::uint64_t* slots) {
  std::array<std::uint64_t, std::size_t{4} * 256> patterns{};
  if (channels == 1) {
    count_bytes(data, pixels, patterns.data());
  } else if (channels == 3) {
    count_in_tables<9>(data, pixels * channels, channels, patterns.data());
  } else {
    count_in_tables<8>(data, pixels * channels, channels, patterns.data());
  }
  for (std::size_t channel = 0; channel < channels; ++channel) {
    for (std::size_t byte = 0; byte < 256; ++byte)
      slots[channel * binning.slots() + binning.slot_by_pattern()[byte]] +=
          patterns[channel * 256 + byte];
  }
}

template <class Pattern>
void count_patterns(const Binning& binning, std::size_t channels, const Pattern* data,
                    std::size_t pixels, std::uint64_t* slots) {
  const std::uint32_t* const by_pattern = binning.slot_by_pattern().data();
  for (std::size_t channel = 0; channel < channels; ++channel, slots += binning.slots()) {
    for (std::size_t i = channel; i < pixels * channels; i += channels)
      ++slots[by_pattern[data[i]]];
  }
}

/// Each value has its own bin, and without the table of slots more counts fit into the cache.
void count_each_value(unsigned sign, std::span<const std::uint16_t> patterns,
                      std::uint64_t* counts) {
  constexpr std::size_t kGroup = 16;
  for (; patterns.size() > kGroup; patterns = patterns.subspan(kGroup)) {
    __builtin_prefetch(patterns.data() + 512);
    // A fill value comes in long runs, in which each increment would wait for the last.
    if (std::memcmp(patterns.data(), patterns.data() + 1, kGroup * sizeof patterns[0]) == 0) {
      counts[patterns[0] ^ sign] += kGroup;
      continue;
    }
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kGroup; ++i) ++counts[patterns[i] ^ sign];
  }
  for (const std::uint16_t pattern : patterns) ++counts[pattern ^ sign];
}

}  // namespace

void count_bytes(const std::uint8_t* data, std::size_t size, std::uint64_t* counts) {
  const std::size_t done = count_sliced(data, size, counts);
  count_in_tables<8>(data + done, size - done, 1, counts);
}

void count(const Binning& binning, int channels, const void* data, std::size_t pixels,
           std::uint64_t* slots) {
  const std::size_t size = size_of(binning.type());
  if (size > 2) return count_wide(binning, channels, data, pixels, slots);
  if (binning.slots() == 65536 + kOutsideSlots && size == 2 && channels == 1 &&
      !is_float(binning.type()) && binning.range() == Binning::default_range(binning.type())) {
    return count_each_value(is_signed_integer(binning.type()) ? 0x8000 : 0,
                            {static_cast<const std::uint16_t*>(data), pixels}, slots);
  }
  if (size == 2)
    return count_patterns(binning, channels, static_cast<const std::uint16_t*>(data), pixels,
                          slots);
  // The tables serve up to four channels, and cost more to set up than a few pixels to count.
  const auto count_by =
      channels <= 4 && pixels >= 1024 ? count_byte_channels : count_patterns<std::uint8_t>;
  count_by(binning, channels, static_cast<const std::uint8_t*>(data), pixels, slots);
}

}  // namespace grayhound::cpu
