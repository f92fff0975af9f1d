#include "io/formats/png/chunks.hpp"

#include <fmt/core.h>
#include <isa-l/crc.h>

#include <cctype>

#include "io/formats/png/ancillary.hpp"
#include "io/image/bilevel.hpp"
#include "io/image/picture.hpp"
#include "io/trailer.hpp"

namespace grayhound::io::png {
namespace {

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
  info.stored_channels = (colour & kPalette) != 0 ? 1 : info.channels;
  if (header.keeps_stored) info.channels = *info.stored_channels;
  if (colour == 0 && small) info.coding = SampleCoding{.span = (1U << depth) - 1};
  header.interlaced = chunk.data[12] == 1;
  header.plain = whole_bytes && (colour & kPalette) == 0 && !header.interlaced;
}

bool is_gray_palette(Bytes entries) {
  for (std::size_t at = 0; at + 2 < entries.size(); at += 3) {
    if (entries[at] != entries[at + 1] || entries[at] != entries[at + 2]) return false;
  }
  return true;
}

struct FrameCount {
  std::uint64_t declared = 0;
  std::uint64_t found = 0;

  /// Any frames that are missing count as one, which is an error when it is reached.
  [[nodiscard]] std::uint64_t pages() const {
    const std::uint64_t present = std::max<std::uint64_t>(found, 1);
    return declared > present ? present + 1 : present;
  }
};

/// Reads a chunk that bears on the pixels. Returns false for any other.
bool read_structure(const Chunk& chunk, Header& header, FrameCount& frames) {
  ImageInfo& info = header.info;
  if (chunk.name == "tRNS") {
    if (info.has_alpha() || header.first_data != 0 || header.keeps_stored) return true;
    ++info.channels;
    if (info.coding) info.coding->alpha = 1;
    header.plain = false;
  } else if (chunk.name == "acTL" && chunk.data.size() == 8) {
    frames.declared = number_at(chunk.data, 0, 4, Endian::big);
  } else if (chunk.name == "fcTL") {
    if (frames.found++ == 0) header.first_control = chunk.end - chunk.whole().size();
  } else {
    return chunk.name == "fdAT" && frames.found > 0;
  }
  return true;
}

void describe_cgbi(Header& header) {
  ImageInfo& info = header.info;
  if (info.type != DType::u8 || info.coding || info.stored_channels != info.channels ||
      header.hides_default_image()) {
    throw FileError(
        "Apple's CgBI PNG is supported only at 8 bits, without a palette or a transparent colour");
  }
  info.coding = coding_of(info);
  info.coding->premultiplied = info.has_alpha();
}

/// Whether a chunk, and not the end of the file or other data, is at `offset`.
bool begins_chunk(const FileView& file, std::size_t offset) {
  const std::size_t left = file.size() - offset;
  if (left < 12) return false;
  ByteVector room;
  const Bytes head = file.look(offset, 8, room);
  return number_at(head, 0, 4, Endian::big) <= left - 12 &&
         std::ranges::all_of(head.subspan(4), [](int letter) { return std::isalpha(letter) != 0; });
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

Chunk chunk_at(const FileView& file, std::uint64_t offset, ByteVector& room) {
  const std::uint64_t size = number_at(file.look(offset, 4, room), 0, 4, Endian::big);
  Chunk chunk = chunk_at(file.look(offset, size + 12, room), 0);
  chunk.end += offset;
  return chunk;
}

std::optional<PixelData> pixel_data_at(const FileView& file, std::uint64_t offset) {
  if (file.size() - offset < 8) return std::nullopt;
  ByteVector room;
  const Bytes head = file.look(offset, 8, room);
  if (!has_at(head, 4, "IDAT")) return std::nullopt;
  const PixelData data{offset + 8, offset + 8 + number_at(head, 0, 4, Endian::big)};
  if (data.next() > file.size()) throw_truncated();
  return data;
}

Header read_header(const FileView& file, bool keeps_stored) {
  Header header{.keeps_stored = keeps_stored};
  ByteVector room;
  Chunk chunk = chunk_at(file, kSignature.size(), room);
  if (chunk.name == "CgBI") {
    chunk.require_intact();
    header.cgbi = true;
    chunk = chunk_at(file, chunk.end, room);
  }
  read_image_header(chunk, header);
  AncillaryReader ancillary(header.info);
  FrameCount frames;
  std::uint64_t offset = chunk.end;
  for (bool ended = false; !ended;) {
    // Whether a file that ends early has all its pixels is for the decoder to say.
    if (header.first_data != 0 && !begins_chunk(file, offset)) break;
    if (const auto data = pixel_data_at(file, offset)) {
      if (header.first_data == 0) header.first_data = offset;
      offset = data->next();
      continue;
    }
    chunk = chunk_at(file, offset, room);
    offset = chunk.end;
    ended = chunk.name == "IEND";
    if (chunk.is_critical()) {
      chunk.require_intact();
      if (chunk.name != "PLTE" && chunk.name != "IEND") {
        throw FileError(
            fmt::format("the PNG has a critical chunk that is not understood: {}", chunk.name));
      }
      if (chunk.name == "PLTE" && header.info.stored_channels == 1)
        header.has_gray_palette = is_gray_palette(chunk.data);
    } else if (!chunk.is_intact()) {
      header.info.lose(Loss::metadata, "a chunk with a bad checksum is left out");
    } else if (!read_structure(chunk, header, frames)) {
      ancillary.read(chunk, header.first_data != 0);
    }
  }
  ancillary.finish();
  header.end = offset;
  header.info.pages = frames.pages();
  lose_trailer(data_between(file, offset, file.size()), header.info);
  if (header.first_data == 0) throw FileError("damaged PNG: it has no pixel data");
  if (header.cgbi) describe_cgbi(header);
  header.info.held_bytes = file.held_bytes() + (header.interlaced ? header.info.bytes() : 0);
  return header;
}

ByteVector make_chunk(std::string_view name, Bytes data) {
  ByteVector chunk;
  chunk.reserve(data.size() + 12);
  append_number(chunk, data.size(), 4, Endian::big);
  append(chunk, as_bytes(name));
  append(chunk, data);
  append_number(chunk, crc32_gzip_refl(0, &chunk[4], chunk.size() - 4), 4, Endian::big);
  return chunk;
}

void write_chunk(Output& output, std::string_view name, Bytes data) {
  output.write(make_chunk(name, data));
}

void write_header(Output& output, const ImageInfo& info) {
  output.write(kSignature);
  ByteVector fields;
  append_number(fields, info.width, 4, Endian::big);
  append_number(fields, info.height, 4, Endian::big);
  append_number(fields, is_bilevel(info) ? 1 : 8 * size_of(info.type), 1, Endian::big);
  append_number(fields, (info.has_alpha() ? kAlpha : 0) + (info.channels > 2 ? kColour : 0), 1,
                Endian::big);
  append_number(fields, 0, 3, Endian::big);
  write_chunk(output, "IHDR", fields);
  write_metadata(output, info.metadata);
}

}  // namespace grayhound::io::png
