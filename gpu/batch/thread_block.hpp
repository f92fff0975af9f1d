#pragma once

#include <cstdint>
#include <cstdlib>

#include "core/portable.hpp"

// What the kernels of the codecs are written in. It compiles for the host too, where a loop stands
// in for the threads, so that tests without a GPU run the same code under the sanitizers.

namespace grayhound::gpu::batch {

/// An array in device memory. On the host, an index past its end stops the program.
template <class T>
struct Slice {
  T* data;
  std::uint32_t size;

  GRAYHOUND_SHARED T& operator[](std::uint32_t index) const {
#ifdef __CUDA_ARCH__
    // Otherwise each access would have to allow for shared memory too.
    __builtin_assume(__isGlobal(data));
#else
    if (index >= size) std::abort();
#endif
    return data[index];
  }

  [[nodiscard]] GRAYHOUND_SHARED Slice part(std::uint32_t first, std::uint32_t count) const {
#ifndef __CUDA_ARCH__
    if (first > size || count > size - first) std::abort();
#endif
    return {data + first, count};
  }

  /// The same memory as elements of another type, for which it must be aligned.
  template <class Other>
  [[nodiscard]] GRAYHOUND_SHARED Slice<Other> as() const {
    return {reinterpret_cast<Other*>(data),
            static_cast<std::uint32_t>(std::uint64_t{size} * sizeof(T) / sizeof(Other))};
  }
};

template <class T>
GRAYHOUND_SHARED T least(T a, T b) {
  return a < b ? a : b;
}

template <class T>
GRAYHOUND_SHARED T greatest(T a, T b) {
  return a < b ? b : a;
}

/// Returns the value before.
GRAYHOUND_SHARED std::uint32_t atomic_add(std::uint32_t& to, std::uint32_t value) {
#ifdef __CUDA_ARCH__
  return atomicAdd(&to, value);
#else
  return (to += value) - value;
#endif
}

GRAYHOUND_SHARED void atomic_or(std::uint32_t& to, std::uint32_t value) {
#ifdef __CUDA_ARCH__
  atomicOr(&to, value);
#else
  to |= value;
#endif
}

GRAYHOUND_SHARED void atomic_or(std::uint64_t& to, std::uint64_t value) {
#ifdef __CUDA_ARCH__
  atomicOr(reinterpret_cast<unsigned long long*>(&to), value);
#else
  to |= value;
#endif
}

GRAYHOUND_SHARED void atomic_xor(std::uint32_t& to, std::uint32_t value) {
#ifdef __CUDA_ARCH__
  atomicXor(&to, value);
#else
  to ^= value;
#endif
}

GRAYHOUND_SHARED void atomic_min(std::uint32_t& to, std::uint32_t value) {
#ifdef __CUDA_ARCH__
  atomicMin(&to, value);
#else
  to = least(to, value);
#endif
}

/// The 32 bits that begin `shift` bits into `high`, modulo 32, and go on in `low`.
GRAYHOUND_SHARED std::uint32_t funnel(std::uint32_t high, std::uint32_t low, std::uint32_t shift) {
#ifdef __CUDA_ARCH__
  return __funnelshift_l(low, high, shift);
#else
  return static_cast<std::uint32_t>((std::uint64_t{high} << 32U | low) << shift % 32 >> 32U);
#endif
}

/// The same for bits that are counted from the lowest.
GRAYHOUND_SHARED std::uint32_t funnel_down(std::uint32_t low, std::uint32_t high,
                                           std::uint32_t shift) {
#ifdef __CUDA_ARCH__
  return __funnelshift_r(low, high, shift);
#else
  return static_cast<std::uint32_t>((std::uint64_t{high} << 32U | low) >> shift % 32);
#endif
}

/// `count` is less than 32.
GRAYHOUND_SHARED std::uint32_t low_bits(std::uint32_t word, std::uint32_t count) {
  return word & ~(~0U << count);
}

GRAYHOUND_SHARED std::uint32_t byte_of(const std::uint32_t* words, std::uint32_t i) {
  return words[i / 4] >> i % 4 * 8 & 255U;
}

/// A kernel's threads. Its code is a sequence of phases, each of which ends in a barrier. The code
/// between phases must be the same for all threads, and may only read.
template <std::uint32_t Threads>
struct ThreadBlock {
  static constexpr std::uint32_t kThreads = Threads;

  /// Runs `phase(thread)` on every thread, and returns whether any returned true.
  template <class Phase>
  GRAYHOUND_SHARED static bool any_thread(const Phase& phase) {
#ifdef __CUDA_ARCH__
    return __syncthreads_or(phase(threadIdx.x)) != 0;
#else
    // Backwards, so that a phase fails here too if it needs the result of an earlier thread.
    bool any = false;
    for (std::uint32_t thread = kThreads; thread-- > 0;) any = phase(thread) || any;
    return any;
#endif
  }

