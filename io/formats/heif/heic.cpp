#include "io/format.hpp"
#include "io/formats/heif/hevc_image.hpp"
#include "io/formats/heif/reader.hpp"

namespace grayhound::io {
namespace {

const heif::Item& primary_of(const heif::Container& file) {
  const heif::Item* const primary = file.primary();
  if (primary == nullptr)
    throw FileError(
        "it is a HEIF sequence with no still image; decode it first, for instance with ffmpeg");
  return *primary;
}

void check_size(const heif::HevcImage& image, std::uint64_t max_pixels) {
  check_dimensions({.width = image.width, .height = image.height}, max_pixels);
  // The tile of a small image is often larger than the image, and costs little.
  constexpr std::uint64_t kSmallTile = std::uint64_t{1} << 20U;
  check_dimensions({.width = image.tile_width, .height = image.tile_height},
                   std::max(max_pixels, kSmallTile));
}

class HeicReader final : public heif::Reader {
 public:
  HeicReader(Input& input, const ReadOptions& options)
      : Reader(input), colour_(container_, primary_of(container_)) {
    const heif::Item& primary = primary_of(container_);
    check_size(colour_, options.max_pixels);
    module::Header header{.bits = colour_.bits, .cicp = colour_.cicp.value_or(module::Cicp{})};
    std::uint64_t held_for_alpha = 0;
    if (const heif::Item* const item = container_.alpha_of(primary)) {
      const heif::HevcImage& alpha = alpha_.emplace(container_, *item);
      check_size(alpha, options.max_pixels);
      held_for_alpha = std::uint64_t{2} * alpha.width * alpha.height;
      header.has_alpha = true;
      header.premultiplied = primary.refers_to("prem", item->id);
    }
    header.raster = {colour_.width, colour_.height, (colour_.is_gray ? 1 : 3) + (alpha_ ? 1 : 0),
                     colour_.bits > 8 ? DType::u16 : DType::u8, nullptr};
    describe(header, options);
    info_.metadata.set_profile(colour_.profile);
    info_.held_bytes += colour_.held_bytes() + held_for_alpha;
  }

 private:
  heif::Canvas decode() override {
    heif::Canvas canvas(colour_.width, colour_.height, info_.channels, colour_.bits);
    colour_.paint(canvas, false);
    if (alpha_) {
      const heif::Canvas alpha(alpha_->width, alpha_->height, 1, alpha_->bits);
      alpha_->paint(alpha, true);
      canvas.take_alpha(alpha);
    }
    return canvas;
  }

  heif::HevcImage colour_;
  std::optional<heif::HevcImage> alpha_;
};

Match recognise(Bytes head) {
  const bool is_heif =
      heif::has_brand(head, {"heic", "heix", "heim", "heis", "hevc", "hevx", "mif1", "msf1"});
  return is_heif && !heif::has_brand(head, {"avif", "avis"}) ? Match::certain : Match::no;
}

}  // namespace

extern const Format kHeic{
    .name = "HEIC",
    .extensions = "heic heif hif",
    .recognise = recognise,
    .read = make_reader<HeicReader>,
};

}  // namespace grayhound::io
