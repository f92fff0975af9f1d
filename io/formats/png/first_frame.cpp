#include "io/formats/png/parts.hpp"
#include "io/image/whole_image.hpp"

namespace grayhound::io::png {
namespace {

/// Decodes the frame as a PNG of its own, which has the file's palette and transparency.
class FirstFrameReader final : public WholeImageReader {
 public:
  FirstFrameReader(Bytes file, const Header& header)
      : file_(file),
        control_(chunk_at(file, header.hidden_first_frame)),
        keeps_stored_(header.keeps_stored) {
    info_ = header.info;
    info_.lose(Loss::content, "its default image, which is no frame, is left out");
    if (field(kWidth) == 0 || field(kHeight) == 0 || field(kLeft) + field(kWidth) > info_.width ||
        field(kTop) + field(kHeight) > info_.height)
      throw FileError("damaged PNG: its first frame lies outside the image");
    if (keeps_stored_ && field(kWidth) * field(kHeight) != info_.pixels())
      throw FileError(
          "its first frame stores no numbers for a part of the image; leave out --stored");
    // What the frame does not cover is transparent.
    if (field(kWidth) * field(kHeight) != info_.pixels() && !info_.has_alpha()) {
      if (info_.coding) info_.coding->alpha = info_.channels;
      ++info_.channels;
    }
    info_.held_bytes = 2 * file.size() + 3 * info_.bytes();
  }

 private:
  enum ControlField : std::uint8_t { kWidth = 4, kHeight = 8, kLeft = 12, kTop = 16 };

  [[nodiscard]] std::uint64_t field(ControlField offset) const {
    return number_at(control_.data, offset, 4, Endian::big);
  }

  [[nodiscard]] ByteVector as_still() const {
    ByteVector still(kSignature.begin(), kSignature.end());
    Chunk chunk = chunk_at(file_, kSignature.size());
    ByteVector image_header(chunk.data.begin(), chunk.data.end());
    std::ranges::copy(control_.data.subspan(kWidth, 8), image_header.begin());
    append(still, make_chunk("IHDR", image_header));
    for (; chunk.name != "IDAT"; chunk = chunk_at(file_, chunk.end)) {
      if (chunk.name == "PLTE" || chunk.name == "tRNS") append(still, chunk.whole());
    }
    for (chunk = chunk_at(file_, control_.end); chunk.name != "fcTL" && chunk.name != "IEND";
         chunk = chunk_at(file_, chunk.end)) {
      if (chunk.name != "fdAT") continue;
      chunk.require_intact();
      // A sequence number comes first.
      append(still, make_chunk("IDAT", chunk.data.subspan(slice(chunk.data, 0, 4).size())));
    }
    append(still, make_chunk("IEND", {}));
    return still;
  }

  const void* decode() override {
    const ByteVector still = as_still();
    const auto frame = read_still(Bytes(still), read_header(Bytes(still), keeps_stored_));
    frame->start();
    const ImageInfo& part = frame->info();
    const auto opaque = static_cast<std::byte>(info_.coding ? info_.coding->span : 0xff);
    canvas_.resize(info_.bytes());
    std::vector<std::byte> row(part.row_bytes());
    for (std::uint64_t y = 0; y < part.height; ++y) {
      frame->read(row.data(), part.width);
      std::byte* to =
          &canvas_[(field(kTop) + y) * info_.row_bytes() + field(kLeft) * info_.pixel_bytes()];
      for (std::uint64_t x = 0; x < part.width; ++x, to += info_.pixel_bytes()) {
        std::fill_n(to, info_.pixel_bytes(), opaque);
        std::copy_n(&row[x * part.pixel_bytes()], part.pixel_bytes(), to);
      }
    }
    frame->finish();
    return canvas_.data();
  }

  Bytes file_;
  Chunk control_;
  bool keeps_stored_;
  std::vector<std::byte> canvas_;
};

}  // namespace

std::unique_ptr<ImageReader> read_first_frame(Bytes file, const Header& header) {
  return std::make_unique<FirstFrameReader>(file, header);
}

}  // namespace grayhound::io::png
