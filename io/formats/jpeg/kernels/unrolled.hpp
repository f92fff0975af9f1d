// Loops whose indices are constants.

/// Calls `use` with a constant for each number below `Count`, so that arrays stay in registers.
template <int Count, int Index = 0>
HWY_INLINE void unrolled(const auto& use) {
  if constexpr (Index < Count) {
    use(std::integral_constant<int, Index>{});
    unrolled<Count, Index + 1>(use);
  }
}

// This marks the lambdas of the kernels, which must be inlined and compiled for the target.
#undef GRAYHOUND_INLINED
#define GRAYHOUND_INLINED __attribute__((always_inline)) HWY_ATTR
