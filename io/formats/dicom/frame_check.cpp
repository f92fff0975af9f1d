#include "io/formats/dicom/frame_check.hpp"

#include "io/format.hpp"
#include "io/formats/jpeg/huffman_walk.hpp"
#include "io/formats/jpeg2000/codestream.hpp"
#include "io/formats/packbits.hpp"

namespace grayhound::io::dicom {
namespace {

void require(bool holds) {
  if (!holds) throw FileError("damaged DICOM: its pixel data is truncated or has a piece missing");
}

void require_size(std::uint64_t width, std::uint64_t height, int channels, const ImageInfo& info) {
  if (width != info.width || height != info.height || channels != info.channels)
    throw FileError("damaged DICOM: its pixel data has another size than its header gives");
}

/// A count and 15 offsets, and then a segment for each byte of a pixel.
void check_runs(Bytes frame, const ImageInfo& info) {
  const auto word = [&](std::size_t index) {
    return number_at(frame, 4 * index, 4, Endian::little);
  };
  require(word(0) == info.pixel_bytes());
  for (std::size_t i = 1; i <= word(0); ++i) {
    const std::size_t end = i < word(0) ? word(i + 1) : frame.size();
    require(word(i) <= end);
    const std::uint64_t size = packbits_size(slice(frame, word(i), end - word(i)));
    require(size == info.pixels() || size == info.pixels() + 1);
  }
}

/// Whether libjpeg would warn of a segment's content.
bool draws_warning(const jpeg::Segment& segment) {
  constexpr std::size_t kJfifVersion = 5, kAdobeTransform = 11;
  const Bytes data = segment.data;
  if (segment.is(jpeg::kApp0, "JFIF")) return !has_at(data, kJfifVersion, "\1");
  return segment.is(jpeg::kApp14, "Adobe") && data.size() > kAdobeTransform &&
         data[kAdobeTransform] > 1;
}

/// The decoder behind OpenCV ends the process at any warning about a header.
void require_flawless(Bytes frame, const jpeg::Header& header) {
  const std::uint8_t* end = frame.data() + 2;
  for (const jpeg::Segment& segment : header.segments) {
    const bool follows =
        std::all_of(end, segment.whole.data(), [](std::uint8_t fill) { return fill == 0xff; });
    if (!follows || draws_warning(segment))
      throw FileError("damaged DICOM: the header of its JPEG has a flaw");
    end = segment.whole.data() + segment.whole.size();
  }
}

void check_jpeg(Bytes frame, const ImageInfo& info) {
  constexpr int kJpegLsFrame = 0xf7;
  const jpeg::Header header = jpeg::read_header(frame);
  const auto found = std::ranges::find_if(header.segments, [](const jpeg::Segment& segment) {
    return segment.marker / 4 == jpeg::kSof0 / 4 || segment.marker == kJpegLsFrame;
  });
  if (found == header.segments.end())
    throw FileError("this kind of JPEG in DICOM is not supported");
  const Bytes fields = slice(found->data, 0, 6);
  require_size(number_at(fields, 3, 2, Endian::big), number_at(fields, 1, 2, Endian::big),
               fields[5], info);
  require_flawless(frame, header);
  if (fields[0] < 2 || fields[0] > std::min<std::size_t>(8 * size_of(info.type), 16))
    throw FileError("damaged DICOM: its JPEG has another depth than its header gives");

  if (found->marker < jpeg::kSof3 && fields[0] == 8) {
    Input input("", frame);
    const auto reader = open_image(kJpeg, input, {.max_pixels = info.pixels()});
    read_through(*reader);
    return require(std::ranges::count(reader->info().losses, Loss::flaw, &Loss::kind) == 0);
  }
  // libjpeg-turbo reads no other kind, so those get checks of our own.
  const std::size_t end_marker = as_text(frame).rfind("\xff\xd9");
  require(end_marker != std::string_view::npos);
  if (!jpeg::can_walk_scan(frame)) return;
  // Encoders may leave a few spare bytes. Many are left where zeros were taken for pixels.
  constexpr std::size_t kMostSpareBytes = 8;
  const auto end = jpeg::end_of_whole_scan(frame, true);
  require(end && *end + kMostSpareBytes >= end_marker);
}

}  // namespace

void require_whole(std::string_view transfer_syntax, Bytes frame, const ImageInfo& info) {
  if (transfer_syntax == "1.2.840.10008.1.2.5") return check_runs(frame, info);
  if (has_at(frame, 0, "\xff\xd8")) return check_jpeg(frame, info);
  // Some writers wrap the codestream in the boxes of a JP2 file.
  const std::size_t start = as_text(frame).find(jpeg2000::kCodestreamSignature);
  if (start == std::string_view::npos)
    throw FileError("its DICOM compression is not supported, or its pixel data is damaged");
  const jpeg2000::Codestream stream = jpeg2000::read_codestream(frame.subspan(start));
  require_size(stream.width, stream.height, stream.components, info);
}

}  // namespace grayhound::io::dicom
