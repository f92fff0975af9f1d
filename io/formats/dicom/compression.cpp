#include "io/formats/dicom/compression.hpp"

#include <fmt/core.h>

#include "core/number.hpp"
#include "io/formats/jpeg/codec.hpp"
#include "io/formats/jpeg/huffman_walk.hpp"
#include "io/formats/jpeg2000/codestream.hpp"
#include "io/formats/packbits.hpp"
#include "io/modules/module.hpp"

namespace grayhound::io::dicom {
namespace {

constexpr int kJpegLsFrame = 0xf7;

void require_whole(bool holds) {
  if (!holds) throw FileError("damaged DICOM: its pixel data is truncated or has a piece missing");
}

void require_samples(std::uint64_t width, std::uint64_t height, int channels, unsigned bits,
                     const ImageInfo& layout) {
  if (width != layout.width || height != layout.height || channels != layout.channels ||
      bits == 0 || bits > 8 * size_of(layout.type))
    throw FileError("damaged DICOM: its pixel data has other samples than its header gives");
}

/// The data has a count and 15 offsets, and then a segment of PackBits for each byte of a pixel.
Frame decode_runs(Bytes data, const ImageInfo& layout, unsigned bits_stored) {
  const auto word = [&](std::size_t index) {
    return number_at(data, 4 * index, 4, Endian::little);
  };
  const std::size_t count = layout.pixel_bytes(), size = size_of(layout.type);
  require_whole(word(0) == count);
  Frame frame{.bits = bits_stored};
  ByteVector plane;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t begin = word(i + 1), end = i + 1 < count ? word(i + 2) : data.size();
    require_whole(begin <= end);
    const Bytes segment = slice(data, begin, end - begin);
    // Some writers pad the bytes to an even number before they compress them.
    const std::uint64_t unpacked = packbits_size(segment);
    require_whole(unpacked == layout.pixels() || unpacked == layout.pixels() + 1);
    plane.resize(unpacked);
    unpack_bits(segment, plane.data());
    // The most significant byte of each sample comes first.
    auto* const to =
        frame.samples.reserve<std::uint8_t>(layout.bytes()) + i / size * size + size - 1 - i % size;
    for (std::size_t pixel = 0, pixels = layout.pixels(); pixel < pixels; ++pixel)
      to[pixel * count] = plane[pixel];
  }
  return frame;
}

/// A codec gives the narrowest type that holds its bits, which may be narrower than the file's.
Buffer widened(Buffer samples, DType from, const ImageInfo& layout) {
  const std::size_t size = size_of(from), wanted = size_of(layout.type);
  if (size == wanted) return samples;
  Buffer wide;
  std::fill_n(wide.reserve(layout.bytes()), layout.bytes(), std::byte{0});
  for (std::size_t i = 0; i < layout.pixels() * layout.channels; ++i)
    std::memcpy(wide.data() + i * wanted, samples.data() + i * size, size);
  return wide;
}

Buffer decode_in(module::Library library, Bytes data, unsigned bits, const ImageInfo& layout) {
  ImageInfo expected = layout;
  expected.type = bits <= 8 ? DType::u8 : bits <= 16 ? DType::u16 : DType::u32;
  module::Decoded decoded = module::decode(library, data, expected);
  require_samples(layout.width, layout.height, decoded.channels, 8 * size_of(decoded.type), layout);
  return widened(std::move(decoded.samples), decoded.type, layout);
}

Frame decode_ordinary_jpeg(Bytes data, const ImageInfo& layout, std::string_view photometric) {
  jpeg::Decompressor decoder{FileView(data)};
  ImageInfo found = decoder.info();
  require_samples(found.width, found.height, decoder->num_components, 8, layout);
  // Without a sign in the JPEG itself, libjpeg guesses YCbCr, but then the header knows better.
  if (photometric == "RGB" && decoder->saw_JFIF_marker == FALSE &&
      decoder->saw_Adobe_marker == FALSE)
    decoder->jpeg_color_space = JCS_RGB;
  Buffer samples;
  auto* const first = samples.reserve<JSAMPLE>(layout.pixels() * layout.channels);
  decoder.run([&](j_decompress_ptr state) {
    jpeg_start_decompress(state);
    while (state->output_scanline < state->output_height) {
      JSAMPROW row = first + state->output_scanline * layout.width * layout.channels;
      jpeg_read_scanlines(state, &row, 1);
    }
  });
  decoder.finish(found, false);
  require_whole(std::ranges::count(found.losses, Loss::flaw, &Loss::kind) == 0);
  return {.samples = widened(std::move(samples), DType::u8, layout),
          .bits = 8,
          .is_aligned = true,
          .is_rgb = true};
}

/// DCMTK's decoder passes over flaws and fills in what is missing, so every code is walked first.
void require_flawless(Bytes data, const jpeg::Header& header, int channels) {
  constexpr std::size_t kJfifVersion = 5;
  const bool is_odd = std::ranges::any_of(header.segments, [](const jpeg::Segment& segment) {
    return segment.is(jpeg::kApp0, "JFIF") && !has_at(segment.data, kJfifVersion, "\1");
  });
  if (header.has_stray_bytes || is_odd)
    throw FileError("damaged DICOM: the header of its JPEG has a flaw");
  const std::size_t end_marker = as_text(data).rfind("\xff\xd9");
  require_whole(end_marker != std::string_view::npos);
  if (!jpeg::can_walk_scan(data)) {
    // Each scan costs a pass over the frame, however few bytes it has.
    constexpr std::size_t kMostScans = 1000;
    const std::size_t scans = jpeg::count_scans(data);
    if (scans > kMostScans)
      throw FileError(fmt::format("the JPEG is past the limit of {} scans", kMostScans));
    return require_whole(scans >= static_cast<std::size_t>(channels) &&
                         jpeg::find_spare_bytes(data, end_marker) == jpeg::SpareBytes::none);
  }
  // Encoders may leave a few spare bytes. Many are left where zeros were taken for pixels.
  constexpr std::size_t kMostSpareBytes = 8;
  const auto end = jpeg::end_of_whole_scan(data, true);
  require_whole(end && *end + kMostSpareBytes >= end_marker);
}

Frame decode_jpeg(Bytes data, const ImageInfo& layout, std::string_view photometric,
                  unsigned bits_stored) {
  const jpeg::Header header = jpeg::read_header(data);
  const auto start = std::ranges::find_if(header.segments, [](const jpeg::Segment& segment) {
    return segment.marker / 4 == jpeg::kSof0 / 4 || segment.marker == kJpegLsFrame;
  });
  if (start == header.segments.end())
    throw FileError("this kind of JPEG in DICOM is not supported");
  const Bytes fields = slice(start->data, 0, 6);
  const unsigned bits = fields[0];
  require_samples(number_at(fields, 3, 2, Endian::big), number_at(fields, 1, 2, Endian::big),
                  fields[5], bits, layout);
  const bool is_jpeg_ls = start->marker == kJpegLsFrame;
  if (start->marker < jpeg::kSof3 && bits == 8)
    return decode_ordinary_jpeg(data, layout, photometric);

  // A scan's header lists its components, and then gives the error that JPEG-LS may make.
  const Bytes scan = header.segments.back().data;
  const std::size_t components = slice(scan, 0, 1)[0];
  const bool is_lossless =
      is_jpeg_ls ? slice(scan, 1 + 2 * components, 1)[0] == 0 : start->marker == jpeg::kSof3;
  if (is_jpeg_ls) {
    require_whole(as_text(data).rfind("\xff\xd9") != std::string_view::npos);
  } else {
    require_flawless(data, header, layout.channels);
  }
  const auto library = is_jpeg_ls ? module::Library::charls : module::Library::dcmjpeg;
  // A lossy value may overshoot the stored bits, and a lossless one may carry an overlay there.
  return {.samples = decode_in(library, data, bits, layout),
          .bits = is_lossless ? std::min(bits, bits_stored) : bits,
          .is_aligned = !is_lossless || bits < 8 * size_of(layout.type),
          .is_planar = is_jpeg_ls && components == 1};
}

Frame decode_jpeg2000(Bytes data, const ImageInfo& layout) {
  // Some writers wrap the codestream in the boxes of a JP2 file.
  const std::size_t start = as_text(data).find(jpeg2000::kCodestreamSignature);
  if (start == std::string_view::npos)
    throw FileError("damaged DICOM: a frame is not compressed as its header says");
  data = data.subspan(start);
  const jpeg2000::Codestream stream = jpeg2000::read_codestream(data);
  require_samples(stream.width, stream.height, stream.components, stream.bits, layout);
  require_whole(stream.has_every_tile);
  return {.samples = decode_in(module::Library::openjpeg, data, stream.bits, layout),
          .bits = stream.bits,
          .is_aligned = true,
          .is_rgb = stream.has_colour_transform};
}

}  // namespace

