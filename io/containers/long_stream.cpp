#include "io/containers/long_stream.hpp"

#include <algorithm>

namespace grayhound::io {
namespace {

constexpr std::uint64_t kPartBytes = Inflater::kMostDataBytes / 9 * 8;
// One thread cannot read as fast as the GPU inflates, so two parts are read ahead.
constexpr unsigned kParts = Inflater::kDataBuffers;
constexpr std::size_t kLeastDataBytes = std::size_t{1} << 20U;

// Where no thread can be started, the work is done when its result is asked for.
constexpr auto kInBackground = std::launch::async | std::launch::deferred;

}  // namespace

LongStream::LongStream(std::shared_ptr<Inflater> inflater, const Input& packed,
                       std::uint64_t offset)
    : inflater_(std::move(inflater)), packed_(packed), next_bit_(8 * offset) {
  start_piece();
}

void LongStream::start_piece() {
  piece_ = std::async(kInBackground, [this] { return inflate_piece(); });
}

std::optional<Bytes> LongStream::next() {
  if (!piece_.valid()) return std::nullopt;
  const std::optional<Piece> piece = piece_.get();
  if (!piece) return std::nullopt;
  end_ = piece->end;
  if (!end_) start_piece();
  return piece->bytes;
}

Bytes LongStream::data_from(std::uint64_t offset) {
  const std::uint64_t size = packed_.size().value_or(0), own = offset / kPartBytes;
  if (offset >= size) return {};
  while (!parts_.empty() && parts_.front().number < own) parts_.pop_front();
  for (std::uint64_t number = own + parts_.size();
       parts_.size() < kParts && number * kPartBytes < size; ++number) {
    const std::uint64_t first = number * kPartBytes;
    const std::size_t bytes = std::min<std::uint64_t>(Inflater::kMostDataBytes, size - first);
    std::uint8_t* const memory = inflater_->data_buffer(number % kParts, Inflater::kMostDataBytes);
    parts_.push_back({number, std::async(kInBackground, [this, first, memory, bytes] {
                        packed_.read_at(first, memory, bytes);
                        return Bytes(memory, bytes);
                      })});
  }
  return parts_.front().data.get().subspan(offset % kPartBytes);
}

std::optional<LongStream::Piece> LongStream::inflate_piece() try {
  const std::uint64_t offset = next_bit_ / 8;
  const Bytes available = data_from(offset);
  if (available.empty() || (pieces_ > 0 && window_.empty())) return std::nullopt;
  const auto inflate = [&](Bytes data) {
    const PackedStream stream{
        PackedStream::Coding::deflate_piece, static_cast<std::uint32_t>(next_bit_ % 8),
        static_cast<std::uint32_t>(8 * data.size()), Inflater::kMostBytes, crc_};
    inflater_->submit({data, {&stream, 1}, window_});
    inflater_->wait();
    return inflater_->result(0);
  };
  auto result = inflate(available.first(std::min(available.size(), wanted_data_bytes_)));
  if (!result && available.size() > wanted_data_bytes_) result = inflate(available);
  if (!result) return std::nullopt;

  std::uint8_t* const memory = inflater_->output_buffer(pieces_++ % Inflater::kOutputBuffers);
  inflater_->download(memory, result->bytes, result->size);
  const Bytes all(memory, result->size);
  Piece piece{all.subspan(window_.size())};
  window_ =
      all.size() >= PackedStream::kWindowBytes ? all.last(PackedStream::kWindowBytes) : Bytes{};
  next_bit_ = 8 * offset + result->end;
  crc_ = result->checksum;
  // Data beyond what fills the output would be searched in vain.
  wanted_data_bytes_ =
      std::max(kLeastDataBytes, result->end / 8 * Inflater::kMostBytes / (piece.bytes.size() + 1));
  if (result->is_last) piece.end = {divide_up<std::uint64_t>(next_bit_, 8), crc_};
  return piece;
} catch (const FileError&) {
  // The CPU will meet the same error if the stream reaches that far.
  return std::nullopt;
}

}  // namespace grayhound::io
