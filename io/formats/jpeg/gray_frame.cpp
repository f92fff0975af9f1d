#include "io/formats/jpeg/gray_frame.hpp"

#include "io/formats/jpeg/jpeg.hpp"
#include "io/formats/jpeg/markers.hpp"
#include "io/formats/jpeg/segments.hpp"

namespace grayhound::io::jpeg {
namespace {

constexpr std::uint8_t kComponentId = 1;

void append_bytes(ByteVector& to, std::initializer_list<int> bytes) {
  for (const int byte : bytes) to.push_back(static_cast<std::uint8_t>(byte));
}

void append_start(ByteVector& to, int marker, std::size_t field_bytes) {
  append_bytes(to, {0xff, marker});
  append_number(to, 2 + field_bytes, 2, Endian::big);
}

/// The quantisation table and the frame header.
void append_frame(ByteVector& to, const ImageInfo& image, const QuantisationTable& quantisation) {
  const bool wide = std::ranges::max(quantisation.steps) > 255;
  const std::size_t step_bytes = wide ? 2 : 1;
  append_start(to, kDqt, 1 + kBlockSize * step_bytes);
  append_bytes(to, {wide ? 0x10 : 0});
  for (const std::uint16_t step : quantisation.steps)
    append_number(to, step, step_bytes, Endian::big);

  append_start(to, wide ? kSof1 : kSof0, 9);
  append_bytes(to, {8});
  append_number(to, image.height, 2, Endian::big);
  append_number(to, image.width, 2, Endian::big);
  append_bytes(to, {1, kComponentId, 0x11, 0});
}

/// `kind` is 0 for DC and 1 for AC.
void append_table(ByteVector& to, int kind, const HuffmanTable& table) {
  const Bytes values(table.values, table.value_count());
  append_start(to, kDht, 1 + kLongestCode + values.size());
  append_bytes(to, {kind << 4});
  append(to, table.counts);
  append(to, values);
}

}  // namespace

void write_start(Output& output, const ImageInfo& image, const EncoderTables& tables) {
  ByteVector header = make_header(image.metadata);
  append_frame(header, image, tables.quantisation);
  append_table(header, 0, tables.dc);
  append_table(header, 1, tables.ac);
  append_start(header, kSos, 6);
  append_bytes(header, {1, kComponentId, 0, 0, kBlockSize - 1, 0});
  output.write(header);
}

void write_end(Output& output) { output.write(std::to_array<std::uint8_t>({0xff, kEoi})); }

void write_encoded(Output& output, const ImageInfo& image, const EncoderTables& tables,
                   Bytes scan) {
  write_start(output, image, tables);
  output.write(scan);
  write_end(output);
}

}  // namespace grayhound::io::jpeg
