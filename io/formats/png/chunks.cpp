#include "io/formats/png/chunks.hpp"

#include <fmt/core.h>
#include <isa-l/crc.h>
#include <zlib.h>

namespace grayhound::io::png {
namespace {

using namespace std::string_view_literals;

// The keyword, no compression, no language and no translation.
constexpr std::string_view kXmpPrefix = "XML:com.adobe.xmp\0\0\0\0\0"sv;
constexpr std::size_t kMostProfileBytes = std::size_t{1} << 20U;

enum ColourBits : std::uint8_t { kPalette = 1, kColour = 2, kAlpha = 4 };

void read_image_header(const Chunk& chunk, Header& header) {
  if (chunk.name != "IHDR" || chunk.data.size() != 13)
    throw FileError("damaged PNG: no IHDR chunk comes first");
  chunk.require_intact();
  ImageInfo& info = header.info;
  info.width = number_at(chunk.data, 0, 4, Endian::big);
  info.height = number_at(chunk.data, 4, 4, Endian::big);
  const unsigned depth = chunk.data[8];
  const unsigned colour = chunk.data[9];
  const bool whole_bytes = depth == 8 || depth == 16;
  const bool small = depth == 1 || depth == 2 || depth == 4;
  const bool valid = colour == (kPalette | kColour) ? small || depth == 8
                     : colour == 0                  ? small || whole_bytes
                                                    : whole_bytes && colour % 2 == 0 && colour <= 6;
  if (!valid || chunk.data[10] != 0 || chunk.data[11] != 0 || chunk.data[12] > 1) {
    throw FileError(
        fmt::format("damaged PNG: invalid IHDR chunk (colour type {}, {} bits)", colour, depth));
  }
  info.type = depth == 16 ? DType::u16 : DType::u8;
  info.channels = ((colour & kColour) != 0 ? 3 : 1) + ((colour & kAlpha) != 0 ? 1 : 0);
  header.interlaced = chunk.data[12] == 1;
  header.plain = whole_bytes && (colour & kPalette) == 0 && !header.interlaced;
}

void read_profile(Bytes data, Metadata& metadata) {
  const std::size_t name_end = as_text(data).find('\0');
  if (name_end == std::string_view::npos || name_end + 2 > data.size()) return;
  const Bytes packed = data.subspan(name_end + 2);
  ByteVector profile(kMostProfileBytes);
  uLongf size = profile.size();
  if (uncompress(profile.data(), &size, packed.data(), packed.size()) == Z_OK) {
    metadata.set_profile(Bytes(profile).first(size));
  }
}

void read_ancillary(const Chunk& chunk, Header& header) {
  const auto& [name, data, end] = chunk;
  ImageInfo& info = header.info;
  if (name == "tRNS" && !info.has_alpha() && header.first_data == 0) {
    ++info.channels;
    header.plain = false;
  } else if (name == "pHYs" && data.size() == 9 && data[8] == 1) {
    info.metadata.set_pixels_per_metre(number_at(data, 0, 4, Endian::big),
                                       number_at(data, 4, 4, Endian::big));
  } else if (name == "eXIf") {
    info.metadata.set_exif(data);
  } else if (name == "iCCP" && info.channels < 3) {
    read_profile(data, info.metadata);
  } else if (name == "acTL" && data.size() == 8) {
    info.pages = std::max(number_at(data, 0, 4, Endian::big), 1U);
  } else if (name == "iTXt" && has_at(data, 0, kXmpPrefix)) {
    info.metadata.xmp.assign(data.begin() + kXmpPrefix.size(), data.end());
  } else if ((name == "tEXt" || name == "zTXt" || name == "iTXt") &&
             !has_at(data, 0, "Raw profile type") && !has_at(data, 0, "exif:")) {
    // Those two are ImageMagick's copies of the profile and the EXIF tags, which would go stale.
    info.metadata.annotations.push_back({std::string(name), {data.begin(), data.end()}});
  }
}

void write_metadata(Output& output, const Metadata& metadata) {
  ByteVector data;
  if (!metadata.gray_profile.empty()) {
    append(data, as_bytes("gray\0\0"sv));
    const std::size_t start = data.size();
    uLongf size = compressBound(metadata.gray_profile.size());
    data.resize(start + size);
    if (compress(&data[start], &size, metadata.gray_profile.data(), metadata.gray_profile.size()) !=
        Z_OK) {
      throw std::bad_alloc();
    }
    write_chunk(output, "iCCP", Bytes(data).first(start + size));
  }
  if (metadata.dpi) {
    data.clear();
    append_number(data, metadata.dpi->x_per_metre(), 4, Endian::big);
    append_number(data, metadata.dpi->y_per_metre(), 4, Endian::big);
    data.push_back(1);
    write_chunk(output, "pHYs", data);
  }
  if (!metadata.exif.empty()) write_chunk(output, "eXIf", metadata.exif);
  if (!metadata.xmp.empty()) {
    data.assign(kXmpPrefix.begin(), kXmpPrefix.end());
    append(data, metadata.xmp);
    write_chunk(output, "iTXt", data);
  }
  for (const Annotation& text : metadata.annotations) {
    if (text.kind.ends_with("Xt")) write_chunk(output, text.kind, text.data);
  }
}

}  // namespace

// The name lies just before the data, and the checksum just after.
std::uint32_t Chunk::checksum() const {
  return crc32_gzip_refl(0, data.data() - 4, data.size() + 4);
}

bool Chunk::is_intact() const {
  return checksum() == number_at({data.data() + data.size(), 4}, 0, 4, Endian::big);
}

void Chunk::require_intact() const {
  if (!is_intact()) throw FileError(fmt::format("damaged PNG: bad checksum on the {} chunk", name));
}

Chunk chunk_at(Bytes file, std::size_t offset) {
  const std::size_t size = number_at(file, offset, 4, Endian::big);
  const Bytes whole = slice(file, offset, size + 12);
  return {as_text(whole.subspan(4, 4)), whole.subspan(8, size), offset + whole.size()};
}

Header read_header(Bytes file) {
  Header header;
  Chunk chunk = chunk_at(file, kSignature.size());
  read_image_header(chunk, header);
  while (chunk.name != "IEND") {
    const std::size_t offset = chunk.end;
    const std::size_t left = file.size() - offset;
    // Whether a file that ends early has all its pixels is for the decoder to say.
    if (header.first_data != 0 &&
        (left < 12 || number_at(file, offset, 4, Endian::big) > left - 12))
      break;
    chunk = chunk_at(file, offset);
    if (chunk.name == "IDAT") {
      if (header.first_data == 0) header.first_data = offset;
    } else if (chunk.is_critical()) {
      chunk.require_intact();
      if (chunk.name != "PLTE" && chunk.name != "IEND") {
        throw FileError(
            fmt::format("the PNG has a critical chunk that is not understood: {}", chunk.name));
      }
    } else if (chunk.is_intact()) {
      read_ancillary(chunk, header);
    }
  }
  if (header.first_data == 0) throw FileError("damaged PNG: it has no pixel data");
  header.info.held_bytes = file.size() + (header.interlaced ? header.info.bytes() : 0);
  return header;
}

void write_chunk(Output& output, std::string_view name, Bytes data) {
  ByteVector frame;
  append_number(frame, data.size(), 4, Endian::big);
  output.write(frame);
  output.write(name);
  output.write(data);
  const std::uint32_t checksum = crc32_gzip_refl(
      crc32_gzip_refl(0, as_bytes(name).data(), name.size()), data.data(), data.size());
  frame.clear();
  append_number(frame, checksum, 4, Endian::big);
  output.write(frame);
}

void write_header(Output& output, const ImageInfo& info) {
  output.write(kSignature);
  ByteVector fields;
  append_number(fields, info.width, 4, Endian::big);
  append_number(fields, info.height, 4, Endian::big);
  append_number(fields, 8 * size_of(info.type), 1, Endian::big);
  append_number(fields, (info.has_alpha() ? kAlpha : 0) + (info.channels > 2 ? kColour : 0), 1,
                Endian::big);
  append_number(fields, 0, 3, Endian::big);
  write_chunk(output, "IHDR", fields);
  write_metadata(output, info.metadata);
}

}  // namespace grayhound::io::png
