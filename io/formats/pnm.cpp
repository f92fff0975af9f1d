#include <fmt/core.h>

#include <cctype>

#include "io/format.hpp"
#include "io/formats/header_text.hpp"
#include "io/image/samples.hpp"

// PBM, PGM and PPM, plain and binary, and PAM.
namespace grayhound::io {
namespace {

Match recognise(Bytes head) {
  const std::string_view text = as_text(head);
  if (text.size() < 3 || text[0] != 'P' || text[1] < '1' || text[1] > '7') return Match::no;
  const std::size_t next = text.find_first_not_of(" \t\r\n", 2);
  if (next == std::string_view::npos) return Match::with_extension;
  const bool fits =
      text[next] == '#' ||
      (next > 2 && (text[1] == '7' ? std::isupper(head[next]) : std::isdigit(head[next])) != 0);
  return fits ? Match::likely : Match::no;
}

class PnmReader final : public ImageReader {
 public:
  PnmReader(Input& input, const ReadOptions& /*options*/) : input_(input), text_(input) {
    text_.letter();
    kind_ = text_.letter() - '0';
    kind_ == 7 ? read_pam_header() : read_header();
    if (most_ < 1 || most_ > 65535)
      throw FileError("the largest sample value must be from 1 to 65535");
    info_.type = most_ > 255 ? DType::u16 : DType::u8;
    info_.streams = kind_ >= 4;
    if (!info_.streams || !input.size()) return;
    start_ = input.position();
    const std::uint64_t row_bytes = kind_ == 4 ? divide_up<std::uint64_t>(info_.width, 8)
                                               : checked_product(info_.width, info_.pixel_bytes());
    const std::uint64_t end = start_ + checked_product(row_bytes, info_.height);
    if (end > input.size()) throw_truncated();
    info_.random_access = kind_ != 4;
    ByteVector after(std::min<std::uint64_t>(input.size().value_or(0) - end, kSignatureBytes));
    input.read_at(end, after.data(), after.size());
    note_next_image(after);
  }

  std::size_t read(std::byte* to, std::size_t pixels) override {
    if (info_.random_access) return ImageReader::read(to, pixels);
    if (kind_ == 1 || kind_ == 4) {
      for (std::size_t i = 0; i < pixels; ++i) to[i] = next_bit() ? std::byte{0} : std::byte{255};
    } else if (kind_ < 4) {
      visit_sample_type(info_.type, [&]<class T>(T) {
        std::generate_n(reinterpret_cast<T*>(to), pixels * info_.channels,
                        [&] { return scaled<T>(next_plain_sample()); });
      });
    } else {
      input_.read_exactly(to, pixels * info_.pixel_bytes());
      to_full_range(to, pixels);
    }
    return pixels;
  }

  void read_at(std::uint64_t first, std::byte* to, std::size_t pixels) const override {
    input_.read_at(start_ + first * info_.pixel_bytes(), to, pixels * info_.pixel_bytes());
    to_full_range(to, pixels);
  }

  void finish() override {
    if (!info_.random_access) note_next_image(input_.peek(kSignatureBytes));
  }

 private:
  static constexpr std::size_t kSignatureBytes = 16;

  void read_header() {
    info_.width = text_.number<std::uint64_t>();
    info_.height = text_.number<std::uint64_t>();
    info_.channels = kind_ % 3 == 0 ? 3 : 1;
    most_ = kind_ % 3 == 1 ? 1 : text_.number<std::uint32_t>();
  }

  void read_pam_header() {
    info_.channels = 0;
    for (std::string key = text_.word(); key != "ENDHDR"; key = text_.word()) {
      if (key == "WIDTH") info_.width = text_.number<std::uint64_t>();
      if (key == "HEIGHT") info_.height = text_.number<std::uint64_t>();
      if (key == "DEPTH") info_.channels = text_.number<int>();
      if (key == "MAXVAL") most_ = text_.number<std::uint32_t>();
      if (key.starts_with("CMYK")) throw FileError("a CMYK PAM is not supported");
    }
    if (info_.channels < 1 || info_.channels > 4)
      throw FileError("a PAM image must have 1 to 4 channels");
  }

  /// A file may be several images in a row. Knowing of a second is enough to warn.
  void note_next_image(Bytes after) {
    while (!after.empty() && HeaderText::is_space(static_cast<char>(after[0])))
      after = after.subspan(1);
    if (recognise(after) == Match::likely) info_.pages = 2;
  }

  std::uint32_t next_plain_sample() {
    const auto value = text_.number<std::uint32_t>();
    if (text_.at_end() && value > 0 && value <= most_ / 10) {
      throw FileError(
          "the file may be truncated within its last number; if it is whole, add a line break");
    }
    return value;
  }

  bool next_bit() {
    if (kind_ == 1) {
      const char digit = text_.letter();
      if (digit != '0' && digit != '1') throw FileError("a PBM pixel is neither 0 nor 1");
      return digit == '1';
    }
    if (column_ % 8 == 0) input_.read_exactly(&bits_, 1);
    const bool bit = (bits_ << column_ % 8 & 0x80) != 0;
    if (++column_ == info_.width) column_ = 0;
    return bit;
  }

  template <class T>
  [[nodiscard]] T scaled(std::uint32_t value) const {
    if (value > most_)
      throw FileError(fmt::format("a sample is {}, above the header's largest, {}", value, most_));
    return static_cast<T>(sizeof(T) == 1 ? rescale<std::uint8_t>(value, most_)
                                         : rescale<std::uint16_t>(value, most_));
  }

  void to_full_range(std::byte* data, std::size_t pixels) const {
    const std::size_t count = pixels * info_.channels;
    swap_bytes(data, size_of(info_.type), count);
    visit_sample_type(info_.type, [&]<class T>(T) {
      auto* const samples = reinterpret_cast<T*>(data);
      for (std::size_t i = 0; i < count && most_ != kWhite<T>; ++i)
        samples[i] = scaled<T>(static_cast<std::uint32_t>(samples[i]));
    });
  }

  Input& input_;
  HeaderText text_;
  int kind_ = 0;
  std::uint32_t most_ = 0;
  std::uint64_t start_ = 0;
  std::uint64_t column_ = 0;
  std::uint8_t bits_ = 0;
};

class PgmWriter final : public ImageWriter {
 public:
  PgmWriter(Output& output, const WriteOptions& /*options*/) : output_(output) {}

  void start(const ImageInfo& info) override {
    wide_ = info.type == DType::u16;
    output_.write(fmt::format("P5\n{} {}\n{}\n", info.width, info.height, wide_ ? 65535 : 255));
  }

  void write(const std::byte* from, std::size_t pixels) override {
    if (!wide_) return output_.write(from, pixels);
    swapped_.assign(from, from + 2 * pixels);
    swap_bytes(swapped_.data(), 2, pixels);
    output_.write(swapped_.data(), swapped_.size());
  }

 private:
  Output& output_;
  bool wide_ = false;
  std::vector<std::byte> swapped_;
};

}  // namespace

extern const Format kPnm{
    .name = "PNM",
    .extensions = "pgm ppm pbm pnm pam",
    .recognise = recognise,
    .read = make_reader<PnmReader>,
    .most_pixels_per_byte = 8,
    .write = make_writer<PgmWriter>,
    .holds_u8 = true,
    .holds_u16 = true,
    .streams = true,
};

}  // namespace grayhound::io
