#include "app/commands/counting.hpp"

#include <fmt/core.h>

namespace grayhound::app {

const Binning& Binnings::of(DType type) {
  const std::scoped_lock lock(mutex_);
  std::optional<Binning>& binning = by_type_.at(static_cast<std::size_t>(type));
  if (binning) return *binning;
  std::optional<Range> range = options_.range;
  if (range) {
    // An element that was stored as 0.7 then lies within a range that begins at 0.7.
    const Range rounded{round_to_precision(type, range->low),
                        round_to_precision(type, range->high)};
    if (rounded.low < rounded.high) range = rounded;
  }
  return binning.emplace(type, options_.bins, range);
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
  std::array<std::uint64_t, kOutsideSlots> outside{};
  for (const io::Series& series :
       io::view_histogram(tally.counts, context.options.bins, columns_of(context.options, tally))) {
    for (std::size_t i = 0; i < outside.size(); ++i) outside[i] += series.outside[i];
  }
  if (outside == decltype(outside){}) return;
  context.console.say(Console::Level::note,
                      fmt::format("in no bin: {} below the range, {} above it, {} NaN",
                                  outside[kBelow], outside[kAbove], outside[kNan]));
}

io::Columns columns_of(const Options& options, const Tally& tally) {
  if (!options.channels) return {};
  const std::size_t slots = options.bins + kOutsideSlots;
  const std::size_t series = std::max(tally.counts.size() / slots, io::Columns::kFirstBand);
  const std::size_t bands = series - io::Columns::kFirstBand;
  const auto is_zero = [](std::uint64_t count) { return count == 0; };
  if (bands > 0 && std::ranges::all_of(std::span(tally.counts).first(3 * slots), is_zero))
    return {0, bands};
  return {tally.alpha_inputs > 0 ? 4U : 3U, bands};
}

void note_doubtful_raw(const Options& options, io::Input& input, Outcome& outcome) {
  const auto foreign = io::doubt_raw(input, options.read);
  if (!foreign || foreign->is_text()) return;
  outcome.notes.push_back(
      fmt::format("its own bytes are read as raw data, but {}, or give --raw", foreign->advice()));
}

}  // namespace grayhound::app
