#include <algorithm>
#include <limits>
#include <mutex>
#include <numeric>

#include "app/commands/commands.hpp"
#include "app/commands/counting.hpp"
#include "app/commands/hist_report.hpp"
#include "app/commands/image_values.hpp"
#include "app/run/chunks.hpp"
#include "cpu/kernels.hpp"

namespace grayhound::app {
namespace {

std::uint32_t slot_of_opaque(const Binning& binning) {
  return visit_dtype(binning.type(), [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>)
      return slot_of(std::numeric_limits<T>::max(), binning.rule());
    return slot_of(1.0, binning.rule());
  });
}

/// From the counts of an image's own channels to those of red, green, blue and alpha.
void arrange_channels(int channels, bool bgr, const Binning& binning, Tally& tally) {
  const std::size_t slots = binning.slots();
  const std::uint64_t* const own = tally.reserve_counts(slots * channels);
  std::vector<std::uint64_t> arranged(4 * slots);
  for (std::size_t colour = 0; colour < 3; ++colour) {
    const std::size_t source = channels < 3 ? 0 : bgr ? 2 - colour : colour;
    std::copy_n(own + source * slots, slots, &arranged[colour * slots]);
  }
  if (channels % 2 == 0) {
    std::copy_n(own + (channels - 1) * slots, slots, &arranged[3 * slots]);
    tally.alpha_inputs = 1;
  } else {
    // Beside images that have alpha, this one is opaque.
    arranged[3 * slots + slot_of_opaque(binning)] =
        std::accumulate(own, own + slots, std::uint64_t{0});
  }
  tally.counts = std::move(arranged);
}

Outcome count_array(const Options& options, Binnings& binnings, io::Input& input, bool npy,
                    Worker& worker) {
  Outcome outcome;
  if (!npy) note_doubtful_raw(options, input, outcome);
  io::ArrayReader array(input, options.read, npy);
  const Binning& binning = binnings.of(array.type());
  const FillValues fills(array.type(), options.skip_values);
  Chunks chunks = chunks_of(array, input);
  chunks.compute = [&](Worker& own, Backend& backend, const std::byte* data, std::size_t count) {
    const Values kept = fills.remove_from({data, count}, own.kept);
    if (kept.count > 0) backend.count(binning, 1, kept.data, kept.count);
    return nullptr;
  };
  outcome.tally = run_chunks(worker, chunks);
  return outcome;
}

Outcome count_image(const Options& options, Binnings& binnings, io::Input& input,
                    const io::Format& format, Worker& worker) {
  MemoryBudget::Lease memory(worker.crew.budget);
  const auto reader = io::open_image(format, input, options.read);
  const io::ImageInfo& info = reader->info();
  // A codec cannot start in the middle, so the first part is the whole.
  if (worker.part.index > 0 && !info.random_access) return {};
  memory.resize(info.held_bytes);
  reader->start();
  const ImageValues values(options, info, options.range.has_value());
  const Binning& binning = binnings.of(values.type());

  // A backend takes no more than four channels, all of the same length.
  Tally by_channel;
  std::mutex by_channel_mutex;
  Chunks chunks = chunks_of(*reader, info.frames, false);
  chunks.compute = [&](Worker& own, Backend& backend, const std::byte* data, std::size_t count) {
    const Values all = values.of({data, count}, own, backend);
    if (!values.go_by_channel()) {
      if (all.count > 0) backend.count(binning, values.channels(), all.data, all.count);
      return nullptr;
    }
    const std::scoped_lock lock(by_channel_mutex);
    std::uint64_t* const slots = by_channel.reserve_counts(binning.slots() * values.channels());
    for (int channel = 0; channel < values.channels(); ++channel) {
      const Values one = values.channel_of(all, channel, own);
      cpu::count(binning, 1, one.data, one.count, slots + channel * binning.slots());
    }
    return nullptr;
  };
  Outcome outcome;
  outcome.tally = run_chunks(worker, chunks);
  outcome.tally += by_channel;
  reader->finish();
  outcome.notes = values.notes(info);
  if (values.are_bands()) {
    std::vector<std::uint64_t>& counts = outcome.tally.counts;
    counts.insert(counts.begin(), io::Columns::kFirstBand * binning.slots(), 0);
  } else if (options.channels) {
    arrange_channels(values.channels(), info.bgr, binning, outcome.tally);
  }
  return outcome;
}

JpegTask jpeg_task(const Options& options, Binnings& binnings) {
  return {.request = {options.weights(), options.channels ? 3 : 1},
          .output = [](const Job&, const io::ImageInfo&) { return JpegOutput::none; },
          .finish =
              [&](const Job&, Worker&, const DecodedJpeg& jpeg) {
                const Binning& binning = binnings.of(DType::u8);
                Outcome outcome;
                outcome.tally = tally_of(jpeg.result, binning);
                if (options.channels)
                  arrange_channels(jpeg.info.channels, false, binning, outcome.tally);
                return outcome;
              }};
}

}  // namespace

Totals run_hist(const Context& context) {
  const Options& options = context.options;
  Binnings binnings(options);
  std::optional<HistReport> report;
  if (context.reports()) report.emplace(context);
  Task task;
  task.process = [&](const Job& job, Worker& worker) {
    return with_input(job, [&](io::Input& input) {
      const io::Format& format = io::identify(input, options.read);
      if (format.array && !options.arrays_are_images())
        return count_array(options, binnings, input, &format == &io::kNpy, worker);
      return count_image(options, binnings, input, format, worker);
    });
  };
  if (options.skip_values.empty()) task.jpeg = jpeg_task(options, binnings);
  if (report && options.per_file)
    task.print = [&](const Job& job, const Outcome& outcome) { report->add_file(job, outcome); };
  Totals totals = run_batch(context, task);
  if (report && totals.has_result()) report->finish(totals);
  return totals;
}

}  // namespace grayhound::app
