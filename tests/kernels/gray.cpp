#include <algorithm>
#include <opencv2/imgproc.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/devices.hpp"

namespace grayhound::test {
namespace {

template <class T>
std::vector<T> gray_of(const GraySpec& spec, const std::vector<T>& colour) {
  std::vector<T> result(colour.size() / spec.channels * spec.out_channels(), 0x5a);
  gray(spec, colour.data(), result.data(), colour.size() / spec.channels);
  return result;
}

template <class T>
std::vector<T> by_opencv(std::vector<T>& colour, int channels, int conversion) {
  std::vector<T> result;
  cv::cvtColor(cv::Mat(colour, false).reshape(channels, 1), result, conversion);
  return result;
}

std::vector<std::uint8_t> all_colours() {
  std::vector<std::uint8_t> colour(3 << 24);
  for (std::size_t i = 0; i < colour.size(); ++i)
    colour[i] = static_cast<std::uint8_t>(i / 3 >> 8 * (i % 3));
  return colour;
}

template <class T>
bool same_bits(const std::vector<T>& a, const std::vector<T>& b) {
  return std::ranges::equal(std::as_bytes(std::span(a)), std::as_bytes(std::span(b)));
}

TEST_CASE("all 2^24 colours equal OpenCV's cvtColor", "[kernels][large]") {
  auto colour = all_colours();
  const auto rgb = by_opencv(colour, 3, cv::COLOR_RGB2GRAY);
  const auto bgr = by_opencv(colour, 3, cv::COLOR_BGR2GRAY);
  on_each_target([&] {
    CHECK(same_bits(gray_of({}, colour), rgb));
    CHECK(same_bits(gray_of({.bgr = true}, colour), bgr));
  });
}

TEST_CASE("all 2^24 colours follow Pillow's formula", "[kernels][large]") {
  const auto colour = all_colours();
  std::vector<std::uint8_t> expected(1 << 24);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    expected[i] =
        (19595 * colour[3 * i] + 38470 * colour[3 * i + 1] + 7471 * colour[3 * i + 2] + 32768) >>
        16;
  }
  on_each_target(
      [&] { CHECK(same_bits(gray_of({.weights = Weights::pillow()}, colour), expected)); });
}

TEST_CASE("16-bit and four-channel pixels equal OpenCV's", "[kernels]") {
  auto bytes = random_bits<std::uint8_t>(12 * 30011, 1);
  auto words = random_bits<std::uint16_t>(12 * 30011, 2);
  std::fill_n(words.begin(), 120, 65535);
  on_each_target([&] {
    CHECK(same_bits(gray_of({.channels = 4}, bytes), by_opencv(bytes, 4, cv::COLOR_RGBA2GRAY)));
    CHECK(same_bits(gray_of({.type = DType::u16}, words), by_opencv(words, 3, cv::COLOR_RGB2GRAY)));
    CHECK(
        same_bits(gray_of({DType::u16, 4, true}, words), by_opencv(words, 4, cv::COLOR_BGRA2GRAY)));
  });
}

TEST_CASE("floats follow the fused formula, whatever their bits", "[kernels]") {
  const auto colour = random_bits<float>(3 * 100003, 3);
  std::vector<float> expected(colour.size() / 3);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    expected[i] = std::fma(colour[3 * i + 2], 0.1140F,
                           std::fma(colour[3 * i + 1], 0.5870F, colour[3 * i] * 0.2989F));
    if (std::isnan(expected[i])) expected[i] = std::numeric_limits<float>::quiet_NaN();
  }
  on_each_target([&] { CHECK(same_bits(gray_of({.type = DType::f32}, colour), expected)); });
}

TEST_CASE("gray values worked out on paper", "[kernels]") {
  using Bytes = std::vector<std::uint8_t>;
  const Bytes primaries{255, 0, 0, 0, 255, 0, 0, 0, 255, 255, 255, 255, 177, 175, 175};
  on_each_target([&] {
    CHECK(gray_of({}, primaries) == Bytes{76, 150, 29, 255, 176});
    CHECK(gray_of({.weights = Weights::bt709()}, primaries) == Bytes{54, 182, 18, 255, 175});
    CHECK(gray_of({.weights = Weights::linear()}, primaries) == Bytes{127, 220, 76, 255, 175});
    CHECK(gray_of({.weights = Weights::custom(2, -1, 0.5)}, primaries) ==
          Bytes{255, 0, 128, 255, 255});
    CHECK(gray_of({.weights = Weights::custom(0, 1, 0)}, primaries) == Bytes{0, 255, 0, 255, 175});
  });
}

