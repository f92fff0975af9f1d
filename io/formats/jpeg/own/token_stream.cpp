#include "io/formats/jpeg/own/token_stream.hpp"

#include <algorithm>

#include "io/formats/jpeg/kernels/kernels.hpp"

namespace grayhound::io::jpeg {

TokenStream::TokenStream(const JpegIndex& index, const JpegScan& scan, const std::uint8_t* data)
    : scan_(scan),
      data_(data),
      segments_(&index.segments[scan.first_segment]),
      tables_(std::make_unique<TokenTables>(index, scan)),
      place_{segments_[0], tables_->first_state()} {
  const std::uint64_t bits = segments_[scan.segment_count()] - segments_[0];
  mcu_bits_ = static_cast<std::uint32_t>(bits / scan.mcu_count + 1);
  // A token covers about ten bits, and each block ends one. The rest of a lane's room is for the
  // parts of the picture that are plainer than the average.
  const std::uint64_t tokens = bits / 10 + scan.block_count();
  piece_bits_ = static_cast<std::uint32_t>(Piece::kLaneTokens * 3 / 4 * bits / tokens + 64);
  // A lane falls into step with the codes within a block, but with the MCU only by chance.
  overlap_bits_ = std::min(mcu_bits_ * scan.mcu_size, piece_bits_ / 8);
}

void TokenStream::cut_segment() {
  const std::uint32_t begin = segments_[cut_segments_];
  // The last byte is left to the true decoder, which must tell symbols from padding.
  const std::uint32_t size = segments_[cut_segments_ + 1] - 8 - begin;
  std::uint32_t count = size / piece_bits_ + 1;
  if (scan_.segment_count() < Piece::kLanes && size > Piece::kLanes * overlap_bits_)
    count = divide_up<std::uint32_t>(count, Piece::kLanes) * Piece::kLanes;
  const std::uint32_t overlap = count > 1 ? overlap_bits_ : 0;
  const auto cut = [&](std::uint64_t i) {
    return begin + static_cast<std::uint32_t>((size - overlap) * i / count);
  };
  for (std::uint32_t i = 0; i < count; ++i) {
    waiting_.push_back({.segment = cut_segments_,
                        .entry = {cut(i), tables_->first_state()},
                        .latest_entry = cut(i) + (i > 0 ? overlap : 0),
                        .end = cut(i + 1) + overlap});
  }
  ++cut_segments_;
}

/// Adds the next pieces as a batch that has no tokens yet. Returns false if none are left.
bool TokenStream::add_batch() {
  Batch batch;
  if (!spare_batches_.empty()) {
    batch = std::move(spare_batches_.back());
    spare_batches_.pop_back();
    batch.pieces.clear();
  }
  for (std::uint32_t lane_bits = 0;;) {
    while (waiting_.size() < Piece::kLanes && cut_segments_ < scan_.segment_count()) cut_segment();
    const auto end =
        waiting_.begin() + static_cast<std::ptrdiff_t>(std::min(waiting_.size(), Piece::kLanes));
    std::uint32_t longest = 0;
    for (auto piece = waiting_.begin(); piece != end; ++piece)
      longest = std::max(longest, piece->end - piece->entry.position + 8);
    lane_bits += longest;
    if (waiting_.empty() || (!batch.pieces.empty() && lane_bits > piece_bits_)) break;
    batch.pieces.insert(batch.pieces.end(), waiting_.begin(), end);
    waiting_.erase(waiting_.begin(), end);
  }
  if (batch.pieces.empty()) return false;
  batches_.push_back(std::move(batch));
  return true;
}

void TokenStream::fill(Batch& batch) const {
  tokenise(*tables_, data_, batch.pieces, batch.tokens.reserve<Token>(kBatchBytes));
}

void TokenStream::look_ahead(std::uint32_t mcus, std::size_t most_batches,
                             const CodecThreads::Loan& threads) {
  const std::uint64_t wanted = place_.position + std::uint64_t{mcus} * mcu_bits_ * 5 / 4;
  const std::size_t ready = batches_.size();
  while (batches_.size() < most_batches &&
         (batches_.empty() || batches_.back().pieces.back().end < wanted) && add_batch()) {
  }
  threads.for_each(batches_.size() - ready,
                   [&](std::size_t i, unsigned /*slot*/) { fill(batches_[ready + i]); });
}

/// Gives the first piece of the current segment that has not been used, or null.
Piece* TokenStream::next_piece() {
  for (;; ++used_pieces_) {
    if (!batches_.empty() && used_pieces_ == batches_.front().pieces.size()) {
      spare_batches_.push_back(std::move(batches_.front()));
      batches_.pop_front();
      used_pieces_ = 0;
    }
    if (batches_.empty()) {
      if (!add_batch()) return nullptr;
      fill(batches_.front());
    }
    Piece& piece = batches_.front().pieces[used_pieces_];
    if (piece.segment > segment_) return nullptr;
    if (piece.segment < segment_) continue;
    for (; piece.entry.position < place_.position && piece.first != piece.last; ++piece.first)
      tables_->step(data_, piece.entry);
    if (piece.first != piece.last) return &piece;
  }
}

std::span<const Token> TokenStream::take() {
  const std::uint32_t end = segments_[segment_ + 1];
  Token* token = bridge_.data();
  while (token != bridge_.data() + bridge_.size() && place_.position < end) {
    if (const Piece* const piece = next_piece();
        piece != nullptr && tables_->are_same(piece->entry, place_)) {
      if (token != bridge_.data()) break;
      place_ = piece->exit;
      ++used_pieces_;
      return {piece->first, piece->last};
    }
    ScanPlace after = place_;
    *token = tables_->step(data_, after);
    if (after.position > end) break;
    if (end - place_.position < 8) ++padding_tokens_;
    place_ = after;
    ++token;
  }
  return {bridge_.data(), token};
}

bool TokenStream::end_segment(std::size_t unused) {
  for (std::size_t more = 1; more > 0 && unused <= padding_tokens_; unused += more)
    more = take().size();
  if (unused > padding_tokens_ || segments_[segment_ + 1] - place_.position >= 8) return false;
  padding_tokens_ = 0;
  place_ = {segments_[++segment_], tables_->first_state()};
  return true;
}

}  // namespace grayhound::io::jpeg
