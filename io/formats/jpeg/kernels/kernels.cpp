#include "io/formats/jpeg/kernels/kernels.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "core/dispatch.hpp"
#include "core/jpeg/dct.hpp"

// Highway compiles the rest of this file once for each SIMD target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "io/formats/jpeg/kernels/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace grayhound::io::jpeg::HWY_NAMESPACE {
namespace {

// These files are compiled for each target too, and so have no guards. Each builds on those above.
// clang-format off
#include "io/formats/jpeg/kernels/unrolled.hpp"
#include "io/formats/jpeg/kernels/lanes.hpp"
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_SSE4
#include "io/formats/jpeg/kernels/vectors.hpp"
#include "io/formats/jpeg/kernels/expansion.hpp"
#include "io/formats/jpeg/kernels/progressive.hpp"
#include "io/formats/jpeg/kernels/transforms.hpp"
#include "io/formats/jpeg/kernels/colours.hpp"
#include "io/formats/jpeg/kernels/encoding.hpp"
// clang-format on

const Kernels* kernels_on_target() {
  static constexpr Kernels kKernels{expand,        decode_dc, decode_ac, inverse_dct, double_width,
                                    double_height, make_rgb,  make_gray, forward_dct, encode};
  return &kKernels;
}
#else
const Kernels* kernels_on_target() { return nullptr; }
#endif

}  // namespace
}  // namespace grayhound::io::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grayhound::io::jpeg {

const Kernels* find_kernels() {
  if (cpu::current_target() == cpu::SimdTarget::baseline) return nullptr;
  return GRAYHOUND_DISPATCH(kernels_on_target)();
}

void tokenise(const TokenTables& tables, const std::uint8_t* data, std::span<Piece> pieces,
              Token* tokens) {
  GRAYHOUND_DISPATCH(tokenise_on_target)(tables, data, pieces, tokens);
}

}  // namespace grayhound::io::jpeg
#endif
