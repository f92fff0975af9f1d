#pragma once

#include <deque>
#include <future>

#include "core/inflater.hpp"
#include "io/file/input.hpp"

namespace grayhound::io {

/// Inflates one stream of Deflate on a GPU, piece by piece. While the caller takes one piece, the
/// GPU works on the next, and the data of those after it is being read.
class LongStream {
 public:
  struct End {
    std::uint64_t offset;  ///< This is the first byte after the stream.
    std::uint32_t crc;
  };

  /// The stream begins at `offset`. `packed` must have a size, and outlive this object.
  LongStream(std::shared_ptr<Inflater> inflater, const Input& packed, std::uint64_t offset);

  /// Gives the next bytes, which stay valid until the next call. Gives nothing after the last of
  /// them, or where the CPU must decide what comes next.
  std::optional<Bytes> next();
  /// Is set once the last bytes have been given.
  [[nodiscard]] const std::optional<End>& end() const { return end_; }

 private:
  struct Piece {
    Bytes bytes;
    std::optional<End> end;
  };

  /// A part of the file, which overlaps the next by more than any usual block.
  struct Part {
    std::uint64_t number;
    std::shared_future<Bytes> data;
  };

  void start_piece();
  std::optional<Piece> inflate_piece();
  Bytes data_from(std::uint64_t offset);

  std::shared_ptr<Inflater> inflater_;
  const Input& packed_;
  std::optional<End> end_;

  // Only the task that inflates a piece uses these.
  std::uint64_t next_bit_;
  std::uint32_t crc_ = 0;
  Bytes window_;
  unsigned pieces_ = 0;
  /// The first piece is small, so that its bytes come soon.
  std::size_t wanted_data_bytes_ = std::size_t{8} << 20U;
  std::deque<Part> parts_;

  /// It comes last, so that the task has ended before the rest is destroyed.
  std::future<std::optional<Piece>> piece_;
};

}  // namespace grayhound::io
