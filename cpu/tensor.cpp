#include "cpu/tensor.hpp"

#include <array>
#include <cstring>

namespace grayhound::cpu {
namespace {

/// With constant steps, the compiler can unroll or vectorise the loop.
template <std::size_t FromStep, std::size_t ToStep, class Level, class Element>
void map_samples(const Level* from, std::size_t count, Element* to, const auto& element_of) {
  for (std::size_t i = 0; i < count; ++i) to[i * ToStep] = element_of(from[i * FromStep]);
}

template <class Level, class Element>
void write_channel(const Level* from, bool is_from_interleaved, std::size_t count, Element* to,
                   bool is_to_interleaved, const auto& element_of) {
  if (is_from_interleaved && is_to_interleaved)
    return map_samples<3, 3>(from, count, to, element_of);
  if (is_from_interleaved) return map_samples<3, 1>(from, count, to, element_of);
  if (is_to_interleaved) return map_samples<1, 3>(from, count, to, element_of);
  map_samples<1, 1>(from, count, to, element_of);
}

template <class Level, class Element>
void write_elements(const Pixels& picture, std::size_t count, std::size_t first, std::size_t end,
                    const TensorFormat& format, Element* tensor) {
  const bool is_from_interleaved = picture.channels == 3 && !picture.is_planar;
  const bool is_to_interleaved = format.channels == 3 && !format.is_planar;
  for (int channel = 0; channel < format.channels; ++channel) {
    const std::size_t own = picture.channels == 1 ? 0 : channel;
    const Level* const from = static_cast<const Level*>(picture.data) +
                              (is_from_interleaved ? 3 * first + own : own * count + first);
    Element* const to =
        tensor + (is_to_interleaved ? 3 * first + channel : channel * count + first);
    const auto computed = [&](Level level) {
      return tensor_element<Element>(level, channel, format);
    };
    if constexpr (sizeof(Level) == 1) {
      std::array<Element, 256> table{};
      for (std::size_t i = 0; i < table.size(); ++i) table[i] = computed(static_cast<Level>(i));
      write_channel(from, is_from_interleaved, end - first, to, is_to_interleaved,
                    [&](Level level) { return table[level]; });
    } else {
      write_channel(from, is_from_interleaved, end - first, to, is_to_interleaved, computed);
    }
  }
}

}  // namespace

void to_rgb(const GraySpec& spec, const void* in, void* out, std::size_t pixels) {
  const std::size_t step = spec.channels, red = spec.bgr ? 2 : 0;
  const bool flattens = spec.channels == 4 && spec.alpha != Alpha::drop;
  const bool onto_white = spec.alpha == Alpha::white;
  visit_sample_type(spec.type, [&]<class T>(T) {
    const T* from = static_cast<const T*>(in);
    T* to = static_cast<T*>(out);
    for (std::size_t i = 0; i < pixels; ++i, from += step, to += 3) {
      const std::array colours{from[red], from[1], from[2 - red]};
      for (std::size_t c = 0; c < 3; ++c)
        to[c] = flattens ? flatten(colours[c], from[3], onto_white) : colours[c];
    }
  });
}

bool is_tensor(const Pixels& picture, const TensorFormat& format) {
  return picture.type == format.type && !is_float(format.type) &&
         picture.channels == format.channels &&
         (format.channels == 1 || (!picture.is_planar && !format.is_planar));
}

void write_tensor(const Pixels& picture, std::size_t count, std::size_t first, std::size_t end,
                  const TensorFormat& format, std::byte* to) {
  if (is_tensor(picture, format)) {
    const std::size_t size = size_of(format.type) * format.channels;
    std::memcpy(to + first * size, static_cast<const std::byte*>(picture.data) + first * size,
                (end - first) * size);
    return;
  }
  visit_sample_type(picture.type, [&]<class Level>(Level) {
    visit_element_type(format.type, [&]<class Element>(Element) {
      write_elements<Level>(picture, count, first, end, format, reinterpret_cast<Element*>(to));
    });
  });
}

}  // namespace grayhound::cpu
