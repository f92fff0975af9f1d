#pragma once

#include <array>
#include <type_traits>

#include "gpu/jpeg/ac_refinement.hpp"
#include "gpu/jpeg/dc.hpp"
#include "gpu/jpeg/encode.hpp"
#include "gpu/jpeg/first_scans.hpp"
#include "gpu/jpeg/pixels.hpp"
#include "gpu/jpeg/resize.hpp"
#include "gpu/jpeg/stuffing.hpp"

namespace grayhound::gpu::jpeg {

/// A stage is a kernel, launched once for a whole batch. It names its Item (Scan or Picture) and
/// its Shared memory. `parts(item)` is the number of thread blocks for an item, and `run` is one.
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
    // Entropy decoding.
    Synchronise, NumberBlocks, DecodeFirstScans, PredictDc, RefineDc, RefineAc,
    // Pixels.
    InverseDct, MakeGray, MakePlanes, FirstPass, SecondPass,
    // Encoding.
    EncodePieces, AlignPieces, MeasurePieces, PlacePieces, StuffPieces>;

/// All that the launches of a batch need.
struct Work {
  struct Launch {
    Slice<const std::uint32_t> parts_before;
    std::uint32_t parts;
  };

  Slice<const Scan> scans;
  Slice<const Picture> pictures;
  Settings settings;
  std::array<Launch, Stages::kCount> launches;

  /// Calls `launch(stage, grid, thread blocks)` for each stage that has work, in order.
  void for_each_launch(const auto& launch) const {
    Stages::for_each([&]<class Stage>(Stage stage, std::size_t place) {
      const auto [parts_before, parts] = launches[place];
      if (parts == 0) return;
      if constexpr (std::is_same_v<typename Stage::Item, Scan>) {
        launch(stage, Grid<Scan>{scans, parts_before}, parts);
      } else {
        launch(stage, Grid<Picture>{pictures, parts_before}, parts);
      }
    });
  }
};

}  // namespace grayhound::gpu::jpeg