void require_known_compression(std::string_view transfer_syntax) {
  constexpr std::string_view kJpegFamily = "1.2.840.10008.1.2.4.";
  // Video begins at 100, and High-Throughput JPEG 2000 has these three numbers.
  const int number = transfer_syntax.starts_with(kJpegFamily)
                         ? parse_number<int>(transfer_syntax.substr(kJpegFamily.size())).value_or(0)
                         : 0;
  if ((number >= 50 && number <= 93) || (number >= 201 && number <= 203) ||
      transfer_syntax == kRunLengthSyntax || transfer_syntax.empty())
    return;
  throw FileError(fmt::format("its DICOM compression ({}{:.64}) is not supported; {}",
                              number >= 100 && number < 110 ? "video, " : "", transfer_syntax,
                              "decompress it first"));
}

bool begins_frame(Bytes head) {
  return has_at(head, 0, jpeg::kStart) || has_at(head, 0, jpeg2000::kCodestreamSignature) ||
         has_at(head, 4, "jP  ");
}

Frame decompress(const module::DicomHeader& header, Bytes data, const ImageInfo& layout,
                 unsigned bits_stored) {
  if (header.is_float) throw FileError("compressed DICOM of floats is not supported");
  const std::string_view syntax = header.transfer_syntax;
  if (syntax == kRunLengthSyntax || (syntax.empty() && !begins_frame(data)))
    return decode_runs(data, layout, bits_stored);
  // Files often name another kind of JPEG than they hold.
  if (has_at(data, 0, jpeg::kStart))
    return decode_jpeg(data, layout, header.photometric, bits_stored);
  return decode_jpeg2000(data, layout);
}

}  // namespace grayhound::io::dicom
