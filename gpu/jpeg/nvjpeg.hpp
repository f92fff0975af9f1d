#pragma once

#include <nvjpeg.h>

#include <memory>
#include <type_traits>

// nvJPEG, loaded on first use so that the program neither needs it nor waits for it.
namespace grayhound::gpu {

// clang-format off
#define GRAYHOUND_NVJPEG_FUNCTIONS(F)                                                      \
  F(CreateEx) F(Destroy) F(JpegStateCreate) F(JpegStateDestroy) F(JpegStreamCreate)        \
  F(JpegStreamDestroy) F(JpegStreamParseHeader) F(DecodeBatchedSupported)                  \
  F(DecodeBatchedInitialize) F(DecodeBatched) F(EncoderStateCreate) F(EncoderStateDestroy) \
  F(EncoderParamsCreate) F(EncoderParamsDestroy) F(EncoderParamsSetQuality)                \
  F(EncoderParamsSetSamplingFactors) F(EncodeYUV) F(EncodeRetrieveBitstream)
// clang-format on

struct Nvjpeg {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name.
#define GRAYHOUND_DECLARE(name) decltype(&nvjpeg##name) name;
  GRAYHOUND_NVJPEG_FUNCTIONS(GRAYHOUND_DECLARE)
#undef GRAYHOUND_DECLARE
};

/// Throws NoJpegEngine if the library does not load.
const Nvjpeg& nvjpeg();

/// Throws DeviceError unless `status` is success.
void check(nvjpegStatus_t status, const char* action);

template <class Pointer>
using NvjpegHandle = std::unique_ptr<std::remove_pointer_t<Pointer>, nvjpegStatus_t (*)(Pointer)>;

/// Calls a function that makes a handle from the library's, and owns the result.
template <class Pointer, class... More>
NvjpegHandle<Pointer> make_handle(nvjpegStatus_t (*create)(nvjpegHandle_t, Pointer*, More...),
                                  nvjpegStatus_t (*destroy)(Pointer), nvjpegHandle_t library,
                                  More... more) {
  Pointer made = nullptr;
  check(create(library, &made, more...), "set up nvJPEG");
  return {made, destroy};
}

}  // namespace grayhound::gpu
