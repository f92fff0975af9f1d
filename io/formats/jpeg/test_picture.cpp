#include <random>

#include "io/format.hpp"
#include "io/formats/jpeg/jpeg.hpp"

namespace grayhound::io::jpeg {

ByteVector encode(const ImageInfo& info, const std::uint8_t* pixels, int quality) {
  // Never committed, so it stays a temporary file.
  Output output("/dev/null");
  const auto writer = kJpeg.write(output, {.quality = quality});
  writer->start(info);
  writer->write(reinterpret_cast<const std::byte*>(pixels), info.pixels());
  writer->finish();
  ByteVector file(output.size());
  output.read_at(0, file.data(), file.size());
  return file;
}

TestPicture make_test_picture() {
  constexpr int kSide = 128;
  ImageInfo info;
  info.width = info.height = kSide;
  TestPicture picture{{}, ByteVector(info.pixels())};
  std::minstd_rand noise;
  std::ranges::generate(picture.pixels, [&] { return static_cast<std::uint8_t>(noise() >> 8U); });
  picture.file = encode(info, picture.pixels.data(), kDefaultQuality);

  Input input("test picture", picture.file);
  const auto reader = read_luma(input);
  reader->start();
  reader->read(reinterpret_cast<std::byte*>(picture.pixels.data()), info.pixels());
  return picture;
}

}  // namespace grayhound::io::jpeg
