#pragma once

#include "gpu/batch/work.hpp"

// A thread that goes along a row holds a group of its bytes in registers. Neighbouring threads work
// on different rows, so each access should move as many bytes as it can.
namespace grayhound::gpu::batch {

/// Gives the group that begins at any byte of a stream.
GRAYHOUND_SHARED RowGroups::Group group_from(Slice<std::uint8_t> bytes, std::uint32_t first) {
  std::uint32_t words[16];
  GRAYHOUND_UNROLL
  for (std::uint32_t i = 0; i < 4; ++i) {
    const Quad quad = bytes.as<const Quad>()[first / 16 + i];
    GRAYHOUND_UNROLL
    for (std::uint32_t k = 0; k < 4; ++k) words[4 * i + k] = quad.words[k];
  }
  // An index that is not a constant would move the words out of the registers.
  GRAYHOUND_UNROLL
  for (std::uint32_t i = 0; i < 14; ++i) words[i] = (first & 8U) != 0 ? words[i + 2] : words[i];
  GRAYHOUND_UNROLL
  for (std::uint32_t i = 0; i < 13; ++i) words[i] = (first & 4U) != 0 ? words[i + 1] : words[i];
  RowGroups::Group group{};
  GRAYHOUND_UNROLL
  for (std::uint32_t i = 0; i < RowGroups::Group::kWords; ++i)
    group.words[i] = funnel_down(words[i], words[i + 1], first % 4 * 8);
  return group;
}

/// A group, and the eight bytes before it in its row. Those have the indices below zero.
class GroupInRow {
 public:
  /// Gives zeros, after the end of the group before. `x` is the group's number in its row.
  GRAYHOUND_SHARED static GroupInRow after(const RowGroups& rows, std::uint32_t index,
                                           std::uint32_t x) {
    GroupInRow result{};
    if (x == 0) return result;
    const Samples end = rows.groups.as<const Samples>()[index * (RowGroups::Group::kBytes / 8) - 1];
    GRAYHOUND_UNROLL
    for (int i = 0; i < kBefore; ++i) result.bytes_[i] = end.get(i);
    return result;
  }

  GRAYHOUND_SHARED static GroupInRow at(const RowGroups& rows, std::uint32_t index,
                                        std::uint32_t x) {
    GroupInRow result = after(rows, index, x);
    const RowGroups::Group group = rows.groups[index];
    GRAYHOUND_UNROLL
    for (std::uint32_t i = 0; i < RowGroups::Group::kBytes; ++i)
      result.bytes_[kBefore + i] = byte_of(group.words, i);
    return result;
  }

  /// Only the lowest eight bits of the result count.
  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t get(int i) const { return bytes_[kBefore + i]; }
  GRAYHOUND_SHARED void set(int i, std::uint32_t value) { bytes_[kBefore + i] = value; }

  [[nodiscard]] GRAYHOUND_SHARED RowGroups::Group group() const {
    RowGroups::Group group{};
    GRAYHOUND_UNROLL
    for (std::uint32_t i = 0; i < RowGroups::Group::kBytes; ++i)
      group.words[i / 4] |= (bytes_[kBefore + i] & 255U) << i % 4 * 8;
    return group;
  }

 private:
  static constexpr int kBefore = 8;

  std::uint32_t bytes_[kBefore + RowGroups::Group::kBytes];
};

}  // namespace grayhound::gpu::batch
