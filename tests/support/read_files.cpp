// Reads files through <grayhound/files.hpp>, on the stand-in GPU or the CPU, for tests/cli. It
// writes the pixels of each batch to standard output, and tells of the batch on standard error.
//
// usage: grayhound-read NAME=VALUE... PATH...
// The names are the library's options, and gpu, rgb, planar, float, skip, batch, memory and
// threads. With batch=0 it calls read(). A path may begin with "flip:", or with "box:L,T,R,B:".
#include <cstdio>
#include <functional>
#include <iostream>
#include <numeric>
#include <sstream>

#include "grayhound/files.hpp"

namespace {

namespace files = grayhound::files;

struct Arguments {
  files::ReadOptions options;
  std::vector<files::Source> sources;
  std::size_t batch_size = 0;
  unsigned threads = 3;

  void add_source(std::string path) {
    files::Source& source = sources.emplace_back("");
    source.flip = path.starts_with("flip:");
    if (source.flip) path.erase(0, 5);
    if (path.starts_with("box:")) {
      std::istringstream text(path.substr(4));
      files::Box& box = source.box.emplace();
      char comma = 0;
      text >> box.left >> comma >> box.top >> comma >> box.right >> comma >> box.bottom >> comma >>
          path;
    }
    source.name = path;
  }

  void add_option(const std::string& name, const std::string& value) {
    if (name == "gpu") {
      options.gpu = std::stoi(value);
    } else if (name == "rgb" || name == "planar" || name == "skip") {
      options.rgb = options.rgb || name == "rgb";
      options.planar = options.planar || name == "planar";
      options.skips_failed = options.skips_failed || name == "skip";
    } else if (name == "float") {
      options.type = grayhound::DType::f32;
    } else if (name == "batch") {
      batch_size = std::stoul(value);
    } else if (name == "memory") {
      options.gpu_memory = std::stoul(value);
    } else if (name == "threads") {
      threads = static_cast<unsigned>(std::stoul(value));
    } else {
      options.options.emplace_back(name, value);
    }
  }
};

/// The stand-in's device memory is the host's.
void print(files::Batch batch, const files::ReadOptions& options) {
  const std::int64_t size = options.type == grayhound::DType::f32 ? 4 : 1;
  std::vector<char> bytes(
      std::accumulate(batch.shape.begin(), batch.shape.end(), size, std::multiplies{}));
  batch.write({bytes.data(), options.type, batch.shape, {}, options.gpu});
  std::cout.write(bytes.data(), std::ssize(bytes));
  std::cerr << "batch " << batch.decoded_on_gpu;
  for (const std::int64_t extent : batch.shape) std::cerr << ' ' << extent;
  std::cerr << '\n';
  for (const files::Error& failure : batch.failures)
    std::cerr << "failed " << failure.what() << '\n';
}

}  // namespace

int main(int count, char** given) try {
  Arguments arguments;
  for (const std::string argument : std::span(given, count).subspan(1)) {
    if (const std::size_t at = argument.find('='); at != std::string::npos) {
      arguments.add_option(argument.substr(0, at), argument.substr(at + 1));
    } else {
      arguments.add_source(argument);
    }
  }
  const auto& [options, sources, batch_size, threads] = arguments;
  if (batch_size == 0) {
    print(files::read(sources, options, {.threads = threads}), options);
    return 0;
  }
  files::Batches batches(sources, batch_size, options, threads);
  while (std::optional<files::Batch> batch = batches.next()) print(std::move(*batch), options);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error " << error.what() << '\n';
  return 1;
}
