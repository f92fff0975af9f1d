#include "io/colour/spaces.hpp"
#include "io/format.hpp"
#include "io/formats/header_text.hpp"
#include "io/formats/stb/stb.hpp"
#include "io/trailer.hpp"

namespace grayhound::io {
namespace {

class HdrReader final : public stb::Reader {
 public:
  HdrReader(Input& input, const ReadOptions& /*options*/) : Reader(input) {
    const std::size_t blank_line = as_text(file_).find("\n\n");
    if (blank_line == std::string_view::npos) throw_truncated();
    Input sizes(input.path(), file_.subspan(blank_line));
    HeaderText text(sizes);
    const auto along = [&](std::string_view axis) {
      if (text.word() != axis) throw FileError("only Radiance files stored as -Y +X are supported");
      return text.number<std::uint32_t>();
    };
    info_.height = along("-Y");
    info_.width = along("+X");
    info_.channels = 3;
    info_.type = DType::f32;
    info_.metadata.transfer = kLinearTransfer;
    if (as_text(file_).substr(0, blank_line).find("EXPOSURE=") != std::string_view::npos)
      info_.lose(Loss::metadata, "its exposure is left out");
    estimate_memory();
  }

  /// stb does not tell where the pixels end, but the next file's signature does.
  void finish() override {
    for (const char* const signature : {"#?RADIANCE\n", "#?RGBE\n"}) {
      const std::size_t next = as_text(file_).find(signature, as_text(file_).find("\n\n"));
      if (next != std::string_view::npos) lose_trailer(file_.subspan(next), info_);
    }
  }
};

}  // namespace

extern const Format kHdr{
    .name = "HDR",
    .extensions = "hdr",
    .recognise =
        [](Bytes head) {
          return has_at(head, 0, "#?RADIANCE") || has_at(head, 0, "#?RGBE") ? Match::certain
                                                                            : Match::no;
        },
    .read = make_reader<HdrReader>,
    .most_pixels_per_byte = 16,
};

}  // namespace grayhound::io
