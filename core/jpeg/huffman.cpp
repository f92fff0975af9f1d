#include "core/jpeg/huffman.hpp"

#include <iterator>
#include <numeric>

namespace grayhound {

int HuffmanTable::value_count() const {
  return std::accumulate(std::begin(counts), std::end(counts), 0);
}

bool HuffmanTable::derive_bounds() {
  int code = 0;
  int place = 0;
  for (int length = 1; length <= kLongestCode; ++length, code *= 2) {
    offsets[length] = place - code;
    code += counts[length - 1];
    place += counts[length - 1];
    // The code of all ones is reserved.
    if (code >= 1 << length) return false;
    limits[length] = static_cast<std::uint32_t>(code) << (kLongestCode - length);
  }
  return place <= 256;
}

HuffmanCodes codes_of(const HuffmanTable& table) {
  HuffmanCodes codes{};
  for (int length = 1, place = 0; length <= kLongestCode; ++length) {
    for (int i = 0; i < table.counts[length - 1]; ++i, ++place)
      codes.of_value[table.values[place]] = (place - table.offsets[length]) << 8 | length;
  }
  return codes;
}

}  // namespace grayhound
