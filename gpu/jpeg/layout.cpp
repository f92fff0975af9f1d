#include "gpu/jpeg/layout.hpp"

#include <algorithm>

namespace grayhound::gpu::jpeg {
namespace {

constexpr std::array kRegions{&Regions::data,         &Regions::descriptors, &Regions::results,
                              &Regions::coefficients, &Regions::scratch,     &Regions::encoded};
constexpr std::size_t kLightEntries = 512;

/// Calls `use` with each subsequence of a scan. A refinement has none.
void for_each_subsequence(const JpegIndex& index, const JpegScan& scan, std::uint32_t bits,
                          const auto& use) {
  if (scan.is_refinement()) return;
  const DecoderState guess{0, static_cast<std::uint8_t>(scan.ss), 0};
  for (std::uint32_t segment = 0, number = 0; segment < scan.segment_count(); ++segment) {
    const std::uint32_t opener = number;
    const std::uint32_t last = index.segments[scan.first_segment + segment + 1];
    for (std::uint32_t begin = index.segments[scan.first_segment + segment]; begin < last;
         begin += bits, ++number) {
      const std::uint32_t end = std::min(begin + bits, last);
      use(Subsequence{begin, end, segment, opener, end == last, guess, {}, 0, 0});
    }
  }
}

int period_of(const JpegIndex& index, const JpegScan& scan) {
  const auto same_tables = [&](const McuBlock& a, const McuBlock& b) {
    const JpegScan::Slot& first = scan.slots[a.slot];
    const JpegScan::Slot& second = scan.slots[b.slot];
    return index.tables[first.dc_table] == index.tables[second.dc_table] &&
           index.tables[first.ac_table] == index.tables[second.ac_table];
  };
  int period = 1;
  while (scan.mcu_size % period != 0 ||
         !std::equal(scan.mcu + period, scan.mcu + scan.mcu_size, scan.mcu, same_tables)) {
    ++period;
  }
  return period;
}

/// What a picture's scans read.
struct ScanMemory {
  Slice<const std::uint32_t> data;
  Slice<const std::uint32_t> segments;
  Slice<const HuffmanTable> tables;
  Slice<Subsequence> subsequences;
};

ScanMemory take_scan_memory(Regions& regions, const JpegIndex& index, const JpegRequest& request) {
  std::size_t subsequences = 0;
  for (const JpegScan& scan : index.scans)
    for_each_subsequence(index, scan, request.subsequence_bits,
                         [&](const Subsequence&) { ++subsequences; });
  return {regions.data.take<const std::uint32_t>(divide_up<std::size_t>(index.data_bytes(), 4)),
          regions.descriptors.take<const std::uint32_t>(index.segments.size()),
          regions.descriptors.take<const HuffmanTable>(index.tables.size()),
          regions.descriptors.take<Subsequence>(subsequences)};
}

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
Resize take_resize(Regions& regions, const JpegResize& given, std::uint32_t planes) {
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

/// All but its scans.
Picture take_picture(Regions& regions, const JpegTask& task, const JpegRequest& request) {
  const JpegFrame& frame = task.index.frame;
  Picture picture{};
  picture.frame = frame;
  picture.has_ac_refinement = task.index.has_ac_refinement();
  std::uint32_t width = frame.width, height = frame.height;
  Resize& resize = picture.resize;
  if (task.resize) {
    const bool has_colour = request.keeps_colour || request.counted_channels == 3;
    resize = take_resize(regions, *task.resize, has_colour ? frame.component_count : 1);
    width = task.resize->frame.x.count;
    height = task.resize->frame.y.count;
  }
  picture.transposed = is_transposed(task.orientation);
  picture.gray_width = picture.transposed ? height : width;
  picture.gray_height = picture.transposed ? width : height;
  picture.gray_pitch = picture.gray_width;
  std::size_t pieces = 0;
  if (task.output == JpegOutput::scan) {
    const std::uint32_t blocks_wide = divide_up(picture.gray_width, 8U);
    picture.gray_pitch = blocks_wide * kBlockSide;
    pieces = divide_up(blocks_wide * divide_up(picture.gray_height, 8U), Piece::kBlocks);
  }
  picture.placement =
      placement_of(task.orientation, width, height, picture.gray_pitch - picture.gray_width);

  const Slice<Block> blocks = regions.coefficients.take<Block>(std::max<std::size_t>(
      {frame.block_count, pieces * Piece::kBlocks,
       divide_up(bytes_of(resize.first.from, resize.planes), sizeof(Block))}));
  resize.first.from.words = blocks.as<std::uint32_t>();
  picture.blocks = blocks.part(0, frame.block_count);
  picture.packed = blocks.as<std::uint32_t>();
  picture.dc = regions.coefficients.take<std::uint32_t>(frame.block_count);
  picture.samples = regions.scratch.take<std::uint8_t>(std::max(
      std::size_t{frame.block_count} * kBlockSize, bytes_of(resize.second.from, resize.planes)));
  resize.second.from.words = picture.samples.as<std::uint32_t>();
  const std::size_t gray_bytes = std::size_t{picture.gray_pitch} * picture.gray_height;
  if (task.output == JpegOutput::planes) {
    picture.gray = {reinterpret_cast<std::uint8_t*>(task.destination),
                    static_cast<std::uint32_t>(gray_bytes * resize.planes)};
  } else if (task.output != JpegOutput::none) {
    Region& region = returns_with_results(task) ? regions.results : regions.scratch;
    picture.gray = region.take<std::uint8_t>(gray_bytes);
  }
  picture.pieces = regions.scratch.take<Piece>(pieces);
  regions.encoded.take<std::uint32_t>(pieces * Piece::kWords);
  picture.report = regions.results.take<Report>(1).data;
  picture.counts = regions.results.take<std::uint32_t>(request.counted_channels * 256);
  return picture;
}

/// Writes the host's copy of the descriptors, by their addresses on the device.
class DescriptorWriter {
 public:
  DescriptorWriter(Region& region, std::byte* host) : region_(region), host_(host) {}

  template <class T>
  std::remove_const_t<T>* on_host(Slice<T> slice) const {
    return reinterpret_cast<std::remove_const_t<T>*>(
        host_ + (reinterpret_cast<const std::byte*>(slice.data) - region_.base));
  }

  template <class T>
  Slice<const T> add(std::span<const T> values) {
    const Slice<const T> slice = region_.take<const T>(values.size());
    std::ranges::copy(values, on_host(slice));
    return slice;
  }

 private:
  Region& region_;
  std::byte* host_;
};

void write_scans(const JpegIndex& index, const Picture& picture, const ScanMemory& memory,
                 const JpegRequest& request, const DescriptorWriter& writer) {
  std::ranges::copy(index.segments, writer.on_host(memory.segments));
  std::ranges::copy(index.tables, writer.on_host(memory.tables));
  Subsequence* const subsequences = writer.on_host(memory.subsequences);
  Scan* next = writer.on_host(picture.scans);
  std::uint32_t written = 0;
  for (const JpegScan& header : index.scans) {
    const std::uint32_t first = written;
    for_each_subsequence(index, header, request.subsequence_bits,
                         [&](const Subsequence& one) { subsequences[written++] = one; });
    *next++ = {
        header,         period_of(index, header),
        memory.data,    memory.segments.part(header.first_segment, header.segment_count() + 1),
        memory.tables,  memory.subsequences.part(first, written - first),
        picture.blocks, picture.dc,
        picture.report};
  }
}

void write_taps(const JpegResize& given, const Resize& resize, const DescriptorWriter& writer) {
  const auto write = [&](const Taps<WeightPair>& taps, const Pass& pass) {
    std::ranges::copy(taps.windows, writer.on_host(pass.windows));
    std::ranges::copy(taps.weights, writer.on_host(pass.weights));
  };
  write(*given.x, resize.has_x_first ? resize.first : resize.second);
  write(*given.y, resize.has_x_first ? resize.second : resize.first);
}

Settings write_settings(const JpegRequest& request, DescriptorWriter& writer) {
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

template <class Stage>
Work::Launch write_launch(std::span<const typename Stage::Item> items, DescriptorWriter& writer) {
  std::vector<std::uint32_t> parts_before;
  std::uint32_t parts = 0;
  for (const auto& item : items)
    parts_before.push_back(std::exchange(parts, parts + Stage::parts(item)));
  return {writer.add<std::uint32_t>(parts_before), parts};
}

}  // namespace

std::size_t Regions::size() const {
  std::size_t total = 0;
  for (const auto region : kRegions) total += (this->*region).size;
  return total;
}

bool returns_with_results(const JpegTask& task) {
  constexpr std::size_t kMostPixels = std::size_t{128} << 10U;
  return task.output == JpegOutput::pixels && task.resize &&
         std::size_t{task.resize->frame.x.count} * task.resize->frame.y.count <= kMostPixels;
}

Regions measure() {
  Regions sizes;
  sizes.descriptors.take<std::uint32_t>(kLightEntries);
  sizes.descriptors.take<EncoderCodes>(1);
  // The padding of the arrays that grow with each picture.
  sizes.descriptors.size += (2 + Stages::kCount) * Region::kAlignment;
  sizes.results.take<std::uint32_t>(1);
  return sizes;
}

Regions measure(Regions sizes, const JpegTask& task, const JpegRequest& request) {
  take_scan_memory(sizes, task.index, request);
  take_picture(sizes, task, request);
  sizes.descriptors.take<Picture>(1);
  sizes.descriptors.take<Scan>(task.index.scans.size());
  sizes.descriptors.take<std::uint32_t>(task.index.scans.size() * Stages::kCount);
  return sizes;
}

Layout lay_out(std::span<const JpegTask> tasks, const JpegRequest& request, const Regions& sizes,
               std::byte* device, std::byte* descriptors) {
  Layout layout{};
  auto& [regions, work, pictures] = layout;
  for (const auto region : kRegions)
    (regions.*region).base = std::exchange(device, device + (sizes.*region).size);
  DescriptorWriter writer(regions.descriptors, descriptors);
  work.settings = write_settings(request, writer);
  work.settings.encoded_bytes = regions.results.take<std::uint32_t>(1).data;
  work.settings.encoded = Region(regions.encoded).take<std::uint8_t>(sizes.encoded.size);

  std::size_t scan_count = 0;
  for (const JpegTask& task : tasks) scan_count += task.index.scans.size();
  work.scans = regions.descriptors.take<const Scan>(scan_count);
  std::uint32_t first_scan = 0;
  for (const JpegTask& task : tasks) {
    Picture& picture = pictures.emplace_back(take_picture(regions, task, request));
    picture.scans = work.scans.part(first_scan, task.index.scans.size());
    first_scan += picture.scans.size;
    if (task.resize) write_taps(*task.resize, picture.resize, writer);
    write_scans(task.index, picture, take_scan_memory(regions, task.index, request), request,
                writer);
  }
  work.pictures = writer.add<Picture>(pictures);

  Stages::for_each([&]<class Stage>(Stage, std::size_t place) {
    if constexpr (std::is_same_v<typename Stage::Item, Scan>) {
      layout.work.launches[place] =
          write_launch<Stage>({writer.on_host(layout.work.scans), scan_count}, writer);
    } else {
      layout.work.launches[place] = write_launch<Stage>(layout.pictures, writer);
    }
  });
  return layout;
}

}  // namespace grayhound::gpu::jpeg
