#include "gpu/lossless/stream_layout.hpp"

#include "gpu/lossless/checksums.hpp"

namespace grayhound::gpu::batch {
namespace {

using Group = RowGroups::Group;

// Blocks hold tens of kilobytes. A stream whose blocks are far smaller goes to the CPU.
constexpr std::uint32_t kBitsPerStretch = 8 * 2048, kSpareStretches = 6;

std::uint32_t groups_for(std::size_t bytes) { return divide_up<std::size_t>(bytes, Group::kBytes); }

}  // namespace

Stream take_stream(Regions& regions, const PackedStream& packed, Slice<const std::uint32_t> data) {
  Stream stream{.packed = packed, .data = data};
  stream.report = regions.results.take<StreamReport>(1).data;
  stream.bytes = regions.scratch.take<std::uint8_t>(packed.bytes + Stream::kSlackBytes);
  if (packed.coding == PackedStream::Coding::lzw) return stream;
  stream.runs = regions.scratch.take<Run>(stream.segment_of(packed.end - 1) + 1);
  // Flat pictures make short blocks, of which each still gives many bytes.
  stream.stretches = regions.scratch.take<Stretch>((packed.end - packed.begin) / kBitsPerStretch +
                                                   packed.bytes / 32768 + kSpareStretches);
  stream.symbols = regions.cleared.take<Symbols>(divide_up(packed.bytes, Symbols::kCount));
  return stream;
}

Raster take_raster(Regions& regions, const RasterIndex& index, std::vector<Stream>& streams) {
  const RasterShape& shape = index.shape;
  const auto data =
      regions.data.take<const std::uint32_t>(divide_up<std::size_t>(index.data_bytes, 4));
  Region reused = regions.cleared;
  for (const PackedStream& packed : index.streams)
    streams.push_back(take_stream(regions, packed, data));

  Raster raster{.shape = shape};
  raster.palette = regions.descriptors.take<const std::uint32_t>(index.palette.size());
  const auto take_rows = [&](std::uint32_t across) {
    return RowGroups{reused.take<Group>(std::size_t{across} * shape.height), across};
  };
  raster.samples = raster.pixels =
      take_rows(groups_for(std::size_t{divide_up(shape.width, 8U)} * 8 * shape.pixel_bytes()));
  if (shape.index_bits != 0) raster.samples = take_rows(groups_for(shape.piece_row_bytes()));
  regions.cleared.size = std::max(regions.cleared.size, reused.size);
  return raster;
}

std::uint32_t checksum_of(const Stream& stream, const StreamReport& report) {
  if (stream.packed.coding == PackedStream::Coding::zlib) {
    // The first sum begins at 1, and the second takes that in once for each byte.
    return (report.sums[1] % kAdlerModulus + report.bytes) % kAdlerModulus << 16U |
           (report.sums[0] + 1) % kAdlerModulus;
  }
  return report.bytes > stream.window.size ? ~report.sums[0] : stream.packed.checksum;
}

bool is_whole(const Stream& stream, const StreamReport& report) {
  const PackedStream& packed = stream.packed;
  if (report.doubtful != 0 || report.bytes != packed.bytes) return false;
  return packed.coding == PackedStream::Coding::lzw ||
         (report.has_last_block != 0 && packed.end - report.end < 8 &&
          checksum_of(stream, report) == packed.checksum);
}

}  // namespace grayhound::gpu::batch
