#include "io/formats/jpeg/index.hpp"

#include <cstring>

#include "io/formats/jpeg/codec.hpp"
#include "io/formats/jpeg/markers.hpp"
#include "io/formats/jpeg/tables.hpp"
#include "io/formats/jpeg/trailer.hpp"

namespace grayhound::io::jpeg {
namespace {

// Encoders write about ten scans. Each costs a pass over its blocks, however few bytes it has.
constexpr std::size_t kMostIndexedScans = 256;
constexpr std::size_t kMostTables = 4 * kMostIndexedScans;

void require(bool condition) {
  if (!condition) throw FileError("the JPEG is left to libjpeg");
}

JpegFrame frame_of(const jpeg_decompress_struct& header) {
  const J_COLOR_SPACE space = header.jpeg_color_space;
  require(header.arith_code == FALSE &&
          (space == JCS_GRAYSCALE || space == JCS_YCbCr || space == JCS_RGB));
  JpegFrame frame{.width = header.image_width,
                  .height = header.image_height,
                  .colour_space = space == JCS_GRAYSCALE ? ColourSpace::gray
                                  : space == JCS_RGB     ? ColourSpace::rgb
                                                         : ColourSpace::ycbcr,
                  .progressive = header.progressive_mode != FALSE,
                  .max_h = header.max_h_samp_factor,
                  .max_v = header.max_v_samp_factor,
                  .component_count = header.num_components};
  for (int i = 0; i < frame.component_count; ++i) {
    const jpeg_component_info& given = header.comp_info[i];
    const int h = given.h_samp_factor;
    const int v = given.v_samp_factor;
    require(frame.max_h % h == 0 && frame.max_v % v == 0 && given.quant_tbl_no < NUM_QUANT_TBLS &&
            header.quant_tbl_ptrs[given.quant_tbl_no] != nullptr);
    JpegComponent& component = frame.components[i];
    component = {h,
                 v,
                 given.downsampled_width,
                 given.downsampled_height,
                 frame.block_count,
                 divide_up<std::uint32_t>(frame.width, frame.max_h * kBlockSide) * h,
                 divide_up<std::uint32_t>(frame.height, frame.max_v * kBlockSide) * v,
                 table_of(*header.quant_tbl_ptrs[given.quant_tbl_no])};
    frame.block_count += component.blocks_wide * component.blocks_high;
  }
  return frame;
}

void arrange_mcu(const JpegFrame& frame, JpegScan& scan) {
  for (int slot = 0; slot < scan.slot_count; ++slot) {
    const JpegComponent& component = frame.components[scan.slots[slot].component];
    if (scan.slot_count == 1) {
      // A component on its own is not padded to whole MCUs of the frame.
      scan.mcus_wide = divide_up(component.width, 8U);
      scan.mcu_count = scan.mcus_wide * divide_up(component.height, 8U);
      scan.mcu[scan.mcu_size++] = {component.first_block, component.blocks_wide, 1, slot};
      return;
    }
    const auto h = static_cast<std::uint32_t>(component.h);
    const auto v = static_cast<std::uint32_t>(component.v);
    scan.mcus_wide = component.blocks_wide / h;
    scan.mcu_count = scan.mcus_wide * (component.blocks_high / v);
    for (std::uint32_t i = 0; i < h * v; ++i) {
      require(scan.mcu_size < JpegScan::kMostMcuBlocks);
      scan.mcu[scan.mcu_size++] = {component.first_block + i / h * component.blocks_wide + i % h,
                                   v * component.blocks_wide, h, slot};
    }
  }
}

/// Goes through a file whose header libjpeg has read. Throws FileError at anything unusual.
class Indexer {
 public:
  Indexer(Decompressor& header, Bytes file, std::uint8_t* data)
      : components_(header->comp_info, header->num_components),
        rest_(file.subspan(2)),
        data_(data),
        size_(file.size()) {
    index_.frame = frame_of(*header.get());
    index_.segments.push_back(8 * header.position());
    for (auto& bits : lowest_bits_) bits.fill(kNotCoded);
  }

