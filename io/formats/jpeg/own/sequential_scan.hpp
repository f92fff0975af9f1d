#pragma once

#include <array>
#include <deque>
#include <memory>

#include "core/buffer.hpp"
#include "io/formats/jpeg/kernels/kernels.hpp"

namespace grayhound::io::jpeg {

/// Gives the blocks of a sequential scan in the order in which they are coded.
///
/// The scan is cut into pieces, which overlap a little, and each lane begins its piece from a
/// guess. A piece's tokens are used only from a place at which the true decoder arrives in the
/// lane's own state. The true decoder fills any gap itself, so a bad guess costs only time.
class SequentialScan {
 public:
  /// The memory that each thread's share of the tokens takes.
  static constexpr std::size_t kBatchBytes = Piece::kLanes * Piece::kLaneTokens * sizeof(Token);

  /// All the arguments must outlive the object.
  SequentialScan(const Kernels& kernels, const JpegIndex& index, const JpegScan& scan,
                 const std::uint8_t* data);

  [[nodiscard]] const JpegScan& header() const { return scan_; }

  /// Lets several threads find the tokens of about the next `mcus`, in at most `most_batches`.
  void look_ahead(std::uint32_t mcus, std::size_t most_batches, const CodecThreads::Loan& threads);

  /// Writes the blocks of the next MCUs, in zigzag order, and may change one block more. Returns
  /// false unless the symbols are valid, and each segment that ends holds exactly its blocks.
  bool read(std::uint32_t mcus, std::int16_t* blocks);

 private:
  /// The pieces whose tokens share one allocation.
  struct Batch {
    std::vector<Piece> pieces;
    Buffer tokens;
  };

  void cut_segment();
  bool add_batch();
  void tokenise(Batch& batch) const;
  Piece* next_piece();
  bool fetch_tokens();
  bool end_segment();
  bool predict(std::uint32_t mcus, std::int16_t* blocks);

  const Kernels& kernels_;
  const JpegScan& scan_;
  const std::uint8_t* data_;
  const std::uint32_t* segments_;
  std::unique_ptr<const TokenTables> tables_;
  std::uint32_t mcu_bits_, piece_bits_, overlap_bits_;

  std::uint32_t cut_segments_ = 0;
  std::deque<Piece> waiting_;
  std::deque<Batch> batches_;
  std::vector<Batch> spare_batches_;
  std::size_t used_pieces_ = 0;  ///< Of the first batch.

  std::uint32_t segment_ = 0, mcu_ = 0;
  int predictions_[3]{};
  /// The tokens that are at hand, and where the true decoder is after them.
  const Token *next_ = nullptr, *last_ = nullptr;
  ScanPlace place_;
  /// Holds the tokens that the true decoder makes.
  std::array<Token, 128> bridge_{};
  /// How many of the segment's tokens begin in what may be the padding of its last byte.
  std::ptrdiff_t padding_tokens_ = 0;
};

}  // namespace grayhound::io::jpeg
