#include "io/colour/level_map.hpp"

#include <cmath>

#include "core/luma.hpp"

namespace grayhound::io {
namespace {

template <class T>
void map_colours(const std::byte* from, std::size_t pixels, int channels, std::byte* to,
                 const auto& map) {
  const auto* in = reinterpret_cast<const T*>(from);
  auto* out = reinterpret_cast<T*>(to);
  if (channels % 2 != 0) {
    std::transform(in, in + pixels * channels, out, map);
    return;
  }
  for (std::size_t i = 0; i < pixels; ++i, in += channels, out += channels) {
    std::transform(in, in + channels - 1, out, map);
    out[channels - 1] = in[channels - 1];
  }
}

}  // namespace

FloatTable::FloatTable(const UnitFunction& function) : at_zero_(static_cast<float>(function(0))) {
  for (std::uint32_t bits = kLeastBits; bits <= std::bit_cast<std::uint32_t>(1.0F); bits += kStep)
    entries_.push_back(static_cast<float>(function(std::bit_cast<float>(bits))));
}

LevelMap::LevelMap(DType type, const UnitFunction& function) : type_(type) {
  if (type == DType::f32) {
    floats_.emplace(function);
    return;
  }
  const int white = type == DType::u8 ? kWhite<std::uint8_t> : kWhite<std::uint16_t>;
  for (int level = 0; level <= white; ++level) {
    const double mapped = function(static_cast<double>(level) / white);
    levels_.push_back(static_cast<std::uint16_t>(std::lround(mapped * white)));
  }
}

void LevelMap::apply(const std::byte* from, std::size_t pixels, int channels, std::byte* to) const {
  if (floats_) {
    map_colours<float>(from, pixels, channels, to, std::cref(*floats_));
    return;
  }
  visit_sample_type(type_, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      const std::uint16_t* const levels = levels_.data();
      map_colours<T>(from, pixels, channels, to,
                     [levels](T level) { return static_cast<T>(levels[level]); });
    }
  });
}

}  // namespace grayhound::io
