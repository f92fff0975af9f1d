#include <fmt/core.h>

#include <chrono>
#include <filesystem>
#include <future>
#include <iostream>
#include <set>

#include "gpu/gpu.hpp"
#include "io/image/indexed_image.hpp"

// Times the GPU's inflater alone on the streams of a folder of PNGs: from pinned host memory,
// through the upload, to checked bytes on the device. usage: bench-inflate FOLDER
namespace grayhound {
namespace {

constexpr std::size_t kInflaters = 8;
constexpr int kRounds = 50;

/// An inflater, and as many streams as it takes at once.
class Load {
 public:
  /// Returns false if the file's stream has no room.
  bool add(const std::string& path) {
    io::Input input(path);
    io::ByteVector file(input.contents().begin(), input.contents().end());
    const auto image = io::index_image(io::kPng, path, file, {});
    if (!image) throw std::runtime_error("the GPU does not take " + path);
    const auto& index = std::get<RasterIndex>(image->index);
    PackedStream stream = index.streams.front();
    if (data_bytes_ + index.data_bytes > Inflater::kMostDataBytes ||
        bytes_ + stream.bytes > Inflater::kMostBytes || streams_.size() == Inflater::kMostStreams)
      return false;
    std::copy_n(file.data(), index.data_bytes, data_ + data_bytes_);
    stream.begin += 8 * data_bytes_;
    stream.end += 8 * data_bytes_;
    streams_.push_back(stream);
    data_bytes_ += index.data_bytes;
    bytes_ += stream.bytes;
    return true;
  }

  /// Returns the number of bytes that it has made.
  double inflate() {
    for (int round = 0; round < kRounds && !streams_.empty(); ++round) {
      inflater_->submit({{data_, data_bytes_}, streams_});
      inflater_->wait();
      for (std::size_t i = 0; i < streams_.size(); ++i) {
        if (!inflater_->result(i)) throw std::runtime_error("the GPU doubts a stream");
      }
    }
    return kRounds * static_cast<double>(bytes_);
  }

 private:
  std::unique_ptr<Inflater> inflater_ = gpu::make_inflater(0);
  std::uint8_t* data_ = inflater_->data_buffer(0, Inflater::kMostDataBytes);
  std::size_t data_bytes_ = 0, bytes_ = 0;
  std::vector<PackedStream> streams_;
};

void run(const char* folder) {
  const std::string device = gpu::start(0);
  const std::set<std::filesystem::path> paths(std::filesystem::directory_iterator(folder), {});
  std::array<Load, kInflaters> loads;
  auto next = paths.begin();
  for (Load& load : loads) {
    while (next != paths.end() && load.add(*next)) ++next;
  }
  std::array<double, 5> rates{};
  for (double& rate : rates) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::future<double>> feeders;
    feeders.reserve(loads.size());
    for (Load& load : loads)
      feeders.push_back(std::async(std::launch::async, &Load::inflate, &load));
    for (auto& feeder : feeders) rate += feeder.get();
    rate /= std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(rates);
  std::cout << fmt::format("{}, {} streams at once: {:.1f} GB/s of output\n", device,
                           std::distance(paths.begin(), next), rates[rates.size() / 2] / 1e9);
}

}  // namespace
}  // namespace grayhound

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: bench-inflate FOLDER");
  grayhound::run(argv[1]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "bench-inflate: " << error.what() << '\n';
  return 1;
}
