#include "io/formats/jpeg/test_picture.hpp"

#include <algorithm>
#include <random>

#include "io/format.hpp"
#include "io/formats/jpeg/codec.hpp"

namespace grayhound::io::jpeg {
namespace {

constexpr std::size_t kWidth = 67, kHeight = 45;

ByteVector encode(ByteVector& rgb, int across, int down) {
  // Never committed, so it stays a temporary file.
  Output output("/dev/null");
  const auto encoder = std::make_unique<Compressor>(output, Metadata{});
  encoder->run([&](j_compress_ptr state) {
    state->image_width = kWidth;
    state->image_height = kHeight;
    state->input_components = 3;
    state->in_color_space = JCS_RGB;
    jpeg_set_defaults(state);
    jpeg_set_quality(state, 95, TRUE);
    state->comp_info[0].h_samp_factor = across;
    state->comp_info[0].v_samp_factor = down;
    jpeg_start_compress(state, TRUE);
    for (std::size_t y = 0; y < kHeight; ++y) {
      JSAMPROW row = &rgb[y * kWidth * 3];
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
  for (const auto& [across, down] : {std::pair{1, 1}, {2, 1}, {1, 2}, {2, 2}}) {
    auto& [file, rgb] = pictures.emplace_back();
    rgb.resize(kWidth * kHeight * 3);
    std::ranges::generate(rgb, [&] { return static_cast<std::uint8_t>(noise() >> 8U); });
    file = encode(rgb, across, down);
    Input input("test picture", file);
    const auto reader = kJpeg.read(input, {});
    reader->start();
    reader->read(reinterpret_cast<std::byte*>(rgb.data()), kWidth * kHeight);
  }
  return pictures;
}

}  // namespace grayhound::io::jpeg
