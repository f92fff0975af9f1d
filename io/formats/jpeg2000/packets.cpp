#include "io/formats/jpeg2000/packets.hpp"

#include <array>
#include <map>

#include "core/portable.hpp"

// OpenJPEG makes a lossy file by dropping coding passes from a lossless one, and no marker says so.
// Only the packet headers (ITU-T T.800, annex B) tell how many passes each code-block has.
namespace grayhound::io::jpeg2000 {
namespace {

void require(bool holds) {
  if (!holds) throw FileError("the JPEG 2000's packets cannot be followed");
}

std::uint64_t field(Bytes segment, std::size_t offset, std::size_t size = 1) {
  return number_at(segment, offset, size, Endian::big);
}

/// A range of columns or of rows.
struct Interval {
  std::uint64_t begin, end;

  /// The range in a band at `level`. `high` is 1 for the high-pass half, and else 0.
  [[nodiscard]] Interval reduced(unsigned level, unsigned high) const {
    const std::uint64_t step = std::uint64_t{1} << level;
    const std::uint64_t rounding = step - 1 - high * step / 2;
    return {(begin + rounding) / step, (end + rounding) / step};
  }
  /// The numbers of the cells that it touches, in a grid whose cells have a side of 2^`bits`.
  [[nodiscard]] Interval cells(unsigned bits) const {
    if (begin >= end) return {0, 0};
    return {begin >> bits, divide_up(end, std::uint64_t{1} << bits)};
  }
  [[nodiscard]] Interval within_cell(std::uint64_t cell, unsigned bits) const {
    return {std::max(begin, cell << bits), std::min(end, (cell + 1) << bits)};
  }
  [[nodiscard]] std::uint64_t size() const { return end - begin; }
};

/// The byte after 0xff has only seven bits.
class HeaderBits {
 public:
  explicit HeaderBits(Bytes data) : data_(data) {}

  std::uint64_t take(unsigned bits) {
    std::uint64_t value = 0;
    for (; bits > 0; --bits) {
      if (left_ == 0) {
        left_ = byte_ == 0xff ? 7 : 8;
        byte_ = field(data_, next_++);
      }
      value = 2 * value + (byte_ >> --left_ & 1U);
    }
    return value;
  }

  [[nodiscard]] std::size_t end() const { return next_ + (byte_ == 0xff ? 1 : 0); }

 private:
  Bytes data_;
  std::size_t next_ = 0;
  std::uint64_t byte_ = 0;
  unsigned left_ = 0;
};

/// Codes a number for each block of a grid. Each node holds the least of its four children.
class TagTree {
 public:
  TagTree(std::uint64_t width, std::uint64_t height) : width_(width) {
    for (unsigned level = 0; levels_.empty() || levels_.back().size() > 1; ++level)
      levels_.emplace_back(Interval{0, width}.cells(level).end *
                           Interval{0, height}.cells(level).end);
  }

  /// The block's number, or `limit` if it is not below that.
  unsigned read(HeaderBits& bits, std::uint64_t block, unsigned limit) {
    unsigned least = 0;
    for (auto level = static_cast<unsigned>(levels_.size()); level-- > 0;) {
      const std::uint64_t width = Interval{0, width_}.cells(level).end;
      Node& node = levels_[level][(block / width_ >> level) * width + (block % width_ >> level)];
      least = std::max(least, node.least);
      while (!node.known && least < limit) {
        node.known = bits.take(1) == 1;
        if (!node.known) ++least;
      }
      node.least = least;
    }
    return least;
  }

 private:
  struct Node {
    unsigned least = 0;
    bool known = false;
  };

