#pragma once

#include "gpu/jpeg/encode.hpp"

// Joins a picture's pieces into the bytes of its scan, with a zero stuffed after each 0xff.
namespace grayhound::gpu::batch {

/// For the stages that go over a picture's pieces in one thread block.
struct WholeScanStage : ThreadBlock<256> {
  using Item = Picture;
  using Shared = PrefixSum;

  static std::uint32_t parts(const Picture& picture) { return least(picture.pieces.size, 1U); }
};

/// Gives each byte of the scan to the piece in which it begins.
struct AlignPieces : WholeScanStage {
  GRAYHOUND_SHARED static void run(const Picture& picture, std::uint32_t, const Settings&,
                                   Shared& sum) {
    const Slice<Piece> pieces = picture.pieces;
    sum.add_up(pieces.size, [&](std::uint32_t i) { return pieces[i].bits; });
    sum.visit(pieces.size, [&](std::uint32_t i, std::uint32_t before) {
      pieces[i].lead = (0 - before) % 8;
      // A piece that another follows is longer than the word that is read here.
      if (i + 1 < pieces.size) {
        BitWriter writer(words_of(picture, i), pieces[i].bits);
        writer.put({words_of(picture, i + 1)[0] >> 24U, 8});
        writer.finish();
      }
      return pieces[i].bits;
    });
  }
};

/// The bytes of the scan that begin in a piece, in groups of four.
class PieceBytes {
 public:
  GRAYHOUND_SHARED PieceBytes(const Picture& picture, std::uint32_t piece)
      : words_(words_of(picture, piece)),
        lead_(picture.pieces[piece].lead),
        count_((picture.pieces[piece].bits + 7 - lead_) / 8) {}

  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t groups() const { return divide_up(count_, 4U); }

  /// Calls `put(place, byte)` for a group's bytes and stuffed zeros, and returns their number.
  template <class Put>
  GRAYHOUND_SHARED std::uint32_t stuff(std::uint32_t group, const Put& put) const {
    std::uint32_t bytes = funnel(words_[group], words_[group + 1], lead_);
    std::uint32_t place = 0;
    for (std::uint32_t left = least(count_ - 4 * group, 4U); left > 0; --left, bytes <<= 8U) {
      put(place++, bytes >> 24U);
      if (bytes >> 24U == 0xff) put(place++, 0U);
    }
    return place;
  }

  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t stuffed_size(std::uint32_t group) const {
    return stuff(group, [](std::uint32_t, std::uint32_t) {});
  }

 private:
  Slice<std::uint32_t> words_;
  std::uint32_t lead_, count_;
};

/// For the stages that give each piece a thread block.
struct PieceStage : ThreadBlock<128> {
  using Item = Picture;
  using Shared = PrefixSum;

  static std::uint32_t parts(const Picture& picture) { return picture.pieces.size; }
};

struct MeasurePieces : PieceStage {
  GRAYHOUND_SHARED static void run(const Picture& picture, std::uint32_t piece, const Settings&,
                                   Shared& sum) {
    const PieceBytes bytes(picture, piece);
    const std::uint32_t size =
        sum.add_up(bytes.groups(), [&](std::uint32_t i) { return bytes.stuffed_size(i); });
    for_each(1, [&](std::uint32_t) { picture.pieces[piece].stuffed_bytes = size; });
  }
};

/// Claims the scan's room in the batch's output, so that one copy brings back all and no gaps.
struct PlacePieces : WholeScanStage {
  GRAYHOUND_SHARED static void run(const Picture& picture, std::uint32_t, const Settings& settings,
                                   Shared& sum) {
    const Slice<Piece> pieces = picture.pieces;
    const std::uint32_t size =
        sum.add_up(pieces.size, [&](std::uint32_t i) { return pieces[i].stuffed_bytes; });
    sum.visit(pieces.size, [&](std::uint32_t i, std::uint32_t before) {
      pieces[i].offset = before;
      return pieces[i].stuffed_bytes;
    });
    for_each(1, [&](std::uint32_t) {
      Report& report = *picture.report;
      // Each picture has added this much to the output's size, and may not take another's share.
      if (size > pieces.size * Piece::kWords * 4) report.doubt();
      if (report.doubtful != 0) return;
      report.scan_offset = atomic_add(*settings.encoded_bytes, size);
      report.scan_bytes = size;
    });
  }
};

struct StuffPieces : PieceStage {
  GRAYHOUND_SHARED static void run(const Picture& picture, std::uint32_t piece,
                                   const Settings& settings, Shared& sum) {
    if (picture.report->doubtful != 0) return;
    const Slice<std::uint8_t> to =
        settings.encoded.part(picture.report->scan_offset + picture.pieces[piece].offset,
                              picture.pieces[piece].stuffed_bytes);
    const PieceBytes bytes(picture, piece);
    sum.add_up(bytes.groups(), [&](std::uint32_t i) { return bytes.stuffed_size(i); });
    sum.visit(bytes.groups(), [&](std::uint32_t i, std::uint32_t before) {
      return bytes.stuff(i, [&](std::uint32_t place, std::uint32_t byte) {
        to[before + place] = static_cast<std::uint8_t>(byte);
      });
    });
  }
};

}  // namespace grayhound::gpu::batch
