#include "io/formats/png/filters.hpp"

#include <algorithm>
#include <cstring>
#include <functional>

#include "core/dispatch.hpp"
#include "core/error.hpp"
#include "core/paeth.hpp"

// Each pixel depends on the one before, so decoding works on one pixel at a time, with a lane for
// each of its bytes. The compiler's own 128-bit vectors are as wide as that can use.
namespace grayhound::io::png {
namespace {

using Lanes = std::int16_t __attribute__((vector_size(16)));
using Octets = std::uint8_t __attribute__((vector_size(16)));
using Halves = std::uint64_t __attribute__((vector_size(16)));

Lanes load(const std::uint8_t* from) {
  std::uint64_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return reinterpret_cast<Lanes>(__builtin_shufflevector(reinterpret_cast<Octets>(Halves{word, 0}),
                                                         Octets{}, 0, 16, 1, 17, 2, 18, 3, 19, 4,
                                                         20, 5, 21, 6, 22, 7, 23));
}

void store(Lanes lanes, std::uint8_t* to) {
  using Narrow = std::uint8_t __attribute__((vector_size(8)));
  const Narrow bytes = __builtin_convertvector(lanes, Narrow);
  std::memcpy(to, &bytes, sizeof bytes);
}

/// An encoder knows all neighbours in advance. This form of Paeth's predictor takes more steps, but
/// needs only 8 bits, and so does twice as many pixels at once. Returns where it has stopped.
std::size_t filter_vectors(const std::uint8_t* row, const std::uint8_t* above, std::uint8_t* to,
                           std::size_t size, std::size_t pixel_bytes) {
  const auto at = [](const std::uint8_t* from) {
    Octets octets;
    std::memcpy(&octets, from, sizeof octets);
    return octets;
  };
  const auto least = [](Octets a, Octets b) { return a < b ? a : b; };
  const auto gap = [&](Octets a, Octets b) { return (a > b ? a : b) - least(a, b); };
  std::size_t i = pixel_bytes;
  for (; i + sizeof(Octets) <= size; i += sizeof(Octets)) {
    const Octets left = at(row + i - pixel_bytes), upper = at(above + i);
    const Octets corner = at(above + i - pixel_bytes);
    const Octets to_left = gap(upper, corner), to_upper = gap(left, corner);
    const Octets to_nearer = least(to_left, to_upper);
    // The corner can be nearest only if it lies between the other two.
    const auto is_outside = (least(left, corner) == left) == (least(upper, corner) == upper);
    const auto has_nearer = least(to_nearer, gap(to_left, to_upper)) == to_nearer;
    const Octets nearer = to_nearer == to_left ? left : upper;
    const Octets filtered = at(row + i) - (is_outside | has_nearer ? nearer : corner);
    std::memcpy(to + i, &filtered, sizeof filtered);
  }
  return i;
}

template <class Predict>
void unfilter_with(const std::uint8_t* filtered, const std::uint8_t* above, std::uint8_t* to,
                   std::size_t size, std::size_t pixel_bytes, Predict predict) {
  Lanes left{};
  Lanes corner{};
  for (std::size_t i = 0; i < size; i += pixel_bytes) {
    const Lanes upper = load(above + i);
    left = (load(filtered + i) + predict(left, upper, corner)) & 255;
    store(left, to + i);
    corner = upper;
  }
}

}  // namespace

void unfilter(unsigned filter, const std::uint8_t* filtered, const std::uint8_t* above,
              std::uint8_t* to, std::size_t size, std::size_t pixel_bytes) {
  const auto with = [&](auto predict) {
    unfilter_with(filtered, above, to, size, pixel_bytes, predict);
  };
  switch (filter) {
    case kNone: std::memcpy(to, filtered, size); return;
    case kSub: return with([](Lanes left, Lanes, Lanes) { return left; });
    case kUp:
      std::transform(filtered, filtered + size, above, to, std::plus<std::uint8_t>{});
      return;
    case kAverage: return with([](Lanes left, Lanes upper, Lanes) { return (left + upper) >> 1; });
    case kPaeth:
      return with([](Lanes left, Lanes upper, Lanes corner) { return paeth(left, upper, corner); });
    default: throw FileError("damaged PNG: a row has an unknown filter");
  }
}

void filter_paeth(const std::uint8_t* row, const std::uint8_t* above, std::uint8_t* to,
                  std::size_t size, std::size_t pixel_bytes) {
  for (std::size_t i = 0; i < pixel_bytes; ++i)
    to[i] = static_cast<std::uint8_t>(row[i] - above[i]);
  std::size_t i = 0;
  cpu::with_avx2([&] { i = filter_vectors(row, above, to, size, pixel_bytes); });
  for (; i < size; ++i)
    to[i] = row[i] - paeth<int>(row[i - pixel_bytes], above[i], above[i - pixel_bytes]);
}

}  // namespace grayhound::io::png
