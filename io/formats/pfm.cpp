#include <fmt/core.h>

#include <cctype>
#include <cmath>

#include "io/format.hpp"
#include "io/formats/header_text.hpp"
#include "io/formats/netpbm.hpp"
#include "io/image/whole_image.hpp"
#include "io/trailer.hpp"

// Portable float maps, whose rows run from the bottom up.
namespace grayhound::io {
namespace {

class PfmReader final : public NetpbmReader {
 public:
  PfmReader(Input& input, const ReadOptions& /*options*/) : input_(input) {
    // The top row comes last, so a pipe must be read to its end first.
    input.make_seekable();
    HeaderText text(input);
    info_.channels = text.word() == "PF" ? 3 : 1;
    info_.type = DType::f32;
    info_.width = text.number<std::uint64_t>();
    info_.height = text.number<std::uint64_t>();
    const auto scale = text.number<double>();
    big_endian_ = scale > 0;
    if (std::abs(scale) != 1) info_.lose(Loss::metadata, "its scale factor is left out");
    if (!text.comments().empty()) info_.lose(Loss::metadata, "its comment is left out");
    info_.streams = info_.random_access = true;
    end_ = input.position() +
           checked_product(checked_product(info_.width, info_.height), info_.pixel_bytes());
    if (end_ > input.size()) throw_truncated();
    const ByteVector trailer = trailer_at(input, end_);
    const std::string_view after = as_text(trailer).substr(0, 4);
    if (after.find("PF") != std::string_view::npos || after.find("Pf") != std::string_view::npos) {
      info_.pages = 2;
    } else {
      lose_trailer(trailer, info_);
    }
  }

  void read_at(std::uint64_t first, std::byte* to, std::size_t pixels) const override {
    while (pixels > 0) {
      const std::uint64_t x = first % info_.width;
      const std::size_t run = std::min<std::uint64_t>(pixels, info_.width - x);
      const std::uint64_t row = end_ - (first / info_.width + 1) * info_.row_bytes();
      input_.read_at(row + x * info_.pixel_bytes(), to, run * info_.pixel_bytes());
      if (big_endian_) swap_bytes(to, sizeof(float), run * info_.channels);
      to += run * info_.pixel_bytes();
      first += run;
      pixels -= run;
    }
  }

 private:
  Input& input_;
  bool big_endian_ = false;
};

class PfmWriter final : public BottomUpWriter {
 public:
  PfmWriter(Output& output, const WriteOptions& /*options*/) : BottomUpWriter(output, 1) {}

 private:
  ByteVector header(const ImageInfo& info, std::size_t /*stride*/) override {
    const std::string text = fmt::format("Pf\n{} {}\n-1.0\n", info.width, info.height);
    return {text.begin(), text.end()};
  }
};

Match recognise_pfm(Bytes head) {
  const bool named = has_at(head, 0, "PF") || has_at(head, 0, "Pf");
  const std::size_t next = as_text(head).find_first_not_of(" \t\r\n", 2);
  return named && next > 2 && next < head.size() && std::isdigit(head[next]) != 0 ? Match::likely
                                                                                  : Match::no;
}

}  // namespace

extern const Format kPfm{
    .name = "PFM",
    .extensions = "pfm",
    .recognise = recognise_pfm,
    .read = make_netpbm_reader<PfmReader>,
    .reads_pages = true,
    .write = make_writer<PfmWriter>,
    .holds_f32 = true,
};

}  // namespace grayhound::io