  std::uint64_t width_;
  std::vector<std::vector<Node>> levels_;
};

struct CodeBlock {
  bool included = false;
  unsigned length_bits = 3;
  int missing_passes = 0;
};

/// The code-blocks that a precinct has in one band.
struct Band {
  int bit_planes;
  TagTree first_layers, zero_planes;
  std::vector<CodeBlock> blocks;
};

struct Packet {
  std::array<std::uint64_t, 5> rank;
  std::size_t precinct;
  unsigned layer;
};

unsigned take_pass_count(HeaderBits& bits) {
  // A field of all ones leads on to the next.
  std::uint64_t count = 1;
  for (const unsigned width : {1U, 1U, 2U, 5U, 7U}) {
    const std::uint64_t value = bits.take(width);
    count += value;
    if (value + 1 != 1U << width) break;
  }
  return static_cast<unsigned>(count);
}

/// Returns the length of the block's data in this packet.
std::uint64_t read_block(HeaderBits& bits, Band& band, std::size_t index, unsigned layer) {
  constexpr unsigned kMostPlanes = 255, kMostLengthBits = 32;
  CodeBlock& block = band.blocks[index];
  if (block.included) {
    if (bits.take(1) == 0) return 0;
  } else {
    if (band.first_layers.read(bits, index, layer + 1) > layer) return 0;
    const auto zero_planes = static_cast<int>(band.zero_planes.read(bits, index, kMostPlanes));
    block.included = true;
    // The first bit plane has one pass, and each of the others three.
    block.missing_passes = 3 * (band.bit_planes - zero_planes) - 2;
  }
  const unsigned passes = take_pass_count(bits);
  block.missing_passes -= static_cast<int>(passes);
  while (bits.take(1) == 1) ++block.length_bits;
  require(block.length_bits <= kMostLengthBits && block.missing_passes >= 0);
  return bits.take(block.length_bits + std::bit_width(passes) - 1);
}

/// Counts the code-blocks of a reversible codestream, and those that lack a whole bit plane.
class PassCounter {
 public:
  PassCounter(const Codestream& stream, Bytes style) : style_(style), levels_(field(style, 9)) {
    constexpr unsigned kBypass = 1, kTerminateAll = 4, kHighThroughput = 64;
    require(levels_ <= 32 && (field(style, 12) & (kBypass | kTerminateAll | kHighThroughput)) == 0);
    require(stream.components <= 4);
    exponents_.resize(stream.components);
    for (const Bytes segment : stream.segments) read_segment(segment);
  }

  void read_tile(std::uint64_t index, Bytes data) {
    // The offset of the horizontal fields. The vertical ones follow them by four bytes.
    const auto interval = [&](std::size_t at, std::uint64_t tile) {
      const std::uint64_t side = field(sizes_, at + 16, 4);
      const std::uint64_t begin = field(sizes_, at + 24, 4) + tile * side;
      return Interval{std::max(begin, field(sizes_, at + 8, 4)),
                      std::min(begin + side, field(sizes_, at, 4))};
    };
    require(field(sizes_, 22, 4) > 0 && field(sizes_, 6, 4) > field(sizes_, 30, 4));
    const std::uint64_t across =
        divide_up(field(sizes_, 6, 4) - field(sizes_, 30, 4), field(sizes_, 22, 4));
    precincts_.clear();
    packets_.clear();
    for (std::size_t component = 0; component < exponents_.size(); ++component) {
      for (unsigned resolution = 0; resolution <= levels_; ++resolution) {
        add_precincts(interval(6, index % across), interval(10, index / across), component,
                      resolution, data.size());
      }
    }
    std::ranges::sort(packets_, {}, &Packet::rank);
    for (const Packet& packet : packets_) data = read_packet(packet, data);
    require(data.empty());
    for (const std::vector<Band>& precinct : precincts_) {
      for (const Band& band : precinct) {
        blocks_ += std::ranges::count(band.blocks, true, &CodeBlock::included);
        cut_blocks_ += std::ranges::count_if(
            band.blocks, [](const CodeBlock& block) { return block.missing_passes >= 3; });
      }
    }
  }

  /// A lossless encoder may leave out passes that would change nothing, so a few prove no loss.
  [[nodiscard]] bool many_are_cut() const { return 10 * cut_blocks_ > blocks_; }

 private:
  void read_segment(Bytes segment) {
    const std::uint64_t marker = field(segment, 0, 2);
    if (marker == kSiz) {
      sizes_ = segment;
      // No component may be subsampled.
      for (std::size_t i = 0; i < exponents_.size(); ++i)
        require(field(segment, 41 + 3 * i, 2) == 0x0101);
    } else if (marker == kQcd) {
      for (Bytes& exponents : exponents_) {
        if (exponents.empty()) exponents = segment.subspan(slice(segment, 0, 4).size());
      }
    } else if (marker == kQcc) {
      require(field(segment, 4) < exponents_.size());
      exponents_[field(segment, 4)] = segment.subspan(5);
    } else {
      require(marker == kCod || marker == kTlm || marker == kPlm || marker == kComment);
    }
  }