  JpegIndex read() {
    for (int marker = take_marker(); marker != kEoi; marker = take_marker()) {
      const std::size_t length = number_at(rest_, 0, 2, Endian::big);
      require(length >= 2);
      const Bytes fields = take(rest_, length).subspan(2);
      if (marker == kDht) {
        read_tables(fields);
      } else if (marker == kDri) {
        require(fields.size() == 2);
        restart_interval_ = number_at(fields, 0, 2, Endian::big);
      } else if (marker == kSos) {
        read_scan(fields);
      } else {
        require(index_.scans.empty());
      }
    }
    // libjpeg smooths a progressive picture that lacks some bits.
    for (int i = 0; i < index_.frame.component_count; ++i)
      require(std::ranges::count(lowest_bits_[i], 0) == kBlockSize);
    return std::move(index_);
  }

  /// What follows the end marker.
  [[nodiscard]] Bytes trailer() const { return rest_; }

 private:
  static constexpr std::int8_t kNotCoded = -1;

  static Bytes take(Bytes& from, std::size_t size) {
    const Bytes taken = slice(from, 0, size);
    from = from.subspan(size);
    return taken;
  }

  int take_marker() {
    const Bytes marker = take(rest_, 2);
    require(marker[0] == 0xff && marker[1] >= kSof0 && marker[1] != 0xff &&
            marker[1] / 8 != kRst0 / 8);
    return marker[1];
  }

  void read_tables(Bytes fields) {
    while (!fields.empty()) {
      const int name = take(fields, 1)[0];
      HuffmanTable table{};
      std::ranges::copy(take(fields, kLongestCode), table.counts);
      require(name / 16 < 2 && name % 16 < 4 && table.derive_bounds() &&
              index_.tables.size() < kMostTables);
      std::ranges::copy(take(fields, table.value_count()), table.values);
      require(name / 16 == 1 || std::ranges::max(table.values) <= 15);
      define(name / 16, name % 16, table);
    }
  }

  void define(int kind, int number, const HuffmanTable& table) {
    defined_[kind][number] = static_cast<std::uint32_t>(index_.tables.size());
    index_.tables.push_back(table);
  }

  /// `kind` is 0 for DC and 1 for AC.
  std::uint32_t find_table(int kind, int number) {
    require(number < 4);
    // The frames of Motion JPEG leave out the usual tables.
    if (!defined_[kind][number] && number < 2 && !index_.frame.progressive)
      define(kind, number, typical_table(kind, number));
    require(defined_[kind][number].has_value());
    return defined_[kind][number].value_or(0);
  }

  void read_scan(Bytes fields) {
    JpegScan scan{};
    scan.slot_count = take(fields, 1)[0];
    const Bytes selectors = take(fields, 2 * static_cast<std::size_t>(scan.slot_count));
    require(scan.slot_count >= 1 && scan.slot_count <= index_.frame.component_count &&
            fields.size() == 3 && index_.scans.size() < kMostIndexedScans);
    scan.ss = fields[0];
    scan.se = fields[1];
    scan.ah = fields[2] / 16;
    scan.al = fields[2] % 16;
    require(index_.frame.progressive ? is_progressive(scan)
                                     : scan.ss == 0 && scan.se == 63 && fields[2] == 0);
    for (int i = 0; i < scan.slot_count; ++i) {
      const int id = selectors[2 * i];
      const int tables = selectors[2 * i + 1];
      JpegScan::Slot& slot = scan.slots[i];
      slot.component =
          static_cast<int>(std::ranges::find(components_, id, &jpeg_component_info::component_id) -
                           components_.begin());
      require(slot.component < index_.frame.component_count &&
              (i == 0 || slot.component > scan.slots[i - 1].component));
      if (scan.has_dc() && !scan.is_refinement()) slot.dc_table = find_table(0, tables / 16);
      if (scan.has_ac()) slot.ac_table = find_table(1, tables % 16);
      note_progress(scan, lowest_bits_[slot.component]);
    }
    arrange_mcu(index_.frame, scan);
    scan.restart_interval =
        restart_interval_ != 0 ? std::min(restart_interval_, scan.mcu_count) : scan.mcu_count;
    scan.first_segment = static_cast<std::uint32_t>(index_.segments.size() - 1);
    read_segments(scan);
    index_.scans.push_back(scan);
  }

