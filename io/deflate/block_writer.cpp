#include "io/deflate/block_writer.hpp"

#include <algorithm>
#include <bit>

#include "core/deflate.hpp"
#include "core/dispatch.hpp"
#include "io/deflate/prefix_code.hpp"

namespace grayhound::io::deflating {
namespace {

constexpr std::size_t kLiteralSymbols = 286, kDistanceSymbols = 30;
// Four codes of this length fit one call of BitSink::put().
constexpr unsigned kLongestCode = 14;
constexpr std::uint32_t kLeastSampledRun = 4096;

/// A length, a distance or a repeat, as a symbol and the bits that follow its code.
struct Coded {
  unsigned symbol, extra, extra_bits;
};

Coded coded_length(unsigned length) {
  const unsigned value = length - 3;
  if (length == kLongestMatch) return {285, 0, 0};
  const unsigned bits = std::bit_width(value | 4U) - 3;
  return {257 + 4 * bits + (value >> bits), value % (1U << bits), bits};
}

Coded coded_distance(unsigned distance) {
  const unsigned value = distance - 1, bits = std::bit_width(value | 2U) - 2;
  return {2 * bits + (value >> bits), value % (1U << bits), bits};
}

void put_coded(const PrefixCode& code, Coded coded, BitSink& sink) {
  const unsigned length = code.lengths[coded.symbol];
  sink.put(code.codes[coded.symbol] | std::uint64_t{coded.extra} << length,
           length + coded.extra_bits);
}

struct Counts {
  std::array<std::uint32_t, kLiteralSymbols> literals{};
  std::array<std::uint32_t, kDistanceSymbols> distances{};
};

Counts count_symbols(const std::uint8_t* data, std::span<const Sequence> sequences) {
  Counts counts;
  // Equal bytes often follow each other, and would wait for the same counter.
  std::array<std::array<std::uint32_t, 256>, 4> lanes{};
  bool has_samples = false;
  for (const auto [literals, length, distance] : sequences) {
    const std::uint8_t* const end = data + literals;
    // A quarter of a long run gives nearly as good a code as all of it.
    const std::uint32_t weight = literals >= kLeastSampledRun ? 4 : 1;
    has_samples = has_samples || weight > 1;
    for (; end - data >= 4 * weight; data += 4 * weight) {
      for (std::size_t lane = 0; lane < 4; ++lane) lanes[lane][data[lane]] += weight;
    }
    for (; data < end; ++data) ++counts.literals[*data];
    data += length;
    if (length == 0) continue;
    ++counts.literals[coded_length(length).symbol];
    ++counts.distances[coded_distance(distance).symbol];
  }
  for (const auto& lane : lanes)
    std::ranges::transform(lane, counts.literals, counts.literals.begin(), std::plus{});
  // Any byte may be among those that were passed over.
  if (has_samples) std::replace(counts.literals.begin(), &counts.literals[kEndOfBlock], 0U, 1U);
  counts.literals[kEndOfBlock] = 1;
  return counts;
}

/// Appends the lengths without the zeros at their end, but at least `least`. Returns their number.
std::size_t append_lengths(const PrefixCode& code, std::size_t least, ByteVector& lengths) {
  std::size_t count = code.lengths.size();
  while (count > least && code.lengths[count - 1] == 0) --count;
  append(lengths, {code.lengths.data(), count});
  return count;
}

std::vector<Coded> with_repeats(Bytes lengths) {
  std::vector<Coded> coded;
  coded.reserve(lengths.size());
  for (std::size_t i = 0, run = 0; i < lengths.size(); i += run) {
    const unsigned length = lengths[i];
    const std::size_t most = std::min<std::size_t>(length == 0 ? 138 : 6, lengths.size() - i);
    for (run = 1; run < most && lengths[i + run] == length;) ++run;
    const auto count = static_cast<unsigned>(run);
    if (run < 3 || (length != 0 && (i == 0 || lengths[i - 1] != length))) {
      coded.push_back({length, 0, 0});
      run = 1;
    } else if (length != 0) {
      coded.push_back({16, count - 3, 2});
    } else {
      coded.push_back(run < 11 ? Coded{17, count - 3, 3} : Coded{18, count - 11, 7});
    }
  }
  return coded;
}

void write_header(const PrefixCode& literals, const PrefixCode& distances, bool is_last,
                  BitSink& sink) {
  ByteVector lengths;
  const std::size_t literal_count = append_lengths(literals, kEndOfBlock + 1, lengths);
  const std::size_t distance_count = append_lengths(distances, 1, lengths);
  const std::vector<Coded> coded = with_repeats(lengths);
  std::array<std::uint32_t, kLengthCodeSymbols> counts{};
  for (const Coded& one : coded) ++counts[one.symbol];
  const PrefixCode code(counts, 7);
  std::size_t given = kLengthCodeSymbols;
  while (given > 4 && code.lengths[length_code_symbol(given - 1)] == 0) --given;

  constexpr unsigned kDynamic = 2;
  sink.put((is_last ? 1 : 0) | kDynamic << 1U, 3);
  sink.put(literal_count - 257, 5);
  sink.put(distance_count - 1, 5);
  sink.put(given - 4, 4);
  for (std::size_t i = 0; i < given; ++i) sink.put(code.lengths[length_code_symbol(i)], 3);
  for (const Coded& one : coded) put_coded(code, one, sink);
}

void write_sequences(const std::uint8_t* data, std::span<const Sequence> sequences,
                     const PrefixCode& literals, const PrefixCode& distances, BitSink& sink) {
  // A copy stays in registers, where no store of a byte can be taken to change it.
  BitSink own = sink;
  for (const Sequence& sequence : sequences) {
    const std::uint8_t* const end = data + sequence.literals;
    for (; end - data >= 4; data += 4) {
      std::uint64_t bits = 0;
      unsigned count = 0;
      for (std::size_t i = 4; i-- > 0;) {
        bits = bits << literals.lengths[data[i]] | literals.codes[data[i]];
        count += literals.lengths[data[i]];
      }
      own.put(bits, count);
    }
    for (; data < end; ++data) own.put(literals.codes[*data], literals.lengths[*data]);
    data += sequence.length;
    if (sequence.length == 0) continue;
    put_coded(literals, coded_length(sequence.length), own);
    put_coded(distances, coded_distance(sequence.distance), own);
  }
  put_coded(literals, {kEndOfBlock, 0, 0}, own);
  sink = own;
}

}  // namespace

void write_block(const std::uint8_t* data, std::span<const Sequence> sequences, bool is_last,
                 BitSink& sink) {
  const Counts counts = count_symbols(data, sequences);
  const PrefixCode literals(counts.literals, kLongestCode),
      distances(counts.distances, kLongestCode);
  write_header(literals, distances, is_last, sink);
  cpu::with_avx2([&] { write_sequences(data, sequences, literals, distances, sink); });
}

}  // namespace grayhound::io::deflating
