#include "io/formats/webp/quality.hpp"

#include <array>
#include <cmath>

// The frame header is in sections 9 and 19.2 of RFC 6386. libwebp has no call that reports it.
namespace grayhound::io::webp {
namespace {

/// VP8's arithmetic decoder, for the header's fields, in which both bits are equally likely.
class BoolDecoder {
 public:
  explicit BoolDecoder(Bytes data) : data_(data) {
    for (int i = 0; i < 8; ++i) shift();
  }

  bool flag() {
    const unsigned split = 1 + (range_ - 1) / 2;
    const bool bit = value_ >= split;
    if (bit) value_ -= split;
    for (range_ = bit ? range_ - split : split; range_ < 128; range_ *= 2) shift();
    return bit;
  }

  int number(int bits) {
    int value = 0;
    for (; bits > 0; --bits) value = 2 * value + (flag() ? 1 : 0);
    return value;
  }

  /// A flag, and only if that is set, a magnitude and a sign.
  int optional_signed(int bits) {
    if (!flag()) return 0;
    const int magnitude = number(bits);
    return flag() ? -magnitude : magnitude;
  }

 private:
  void shift() {
    const unsigned byte = position_ / 8 < data_.size() ? data_[position_ / 8] : 0;
    value_ = 2 * value_ + (byte >> (7 - position_++ % 8) & 1U);
  }

  Bytes data_;
  std::size_t position_ = 0;
  unsigned value_ = 0;
  unsigned range_ = 255;
};

/// Each macroblock belongs to one of four segments, which have a quantiser each.
struct Segments {
  std::array<int, 4> quantisers{};
  bool absolute = false;  ///< Otherwise they are added to the frame's quantiser.
  std::array<double, 4> shares{1, 0, 0, 0};
};

Segments read_segmentation(BoolDecoder& header) {
  Segments segments;
  if (!header.flag()) return segments;
  const bool has_map = header.flag();
  if (header.flag()) {
    segments.absolute = header.flag();
    for (int& quantiser : segments.quantisers) quantiser = header.optional_signed(7);
    for (int filter = 0; filter < 4; ++filter) header.optional_signed(6);
  }
  if (!has_map) return segments;
  // The probabilities of the three forks of a tree whose leaves are the segments.
  std::array<double, 3> left{};
  for (double& fork : left) fork = header.flag() ? header.number(8) / 255.0 : 1;
  segments.shares = {left[0] * left[1], left[0] * (1 - left[1]), (1 - left[0]) * left[2],
                     (1 - left[0]) * (1 - left[2])};
  return segments;
}

void skip_loop_filter(BoolDecoder& header) {
  header.number(10);
  if (!header.flag()) return;
  if (!header.flag()) return;
  for (int delta = 0; delta < 8; ++delta) header.optional_signed(6);
}

}  // namespace

int quality_of(Bytes bitstream) {
  constexpr std::size_t kPlainHeaderBytes = 10;
  BoolDecoder header(bitstream.subspan(std::min(kPlainHeaderBytes, bitstream.size())));
  header.number(2);  // The colour space and the clamping.
  const Segments segments = read_segmentation(header);
  skip_loop_filter(header);
  header.number(2);  // The number of partitions.
  const int frame_quantiser = header.number(7);

  // libwebp gives a segment the quantiser 127 (1 - c^(e/3)), rounded down. Its exponents e have a
  // mean of 1 over the picture, and c is linear in the quality on each side of 75.
  double logarithm = 0;
  for (std::size_t i = 0; i < segments.shares.size(); ++i) {
    const int quantiser = segments.quantisers[i] + (segments.absolute ? 0 : frame_quantiser);
    logarithm += segments.shares[i] * std::log(1 - (std::clamp(quantiser, 0, 126) + 0.5) / 127);
  }
  const double c = std::exp(3 * logarithm);
  return std::clamp(static_cast<int>(std::lround(c < 0.5 ? 150 * c : 50 * (c + 1))), 1, 99);
}

}  // namespace grayhound::io::webp
