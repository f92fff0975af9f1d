#include <fmt/core.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <future>
#include <iostream>
#include <map>
#include <thread>

#include "cpu/kernels.hpp"
#include "gpu/gpu.hpp"
#include "io/file/status.hpp"
#include "io/format.hpp"
#include "io/image/indexed_image.hpp"

// Times the GPU's decoders of images alone: from files in host memory, through the index and the
// upload, to each picture's gray histogram back on the host. usage: bench-decode FOLDER
namespace grayhound {
namespace {

struct File {
  io::ByteVector bytes;
  const io::Format* format = nullptr;
  std::array<std::uint32_t, 256> counts{};  ///< These are the CPU's.
};

File load(const std::string& path) {
  io::Input input(path);
  File file{{input.contents().begin(), input.contents().end()}};
  file.format = &io::identify(input, {});
  if (file.format->index == nullptr) throw std::runtime_error("no GPU decodes " + path);
  const auto reader = io::open_image(*file.format, input, {});
  const io::ImageInfo& info = reader->info();
  io::ByteVector samples(info.row_bytes());
  io::ByteVector gray(info.width);
  reader->start();
  for (std::uint64_t row = 0; row < info.height; ++row) {
    reader->read(reinterpret_cast<std::byte*>(samples.data()), info.width);
    if (info.channels > 1)
      cpu::gray({.channels = info.channels}, samples.data(), gray.data(), gray.size());
    for (const std::uint8_t level : info.channels > 1 ? gray : samples) ++file.counts[level];
  }
  return file;
}

/// Decodes and checks files until `next` has passed the last.
void feed(ImageBatch& batch, std::span<const File* const> files, std::atomic<std::size_t>& next) {
  std::vector<const File*> added;
  const auto flush = [&] {
    batch.submit();
    batch.wait();
    for (std::size_t i = 0; i < added.size(); ++i) {
      const auto result = batch.result(i);
      if (!result || !std::ranges::equal(result->counts, added[i]->counts))
        throw std::runtime_error("the GPU's counts are not the CPU's");
    }
    batch.clear();
    added.clear();
  };
  const auto add = [&](const File& file) {
    if (!batch.has_room(file.bytes.size())) return false;
    const std::span copy(batch.staging(file.bytes.size()), file.bytes.size());
    std::ranges::copy(file.bytes, copy.begin());
    auto image = io::index_image(*file.format, "", copy, {});
    return image && batch.add({std::move(image->index)});
  };
  for (std::size_t i = next++; i < files.size(); i = next++) {
    while (!add(*files[i])) {
      if (added.empty()) throw std::runtime_error("the GPU does not take one of the files");
      flush();
    }
    added.push_back(files[i]);
  }
  if (!added.empty()) flush();
}

void run(const char* folder) {
  std::map<io::FileId, File> distinct;
  std::vector<const File*> files;
  double bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const auto [place, is_new] = distinct.try_emplace(io::status_of(entry.path()).id);
    if (is_new) place->second = load(entry.path());
    files.push_back(&place->second);
    bytes += static_cast<double>(place->second.bytes.size());
  }
  const std::string device = gpu::start(0);
  const auto batches = gpu::make_image_batches(
      0, {.counted_channels = 1}, {std::thread::hardware_concurrency(), std::size_t{1} << 30U});
  std::array<double, 5> seconds{};
  for (double& time : seconds) {
    const auto start = std::chrono::steady_clock::now();
    std::atomic<std::size_t> next = 0;
    std::vector<std::future<void>> feeders;
    feeders.reserve(batches.size());
    for (const auto& batch : batches)
      feeders.push_back(std::async(std::launch::async, [&] { feed(*batch, files, next); }));
    for (auto& feeder : feeders) feeder.get();
    time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(seconds);
  const double median = seconds[seconds.size() / 2];
  std::cout << fmt::format(
      "{}, {} threads, {} files ({} distinct): {:.3f} s, {:.1f} GB/s, {:.0f} files/s\n", device,
      batches.size(), files.size(), distinct.size(), median, bytes / median / 1e9,
      static_cast<double>(files.size()) / median);
}

}  // namespace
}  // namespace grayhound

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: bench-decode FOLDER");
  grayhound::run(argv[1]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "bench-decode: " << error.what() << '\n';
  return 1;
}
