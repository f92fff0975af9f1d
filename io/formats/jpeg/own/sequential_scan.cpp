#include "io/formats/jpeg/own/sequential_scan.hpp"

#include <algorithm>
#include <utility>

#include "core/jpeg/dct.hpp"

namespace grayhound::io::jpeg {

/// Gives the first MCU after the segment that holds `mcu`.
std::uint32_t SequentialScan::segment_end(std::uint32_t mcu) const {
  return std::min((mcu / scan_.restart_interval + 1) * scan_.restart_interval, scan_.mcu_count);
}

/// Calls `use(done, end)` until it has used the MCUs' tokens. It must do as Kernels::expand does.
bool SequentialScan::use_tokens(std::uint32_t first, std::uint32_t mcus, const auto& use) {
  for (std::uint32_t mcu = first, done = 0; mcu < first + mcus;) {
    const std::uint32_t last = segment_end(mcu);
    mcu = std::min(last, first + mcus);
    const std::uint32_t end = coefficients_in(mcu - first);
    while (done < end) {
      if (tokens_.empty()) tokens_ = stream_.take();
      if (tokens_.empty()) return false;
      done = use(done, end);
    }
    if (done != end || (mcu == last && !stream_.end_segment(std::exchange(tokens_, {}).size())))
      return false;
  }
  return true;
}

/// Turns DC differences into coefficients. Returns false for values that no picture has.
bool SequentialScan::predict(std::uint32_t first, std::uint32_t mcus, std::int16_t* blocks) {
  const std::size_t step = coefficients_in(1);
  std::uint32_t all_bits = 0;
  for (int place = 0, count = 0; place < scan_.mcu_size; place += count) {
    const int slot = scan_.mcu[place].slot;
    count =
        static_cast<int>(std::count_if(scan_.mcu, scan_.mcu + scan_.mcu_size,
                                       [&](const McuBlock& block) { return block.slot == slot; }));
    int prediction = predictions_[slot];
    std::uint32_t last = segment_end(first);
    for (std::uint32_t mcu = 0; mcu < mcus;) {
      for (int i = place; i < place + count; ++i) {
        std::int16_t& dc = blocks[mcu * step + i * kBlockSize];
        prediction += dc;
        dc = static_cast<std::int16_t>(prediction);
        all_bits |= magnitude(prediction);
      }
      if (first + ++mcu < last) continue;
      prediction = 0;
      last += scan_.restart_interval;
    }
    predictions_[slot] = prediction;
  }
  return all_bits <= kLargestCoefficient;
}

bool SequentialScan::read(std::uint32_t first, std::uint32_t mcus, std::int16_t* blocks) {
  std::fill_n(blocks, coefficients_in(mcus), 0);
  const auto expand = [&](std::uint32_t done, std::uint32_t end) {
    return kernels_.expand(stream_.patterns(), tokens_, blocks, done, end);
  };
  return use_tokens(first, mcus, expand) && predict(first, mcus, blocks);
}

bool SequentialScan::read_shared(std::uint32_t first, std::uint32_t mcus, std::int16_t* blocks,
                                 std::vector<Token>& tokens, const std::atomic<bool>& is_stopped) {
  const Pattern* const patterns = stream_.patterns();
  const auto copy = [&](std::uint32_t done, std::uint32_t end) {
    auto token = tokens_.begin();
    for (; token != tokens_.end() && done < end; ++token)
      done = token->pattern_in(patterns).after(done);
    tokens.insert(tokens.end(), tokens_.begin(), token);
    tokens_ = {token, tokens_.end()};
    return done;
  };
  tokens.clear();
  std::fill_n(blocks, coefficients_in(mcus), 0);
  if (!copying_.wait_for(first, is_stopped) || !use_tokens(first, mcus, copy)) return false;
  copying_.pass_to(first + mcus);

  std::span<const Token> own = tokens;
  kernels_.expand(patterns, own, blocks, 0, coefficients_in(mcus));
  if (!predicting_.wait_for(first, is_stopped) || !predict(first, mcus, blocks)) return false;
  predicting_.pass_to(first + mcus);
  return true;
}

}  // namespace grayhound::io::jpeg
