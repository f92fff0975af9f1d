// Reads the pictures that it is given at a small size, and then measures the same files.
#include <grayhound/files.hpp>
#include <iostream>
#include <vector>

int main(int count, char** arguments) try {
  namespace files = grayhound::files;
  const std::vector<files::Source> sources(arguments + 1, arguments + count);

  files::Batch batch = files::read(sources, {.rgb = true, .options = {{"resize", "32x24"}}});
  std::vector<std::uint8_t> pixels(sources.size() * 24 * 32 * 3);
  batch.write({pixels.data(), grayhound::DType::u8, batch.shape});
  long red = 0;
  for (std::size_t i = 0; i < pixels.size(); i += 3) red += pixels[i];

  const auto channels = files::stats(sources, {{"resize", "32x24"}, {"channels", ""}});
  std::cout << "red, from the pixels: " << red << '\n'
            << "red, from the files: " << channels.values[0].sum.to_string() << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
