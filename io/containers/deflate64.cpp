#include "io/containers/deflate64.hpp"

#include <algorithm>
#include <array>
#include <vector>

// The names are those of RFC 1951.
namespace grayhound::io {
namespace {

[[noreturn]] void throw_bad_deflate64() { throw FileError("its Deflate64 data is damaged"); }

/// Gives the low bits of each byte first.
class BitReader {
 public:
  explicit BitReader(Input input) : input_(std::move(input)) {}

  [[nodiscard]] const Input& input() const { return input_; }

  /// Up to 16 bits. Past the end they are zeros, which drop() refuses.
  unsigned peek(unsigned count) {
    if (count_ < count) refill();
    return bits_ & ((1U << count) - 1);
  }

  void drop(unsigned count) {
    if (count > count_) throw_truncated();
    bits_ >>= count;
    count_ -= count;
  }

  unsigned take(unsigned count) {
    const unsigned value = peek(count);
    drop(count);
    return value;
  }

  void align_to_byte() { drop(count_ % 8); }

 private:
  void refill() {
    for (; count_ <= 56; count_ += 8) {
      if (bytes_.empty()) {
        bytes_ = input_.peek_some();
        input_.skip(bytes_.size());
        if (bytes_.empty()) return;
      }
      bits_ |= std::uint64_t{bytes_[0]} << count_;
      bytes_ = bytes_.subspan(1);
    }
  }

  Input input_;
  Bytes bytes_;
  std::uint64_t bits_ = 0;
  unsigned count_ = 0;
};

/// One table, whose index has as many bits as the longest code.
class HuffmanCode {
 public:
  /// Takes the length of each symbol's code. A symbol of length 0 has none.
  void assign(Bytes lengths) {
    longest_ = std::ranges::max(lengths);
    table_.assign(std::size_t{1} << longest_, 0);
    unsigned code = 0;
    for (unsigned length = 1; length <= longest_; ++length, code *= 2) {
      for (unsigned symbol = 0; symbol < lengths.size(); ++symbol) {
        if (lengths[symbol] != length) continue;
        if (code >> length != 0) throw_bad_deflate64();
        // A code is stored with its high bit first.
        unsigned index = 0;
        for (unsigned bit = 0; bit < length; ++bit) index = index * 2 + (code >> bit & 1U);
        for (; index < table_.size(); index += 1U << length) table_[index] = symbol * 16 + length;
        ++code;
      }
    }
  }

  unsigned decode(BitReader& bits) const {
    const unsigned entry = table_[bits.peek(longest_)];
    if (entry == 0) throw_bad_deflate64();
    bits.drop(entry % 16);
    return entry / 16;
  }

 private:
  std::vector<std::uint16_t> table_;
  unsigned longest_ = 0;
};

class Inflater64 final : public ByteSource {
 public:
  explicit Inflater64(Input packed) : bits_(std::move(packed)) {}

  [[nodiscard]] bool decompresses() const override { return true; }
  void verify() const override { bits_.input().verify(); }

  std::size_t read(void* to, std::size_t /*least*/, std::size_t most) override {
    std::size_t done = 0;
    const auto put = [&](std::uint8_t byte) {
      window_[decoded_++ % kWindowBytes] = byte;
      static_cast<std::uint8_t*>(to)[done++] = byte;
    };
    while (done < most) {
      if (match_left_ > 0) {
        for (; match_left_ > 0 && done < most; --match_left_)
          put(window_[(decoded_ - distance_) % kWindowBytes]);
      } else if (is_in_codes_) {
        const unsigned symbol = literals_.decode(bits_);
        if (symbol < kEndOfBlock) put(symbol);
        if (symbol > kEndOfBlock) start_match(symbol);
        is_in_codes_ = symbol != kEndOfBlock;
      } else if (stored_left_ > 0) {
        put(bits_.take(8));
        --stored_left_;
      } else if (is_last_block_) {
        break;
      } else {
        start_block();
      }
    }
    return done;
  }

 private:
  static constexpr std::size_t kWindowBytes = std::size_t{64} << 10U;
  static constexpr unsigned kEndOfBlock = 256, kLongMatch = 285;

  /// Each `group` of codes has one more extra bit than the group before, from the third group on.
  unsigned with_extra_bits(unsigned code, unsigned group) {
    if (code < 2 * group) return code;
    const unsigned extra = code / group - 1;
    return ((group + code % group) << extra) + bits_.take(extra);
  }

  void start_match(unsigned symbol) {
    if (symbol > kLongMatch) throw_bad_deflate64();
    // In deflate, the last symbol has no extra bits, and means 258.
    match_left_ = 3 + (symbol == kLongMatch ? bits_.take(16) : with_extra_bits(symbol - 257, 4));
    distance_ = 1 + with_extra_bits(distances_.decode(bits_), 2);
    if (distance_ > decoded_) throw_bad_deflate64();
  }

  void start_block() {
    is_last_block_ = bits_.take(1) == 1;
    const unsigned type = bits_.take(2);
    is_in_codes_ = type != 0;
    if (type == 0) {
      bits_.align_to_byte();
      stored_left_ = bits_.take(16);
      if (bits_.take(16) != (stored_left_ ^ 0xffffU)) throw_bad_deflate64();
    } else if (type == 1) {
      ByteVector lengths(288, 8);
      std::fill(&lengths[144], &lengths[256], 9);
      std::fill(&lengths[256], &lengths[280], 7);
      literals_.assign(lengths);
      distances_.assign(ByteVector(32, 5));
    } else if (type == 2) {
      read_dynamic_codes();
    } else {
      throw_bad_deflate64();
    }
  }

  void read_dynamic_codes() {
    constexpr std::array<std::uint8_t, 19> kOrder{16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                  11, 4,  12, 3, 13, 2, 14, 1, 15};
    const unsigned literal_count = 257 + bits_.take(5);
    const unsigned count = literal_count + 1 + bits_.take(5);
    ByteVector lengths(kOrder.size());
    for (const std::uint8_t symbol : Bytes(kOrder).first(4 + bits_.take(4)))
      lengths[symbol] = bits_.take(3);
    HuffmanCode length_code;
    length_code.assign(lengths);
    lengths.clear();
    while (lengths.size() < count) {
      const unsigned symbol = length_code.decode(bits_);
      if (symbol < 16) {
        lengths.push_back(symbol);
      } else if (symbol == 16) {
        if (lengths.empty()) throw_bad_deflate64();
        const std::uint8_t previous = lengths.back();
        lengths.resize(lengths.size() + 3 + bits_.take(2), previous);
      } else {
        lengths.resize(lengths.size() + (symbol == 17 ? 3 + bits_.take(3) : 11 + bits_.take(7)));
      }
    }
    if (lengths.size() > count) throw_bad_deflate64();
    literals_.assign(Bytes(lengths).first(literal_count));
    distances_.assign(Bytes(lengths).subspan(literal_count));
  }

  BitReader bits_;
  HuffmanCode literals_, distances_;
  bool is_in_codes_ = false, is_last_block_ = false;
  unsigned stored_left_ = 0, match_left_ = 0, distance_ = 0;
  std::uint64_t decoded_ = 0;
  std::array<std::uint8_t, kWindowBytes> window_{};
};

}  // namespace

std::unique_ptr<ByteSource> inflate64(Input packed) {
  return std::make_unique<Inflater64>(std::move(packed));
}

}  // namespace grayhound::io
