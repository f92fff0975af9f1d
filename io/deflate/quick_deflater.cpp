#include "io/deflate/quick_deflater.hpp"

#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <array>
#include <bit>
#include <new>
#include <utility>

#include "core/error.hpp"

namespace grayhound::io::deflating {
namespace {

constexpr unsigned kHashBits = 13;
constexpr std::size_t kShortestMatch = 4;
// A block ends after about so many symbols.
constexpr std::size_t kBlockSymbols = 66000;
// A match is taken if its literals would need more than so many bits, beside the extra bits of its
// distance. That is more than it needs itself, because a small gain is not worth the time.
constexpr unsigned kMatchBits = 20;
// The search takes a longer step after each so many misses.
constexpr std::size_t kPatience = 8, kLongestStep = 127;
// A prime step falls on each byte of a pixel in turn.
constexpr std::size_t kSampleStep = 29;

template <class Word>
Word word_at(const std::uint8_t* bytes) {
  Word word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

std::size_t hash_at(const std::uint8_t* bytes) {
  return word_at<std::uint32_t>(bytes) * 0x9e3779b1U >> (32 - kHashBits);
}

/// Gives the number of bytes, up to `most`, in which the two begin alike.
std::size_t common_length(const std::uint8_t* a, const std::uint8_t* b, std::size_t most) {
  std::size_t length = 0;
  for (; length + 8 <= most; length += 8) {
    const auto difference = word_at<std::uint64_t>(a + length) ^ word_at<std::uint64_t>(b + length);
    if (difference != 0) return length + std::countr_zero(difference) / 8;
  }
  while (length < most && a[length] == b[length]) ++length;
  return length;
}

/// Gives about four times the logarithm to the base 2.
unsigned quarter_bits(std::uint32_t value) {
  const unsigned whole = std::bit_width(value) - 1;
  return 4 * whole + (4 * value >> whole) - 4;
}

struct Match {
  std::size_t first, length, distance;
};

/// Makes the most of four bytes that were also seen at this distance. It begins at `earliest` or
/// later.
Match extended(Bytes part, std::size_t place, std::size_t distance, std::size_t earliest) {
  const std::uint8_t* const here = part.data() + place;
  Match match{place, common_length(here, here - distance, part.size() - place), distance};
  // This distance serves a run of equal pixels, and needs no extra bits.
  constexpr std::size_t kNear = 4;
  if (distance > kNear && word_at<std::uint32_t>(here - kNear) == word_at<std::uint32_t>(here)) {
    const std::size_t length = common_length(here, here - kNear, part.size() - place);
    if (length >= match.length) match = {place, length, kNear};
  }
  for (earliest = std::max(earliest, match.distance);
       match.first > earliest && part[match.first - 1] == part[match.first - 1 - match.distance];
       --match.first)
    ++match.length;
  return match;
}

/// Knows about what each literal takes, from a sample of the data.
class Costs {
 public:
  explicit Costs(Bytes data) {
    std::array<std::uint32_t, 256> counts{};
    for (std::size_t i = 0; i < data.size(); i += kSampleStep) ++counts[data[i]];
    const unsigned all = quarter_bits(data.size() / kSampleStep + 256);
    // The most frequent byte is often that of the runs, and is rarer among the literals.
    for (std::size_t byte = 0; byte < counts.size(); ++byte)
      quarters_[byte] = std::clamp(all - quarter_bits(counts[byte] + 1), 6U, 4U * 9);
  }

  [[nodiscard]] bool pays(Bytes part, const Match& match) const {
    const unsigned price = 4 * (kMatchBits + std::bit_width(match.distance / 4));
    unsigned saved = 0;
    for (std::size_t i = 0; i < match.length && saved <= price; ++i)
      saved += quarters_[part[match.first + i]];
    return saved > price;
  }

 private:
  std::array<std::uint8_t, 256> quarters_{};
};

}  // namespace

bool has_few_matches(Bytes part, std::size_t sample_bytes) {
  if (sample_bytes > 1) return false;
  constexpr std::size_t kStep = 7 * kSampleStep;
  std::size_t repeats = 0;
  for (std::size_t i = 4; i < part.size(); i += kStep) repeats += part[i] == part[i - 4] ? 1 : 0;
  return 5 * repeats <= 3 * (part.size() / kStep);
}

std::size_t QuickDeflater::find_sequences(Bytes part, std::size_t place) {
  const std::uint8_t* const data = part.data();
  std::uint16_t* const places = places_.data();
  std::size_t first_literal = place, end = std::min(place + kBlockSymbols, part.size());
  const Costs costs(part.subspan(place, end - place));
  sequences_.clear();
  for (std::size_t misses = 0; place + kShortestMatch <= end;) {
    const std::size_t distance =
        static_cast<std::uint16_t>(place - std::exchange(places[hash_at(data + place)], place));
    const bool is_seen =
        word_at<std::uint32_t>(data + place - distance) == word_at<std::uint32_t>(data + place) &&
        distance - 1 < kFarthestMatch;
    Match match = is_seen ? extended(part, place, distance, first_literal) : Match{};
    if (!is_seen || !costs.pays(part, match)) {
      // The steps keep changing, so that the places that are tried have no period.
      const std::size_t step = ++misses / kPatience + 1;
      place += step <= kLongestStep ? step : kLongestStep - misses % 4;
      continue;
    }
    while (match.length >= kShortestMatch) {
      const std::size_t length = std::min<std::size_t>(match.length, kLongestMatch);
      sequences_.push_back({static_cast<std::uint32_t>(match.first - first_literal),
                            static_cast<std::uint16_t>(length),
                            static_cast<std::uint16_t>(match.distance)});
      first_literal = match.first += length;
      match.length -= length;
      end += length - 2;
    }
    place = first_literal;
    end = std::clamp(end, place, part.size());
    for (std::size_t at = place - 3; at < place && at + kShortestMatch <= end; ++at)
      places[hash_at(data + at)] = at;
    misses /= 4;
  }
  sequences_.push_back({static_cast<std::uint32_t>(end - first_literal), 0, 0});
  return end;
}

void QuickDeflater::write_own_blocks(Bytes part, bool is_last) {
  places_.assign(std::size_t{1} << kHashBits, 0);
  std::size_t place = 0;
  do {
    const std::size_t first = std::exchange(place, find_sequences(part, place));
    write_block(part.data() + first, sequences_, is_last && place == part.size(), sink_);
  } while (place < part.size());
}

void QuickDeflater::write_isal_blocks(Bytes part, bool is_last, const std::uint8_t* end) {
  // Without a dictionary, what ISA-L 2.30 makes of some data depends on the address of its state.
  // So the first bytes serve as one. Their stored block also leads to the start of a byte.
  const Bytes first = part.first(std::min<std::size_t>(part.size(), 8));
  sink_.put(0, 3);
  sink_.align();
  sink_.put(first.size() | (first.size() ^ 0xffffU) << 16U, 32);
  sink_.next = std::ranges::copy(first, sink_.next).out;

  auto* const memory =
      isal_memory_.reserve<std::uint8_t>(sizeof(isal_zstream) + ISAL_DEF_LVL1_DEFAULT);
  isal_zstream& stream = *new (memory) isal_zstream;
  isal_deflate_init(&stream);
  stream.level = 1;
  stream.level_buf = memory + sizeof(isal_zstream);
  stream.level_buf_size = ISAL_DEF_LVL1_DEFAULT;
  stream.flush = is_last ? NO_FLUSH : FULL_FLUSH;
  stream.end_of_stream = is_last ? 1 : 0;
  stream.next_in = const_cast<std::uint8_t*>(part.data()) + first.size();
  stream.avail_in = part.size() - first.size();
  stream.next_out = sink_.next;
  stream.avail_out = std::min<std::size_t>(end - sink_.next, ~0U);
  if (isal_deflate_set_dict(&stream, stream.next_in - first.size(), first.size()) != COMP_OK ||
      isal_deflate(&stream) != COMP_OK || stream.avail_in != 0 || stream.avail_out == 0)
    throw FileError("cannot compress the pixels");
  sink_.next = stream.next_out;
}

Bytes QuickDeflater::compress(Bytes part, std::size_t sample_bytes, bool is_last) {
  const std::size_t room = 2 * part.size() + (part.size() / kBlockSymbols + 2) * kMostHeaderBytes;
  auto* const output = sink_.next = output_.reserve<std::uint8_t>(room + 16);
  // These two bytes announce Deflate with the whole window, at the fastest level.
  if (!adler_) sink_.put(0x0178, 16);
  const std::uint32_t adler = isal_adler32(adler_.value_or(1), part.data(), part.size());
  if (part.empty() || has_few_matches(part, sample_bytes)) {
    write_own_blocks(part, is_last);
  } else {
    write_isal_blocks(part, is_last, output + room);
  }
  if (is_last) {
    sink_.align();
    sink_.put(__builtin_bswap32(adler), 32);
  }
  adler_ = is_last ? std::nullopt : std::optional(adler);
  return {output, sink_.next};
}

}  // namespace grayhound::io::deflating
