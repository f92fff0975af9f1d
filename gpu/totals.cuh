// Adds one thread's sums to a total in device memory, which is an Accumulator or a DeviceMoments.
#pragma once

#include "core/running_sums.hpp"
#include "gpu/gate.cuh"
#include "gpu/kernels.hpp"

namespace grayhound::gpu {

__host__ __device__ inline Accumulator& sum_of(Accumulator& total) { return total; }
__host__ __device__ inline Accumulator& sum_of(DeviceMoments& total) { return total.sum; }

__device__ inline void add_atomically(std::int64_t& to, std::int64_t change) {
  if (change != 0) atomicAdd(reinterpret_cast<Word*>(&to), static_cast<Word>(change));
}

/// A table's keys are those of the stored integers, which are less than their Addends' by this.
inline std::uint64_t key_offset_of(DType type) {
  return visit_dtype(
      type, []<class T>(T) -> std::uint64_t { return key_of(Addend<T>{}) - key_of(Widened<T>{}); });
}

template <class Value, bool Squares, class Total>
__device__ void add_to_total(const RunningSums<Value, Squares>& sums, Spill<Value, Squares>& spill,
                             std::int64_t elements, std::uint64_t key_offset, Total& total) {
  Accumulator& sum = sum_of(total);
  if (spill.used) {
    spill.add(sums.window);
    // Carried limbs leave room in the table's for every warp.
    spill.carry();
#pragma unroll 1
    for (int i = 0; i < spill.kLimbs; ++i)
      add_atomically(sum.limbs[spill.kFirstLimb + i], spill.limbs.sum[i]);
    if constexpr (Squares) {
#pragma unroll 1
      for (int i = 0; i < 2 * spill.kLimbs; ++i)
        add_atomically(total.squares.limbs[2 * spill.kFirstLimb + i], spill.limbs.squares[i]);
    }
  } else {
    const auto limbs = sums.window.limbs();
    const int position = sums.window.unit + Accumulator::kUnitBit;
    add_shifted(limbs.sum, position,
                [&](int i, std::int64_t piece) { add_atomically(sum.limbs[i], piece); });
    if constexpr (Squares) {
      add_shifted(limbs.squares, 2 * position, [&](int i, std::int64_t piece) {
        add_atomically(total.squares.limbs[i], piece);
      });
    }
  }
  const Survey<Value>& survey = sums.survey;
  add_atomically(sum.count, elements);
  add_atomically(sum.nans, survey.nans);
  add_atomically(sum.positive_infinities, survey.positive_infinities);
  add_atomically(sum.negative_infinities, survey.negative_infinities);
  if constexpr (Squares) {
    if (survey.least > survey.greatest) return;
    auto* const extremes = reinterpret_cast<Word*>(total.extremes);
    atomicMax(extremes, ~Word{survey.least - key_offset});
    atomicMax(extremes + 1, Word{survey.greatest - key_offset});
  }
}

}  // namespace grayhound::gpu