  template <class Phase>
  GRAYHOUND_SHARED static void each_thread(const Phase& phase) {
    any_thread([&](std::uint32_t thread) {
      phase(thread);
      return false;
    });
  }

  /// One phase, in which the threads take turns at the indices below `count`.
  template <class Step>
  GRAYHOUND_SHARED static void for_each(std::uint32_t count, const Step& step) {
    each_thread([&](std::uint32_t thread) {
      for (std::uint32_t i = thread; i < count; i += kThreads) step(i);
    });
  }

  /// Reads a word of shared memory that the very next phase may change.
  GRAYHOUND_SHARED static std::uint32_t read_together(const std::uint32_t& cell) {
    const std::uint32_t value = cell;
    each_thread([](std::uint32_t) {});
    return value;
  }

  /// Returns the least `term(i)` for any i below `count`, or else the greatest number. `cell` is in
  /// shared memory.
  template <class Term>
  GRAYHOUND_SHARED static std::uint32_t least_of(std::uint32_t& cell, std::uint32_t count,
                                                 const Term& term) {
    for_each(1, [&](std::uint32_t) { cell = ~0U; });
    each_thread([&](std::uint32_t thread) {
      std::uint32_t own = ~0U;
      for (std::uint32_t i = thread; i < count; i += kThreads) own = least(own, term(i));
      if (own != ~0U) atomic_min(cell, own);
    });
    return read_together(cell);
  }

  /// A bit from each thread. It belongs in shared memory.
  class Votes {
   public:
    /// One phase, in which each thread gives its bit.
    template <class Phase>
    GRAYHOUND_SHARED void take(const Phase& phase) {
      each_thread([&](std::uint32_t thread) {
#ifdef __CUDA_ARCH__
        const std::uint32_t word = __ballot_sync(~0U, phase(thread));
        if (thread % 32 == 0) words_[thread / 32] = word;
#else
        const std::uint32_t bit = 1U << thread % 32;
        words_[thread / 32] = (words_[thread / 32] & ~bit) | (phase(thread) ? bit : 0);
#endif
      });
    }

    /// Gives the nearest earlier thread whose bit is set. There must be one.
    [[nodiscard]] GRAYHOUND_SHARED std::uint32_t last_before(std::uint32_t thread) const {
      std::uint32_t index = thread / 32, word = low_bits(words_[index], thread % 32);
      while (word == 0) word = words_[--index];
      return 32 * index + bit_width(word) - 1;
    }

   private:
    std::uint32_t words_[kThreads / 32];
  };

  /// Sums of any number of terms, modulo 2^32. It belongs in shared memory.
  class PrefixSum {
   public:
    /// Returns the sum of `term(i)` for all i below `count`.
    template <class Term>
    GRAYHOUND_SHARED std::uint32_t add_up(std::uint32_t count, const Term& term) {
      each_thread([&](std::uint32_t thread) {
        std::uint32_t sum = 0;
        const std::uint32_t end = first_of(thread + 1, count);
        for (std::uint32_t i = first_of(thread, count); i < end; ++i) sum += term(i);
        before_thread_[thread] = sum;
      });
      for_each(kRows, [&](std::uint32_t row) {
        before_row_[row] = exclusive_sum(before_thread_ + row * kRowSize, kRowSize);
      });
      for_each(1, [&](std::uint32_t) { total_ = exclusive_sum(before_row_, kRows); });
      return total_;
    }

    /// After add_up(), calls `visit(i, sum of the terms before i)`, which returns term i again.
    template <class Visit>
    GRAYHOUND_SHARED void visit(std::uint32_t count, const Visit& visit) const {
      each_thread([&](std::uint32_t thread) {
        std::uint32_t sum = before_row_[thread / kRowSize] + before_thread_[thread];
        const std::uint32_t end = first_of(thread + 1, count);
        for (std::uint32_t i = first_of(thread, count); i < end; ++i) sum += visit(i, sum);
      });
    }

   private:
    static constexpr std::uint32_t kRowSize = 16;
    static constexpr std::uint32_t kRows = kThreads / kRowSize;

    GRAYHOUND_SHARED static std::uint32_t first_of(std::uint32_t thread, std::uint32_t count) {
      return least(thread * divide_up(count, kThreads), count);
    }

    GRAYHOUND_SHARED static std::uint32_t exclusive_sum(std::uint32_t* terms, std::uint32_t count) {
      std::uint32_t sum = 0;
      for (std::uint32_t i = 0; i < count; ++i) {
        const std::uint32_t term = terms[i];
        terms[i] = sum;
        sum += term;
      }
      return sum;
    }

    std::uint32_t before_thread_[kThreads];
    std::uint32_t before_row_[kRows];
    std::uint32_t total_;
  };
};

}  // namespace grayhound::gpu::batch
