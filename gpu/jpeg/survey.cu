#include "gpu/jpeg/scan_check.hpp"
#include "gpu/launch.cuh"

namespace grayhound::gpu {
namespace {

// A thread's time is all latency, so small blocks that spread over the multiprocessors do best.
constexpr int kThreads = 64;

__global__ void __launch_bounds__(kThreads)
    survey(const SurveyedFile* files, const std::uint8_t* __restrict__ bytes,
           const ScanPiece* pieces, PieceReport* reports) {
  __shared__ ScanCodes codes;
  const SurveyedFile& file = files[blockIdx.y];
  for (unsigned i = threadIdx.x; i < sizeof codes / sizeof(int); i += kThreads) {
    reinterpret_cast<int*>(&codes)[i] = reinterpret_cast<const int*>(&file.codes)[i];
  }
  __syncthreads();
  const std::size_t own = std::size_t{blockIdx.x} * kThreads + threadIdx.x;
  if (own >= file.pieces) return;
  reports[file.first_piece + own] =
      survey_piece(codes, bytes + file.offset, pieces + file.first_piece + own);
}

}  // namespace

void launch_survey(const SurveyedFile* files, unsigned count, std::size_t most_pieces,
                   const std::uint8_t* bytes, const ScanPiece* pieces, PieceReport* reports,
                   cudaStream_t stream) {
  const dim3 blocks(static_cast<unsigned>(divide_up<std::size_t>(most_pieces, kThreads)), count);
  launch(survey, blocks, kThreads, stream, files, bytes, pieces, reports);
}

}  // namespace grayhound::gpu
