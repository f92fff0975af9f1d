#include "app/commands/counting.hpp"

#include <fmt/core.h>

#include "io/report/histogram.hpp"

namespace grayhound::app {

const Binning& Binnings::of(DType type) {
  const std::scoped_lock lock(mutex_);
  std::optional<Binning>& binning = by_type_.at(static_cast<std::size_t>(type));
  return binning ? *binning : binning.emplace(type, options_.bins, options_.range);
}

Tally tally_of(const JpegResult& result, const Binning& binning) {
  const std::size_t channels = result.counts.size() / 256;
  Tally tally;
  std::uint64_t* const slots = tally.reserve_counts(binning.slots() * channels);
  for (std::size_t channel = 0; channel < channels; ++channel) {
    std::array<std::uint64_t, 256> wide{};
    std::copy_n(&result.counts[channel * 256], 256, wide.begin());
    binning.add_byte_counts(wide.data(), slots + channel * binning.slots());
  }
  return tally;
}

void note_uncounted(const Context& context, const Tally& tally) {
  const int channels = !context.options.channels ? 1 : tally.alpha_inputs > 0 ? 4 : 3;
  std::array<std::uint64_t, kOutsideSlots> outside{};
  for (const io::Series& series :
       io::view_histogram(tally.counts, context.options.bins, channels)) {
    for (std::size_t i = 0; i < outside.size(); ++i) outside[i] += series.outside[i];
  }
  if (outside == decltype(outside){}) return;
  context.console.say(Console::Level::note,
                      fmt::format("in no bin: {} below the range, {} above it, {} NaN",
                                  outside[kBelow], outside[kAbove], outside[kNan]));
}

std::string unread_pages(const io::ImageInfo& info) {
  return info.pages > 1 ? "it has several pages or frames, and only the first is used" : "";
}

}  // namespace grayhound::app
