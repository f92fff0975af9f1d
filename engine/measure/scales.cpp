#include "engine/measure/scales.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace grayhound::engine {
namespace {

std::string words_for_depth(int bit) {
  if (bit == 0) return "floats";
  return bit == 1 ? "1 bit" : fmt::format("{} bits", bit == 63 ? 64 : bit);
}

}  // namespace

bool has_one_depth(const Origin& origin) { return std::popcount(origin.depths) <= 1; }

bool has_narrow_integers(const Origin& origin) {
  return origin.has(DType::u8) || origin.has(DType::i8) || origin.has(DType::u16) ||
         origin.has(DType::i16);
}

bool fits_default_range(const Tally& tally) {
  for (const DType type : {DType::u32, DType::i32, DType::u64, DType::i64}) {
    if (tally.origin.has(type)) return false;
  }
  return !tally.origin.has_floats() || std::ranges::all_of(tally.moments, [](const Moments& own) {
    return own.least >= 0 && own.greatest <= 1;
  });
}

bool mixes_scales(const Request& request, const Origin& origin) {
  if (request.command == Command::stats && origin.has_arrays && origin.depths != 0) return true;
  // The default bins of every depth divide the way from black to white alike.
  return !request.has_default_range() && !has_one_depth(origin);
}

void ScaleCheck::see(const std::string& name, const Origin& origin) {
  if (origin.has_arrays && first_array_.empty()) first_array_ = name;
  for (std::uint64_t bits = origin.depths; bits != 0; bits &= bits - 1)
    first_of_depth_.try_emplace(std::countr_zero(bits), name);
}

std::string ScaleCheck::objection(const Origin& total) const {
  // Only the process that reports has seen the inputs, and only that one shows the error.
  if (first_of_depth_.empty()) return "there is no total, because the inputs have unlike scales";
  const auto& [first_depth, first] = *first_of_depth_.begin();
  const auto& [last_depth, last] = *first_of_depth_.rbegin();
  if (has_one_depth(total)) {
    return fmt::format(
        "there is no total, because {} is an image and {} is an array; --per-file gives each input "
        "its own result",
        first, first_array_);
  }
  if (last_depth == kUnlevelledBit) {
    return fmt::format(
        "there is no total, because {} runs from black to white and {} has values with no white; "
        "--per-file gives each input its own result",
        first, last);
  }
  return fmt::format(
      "there is no total, because {} has {} and {} has {}; --depth brings the images to one scale, "
      "and --per-file gives each its own result",
      first, words_for_depth(first_depth), last == first ? "another of its pages" : last,
      words_for_depth(last_depth));
}

}  // namespace grayhound::engine