  static bool is_progressive(const JpegScan& scan) {
    const bool has_band = scan.ss == 0
                              ? scan.se == 0
                              : scan.ss <= scan.se && scan.se < kBlockSize && scan.slot_count == 1;
    return has_band && scan.al <= 13 && (scan.ah == 0 || scan.ah == scan.al + 1);
  }

  static void note_progress(const JpegScan& scan,
                            std::array<std::int8_t, kBlockSize>& lowest_bits) {
    require(scan.has_dc() || lowest_bits[0] != kNotCoded);
    for (int k = scan.ss; k <= scan.se; ++k) {
      require(lowest_bits[k] == (scan.is_refinement() ? scan.ah : kNotCoded));
      lowest_bits[k] = static_cast<std::int8_t>(scan.al);
    }
  }

  void read_segments(const JpegScan& scan) {
    // Otherwise the file has changed since libjpeg read its header, and the data might not fit.
    require(index_.data_bytes() + rest_.size() <= size_);
    for (std::uint32_t i = 0, count = scan.segment_count(); i < count; ++i) {
      if (i > 0)
        require(number_at(take(rest_, 2), 0, 2, Endian::big) == 0xff00 + kRst0 + (i - 1) % 8);
      const std::size_t bytes = unstuff(data_ + index_.data_bytes());
      require(bytes > 0);
      if (scan.has_dc() && scan.is_refinement())
        require(bytes == divide_up(scan.blocks_before(i + 1) - scan.blocks_before(i), 8U));
      index_.segments.push_back(index_.segments.back() + 8 * static_cast<std::uint32_t>(bytes));
    }
  }

  /// Moves the bytes up to the next marker, without the zero after each 0xff. Returns their number.
  std::size_t unstuff(std::uint8_t* to) {
    const std::uint8_t* from = rest_.data();
    const std::uint8_t* const end = from + rest_.size();
    for (std::size_t moved = 0;;) {
      const auto* const found =
          static_cast<const std::uint8_t*>(std::memchr(from, 0xff, end - from));
      require(found != nullptr && end - found >= 2);
      const bool stuffed = found[1] == 0;
      const std::size_t size = found - from + (stuffed ? 1 : 0);
      std::memmove(to + moved, from, size);
      moved += size;
      from = found + 2;
      if (stuffed) continue;
      rest_ = {found, end};
      return moved;
    }
  }

  std::span<const jpeg_component_info> components_;
  Bytes rest_;
  std::uint8_t* data_;
  std::size_t size_;
  JpegIndex index_;
  std::optional<std::uint32_t> defined_[2][4];
  std::uint32_t restart_interval_ = 0;
  /// For each coefficient of each component, the lowest bit that the scans so far have brought.
  std::array<std::array<std::int8_t, kBlockSize>, 3> lowest_bits_{};
};

}  // namespace

std::optional<IndexedPicture> index_picture(Decompressor& header, Bytes file,
                                            std::uint8_t* data) try {
  require(header.flawless() && file.size() < JpegIndex::kMostBytes);
  Indexer indexer(header, file, data);
  JpegIndex index = indexer.read();
  return IndexedPicture{std::move(index), file.size() - indexer.trailer().size()};
} catch (const FileError&) {
  return std::nullopt;
}

std::optional<IndexedImage> read_index(Bytes file, std::uint8_t* data) try {
  Decompressor header(file);
  IndexedImage jpeg{header.info(), {}};
  require(jpeg.info.pages == 1);
  auto picture = index_picture(header, file, data);
  if (!picture) return std::nullopt;
  jpeg.index = std::move(picture->index);
  read_trailer(file, picture->end, jpeg.info);
  require(jpeg.info.pages == 1);
  return jpeg;
} catch (const FileError&) {
  return std::nullopt;
}

}  // namespace grayhound::io::jpeg
