#include "io/deflate/prefix_code.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/portable.hpp"

namespace grayhound::io::deflating {
namespace {

constexpr unsigned kSymbolBits = 9;

/// Each leaf is a count above its symbol, and they are sorted. A count below `least` is taken for
/// that. Returns the greatest length.
unsigned find_lengths(std::span<const std::uint64_t> leaves, std::uint64_t least,
                      std::span<std::uint8_t> lengths) {
  // The inner nodes follow the leaves, and are made in the order of their weights.
  std::array<std::uint64_t, 2 * PrefixCode::kMostSymbols> weights{};
  std::array<std::uint16_t, 2 * PrefixCode::kMostSymbols> parents{}, depths{};
  const std::size_t count = leaves.size(), root = 2 * count - 2;
  for (std::size_t i = 0; i < count; ++i) weights[i] = std::max(leaves[i] >> kSymbolBits, least);
  for (std::size_t node = count, leaf = 0, inner = count; node <= root; ++node) {
    for (int child = 0; child < 2; ++child) {
      const bool takes_leaf = leaf < count && (inner == node || weights[leaf] <= weights[inner]);
      const std::size_t taken = takes_leaf ? leaf++ : inner++;
      weights[node] += weights[taken];
      parents[taken] = node;
    }
  }
  for (std::size_t node = root; node-- > 0;) depths[node] = depths[parents[node]] + 1;
  for (std::size_t i = 0; i < count; ++i) lengths[leaves[i] % (1U << kSymbolBits)] = depths[i];
  return *std::max_element(depths.begin(), depths.begin() + count);
}

}  // namespace

PrefixCode::PrefixCode(std::span<const std::uint32_t> counts, unsigned longest) {
  std::array<std::uint64_t, kMostSymbols> leaves{};
  std::size_t used = 0;
  for (std::size_t symbol = 0; symbol < counts.size(); ++symbol) {
    if (counts[symbol] > 0) leaves[used++] = std::uint64_t{counts[symbol]} << kSymbolBits | symbol;
  }
  // A complete code has at least two symbols.
  for (std::size_t symbol = 0; used < 2; ++symbol) {
    if (counts[symbol] == 0) leaves[used++] = symbol;
  }
  std::sort(leaves.begin(), leaves.begin() + used);
  // Counting the rarest symbols as more frequent makes the tree shallower, at very little cost.
  std::uint64_t least = 1 + (std::reduce(counts.begin(), counts.end(), std::uint64_t{}) >> longest);
  while (find_lengths({leaves.data(), used}, least, lengths) > longest) least *= 2;

  std::array<unsigned, 16> next{};
  for (const unsigned length : lengths) ++next[length];
  next[0] = 0;
  for (unsigned length = 1, code = 0; length <= longest; ++length)
    code = 2 * (code + std::exchange(next[length], code));
  for (std::size_t symbol = 0; symbol < counts.size(); ++symbol) {
    const unsigned length = lengths[symbol];
    if (length > 0) codes[symbol] = reversed_bits(next[length]++) >> (32 - length);
  }
}

}  // namespace grayhound::io::deflating
