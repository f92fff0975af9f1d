#include "io/formats/jpeg/test_picture.hpp"

#include <algorithm>
#include <random>

#include "io/format.hpp"
#include "io/formats/jpeg/codec.hpp"

namespace grayhound::io::jpeg {
namespace {

constexpr std::size_t kWidth = 67, kHeight = 45;

struct Sampling {
  int channels, across, down;
};

ByteVector encode(ByteVector& samples, Sampling sampling) {
  // Never committed, so it stays a temporary file.
  Output output("/dev/null");
  const auto encoder = std::make_unique<Compressor>(output, Metadata{});
  encoder->run([&](j_compress_ptr state) {
    state->image_width = kWidth;
    state->image_height = kHeight;
    state->input_components = sampling.channels;
    state->in_color_space = sampling.channels == 3 ? JCS_RGB : JCS_GRAYSCALE;
    jpeg_set_defaults(state);
    jpeg_set_quality(state, 95, TRUE);
    state->comp_info[0].h_samp_factor = sampling.across;
    state->comp_info[0].v_samp_factor = sampling.down;
    jpeg_start_compress(state, TRUE);
    for (std::size_t y = 0; y < kHeight; ++y) {
      JSAMPROW row = &samples[y * kWidth * sampling.channels];
      jpeg_write_scanlines(state, &row, 1);
    }
    jpeg_finish_compress(state);
  });
  ByteVector file(output.size());
  output.read_at(0, file.data(), file.size());
  return file;
}

}  // namespace

std::vector<TestPicture> make_test_pictures() {
  std::vector<TestPicture> pictures;
  std::minstd_rand noise;
  for (const Sampling sampling : {Sampling{1, 1, 1}, {3, 1, 1}, {3, 2, 1}, {3, 1, 2}, {3, 2, 2}}) {
    auto& [file, samples] = pictures.emplace_back();
    samples.resize(kWidth * kHeight * sampling.channels);
    std::ranges::generate(samples, [&] { return static_cast<std::uint8_t>(noise() >> 8U); });
    file = encode(samples, sampling);
    Input input("test picture", file);
    const auto reader = kJpeg.read(input, {});
    reader->start();
    reader->read(reinterpret_cast<std::byte*>(samples.data()), kWidth * kHeight);
  }
  return pictures;
}

}  // namespace grayhound::io::jpeg
