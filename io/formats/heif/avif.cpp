#include "io/format.hpp"
#include "io/formats/heif/reader.hpp"
#include "io/modules/photo.hpp"

namespace grayhound::io {
namespace {

constexpr int kDefaultQuality = 90;

/// AV1 data ends in a set bit, and its decoders take zeros in its place for pixels.
void require_whole(const heif::Container& file) {
  constexpr std::size_t kMostPadding = 16;
  for (const auto& [id, item] : file.items) {
    if (item.type != "av01" || item.extents.empty() || !item.targets("thmb").empty()) continue;
    const std::string_view data = as_text(item.extents.back());
    if (data.size() - (data.find_last_not_of('\0') + 1) > kMostPadding)
      throw FileError("damaged AVIF: zeros stand in place of its pixel data");
  }
}

class AvifReader final : public heif::Reader {
 public:
  AvifReader(Input& input, const ReadOptions& options)
      : Reader(input), max_pixels_(options.max_pixels) {
    file_ = file_.first(file_.size() - container_.trailer.size());
    header_ = module::describe(
        module::Library::avif, file_, options.max_pixels,
        [&](std::string_view, Bytes profile) { info_.metadata.set_profile(profile); });
    describe(header_, options);
    // The decoder has the planes up to three times: as tiles, with film grain, and joined.
    info_.held_bytes *= 4;
  }

 private:
  heif::Canvas decode() override {
    require_whole(container_);
    const module::Raster& raster = header_.raster;
    heif::Canvas canvas(raster.width, raster.height, raster.channels, header_.bits);
    module::decode_frame(module::Library::avif, file_,
                         std::max(max_pixels_, heif::padded_pixels(raster.width, raster.height)),
                         [&](const module::Frame& frame) {
                           canvas.paint(frame, {0, 0, raster.width, raster.height});
                         });
    return canvas;
  }

  std::uint64_t max_pixels_;
  module::Header header_;
};

}  // namespace

extern const Format kAvif{
    .name = "AVIF",
    .extensions = "avif avifs",
    .recognise =
        [](Bytes head) {
          return heif::has_brand(head, {"avif", "avis"}) ? Match::certain : Match::no;
        },
    .read = make_reader<AvifReader>,
    .write =
        [](Output& output, const WriteOptions& options) {
          return module::write_photo(module::Library::avif, output,
                                     options.quality.value_or(kDefaultQuality));
        },
    .holds_u8 = true,
    .holds_u16 = true,
    .u16_bits = 12,
    .alpha = AlphaSupport::by_default,
    .keeps_exif_and_xmp = true,
    .keeps_profile = true,
    .keeps_transfer = true,
    .held_bytes_per_pixel = 40,
};

}  // namespace grayhound::io
