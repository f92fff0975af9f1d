#include <fmt/core.h>

#include <cctype>

#include "io/format.hpp"
#include "io/formats/header_text.hpp"
#include "io/formats/netpbm.hpp"
#include "io/image/bilevel.hpp"
#include "io/trailer.hpp"

// PBM, PGM and PPM, plain and binary, and PAM.
namespace grayhound::io {
namespace {

Match recognise_pnm(Bytes head) {
  const std::string_view text = as_text(head);
  if (text.size() < 3 || text[0] != 'P' || text[1] < '1' || text[1] > '7') return Match::no;
  const std::size_t next = text.find_first_not_of(" \t\r\n", 2);
  if (next == std::string_view::npos) return Match::with_extension;
  const bool fits =
      text[next] == '#' ||
      (next > 2 && (text[1] == '7' ? std::isupper(head[next]) : std::isdigit(head[next])) != 0);
  return fits ? Match::likely : Match::no;
}

class PnmReader final : public NetpbmReader {
 public:
  PnmReader(Input& input, const ReadOptions& options)
      : input_(input), text_(input), keeps_bits_(options.stored) {
    text_.letter();
    kind_ = text_.letter() - '0';
    if (kind_ == 7) {
      read_pam_header();
    } else {
      read_header();
    }
    if (most_ < 1 || most_ > 65535)
      throw FileError("the largest sample value must be from 1 to 65535");
    info_.type = most_ > 255 ? DType::u16 : DType::u8;
    if (most_ != 255 && most_ != 65535) coding_.span = most_;
    info_.coding = coding_;
    header_comments_ = text_.comments().size();
    if (header_comments_ > 0) info_.metadata.annotate("PNM", "comment", as_bytes(text_.comments()));
    info_.streams = kind_ >= 4;
    if (!info_.streams || !input.size()) return;
    start_ = input.position();
    const std::uint64_t row_bytes = kind_ == 4 ? divide_up<std::uint64_t>(info_.width, 8)
                                               : checked_product(info_.width, info_.pixel_bytes());
    end_ = start_ + checked_product(row_bytes, info_.height);
    if (end_ > input.size()) throw_truncated();
    info_.random_access = kind_ != 4;
    read_trailer(trailer_at(input, end_));
  }

  std::size_t read(std::byte* to, std::size_t pixels) override {
    if (info_.random_access) return ImageReader::read(to, pixels);
    if (kind_ == 1 || kind_ == 4) {
      for (std::size_t i = 0; i < pixels; ++i)
        to[i] = next_bit() == keeps_bits_ ? std::byte{1} : std::byte{0};
    } else if (kind_ < 4) {
      visit_sample_type(info_.type, [&]<class T>(T) {
        std::generate_n(reinterpret_cast<T*>(to), pixels * info_.channels,
                        [&] { return static_cast<T>(checked(next_plain_sample())); });
      });
    } else {
      input_.read_exactly(to, pixels * info_.pixel_bytes());
      to_native(to, pixels);
    }
    return pixels;
  }

  void read_at(std::uint64_t first, std::byte* to, std::size_t pixels) const override {
    input_.read_at(start_ + first * info_.pixel_bytes(), to, pixels * info_.pixel_bytes());
    to_native(to, pixels);
  }

  void finish() override {
    if (text_.comments().size() > header_comments_)
      info_.lose(Loss::metadata, "the comments among its pixels are left out");
    if (end_ == 0) read_trailer(trailer_at(input_, input_.position()));
  }

 private:
  void read_header() {
    info_.width = text_.number<std::uint64_t>();
    info_.height = text_.number<std::uint64_t>();
    info_.channels = kind_ % 3 == 0 ? 3 : 1;
    using Model = SampleCoding::Model;
    coding_.model = kind_ % 3 == 0                  ? Model::rgb
                    : kind_ % 3 == 1 && keeps_bits_ ? Model::inverted_gray
                                                    : Model::gray;
    most_ = kind_ % 3 == 1 ? 1 : text_.number<std::uint32_t>();
  }

  void read_pam_header() {
    constexpr int kMostBands = 65535;
    info_.channels = 0;
    std::string tuple_type;
    for (std::string key = text_.word(); key != "ENDHDR"; key = text_.word()) {
      if (key == "WIDTH") {
        info_.width = text_.number<std::uint64_t>();
      } else if (key == "HEIGHT") {
        info_.height = text_.number<std::uint64_t>();
      } else if (key == "DEPTH") {
        info_.channels = text_.number<int>();
      } else if (key == "MAXVAL") {
        most_ = text_.number<std::uint32_t>();
      } else if (key == "TUPLTYPE") {
        if (!text_.at_line_end()) tuple_type = text_.rest_of_line();
      } else {
        info_.lose(Loss::metadata, "the unknown lines of its header are left out");
      }
    }
    if (info_.channels < 1 || info_.channels > kMostBands)
      throw FileError("a PAM image must have 1 to 65535 channels");
    read_tuple_type(tuple_type);
  }

