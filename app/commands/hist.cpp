#include <algorithm>
#include <numeric>

#include "app/commands/commands.hpp"
#include "app/commands/counting.hpp"
#include "app/commands/hist_report.hpp"
#include "app/plan/target.hpp"
#include "app/run/chunks.hpp"

namespace grayhound::app {
namespace {

/// From the counts of an image's own channels to those of red, green, blue and alpha.
void arrange_channels(const io::ImageInfo& info, const Binning& binning, Tally& tally) {
  const std::size_t slots = binning.slots();
  const std::uint64_t* const own = tally.reserve_counts(slots * info.channels);
  std::vector<std::uint64_t> arranged(4 * slots);
  for (std::size_t colour = 0; colour < 3; ++colour) {
    const std::size_t source = info.channels < 3 ? 0 : info.bgr ? 2 - colour : colour;
    std::copy_n(own + source * slots, slots, &arranged[colour * slots]);
  }
  if (info.has_alpha()) {
    std::copy_n(own + (info.channels - 1) * slots, slots, &arranged[3 * slots]);
    tally.alpha_inputs = 1;
  } else {
    // Beside images that have alpha, this one is opaque.
    const std::uint32_t opaque = visit_sample_type(
        info.type, [&]<class T>(T) { return slot_of(static_cast<T>(kWhite<T>), binning.rule()); });
    arranged[3 * slots + opaque] = std::accumulate(own, own + slots, std::uint64_t{0});
  }
  tally.counts = std::move(arranged);
}

Outcome count_array(const Options& options, Binnings& binnings, io::Input& input, bool npy,
                    Worker& worker) {
  io::ArrayReader array(input, options.read, npy);
  const Binning& binning = binnings.of(array.type());
  Chunks chunks = chunks_of(array, input);
  chunks.compute = [&](Worker&, Backend& backend, const std::byte* data, std::size_t count) {
    backend.count(binning, 1, data, count);
    return nullptr;
  };
  Outcome outcome;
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
  const Binning& binning = binnings.of(info.type);
  const GraySpec spec = gray_spec_for(options, info, Alpha::drop);
  Chunks chunks = chunks_of(*reader, info.frames, false);
  chunks.compute = [&](Worker&, Backend& backend, const std::byte* data, std::size_t count) {
    const bool as_stored = options.channels || info.channels == 1;
    backend.count(binning, as_stored ? info.channels : 1,
                  as_stored ? data : backend.gray(spec, data, count), count);
    return nullptr;
  };
  Outcome outcome;
  outcome.tally = run_chunks(worker, chunks);
  reader->finish();
  if (options.channels) arrange_channels(info, binning, outcome.tally);
  for (const std::string& note : {info.loss, unread_pages(info)}) {
    if (!note.empty()) outcome.notes.push_back(note);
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
                if (options.channels) arrange_channels(jpeg.info, binning, outcome.tally);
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
  task.jpeg = jpeg_task(options, binnings);
  if (report && options.per_file)
    task.print = [&](const Job& job, const Outcome& outcome) { report->add_file(job, outcome); };
  Totals totals = run_batch(context, task);
  if (report && totals.has_result()) report->finish(totals);
  return totals;
}

}  // namespace grayhound::app
