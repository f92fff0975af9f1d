#include "app/run/decoder_trial.hpp"

#include <algorithm>

#include "cpu/kernels.hpp"
#include "io/formats/jpeg/jpeg.hpp"
#include "io/formats/jpeg/test_picture.hpp"

namespace grayhound::app {
namespace {

bool is_right(const JpegRequest& request, const io::ByteVector& samples, JpegLane& lane,
              std::size_t index, const JpegTask& task) {
  const bool colour = task.layout.colour;
  io::ByteVector gray = samples;
  gray.resize(task.layout.pixels());
  if (colour) cpu::gray({.weights = request.weights}, samples.data(), gray.data(), gray.size());
  if (request.keeps_pixels) return std::ranges::equal(lane.pixels(index), gray);
  const auto channels = static_cast<std::size_t>(request.counted_channels);
  decltype(task.counts) counts{};
  for (std::size_t i = 0; i < gray.size() * channels; ++i)
    ++counts[i % channels * 256 + (colour && channels == 3 ? samples[i] : gray[i / channels])];
  return task.counts == counts;
}

}  // namespace

void require_same_pixels(JpegEngine& engine, const JpegRequest& request) {
  const std::vector<io::jpeg::TestPicture> pictures = io::jpeg::make_test_pictures();
  std::size_t bytes = 0;
  for (const auto& picture : pictures) bytes += picture.file.size();
  const auto lane = engine.make_lane();
  std::uint8_t* next = lane->staging(bytes);

  std::vector<std::unique_ptr<Scan>> scans;
  std::vector<JpegTask> tasks;
  for (const auto& [file, samples] : pictures) {
    auto plain = io::jpeg::read_plain(file);
    if (!plain) throw NoJpegEngine("libjpeg wrote a test picture that the hardware cannot take");
    tasks.push_back(
        {{next, file.size()}, plain->layout, scans.emplace_back(std::move(plain->scan)).get()});
    next = std::ranges::copy(file, next).out;
  }
  lane->decode(tasks);
  // A sampling that the hardware refuses here, it refuses later too.
  bool same = std::ranges::any_of(tasks, &JpegTask::decoded);
  for (std::size_t i = 0; i < tasks.size(); ++i)
    same =
        same && (!tasks[i].decoded || is_right(request, pictures[i].samples, *lane, i, tasks[i]));
  if (!same) throw NoJpegEngine("this GPU's decoder gives other pixels than libjpeg");
}

}  // namespace grayhound::app
