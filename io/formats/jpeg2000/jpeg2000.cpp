#include <fmt/core.h>

#include "io/format.hpp"
#include "io/formats/jpeg2000/codestream.hpp"
#include "io/formats/jpeg2000/packets.hpp"
#include "io/modules/module.hpp"
#include "io/trailer.hpp"

namespace grayhound::io {
namespace {

constexpr std::string_view kFormat = "JPEG 2000";
constexpr std::string_view kBoxSignature{"\0\0\0\x0cjP  \r\n\x87\n", 12};
constexpr std::string_view kExifUuid = "JpgTiffExif->JP2";
constexpr std::string_view kXmpUuid =
    "\xbe\x7a\xcf\xcb\x97\xa9\x42\xe8\x9c\x71\x99\x94\x91\xe3\xaf\xac";

class Jpeg2000Reader final : public WholeImageReader {
 public:
  Jpeg2000Reader(Input& input, const ReadOptions& options)
      : file_(input.contents()), in_place_(options.in_place) {
    if (has_at(file_, 0, jpeg2000::kCodestreamSignature)) {
      stream_ = file_;
    } else {
      read_boxes(file_, false);
    }
    const jpeg2000::Codestream stream = jpeg2000::read_codestream(stream_);
    if (stream.has_comment) info_.lose(Loss::metadata, "its comment is left out");
    lose_trailer(stream_.subspan(stream.end), info_);
    has_every_tile_ = stream.has_every_tile;
    info_.width = stream.width;
    info_.height = stream.height;
    info_.stored_channels = stream.components;
    if (!has_palette_ && stream.bits < 16 && stream.bits != 8) span_ = (1U << stream.bits) - 1;
    set_samples(has_palette_ ? 3 : std::max(stream.components, 1),
                stream.bits > 8 ? DType::u16 : DType::u8);
    info_.metadata.find_orientation();
    info_.held_bytes = module::held_while_decoding(file_, info_);
  }

 private:
  void set_samples(int channels, DType type) {
    info_.channels = channels;
    info_.type = type;
    SampleCoding coding{
        .model = channels < 3 ? SampleCoding::Model::gray : SampleCoding::Model::rgb,
        .span = span_};
    if (opacity_ != 0 && channels > coding.colour_bands()) coding.alpha = coding.colour_bands();
    coding.premultiplied = opacity_ == kPremultiplied;
    info_.coding = coding;
  }

  void read_boxes(Bytes rest, bool in_header) {
    while (!rest.empty()) {
      // A length of 1 announces one of 64 bits, and 0 means the rest of the file.
      const std::size_t length = rest.size() < 8 ? 2 : number_at(rest, 0, 4, Endian::big);
      const std::size_t header = length == 1 ? 16 : 8;
      const std::size_t size = length == 0 ? rest.size()
                               : length == 1 && rest.size() >= header
                                   ? number_at<std::uint64_t>(rest, 8, 8, Endian::big)
                                   : length;
      const bool is_box = size >= header && size <= rest.size() && !has_at(rest, 0, kBoxSignature);
      if (!stream_.empty() && (!is_box || is_padding(rest))) return lose_trailer(rest, info_);
      if (rest.size() < header || size > rest.size()) throw_truncated();
      if (size < header) throw FileError("damaged JPEG 2000: a box is shorter than its header");
      read_box(as_text(rest.subspan(4, 4)), rest.subspan(header, size - header), in_header);
      rest = rest.subspan(size);
    }
  }

  void read_box(std::string_view name, Bytes data, bool in_header) {
    Metadata& metadata = info_.metadata;
    if (name == "uuid" && has_at(data, 0, kExifUuid) && metadata.exif.empty() &&
        metadata.set_exif(data.subspan(kExifUuid.size())))
      return;
    if (name == "jp2h" && !in_header) {
      read_boxes(data, true);
    } else if (name == "jp2c" && stream_.empty()) {
      stream_ = data;
    } else if (name == "jp2c") {
      info_.lose(Loss::samples, "its further codestreams are left out");
    } else if (name == "cdef") {
      read_channel_definitions(data);
    } else if (name == "pclr") {
      has_palette_ = true;
    } else if (name == "colr") {
      // A profile follows three bytes, unless the first says that the colours are enumerated.
      if (data.size() > 3 && data[0] != 1) metadata.set_profile(data.subspan(3));
    } else if (name == "uuid" && has_at(data, 0, kXmpUuid) && metadata.xmp.empty()) {
      append(metadata.xmp, data.subspan(kXmpUuid.size()));
    } else if (std::string_view("jP  |ftyp|rreq|ihdr|bpcc|cmap").find(name) == std::string::npos) {
      const bool known =
          std::string_view("res |xml |uuid|uinf|jp2i|asoc").find(name) != std::string::npos;
      info_.lose(known ? Loss::metadata : Loss::content,
                 fmt::format("its '{}' box is left out", name));
    }
  }

  /// A count, and then a channel, its type and its colour for each.
  void read_channel_definitions(Bytes data) {
    for (std::size_t at = 2; at + 6 <= data.size(); at += 6) {
      const unsigned type = number_at(data, at + 2, 2, Endian::big);
      if (type == kStraight || type == kPremultiplied) opacity_ = type;
    }
  }

  const void* decode() override {
    if (!has_every_tile_) throw FileError("damaged JPEG 2000: one of its tiles is missing");
    decoded_ = module::decode(module::Library::opencv, file_, info_);
    set_samples(decoded_.channels, decoded_.type);
    // The decoder has now accepted the numbers of tiles and blocks that the header claims.
    if (in_place_ && jpeg2000::is_lossy(jpeg2000::read_codestream(stream_)))
      info_.quality = {.kind = Quality::lossy, .coded_bytes = stream_.size()};
    return decoded_.samples.data();
  }

  static constexpr unsigned kStraight = 1, kPremultiplied = 2;

  Bytes file_;
  bool in_place_;
  Bytes stream_;
  bool has_palette_ = false;
  bool has_every_tile_ = false;
  unsigned opacity_ = 0;
  std::uint64_t span_ = 0;
  module::Decoded decoded_;
};

Match recognise(Bytes head) {
  return has_at(head, 0, kBoxSignature) || has_at(head, 0, jpeg2000::kCodestreamSignature)
             ? Match::certain
             : Match::no;
}

}  // namespace

extern const Format kJpeg2000{
    .name = kFormat,
    .extensions = "jp2",
    .recognise = recognise,
    .read = make_reader<Jpeg2000Reader>,
    .write =
        [](Output& output, const WriteOptions&) {
          return module::write(module::Library::openjpeg, kFormat, output);
        },
    .holds_u8 = true,
    .holds_u16 = true,
    .held_bytes_per_pixel = 16,
};

}  // namespace grayhound::io
