#include "app/run/hardware_jpeg.hpp"

#include <algorithm>

#include "io/file/input.hpp"

namespace grayhound::app {
namespace {

constexpr std::size_t kFileAlignment = 256;
// Bounds a lane's gray pixels on the device, where files are small but their pictures are not.
constexpr std::uint64_t kMostPixelsAtOnce = std::uint64_t{128} << 20U;

std::size_t room_for(const Job& job) {
  return divide_up(job.status.size, kFileAlignment) * kFileAlignment;
}

/// Empty unless the file is of the size that was planned.
io::Bytes read_whole(const Job& job, std::uint8_t* to) try {
  io::Input input(job.input);
  if (input.size() != job.status.size) return {};
  input.read_at(0, to, job.status.size);
  return {to, job.status.size};
} catch (const FileError&) {
  return {};
}

struct Candidate {
  std::size_t job;
  io::jpeg::PlainJpeg jpeg;
};

}  // namespace

bool looks_like_jpeg(const Options& options, const Job& job) try {
  if (!job.is_plain_file()) return false;
  if (presumed_format(options, job) == &io::kJpeg && !options.read.selects_elements()) return true;
  io::Input input(job.input);
  return &io::identify(input, options.read) == &io::kJpeg;
} catch (const FileError&) {
  return false;
}

void decode_on_hardware(const Options& options, const HardwareTask& task, Worker& worker,
                        JpegLane& lane, std::span<const Job* const> jobs,
                        std::span<std::optional<Outcome>> outcomes) {
  // A lane keeps its buffers, so each may have only its share of the budget.
  const std::uint64_t share = worker.crew.budget.total() / worker.crew.accelerator.lane_count();
  const auto may_be_jpeg = [&](const Job& job) {
    return job.status.size <= share && looks_like_jpeg(options, job);
  };
  std::vector<std::size_t> chosen;
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (may_be_jpeg(*jobs[i])) bytes += room_for(*jobs[chosen.emplace_back(i)]);
  }
  if (chosen.empty()) return;
  std::uint8_t* next = lane.staging(std::max<std::size_t>(bytes, kLaneBytes / 4));

  std::vector<JpegTask> tasks;
  std::vector<Candidate> candidates;
  std::uint64_t pixels = 0;
  const auto flush = [&] {
    lane.decode(tasks);
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      if (!tasks[i].decoded) continue;
      const Candidate& candidate = candidates[i];
      Outcome outcome = attempt([&] {
        return task.finish(*jobs[candidate.job], worker, {candidate.jpeg.info, tasks[i], lane, i});
      });
      outcome.decoded_by_hardware = true;
      outcomes[candidate.job] = std::move(outcome);
    }
    tasks.clear();
    candidates.clear();
    pixels = 0;
  };
  for (const std::size_t i : chosen) {
    const Job& job = *jobs[i];
    const io::Bytes file = read_whole(job, std::exchange(next, next + room_for(job)));
    auto plain = file.empty() ? std::nullopt : io::jpeg::read_plain(file);
    if (!plain || plain->info.pixels() > options.read.max_pixels ||
        2 * file.size() + plain->info.pixels() > share ||
        (task.accepts && !task.accepts(job, plain->info))) {
      continue;
    }
    pixels += plain->info.pixels();
    tasks.push_back({file, plain->layout, plain->scan.get(), plain->info.metadata.orientation});
    candidates.push_back({i, std::move(*plain)});
    if (pixels >= kMostPixelsAtOnce) flush();
  }
  if (!tasks.empty()) flush();
}

}  // namespace grayhound::app
