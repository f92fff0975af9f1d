#include <algorithm>
#include <bit>

#include "core/jpeg/dct.hpp"
#include "io/formats/jpeg/kernels/kernels.hpp"

namespace grayhound::io::jpeg {

Quantiser::Quantiser(const QuantisationTable& table) {
  for_each_zigzag([&](int k, int index) {
    // Every greater step gives zeros too. This one keeps the dividends below 2^15, for which a
    // reciprocal of 16 bits is exact.
    constexpr std::uint32_t kLargestStep = 4096;
    const std::uint32_t divisor = 8 * std::min<std::uint32_t>(table.steps[k], kLargestStep);
    const auto shift = static_cast<unsigned>(std::bit_width(divisor - 1) - 1);
    halves[index] = divisor / 2;
    reciprocals[index] = divide_up(65536U << shift, divisor);
    scales[index] = 65536U >> shift;
  });
}

SymbolCodes::SymbolCodes(const EncoderTables& tables) {
  const auto define = [&](int step, int size, std::uint64_t prefix, unsigned prefix_length,
                          std::uint32_t code) {
    bits[16 * step + size] = (prefix << (code & 255U) | code >> 8U) << size;
    lengths[16 * step + size] = prefix_length + (code & 255U) + size;
  };
  const HuffmanCodes dc = codes_of(tables.dc);
  for (int size = 0; size <= 11; ++size) define(kDcStep, size, 0, 0, dc.of_value[size]);

  const HuffmanCodes ac = codes_of(tables.ac);
  const std::uint32_t sixteen_zeros = ac.of_value[0xf0];
  std::uint64_t prefix = 0;
  unsigned prefix_length = 0;
  for (int run = 0; run < kBlockSize - 1; ++run) {
    if (run > 0 && run % 16 == 0) {
      prefix = prefix << (sixteen_zeros & 255U) | sixteen_zeros >> 8U;
      prefix_length += sixteen_zeros & 255U;
    }
    define(run + 1, 0, 0, 0, ac.of_value[0]);
    for (int size = 1; size <= 10; ++size)
      define(run + 1, size, prefix, prefix_length, ac.of_value[run % 16 * 16 + size]);
  }
}

}  // namespace grayhound::io::jpeg
