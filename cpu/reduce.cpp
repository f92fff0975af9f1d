#include <algorithm>

#include "core/buffer.hpp"
#include "cpu/kernels.hpp"

namespace grayhound::cpu {
namespace {

// What one kernel leaves of a piece of this size, the next finds in the core's cache.
constexpr std::size_t kPieceBytes = std::size_t{256} << 10U;

void add_channel_moments(const SumSpec& spec, int channels, const void* data, std::size_t pixels,
                         Moments* totals) {
  if (channels == 1) return add_moments(spec, data, pixels, *totals);
  Buffer plane;
  for (int channel = 0; channel < channels; ++channel) {
    gather(spec.type, data, pixels, channels, channel, plane.reserve(pixels * size_of(spec.type)));
    add_moments(spec, plane.data(), pixels, totals[channel]);
  }
}

/// `first` is the place of the first channel's slots.
void list_slots(const Binning& binning, int channels, const void* data, std::size_t pixels,
                std::size_t first, std::vector<SlotCount>& listed) {
  visit_dtype(binning.type(), [&, rule = binning.rule()]<class T>(T) {
    const T* next = static_cast<const T*>(data);
    for (std::size_t i = 0; i < pixels; ++i) {
      for (int channel = 0; channel < channels; ++channel) {
        const std::size_t slot = first + channel * binning.slots() + slot_of(*next++, rule);
        listed.push_back({static_cast<std::uint32_t>(slot), 1});
      }
    }
  });
}

}  // namespace

void reduce(const Reduction& reduction, const void* data, std::size_t pixels,
            std::optional<int> channel, Tally& total) {
  using Sums = Reduction::Sums;
  const SumSpec& spec = reduction.spec;
  const int channels = channel ? 1 : reduction.channels;
  const std::size_t first = channel.value_or(0);
  std::uint64_t* const counts = reduction.lists
                                    ? nullptr
                                    : total.reserve_counts(reduction.slots() * reduction.channels) +
                                          first * reduction.slots();
  Moments* const moments =
      reduction.sums == Sums::moments ? total.reserve_moments(reduction.channels) + first : nullptr;
  std::optional<DigitRule> digits = reduction.digits;
  if (digits) digits->prefixes += first * digits->prefix_count;

  const std::size_t pixel_bytes = channel ? size_of(spec.type) : reduction.pixel_bytes();
  const bool reads_twice = reduction.gray || moments != nullptr;
  const std::size_t piece = reads_twice ? divide_up(kPieceBytes, pixel_bytes) : pixels;
  Buffer gray_values;
  for (std::size_t done = 0; done < pixels; done += piece) {
    const std::size_t size = std::min(piece, pixels - done);
    const void* values = static_cast<const std::byte*>(data) + done * pixel_bytes;
    if (reduction.gray) {
      gray(*reduction.gray, values, gray_values.reserve(size * size_of(spec.type)), size);
      values = gray_values.data();
    }
    if (moments != nullptr) add_channel_moments(spec, channels, values, size, moments);
    if (reduction.sums == Sums::sum) sum(spec, values, size, total.sum);
    if (reduction.lists) {
      list_slots(*reduction.binning, channels, values, size, first * reduction.slots(),
                 total.listed);
      total.listed_slots = reduction.slots() * reduction.channels;
    } else if (reduction.binning != nullptr) {
      count(*reduction.binning, channels, values, size, counts);
    }
    if (digits) count_digits(spec.type, *digits, channels, values, size, counts);
  }
}

}  // namespace grayhound::cpu
