#include "core/srgb.hpp"

namespace grayhound::srgb {
namespace {

std::vector<std::uint32_t> make_table(std::size_t levels) {
  const auto light = [&](double level) {
    const double unit = to_linear(level / static_cast<double>(levels - 1));
    return static_cast<std::uint32_t>(std::llround(unit * 0x1p31));
  };
  std::vector<std::uint32_t> entries(2 * levels);
  for (std::size_t level = 1; level < levels; ++level) {
    entries[level] = light(static_cast<double>(level));
    entries[levels + level] = light(static_cast<double>(level) - 0.5);
  }
  return entries;
}

}  // namespace

const std::vector<std::uint32_t>& table(DType type) {
  if (type == DType::u8) {
    static const auto bytes = make_table(256);
    return bytes;
  }
  static const auto words = make_table(65536);
  return words;
}

}  // namespace grayhound::srgb
