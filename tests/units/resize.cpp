// The command's tests compare the best SIMD target with Pillow. This one covers the other targets.
#include <cmath>

#include "core/taps.hpp"
#include "cpu/resizer.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/devices.hpp"

namespace grayhound::test {
namespace {

using Levels = std::vector<std::uint8_t>;

/// Filters the middle one of three axes, where `inner` is the size of the last, in 22-bit weights.
Levels plain_pass(const Levels& from, const FrameAxis& axis, Filter filter, std::size_t inner) {
  const Taps<double> taps = real_taps(axis, filter);
  Levels to;
  for (std::size_t base = 0; base < from.size(); base += axis.size * inner) {
    for (std::size_t i = 0; i < axis.count * inner; ++i) {
      const TapWindow window = taps.windows[i / inner];
      long sum = 1L << 21;
      for (std::size_t tap = 0; tap < window.count; ++tap) {
        sum += std::lround(std::ldexp(taps.weights[i / inner * taps.stride + tap], 22)) *
               from[base + (window.first + tap) * inner + i % inner];
      }
      to.push_back(static_cast<std::uint8_t>(std::clamp(sum >> 22, 0L, 255L)));
    }
  }
  return to;
}

Levels resized(const Levels& from, const Frame& frame, const cpu::ResizeSpec& spec) {
  const std::size_t from_row = frame.stored_width * spec.pixel_bytes();
  const std::size_t to_row = frame.x.count * spec.pixel_bytes();
  const auto resizer = cpu::Resizer::make(frame, spec, [&](std::uint64_t row) {
    return reinterpret_cast<const std::byte*>(&from[row * from_row]);
  });
  Levels to(frame.y.count * to_row);
  for (std::size_t y = 0; y < frame.y.count; ++y)
    resizer->read_row(reinterpret_cast<std::byte*>(&to[y * to_row]));
  return to;
}

TEST_CASE("every SIMD target resizes alike, and bytes as two plain passes do", "[units]") {
  for (std::uint64_t seed = 0; seed < 36; ++seed) {
    INFO("seed " << seed);
    std::mt19937_64 random(seed);
    const auto side = [&] { return static_cast<std::uint32_t>(1 + random() % 150); };
    Framing framing;
    framing.width = side();
    framing.height = side();
    framing.filter = static_cast<Filter>(seed % 6);
    framing.order = seed / 6 % 2 == 0 ? PassOrder::horizontal : PassOrder::vertical;
    const std::size_t width = side(), height = side(), channels = 1 + seed / 12;
    const Frame frame = frame_of(framing, width, height, 1);
    const auto bytes = random_bits<std::uint8_t>(width * height * channels, seed);
    const auto words = random_bits<std::uint8_t>(2 * bytes.size(), seed);

    const auto across = [&](const Levels& from) {
      return plain_pass(from, frame.x, frame.filter, channels);
    };
    const auto down = [&](const Levels& from, std::size_t columns) {
      return plain_pass(from, frame.y, frame.filter, columns * channels);
    };
    const Levels expected =
        frame.has_y_first ? across(down(bytes, width)) : down(across(bytes), framing.width);
    const cpu::ResizeSpec narrow{DType::u8, static_cast<int>(channels)};
    const cpu::ResizeSpec wide{DType::u16, narrow.channels};
    const Levels best_words = resized(words, frame, wide);
    on_each_target([&] {
      CHECK((resized(bytes, frame, narrow) == expected));
      CHECK((resized(words, frame, wide) == best_words));
    });
  }
}

}  // namespace
}  // namespace grayhound::test
