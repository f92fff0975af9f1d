#pragma once

#include <array>
#include <deque>
#include <memory>
#include <span>

#include "core/buffer.hpp"
#include "io/codec_threads.hpp"
#include "io/formats/jpeg/own/tokens.hpp"

namespace grayhound::io::jpeg {

/// Gives the tokens of a sequential scan in order, segment by segment.
///
/// The scan is cut into pieces, which overlap a little, and each lane begins its piece from a
/// guess. A piece's tokens are used only from a place at which the true decoder arrives in the
/// lane's own state. The true decoder fills any gap itself, so a bad guess costs only time.
class TokenStream {
 public:
  /// The memory that each thread's share of the tokens takes.
  static constexpr std::size_t kBatchBytes = Piece::kLanes * Piece::kLaneTokens * sizeof(Token);

  /// All the arguments must outlive the stream. kDataPadding bytes must follow the data.
  TokenStream(const JpegIndex& index, const JpegScan& scan, const std::uint8_t* data);

  [[nodiscard]] const Pattern* patterns() const { return tables_->patterns.data(); }

  /// Lets several threads find the tokens of about the next `mcus`, in at most `most_batches`.
  void look_ahead(std::uint32_t mcus, std::size_t most_batches, const CodecThreads::Loan& threads);

  /// Gives the next tokens, which are valid until the next call, or none at the segment's end.
  std::span<const Token> take();
  /// Moves on to the next segment, if nothing but padding follows the last token that was used.
  /// `unused` of those that were taken come after that one.
  bool end_segment(std::size_t unused);

 private:
  /// The pieces whose tokens share one allocation.
  struct Batch {
    std::vector<Piece> pieces;
    Buffer tokens;
  };

  void cut_segment();
  bool add_batch();
  void fill(Batch& batch) const;
  Piece* next_piece();

  const JpegScan& scan_;
  const std::uint8_t* data_;
  const std::uint32_t* segments_;
  std::unique_ptr<const TokenTables> tables_;
  std::uint32_t mcu_bits_, piece_bits_, overlap_bits_;

  std::uint32_t cut_segments_ = 0;
  std::deque<Piece> waiting_;
  std::deque<Batch> batches_;
  std::vector<Batch> spare_batches_;
  std::size_t used_pieces_ = 0;  ///< This counts those of the first batch.

  std::uint32_t segment_ = 0;
  /// The true decoder is here, after the tokens that have been taken.
  ScanPlace place_;
  /// This holds the tokens that the true decoder makes.
  std::array<Token, 128> bridge_{};
  /// This many of the segment's tokens begin in what may be the padding of its last byte.
  std::size_t padding_tokens_ = 0;
};

}  // namespace grayhound::io::jpeg