  void read_tuple_type(std::string_view name) {
    const bool gray = name.starts_with("GRAYSCALE") || name.starts_with("BLACKANDWHITE");
    if (name.starts_with("CMYK") && info_.channels >= 4) {
      coding_.model = SampleCoding::Model::cmyk;
    } else if (!gray && info_.channels >= 3) {
      coding_.model = SampleCoding::Model::rgb;
    }
    if (name.ends_with("_ALPHA") && info_.channels > coding_.colour_bands())
      coding_.alpha = coding_.colour_bands();
    if (!name.empty() && !gray && !name.starts_with("RGB") && !name.starts_with("CMYK"))
      info_.lose(Loss::metadata, "its tuple type is left out");
  }

  /// A file may be several images in a row.
  void read_trailer(Bytes after) {
    while (!after.empty() && HeaderText::is_space(static_cast<char>(after[0])))
      after = after.subspan(1);
    if (recognise_pnm(after) == Match::likely) {
      info_.pages = 2;
    } else {
      lose_trailer(after, info_);
    }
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

  std::uint32_t checked(std::uint32_t value) const {
    if (value > most_)
      throw FileError(fmt::format("a sample is {}, above the header's largest, {}", value, most_));
    return value;
  }

  void to_native(std::byte* data, std::size_t pixels) const {
    const std::size_t count = pixels * info_.channels;
    swap_bytes(data, size_of(info_.type), count);
    if (coding_.span == 0 || count == 0) return;
    visit_sample_type(info_.type, [&]<class T>(T) {
      checked(static_cast<std::uint32_t>(
          std::ranges::max(std::span(reinterpret_cast<T*>(data), count))));
    });
  }

  Input& input_;
  HeaderText text_;
  bool keeps_bits_;  ///< A PBM stores black as 1, and is otherwise inverted as it is read.
  SampleCoding coding_;
  std::size_t header_comments_ = 0;
  int kind_ = 0;
  std::uint32_t most_ = 0;
  std::uint64_t start_ = 0;
  std::uint64_t column_ = 0;
  std::uint8_t bits_ = 0;
};

class PnmWriter final : public ImageWriter {
 public:
  PnmWriter(Output& output, const WriteOptions& /*options*/) : output_(output) {}

  void start(const ImageInfo& info) override {
    wide_ = info.type == DType::u16;
    bit_row_size_ = is_bilevel(info) ? info.width : 0;
    output_.write(is_bilevel(info) ? "P4\n" : "P5\n");
    for (const Annotation& comments : info.metadata.annotations) {
      if (comments.format == "PNM") output_.write(comments.bytes);
    }
    output_.write(fmt::format("{} {}\n", info.width, info.height));
    if (!is_bilevel(info)) output_.write(wide_ ? "65535\n" : "255\n");
  }

  void write(const std::byte* from, std::size_t pixels) override {
    if (bit_row_size_ != 0) return write_bits(from, pixels);
    if (!wide_) return output_.write(from, pixels);
    swapped_.assign(from, from + 2 * pixels);
    swap_bytes(swapped_.data(), 2, pixels);
    output_.write(swapped_.data(), swapped_.size());
  }

 private:
  /// Each row begins a new byte, and a write may end anywhere in a row.
  void write_bits(const std::byte* from, std::size_t pixels) {
    unwritten_.insert(unwritten_.end(), from, from + pixels);
    ByteVector packed(divide_up<std::size_t>(bit_row_size_, 8));
    std::size_t done = 0;
    for (; unwritten_.size() - done >= bit_row_size_; done += bit_row_size_) {
      pack_bits(&unwritten_[done], bit_row_size_, SetBit::is_black, packed.data());
      output_.write(packed);
    }
    unwritten_.erase(unwritten_.begin(), unwritten_.begin() + done);
  }

  Output& output_;
  bool wide_ = false;
  std::size_t bit_row_size_ = 0;  ///< The width of a PBM, and 0 for a PGM.
  std::vector<std::byte> unwritten_;
  std::vector<std::byte> swapped_;
};

}  // namespace

extern const Format kPnm{
    .name = "PNM",
    .extensions = "pgm ppm pbm pnm pam",
    .recognise = recognise_pnm,
    .read = make_netpbm_reader<PnmReader>,
    .most_pixels_per_byte = 8,
    .reads_pages = true,
    .write = make_writer<PnmWriter>,
    .holds_u8 = true,
    .holds_u16 = true,
    .streams = true,
};

}  // namespace grayhound::io
