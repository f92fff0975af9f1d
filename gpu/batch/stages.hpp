#pragma once

#include <array>
#include <tuple>

#include "gpu/batch/resize.hpp"
#include "gpu/jpeg/ac_refinement.hpp"
#include "gpu/jpeg/dc.hpp"
#include "gpu/jpeg/encode.hpp"
#include "gpu/jpeg/first_scans.hpp"
#include "gpu/jpeg/pixels.hpp"
#include "gpu/jpeg/stuffing.hpp"
#include "gpu/lossless/checksums.hpp"
#include "gpu/lossless/find_blocks.hpp"
#include "gpu/lossless/lzw.hpp"
#include "gpu/lossless/matches.hpp"
#include "gpu/lossless/measure_blocks.hpp"
#include "gpu/lossless/png_rows.hpp"
#include "gpu/lossless/tiff_rows.hpp"
#include "gpu/lossless/unshuffle.hpp"
#include "gpu/lossless/write_tokens.hpp"

namespace grayhound::gpu::batch {

/// A stage is a kernel, launched once for a whole batch. It names its Item (Scan, Stream or
/// Picture) and its Shared memory. `parts(item)` is the number of thread blocks for an item, and
/// `run` is one.
///
/// No stage uses FP64, which is slow on most cards, or more than 48 KiB of shared memory. The
/// stages accept only what every decoder accepts, and the CPU gives every verdict on damage.
template <class... Stage>
struct StageList {
  static constexpr std::size_t kCount = sizeof...(Stage);

  /// Calls `visit(stage, its place in the list)`.
  static void for_each(const auto& visit) {
    std::size_t place = 0;
    (visit(Stage{}, place++), ...);
  }
};

using Stages = StageList<
    // JPEG.
    Synchronise, NumberBlocks, DecodeFirstScans, PredictDc, RefineDc, RefineAc, InverseDct,
    // Deflate and LZW.
    FindBlocks, MeasureBlocks, ChainRuns, WriteTokens, CopyMatches, PassWindows, WriteBytes,
    AddChecksums, DecodeLzw,
    // Arrays, PNG and TIFF.
    Unshuffle, Unfilter, FinishPng, UndoPredictor,
    // Pixels.
    MakeGray, MakePlanes, FirstPass, SecondPass,
    // Encoding JPEG.
    EncodePieces, AlignPieces, MeasurePieces, PlacePieces, StuffPieces>;

/// All that the launches of a batch need.
struct Work {
  struct Launch {
    Slice<const std::uint32_t> parts_before;
    std::uint32_t parts;
  };

  Slice<const Scan> scans;
  Slice<const Stream> streams;
  Slice<const Picture> pictures;
  Settings settings;
  std::array<Launch, Stages::kCount> launches;

  template <class Item>
  [[nodiscard]] Slice<const Item> items() const {
    return std::get<Slice<const Item>>(std::tuple(scans, streams, pictures));
  }

  /// Calls `launch(stage, grid, thread blocks)` for each stage that has work, in order.
  void for_each_launch(const auto& launch) const {
    Stages::for_each([&]<class Stage>(Stage stage, std::size_t place) {
      const auto [parts_before, parts] = launches[place];
      using Item = Stage::Item;
      if (parts > 0) launch(stage, Grid<Item>{items<Item>(), parts_before}, parts);
    });
  }
};

}  // namespace grayhound::gpu::batch
