#pragma once

#include <type_traits>

#include "core/accumulator.hpp"
#include "gpu/gate.cuh"
#include "gpu/scan.cuh"

namespace grayhound::gpu {

/// A block's share of an exact sum, in shared memory. Numbers are cut into 16-bit digits, which
/// native 32-bit atomics add at the same speed whatever their exponents are.
///
/// Row r has the weight of bit FirstBit + r * RowBits of the result's limbs. A group is the rows of
/// 32 bits. Each lane has its own column, and so its own bank.
template <class Counter, int FirstBit, int RowBits, int Groups, int Columns>
class DigitTable {
 public:
  /// Signed digits lie in [-2^15, 2^15], and unsigned ones below 2^16.
  static constexpr int kMostAddsPerThread = (1 << 16) / (kScanThreads / Columns) - 1;

  /// The block must synchronise before it goes on.
  __device__ void clear() {
    for (int i = threadIdx.x; i < Groups * kGroupCells / 4; i += kScanThreads)
      reinterpret_cast<uint4*>(cells_)[i] = uint4{};
  }

  /// Adds the digit at `place` of a number whose lowest digit lies in `row`.
  __device__ void add_digit(unsigned row, int place, Counter digit) {
    atomicAdd(cells_ + threadIdx.x % Columns + (row + place * (16 / RowBits)) * Columns, digit);
  }

  /// Adds value * sign, for a magnitude below 2^63 - 2^48 and a sign of 1 or -1.
  __device__ void add(unsigned row, std::int64_t value, int sign = 1)
    requires std::is_signed_v<Counter>
  {
    // This carries from each digit that will be read as negative.
    constexpr std::int64_t kHalves = 0x8000'8000'8000;
    const auto words = bits_as<Array<int, 2>>((value + kHalves) ^ kHalves);
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      // A dot product picks a half of the word and multiplies it in one instruction.
      add_digit(row, 2 * i, __dp2a_lo(words.at[i], sign & 0xff, 0));
      add_digit(row, 2 * i + 1, __dp2a_lo(words.at[i], sign << 8, 0));
    }
  }

  template <class Unsigned>
  __device__ void add(unsigned row, Unsigned value)
    requires std::is_unsigned_v<Counter>
  {
#pragma unroll
    for (int i = 0; i < int{sizeof value} / 2; ++i)
      add_digit(row, i, static_cast<std::uint16_t>(value >> 16 * i));
  }

  /// The block must synchronise before and after.
  __device__ void add_up_groups() {
    for (int group = threadIdx.x / 32; group < Groups; group += kScanThreads / 32) {
      long long total = 0;
#pragma unroll
      for (int first = 0; first < kGroupCells; first += 32) {
        const int cell = first + threadIdx.x % 32;
        total += cells_[group * kGroupCells + cell] * (1LL << cell / Columns * RowBits);
      }
#pragma unroll
      for (int step = 16; step > 0; step /= 2) total += __shfl_xor_sync(~0U, total, step);
      if (threadIdx.x % 32 == 0) totals_[group] = total;
    }
  }

  /// Changes no limb by more than 2^33, which leaves them room for 2^30 blocks.
  __device__ void merge(std::int64_t* limbs) const {
    const int limb = threadIdx.x;
    if (limb >= Groups + 2) return;
    const auto pieces = [&](int group) {
      return split_at_bit(group >= 0 && group < Groups ? totals_[group] : 0, FirstBit);
    };
    const Word change = pieces(limb).low + pieces(limb - 1).middle + pieces(limb - 2).high;
    if (change != 0) atomicAdd(reinterpret_cast<Word*>(limbs) + FirstBit / 32 + limb, change);
  }

 private:
  static constexpr int kGroupCells = 32 / RowBits * Columns;

  alignas(16) Counter cells_[Groups * kGroupCells];
  long long totals_[Groups];
};

}  // namespace grayhound::gpu