TEST_CASE("linear light agrees with pow()", "[kernels]") {
  const auto decode = [](double v) {
    return v <= 0.04045 ? v / 12.92 : std::pow((v + 0.055) / 1.055, 2.4);
  };
  const auto encode = [](double v) {
    return v <= 0.0031308 ? v * 12.92 : 1.055 * std::pow(v, 1 / 2.4) - 0.055;
  };
  const auto words = random_bits<std::uint16_t>(30000, 4);
  std::vector<float> floats(words.size());
  std::ranges::transform(words, floats.begin(), [](float word) { return word / 65535; });
  const auto from_words = gray_of({.type = DType::u16, .weights = Weights::linear()}, words);
  const auto from_floats = gray_of({.type = DType::f32, .weights = Weights::linear()}, floats);
  for (std::size_t i = 0; i < from_words.size(); ++i) {
    const double exact =
        encode(0.2126 * decode(floats[3 * i]) + 0.7152 * decode(floats[3 * i + 1]) +
               0.0722 * decode(floats[3 * i + 2]));
    REQUIRE(std::abs(from_words[i] - exact * 65535) < 0.505);
    REQUIRE(std::abs(from_floats[i] - exact) < 6e-8);
  }
}

TEST_CASE("flattening rounds to nearest for every gray and alpha", "[kernels]") {
  std::vector<std::uint8_t> pixels, on_white, on_black;
  for (int i = 0; i < 65536; ++i) {
    const auto gray = static_cast<std::uint8_t>(i), alpha = static_cast<std::uint8_t>(i >> 8);
    pixels.insert(pixels.end(), {gray, gray, gray, alpha});
    on_black.push_back(std::lround(gray * alpha / 255.0));
    on_white.push_back(std::lround(gray * alpha / 255.0 + (255 - alpha)));
  }
  on_each_target([&] {
    CHECK(same_bits(gray_of({.channels = 4, .alpha = Alpha::white}, pixels), on_white));
    CHECK(same_bits(gray_of({.channels = 4, .alpha = Alpha::black}, pixels), on_black));
  });
}

/// Compares a kernel with the definition of one pixel, and sees that it writes nothing else.
template <class T, Formula F, int In, int Out>
void check_case(GrayCase<T, F, In, Out> /*which*/, const GraySpec& spec, std::size_t pixels,
                std::size_t offset) {
  const auto colour = random_bits<T>(pixels * In + offset, pixels);
  std::vector<T> expected(pixels * Out + offset + 1, 0x5a);
  const std::uint32_t* const table = spec.needs_table() ? srgb::table(spec.type).data() : nullptr;
  for (std::size_t i = 0; i < pixels; ++i)
    gray_pixel<F, In, Out>(&colour[offset + i * In], &expected[offset + i * Out], spec, table);
  on_each_target([&] {
    std::vector<T> result(expected.size(), 0x5a);
    gray(spec, colour.data() + offset, result.data() + offset, pixels);
    CAPTURE(name_of(spec.type), In, Out, spec.bgr, spec.alpha, spec.weights.fixed[0], pixels,
            offset);
    REQUIRE(same_bits(result, expected));
  });
}

TEST_CASE("gray kernels take any size and alignment", "[kernels]") {
  for (const DType type : {DType::u8, DType::u16, DType::f32}) {
    for (const std::size_t pixels : kSizes) {
      for (const std::size_t offset : {0, 1, 3}) {
        const GraySpec spec{.type = type};
        visit_gray_case(spec, [&](auto which) { check_case(which, spec, pixels, offset); });
      }
    }
  }
}

TEST_CASE("every luma mode gives the same bits on every target", "[kernels]") {
  const DType type = GENERATE(DType::u8, DType::u16, DType::f32);
  const Weights weights =
      GENERATE(Weights::bt601(), Weights::pillow(), Weights::bt709(), Weights::linear(),
               Weights::custom(0.9, 0.05, 0), Weights::custom(0.5, 0, 0.5),
               Weights::custom(-1000, 1000, 3.25));
  bool bgr = false;
  for (const auto& [channels, alpha] : {std::pair{3, Alpha::drop},
                                        {4, Alpha::keep},
                                        {4, Alpha::drop},
                                        {4, Alpha::white},
                                        {4, Alpha::black},
                                        {2, Alpha::drop},
                                        {2, Alpha::white}}) {
    const GraySpec spec{type, channels, bgr = !bgr, weights, alpha};
    // The GPU has another kernel for few pixels.
    visit_gray_case(spec, [&](auto which) { check_case(which, spec, on_gpu() ? 70001 : 3001, 0); });
  }
}

}  // namespace
}  // namespace grayhound::test
