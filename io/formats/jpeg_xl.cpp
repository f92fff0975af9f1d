#include <fmt/core.h>

#include <array>

#include "io/format.hpp"
#include "io/formats/boxes.hpp"
#include "io/modules/photo.hpp"
#include "io/trailer.hpp"

namespace grayhound::io {
namespace {

constexpr std::string_view kContainer{"\0\0\0\x0cJXL \r\n\x87\n", 12};
constexpr std::string_view kCodestream = "\xff\x0a";

class JpegXlReader final : public WholeImageReader {
 public:
  JpegXlReader(Input& input, const ReadOptions& options) : file_(input.contents()) {
    if (has_at(file_, 0, kContainer)) drop_trailer();
    const module::Header header =
        module::describe(module::Library::jxl, file_, options.max_pixels,
                         [&](std::string_view type, Bytes data) { take_part(type, data); });
    module::apply_header(header, info_);
    if (header.lossy) info_.quality.kind = Quality::lossy;
    if (!has_at(file_, 0, kContainer)) info_.quality.coded_bytes = file_.size();
    info_.metadata.overrule_orientation(header.orientation);
    // libjxl may hold a frame twice, as integers and as floats, and never in fewer than three
    // planes.
    info_.held_bytes =
        file_.size() + info_.bytes() + info_.pixels() * std::max(info_.channels, 3) * 8;
  }

 private:
  void drop_trailer() {
    Bytes rest = file_.subspan(kContainer.size());
    bool has_pixels = false;
    while (!has_at(rest, 0, kContainer)) {
      const auto box = take_box(rest);
      if (!box) break;
      if (!box->type.starts_with("jxl")) continue;
      has_pixels = true;
      info_.quality.coded_bytes += box->data.size();
    }
    const auto is_next = [&](std::string_view type) { return has_at(rest, 4, type); };
    if (!has_pixels ||
        std::ranges::any_of(std::array{"jxlc", "jxlp", "Exif", "xml ", "brob"}, is_next))
      throw_truncated();
    lose_trailer(rest, info_);
    file_ = file_.first(file_.size() - rest.size());
  }

  void take_part(std::string_view type, Bytes data) {
    if (type == "prof") {
      info_.metadata.set_profile(data);
    } else if (type == "Exif") {
      take_boxed_exif(data, info_);
    } else if (type == "xml " && info_.metadata.xmp.empty()) {
      append(info_.metadata.xmp, data);
    } else if (type == "jhgm") {
      info_.lose(Loss::samples, "its gain map is left out");
    } else if (type == "jbrd") {
      info_.quality.kind = Quality::lossy;
      info_.lose(Loss::metadata, "its data for rebuilding a JPEG is left out");
    } else if (std::string_view("JXL |ftyp|jxll|jxli|jxlc|jxlp|free").find(type) ==
               std::string_view::npos) {
      info_.lose(type == "xml " || type == "jumb" ? Loss::metadata : Loss::content,
                 fmt::format("its '{}' box is left out", type));
    }
  }

  const void* decode() override {
    module::decode_pixels(module::Library::jxl, file_, info_, pixels_,
                          [&](std::string_view, Bytes tail) { lose_trailer(tail, info_); });
    return pixels_.data();
  }

  Bytes file_;
  Buffer pixels_;
};

Match recognise_jpeg_xl(Bytes head) {
  if (has_at(head, 0, kContainer)) return Match::certain;
  // Raw data that comes through a pipe or has no extension often begins with two such bytes.
  return has_at(head, 0, kCodestream) ? Match::with_extension : Match::no;
}

}  // namespace

extern const Format kJpegXl{
    .name = "JPEG XL",
    .extensions = "jxl",
    .recognise = recognise_jpeg_xl,
    .read = make_reader<JpegXlReader>,
    .write =
        [](Output& output, const WriteOptions& options) {
          return module::write_photo(module::Library::jxl, output, options.quality.value_or(100));
        },
    .holds_u8 = true,
    .holds_u16 = true,
    .holds_f32 = true,
    .alpha = AlphaSupport::by_default,
    .keeps_exif_and_xmp = true,
    .keeps_profile = true,
    .keeps_transfer = true,
    .held_bytes_per_pixel = 64,
};

}  // namespace grayhound::io
