#include "gpu/batch/layout.hpp"

#include <algorithm>

#include "gpu/jpeg/scan_layout.hpp"
#include "gpu/lossless/stream_layout.hpp"

namespace grayhound::gpu::batch {
namespace {

constexpr std::size_t kLightEntries = 512;

/// `origin` is the first stored place along the pass's axis that the planes have.
Pass take_pass(Regions& regions, const FrameAxis& axis, const Taps<WeightPair>& taps,
               std::uint32_t origin, std::uint32_t rows, std::uint32_t columns) {
  return {{{}, rows, divide_up(columns, 4U)},
          columns,
          axis.first - origin,
          regions.descriptors.take<const TapWindow>(taps.windows.size()),
          regions.descriptors.take<const WeightPair>(taps.weights.size()),
          taps.stride};
}

/// Leaves out the memory of the planes.
Resize take_resize(Regions& regions, const ImageResize& given, std::uint32_t planes) {
  const auto& [frame, x_taps, y_taps] = given;
  const std::uint32_t left = (frame.x.first + x_taps->begin()) / kBlockSide * kBlockSide;
  const std::uint32_t top = frame.y.first + y_taps->begin();
  const std::uint32_t width = frame.x.first + x_taps->end() - left;
  const std::uint32_t height = frame.y.first + y_taps->end() - top;
  const bool has_x_first = !frame.has_y_first;
  const Pass x =
      take_pass(regions, frame.x, *x_taps, left, width, has_x_first ? height : frame.y.count);
  const Pass y =
      take_pass(regions, frame.y, *y_taps, top, height, has_x_first ? frame.x.count : width);
  return {planes, left, top, width, height, has_x_first, has_x_first ? x : y, has_x_first ? y : x};
}

std::size_t bytes_of(const Planes& planes, std::size_t count) {
  return (count * planes.rows + 1) * planes.pitch * sizeof(std::uint32_t);
}

/// Leaves out the descriptors of its scans and streams. The streams are added to `streams`.
Picture take_picture(Regions& regions, const ImageTask& task, const BatchRequest& request,
                     std::vector<Stream>& streams) {
  Picture picture{};
  picture.report = regions.results.take<Report>(1).data;
  const JpegFrame& frame = picture.frame;
  if (const auto* const jpeg = std::get_if<JpegIndex>(&task.index)) {
    picture.frame = jpeg->frame;
    picture.has_ac_refinement = jpeg->has_ac_refinement();
    picture.width = frame.width;
    picture.height = frame.height;
    picture.colours = frame.component_count;
  } else {
    picture.raster = take_raster(regions, std::get<RasterIndex>(task.index), streams);
    if (task.output == ImageOutput::stored) return picture;
    picture.width = picture.raster.shape.width;
    picture.height = picture.raster.shape.height;
    picture.colours = picture.raster.shape.channels < 3 ? 1 : 3;
  }
  std::uint32_t width = picture.width, height = picture.height;
  Resize& resize = picture.resize;
  if (task.resize) {
    const bool has_colour = request.keeps_colour || request.counted_channels == 3;
    resize = take_resize(regions, *task.resize, has_colour ? picture.colours : 1);
    width = task.resize->frame.x.count;
    height = task.resize->frame.y.count;
  }
  picture.transposed = is_transposed(task.orientation);
  picture.gray_width = picture.transposed ? height : width;
  picture.gray_height = picture.transposed ? width : height;
  picture.gray_pitch = picture.gray_width;
  std::size_t pieces = 0;
  if (task.output == ImageOutput::scan) {
    const std::uint32_t blocks_wide = divide_up(picture.gray_width, 8U);
    picture.gray_pitch = blocks_wide * kBlockSide;
    pieces = divide_up(blocks_wide * divide_up(picture.gray_height, 8U), Piece::kBlocks);
  }
  picture.placement =
      placement_of(task.orientation, width, height, picture.gray_pitch - picture.gray_width);

  const Slice<Block> blocks = regions.cleared.take<Block>(std::max<std::size_t>(
      {frame.block_count, pieces * Piece::kBlocks,
       divide_up(bytes_of(resize.first.from, resize.planes), sizeof(Block))}));
  resize.first.from.words = blocks.as<std::uint32_t>();
  picture.blocks = blocks.part(0, frame.block_count);
  picture.packed = blocks.as<std::uint32_t>();
  picture.dc = regions.cleared.take<std::uint32_t>(frame.block_count);
  picture.samples = regions.scratch.take<std::uint8_t>(std::max(
      std::size_t{frame.block_count} * kBlockSize, bytes_of(resize.second.from, resize.planes)));
  resize.second.from.words = picture.samples.as<std::uint32_t>();
  const std::size_t gray_bytes = std::size_t{picture.gray_pitch} * picture.gray_height;
  if (task.output == ImageOutput::planes) {
    picture.gray = {reinterpret_cast<std::uint8_t*>(task.destination),
                    static_cast<std::uint32_t>(gray_bytes * resize.planes)};
  } else if (task.output != ImageOutput::none) {
    Region& region = returns_with_results(task) ? regions.results : regions.pixels;
    picture.gray = region.take<std::uint8_t>(gray_bytes);
  }
  picture.pieces = regions.scratch.take<Piece>(pieces);
  regions.encoded.take<std::uint32_t>(pieces * Piece::kWords);
  picture.counts = regions.results.take<std::uint32_t>(request.counted_channels * 256);
  return picture;
}

void write_taps(const ImageResize& given, const Resize& resize, const DescriptorWriter& writer) {
  const auto write = [&](const Taps<WeightPair>& taps, const Pass& pass) {
    std::ranges::copy(taps.windows, writer.on_host(pass.windows));
    std::ranges::copy(taps.weights, writer.on_host(pass.weights));
  };
  write(*given.x, resize.has_x_first ? resize.first : resize.second);
  write(*given.y, resize.has_x_first ? resize.second : resize.first);
}

Settings write_settings(const BatchRequest& request, DescriptorWriter& writer) {
  Settings settings{};
  settings.weights = request.weights;
  if (request.weights.formula == Formula::linear)
    settings.light = writer.add<std::uint32_t>(srgb::table(DType::u8)).data;
  if (const auto& tables = request.encoder) {
    std::ranges::transform(tables->quantisation.steps, settings.divisors, divisor_of);
    const EncoderCodes codes{codes_of(tables->dc), codes_of(tables->ac)};
    settings.codes = writer.add<EncoderCodes>({&codes, 1}).data;
  }
  return settings;
}

}  // namespace

bool returns_with_results(const ImageTask& task) {
  constexpr std::size_t kMostPixels = std::size_t{128} << 10U;
  return task.output == ImageOutput::pixels && task.resize &&
         std::size_t{task.resize->frame.x.count} * task.resize->frame.y.count <= kMostPixels;
}

Regions measure() {
  Regions sizes;
  sizes.descriptors.take<std::uint32_t>(kLightEntries);
  sizes.descriptors.take<EncoderCodes>(1);
  // The padding of the arrays that grow with each picture.
  sizes.descriptors.size += (3 + Stages::kCount) * Region::kAlignment;
  sizes.results.take<std::uint32_t>(1);
  return sizes;
}

Regions measure(Regions sizes, const ImageTask& task, const BatchRequest& request) {
  std::vector<Stream> streams;
  take_picture(sizes, task, request, streams);
  std::size_t scans = 0;
  if (const auto* const jpeg = std::get_if<JpegIndex>(&task.index)) {
    take_scan_memory(sizes, *jpeg, request);
    scans = jpeg->scans.size();
  }
  sizes.descriptors.take<Picture>(1);
  sizes.descriptors.take<Scan>(scans);
  sizes.descriptors.take<Stream>(streams.size());
  sizes.descriptors.take<std::uint32_t>((scans + streams.size()) * Stages::kCount);
  return sizes;
}

Layout lay_out(std::span<const ImageTask> tasks, const BatchRequest& request, const Regions& sizes,
               std::byte* device, std::byte* descriptors) {
  Layout layout{sizes.placed_at(device)};
  auto& [regions, work, pictures, streams] = layout;
  DescriptorWriter writer(regions.descriptors, descriptors);
  work.settings = write_settings(request, writer);
  work.settings.encoded_bytes = regions.results.take<std::uint32_t>(1).data;
  work.settings.encoded = Region(regions.encoded).take<std::uint8_t>(sizes.encoded.size);

  std::size_t scan_count = 0, stream_count = 0;
  for (const ImageTask& task : tasks) {
    if (const auto* const jpeg = std::get_if<JpegIndex>(&task.index)) {
      scan_count += jpeg->scans.size();
    } else {
      stream_count += std::get<RasterIndex>(task.index).streams.size();
    }
  }
  work.scans = regions.descriptors.take<const Scan>(scan_count);
  work.streams = regions.descriptors.take<const Stream>(stream_count);
  std::uint32_t first_scan = 0;
  for (const ImageTask& task : tasks) {
    const std::size_t first_stream = streams.size();
    Picture& picture = pictures.emplace_back(take_picture(regions, task, request, streams));
    if (task.resize) write_taps(*task.resize, picture.resize, writer);
    if (const auto* const jpeg = std::get_if<JpegIndex>(&task.index)) {
      picture.scans = work.scans.part(first_scan, jpeg->scans.size());
      first_scan += picture.scans.size;
      write_scans(*jpeg, picture, take_scan_memory(regions, *jpeg, request), request, writer);
    } else {
      picture.raster.streams = work.streams.part(first_stream, streams.size() - first_stream);
      std::ranges::copy(std::get<RasterIndex>(task.index).palette,
                        writer.on_host(picture.raster.palette));
    }
  }
  std::ranges::copy(streams, writer.on_host(work.streams));
  work.pictures = writer.add<Picture>(pictures);
  write_launches(work, writer);
  return layout;
}

}  // namespace grayhound::gpu::batch
