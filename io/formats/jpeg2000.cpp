#include "io/format.hpp"
#include "io/formats/opencv/opencv.hpp"

namespace grayhound::io {
namespace {

constexpr std::string_view kBoxSignature{"\0\0\0\x0cjP  \r\n\x87\n", 12};
constexpr std::string_view kStreamSignature = "\xff\x4f\xff\x51";

class Jpeg2000Reader final : public opencv::Reader {
 public:
  Jpeg2000Reader(Input& input, const ReadOptions& /*options*/) : Reader(input) {
    const Bytes stream = code_stream();
    const auto number = [&](std::size_t offset, std::size_t size) {
      return number_at(stream, offset, size, Endian::big);
    };
    info_.width = number(8, 4) - number(16, 4);
    info_.height = number(12, 4) - number(20, 4);
    info_.channels = static_cast<int>(std::clamp(number(40, 2), 1U, 4U));
    bits_ = number(42, 1) % 128 + 1;
    info_.type = bits_ > 8 ? DType::u16 : DType::u8;
    // The decoder would show what it has of a truncated stream.
    if (as_text(stream).rfind("\xff\xd9") == std::string_view::npos ||
        as_text(stream).rfind("\xff\xd9") < as_text(stream).rfind("\xff\x93")) {
      throw_truncated();
    }
    estimate_memory();
  }

 private:
  [[nodiscard]] Bytes code_stream() const {
    if (has_at(file_, 0, kStreamSignature)) return file_;
    for (std::size_t box = 0;;) {
      // A length of 1 announces one of 64 bits, and 0 means the rest of the file.
      const std::size_t length = number_at(file_, box, 4, Endian::big);
      const std::size_t header = length == 1 ? 16 : 8;
      const std::size_t size = length == 0   ? file_.size() - box
                               : length == 1 ? number_at(file_, box + 12, 4, Endian::big)
                                             : length;
      if (size < header) throw FileError("damaged JPEG 2000: a box is shorter than its header");
      if (has_at(file_, box + 4, "jp2c")) return slice(file_, box + header, size - header);
      box += size;
    }
  }
};

Match recognise(Bytes head) {
  return has_at(head, 0, kBoxSignature) || has_at(head, 0, kStreamSignature) ? Match::certain
                                                                             : Match::no;
}

}  // namespace

extern const Format kJpeg2000{
    .name = "JPEG 2000",
    .extensions = "jp2",
    .recognise = recognise,
    .read = make_reader<Jpeg2000Reader>,
    .write = [](Output& output, const WriteOptions&) { return opencv::write(output, ".jp2"); },
    .holds_u8 = true,
    .holds_u16 = true,
    .held_bytes_per_pixel = 16,
};

}  // namespace grayhound::io