  void add_precincts(Interval x, Interval y, std::size_t component, unsigned resolution,
                     std::size_t most_packets) {
    const unsigned sides = field(style_, 4) % 2 == 1 ? field(style_, 14 + resolution) : 0xff;
    const unsigned x_bits = sides % 16, y_bits = sides / 16, level = levels_ - resolution;
    const unsigned halved = resolution > 0 ? 1 : 0;
    require(std::min(x_bits, y_bits) >= halved && field(style_, 10) <= 8 && field(style_, 11) <= 8);
    const auto blocks_along = [&](Interval tile, unsigned high, std::uint64_t cell, unsigned bits,
                                  unsigned block_bits) {
      const Interval part = tile.reduced(level + halved, high).within_cell(cell, bits - halved);
      return part.cells(std::min(block_bits + 2, bits - halved)).size();
    };
    const Interval columns = x.reduced(level, 0).cells(x_bits);
    const Interval rows = y.reduced(level, 0).cells(y_bits);
    const Bytes exponents = exponents_[component];
    for (std::uint64_t row = rows.begin; row < rows.end; ++row) {
      for (std::uint64_t column = columns.begin; column < columns.end; ++column) {
        add_packets(component, resolution, std::max(x.begin, column << (x_bits + level)),
                    std::max(y.begin, row << (y_bits + level)));
        require(packets_.size() <= most_packets);
        std::vector<Band>& bands = precincts_.emplace_back();
        // The lowest resolution has the band LL, and each other one has HL, LH and HH.
        for (unsigned band = halved; band <= 3 * halved; ++band) {
          const auto width = blocks_along(x, band % 2, column, x_bits, field(style_, 10));
          const auto height = blocks_along(y, band / 2, row, y_bits, field(style_, 11));
          const std::uint64_t guard_bits = field(exponents, 0) / 32;
          const std::uint64_t exponent = field(exponents, 1 + 3 * (resolution - halved) + band) / 8;
          bands.push_back({static_cast<int>(guard_bits + exponent) - 1,
                           {width, height},
                           {width, height},
                           std::vector<CodeBlock>(width * height)});
        }
      }
    }
  }

  /// For the next precinct, whose corner is at `x` and `y`.
  void add_packets(std::uint64_t component, std::uint64_t resolution, std::uint64_t x,
                   std::uint64_t y) {
    for (unsigned layer = 0; layer < field(style_, 6, 2); ++layer) {
      const std::array<std::array<std::uint64_t, 5>, 5> progressions{
          {{layer, resolution, component, y, x},
           {resolution, layer, component, y, x},
           {resolution, y, x, component, layer},
           {y, x, component, resolution, layer},
           {component, y, x, resolution, layer}}};
      require(field(style_, 5) < progressions.size());
      packets_.push_back({progressions[field(style_, 5)], precincts_.size(), layer});
    }
  }

  /// Returns what follows the packet.
  Bytes read_packet(const Packet& packet, Bytes data) {
    const auto skip = [&](std::uint64_t size) { data = data.subspan(slice(data, 0, size).size()); };
    // The markers before and after a packet's header are optional.
    if (has_at(data, 0, "\xff\x91")) skip(6);
    HeaderBits bits(data);
    std::uint64_t body = 0;
    if (bits.take(1) == 1) {
      for (Band& band : precincts_[packet.precinct]) {
        for (std::size_t i = 0; i < band.blocks.size(); ++i)
          body += read_block(bits, band, i, packet.layer);
      }
    }
    skip(bits.end());
    if (has_at(data, 0, "\xff\x92")) skip(2);
    skip(body);
    return data;
  }

  Bytes style_;
  unsigned levels_;
  Bytes sizes_;
  /// For each component, the guard bits and then each band's exponent.
  std::vector<Bytes> exponents_;
  std::vector<std::vector<Band>> precincts_;
  std::vector<Packet> packets_;
  std::int64_t blocks_ = 0;
  std::int64_t cut_blocks_ = 0;
};

/// The packets of each tile, by its number.
std::map<std::uint64_t, ByteVector> join_tile_parts(const Codestream& stream) {
  std::map<std::uint64_t, ByteVector> tiles;
  for (const Bytes part : stream.tile_parts) {
    std::size_t at = 12;
    for (; field(part, at, 2) != kStartOfData; at += 2 + field(part, at + 2, 2))
      require(field(part, at, 2) == kPlt || field(part, at, 2) == kComment);
    append(tiles[field(part, 4, 2)], part.subspan(at + 2));
  }
  return tiles;
}

}  // namespace

bool is_lossy(const Codestream& stream) try {
  const auto style = std::ranges::find_if(
      stream.segments, [](Bytes segment) { return field(segment, 0, 2) == kCod; });
  require(style != stream.segments.end());
  constexpr std::size_t kIsReversible = 13;
  if (field(*style, kIsReversible) == 0) return true;
  PassCounter counter(stream, *style);
  for (const auto& [index, data] : join_tile_parts(stream)) counter.read_tile(index, data);
  return counter.many_are_cut();
} catch (const FileError&) {
  return false;
}

}  // namespace grayhound::io::jpeg2000
