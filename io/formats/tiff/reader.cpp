#include <fmt/core.h>

#include <cstring>

#include "io/file/status.hpp"
#include "io/formats/tiff/fields.hpp"
#include "io/formats/tiff/gdal.hpp"
#include "io/formats/tiff/lossy.hpp"
#include "io/formats/tiff/mask.hpp"
#include "io/formats/tiff/parts.hpp"
#include "io/formats/tiff/structure.hpp"
#include "io/image/picture.hpp"

// The TIFF reader puts a page together. structure.cpp finds the pages and their masks, Rows decodes
// the samples of each, and Pixels applies a palette or converts the colours. gdal.cpp says what the
// numbers of the bands mean, and fields.cpp takes the other tags.
namespace grayhound::io::tiff {
namespace {

// libtiff stops counting near here, and would hide the rest.
constexpr std::uint64_t kMostPages = 65534;

/// Copies pixels, and puts a sample behind each that is 1, or 0 where `mask` is.
template <class T>
void interleave_mask(const T* __restrict from, const std::uint8_t* __restrict mask,
                     std::size_t pixels, std::size_t bands, T* __restrict to) {
  T one{};
  if constexpr (std::is_arithmetic_v<T>) {
    one = 1;
  } else {
    one.bits = 0x3c00;
  }
  const auto copy = [&](auto count) {
    for (std::size_t x = 0; x < pixels; ++x) {
      for (std::size_t band = 0; band < count; ++band)
        to[x * (count + 1) + band] = from[x * count + band];
      to[x * (count + 1) + count] = mask[x] != 0 ? one : T{};
    }
  };
  // The compiler vectorises the loop where it knows the number of bands.
  if (bands == 1) return copy(std::integral_constant<std::size_t, 1>{});
  if (bands == 3) return copy(std::integral_constant<std::size_t, 3>{});
  copy(bands);
}

class TiffReader final : public ImageReader {
 public:
  TiffReader(Input& input, const ReadOptions& options)
      : input_(input), options_(options), view_(input), rows_(input, options.max_pixels) {
    const std::uint64_t ifds = rows_.count_ifds();
    if (ifds > kMostPages)
      throw FileError(fmt::format("the TIFF is past the limit of {} pages", kMostPages));
    // In a pipe, further files may follow.
    structure_ = read_structure(view_, ifds, options.takes_inventory || input.is_stream());
    read_page_header();
  }

  void start() override {
    rows_.start(crop_);
    if (mask_ != nullptr) mask_->start(crop_);
  }

  std::size_t read(std::byte* to, std::size_t pixels) override {
    for (std::size_t left = pixels / info_.width; left > 0; --left, to += info_.row_bytes()) {
      const std::byte* samples = rows_.next();
      const std::uint8_t* mask = mask_ != nullptr ? mask_->next() : nullptr;
      if (samples == nullptr) continue;
      if (white_ != 0) samples = inverted(samples);
      if (!info_.has_mask) {
        make_bands(samples, to);
        continue;
      }
      if (!missing_pixel_.empty()) mask = without_missing_pixels(samples, mask);
      const std::byte* bands = samples;
      if (!rows_.pixels().is_direct() || !order_.empty()) {
        make_bands(samples, bands_.reserve(info_.row_bytes()));
        bands = bands_.data();
      }
      visit_dtype(info_.type, [&]<class T>(T) {
        interleave_mask(reinterpret_cast<const T*>(bands), mask, info_.width, info_.bands(),
                        reinterpret_cast<T*>(to));
      });
    }
    return pixels;
  }

  bool is_gray_as_colour() override { return rows_.pixels().has_gray_palette(); }

  bool next_page() override { return go_to_page(page_ + 1); }

  bool go_to_page(std::uint64_t index) override {
    if (index >= structure_.pages()) return false;
    page_ = index;
    crop_.reset();
    if (structure_.planes == 1) {
      read_page_header();
    } else {
      rows_.move_in_stack(page_ * structure_.plane_bytes);
      keep_only_geometry(info_.metadata);
    }
    return true;
  }

  bool narrow(const Crop& crop) override {
    crop_ = crop;
    return false;
  }

  std::optional<IndexedImage> index() {
    if (info_.pages > 1 || info_.has_mask || !order_.empty()) return std::nullopt;
    std::optional<RasterIndex> index = rows_.index();
    if (!index) return std::nullopt;
    return IndexedImage{info_, std::move(*index)};
  }

 private:
  /// The rest of a stack's metadata belongs to its first page alone.
  static void keep_only_geometry(Metadata& metadata) {
    const bool pins_orientation = metadata.pins_orientation;
    metadata = metadata.geometry();
    metadata.pins_orientation = pins_orientation;
  }

  void read_page_header() {
    const Ifd ifd(view_, structure_.ifds[page_]);
    is_map_ = is_georeferenced(ifd);
    // The first page's description may speak for them all.
    const bool pins_orientation = info_.metadata.pins_orientation;
    info_ = {};
    info_.metadata.pins_orientation = pins_orientation;
    info_.pages = structure_.pages();
    info_.losses = structure_.losses;
    rows_.open(ifd, options_.stored || (options_.for_values && is_map_), info_);
    describe_bands(ifd);
    open_mask(ifd);
    choose_inversion();
    read_fields(ifd, info_);
    if (options_.in_place) info_.quality = quality_of(view_, ifd);
  }

  /// The path of a file that GDAL keeps beside a TIFF, or nothing if there is none.
  [[nodiscard]] std::optional<std::string> sidecar(std::string_view suffix) const {
    if (page_ != 0 || input_.is_stream()) return std::nullopt;
    std::string path = input_.path() + std::string(suffix);
    if (status_of(path).kind != FileStatus::Kind::file) return std::nullopt;
    return path;
  }

  void describe_bands(const Ifd& ifd) {
    order_.clear();
    missing_pixel_.clear();
    const auto xml_path = sidecar(".aux.xml");
    if (!is_map_ && !xml_path && ifd.find(kGdalMetadata) == nullptr &&
        ifd.find(kGdalNodata) == nullptr)
      return;
    const Pixels& pixels = rows_.pixels();
    const std::size_t bands = pixels.is_direct() ? info_.channels : pixels.samples_per_pixel();
    GdalBands gdal(ifd, bands, info_.type);
    // A sparse tile has the value in the TIFF's own tag.
    if (!gdal.nodata.empty()) rows_.fill_sparse_with(gdal.packings[0].fills[0]);
    if (xml_path) {
      Input xml(*xml_path);
      if (gdal.read_sidecar(as_text(xml.contents()), info_.type) && options_.in_place)
        info_.lose(Loss::content, "the values in its .aux.xml file would no longer fit it");
    }
    const auto says_anything = [](const Packing& packing) {
      return packing.is_scaled() || !packing.fills.empty();
    };
    missing_pixel_ = std::move(gdal.missing_pixel);
    if (pixels.applies_palette()) {
      if (is_map_ && options_.in_place)
        info_.lose(Loss::samples, "its classes give way to the grays of their colours");
      // Another index may have the same colour, so only a mask can tell which pixels are missing.
      if (missing_pixel_.empty()) missing_pixel_ = gdal.packings[0].fills;
      if (gdal.packings[0].is_scaled()) info_.lose(Loss::metadata, std::string(kLostCalibration));
    } else if (std::ranges::any_of(gdal.packings, says_anything)) {
      info_.nodata = std::move(gdal.nodata);
      info_.packings = std::move(gdal.packings);
      info_.packings.resize(info_.channels);
    }
    order_ = apply_band_colours(std::move(gdal.colours), options_.by_bands, info_);
    SampleCoding coding = coding_of(info_);
    coding.alpha_is_mask = is_map_ && coding.alpha != 0;
    for (int band = 1; band < coding.colour_bands() && !info_.packings.empty(); ++band) {
      const auto fills_of_band = [&](int which) {
        const MissingNumbers missing = MissingNumbers::of(info_.type, info_.packings[which]);
        return std::pair(missing.fills, missing.has_nan);
      };
      if (fills_of_band(band) != fills_of_band(0))
        coding.refusal = "its colours have different nodata values";
    }
    if (coding.alpha_is_mask || !coding.refusal.empty()) info_.coding = coding;
  }

  void open_mask(const Ifd& ifd) {
    mask_ = nullptr;
    if (options_.stored) return missing_pixel_.clear();
    if (const auto found = structure_.masks.find(ifd.offset()); found != structure_.masks.end()) {
      if (!inner_mask_) inner_mask_.emplace(input_, options_.max_pixels);
      mask_ = &*inner_mask_;
      mask_->open(found->second, info_);
    } else if (const auto path = sidecar(".msk")) {
      if (options_.in_place) info_.lose(Loss::content, "its .msk file may no longer fit it");
      try {
        mask_ = &outer_mask_.emplace(*path, options_.max_pixels);
        mask_->open(std::nullopt, info_);
      } catch (const FileError& error) {
        throw FileError(fmt::format("its .msk file cannot be used: {}", error.what()));
      }
    }
    info_.has_mask = mask_ != nullptr || !missing_pixel_.empty();
    if (info_.has_mask) ++info_.channels;
  }

  /// Scanners and faxes store white as 0, and their users' tools all invert that as they read.
  /// Tools for measurements do not, so deeper samples and maps keep their numbers.
  void choose_inversion() {
    white_ = 0;
    if (!info_.coding || info_.coding->model != SampleCoding::Model::inverted_gray ||
        info_.type != DType::u8 || rows_.pixels().samples_per_pixel() > 1 || options_.stored ||
        is_map_ || !info_.packings.empty() || !missing_pixel_.empty())
      return;
    white_ = static_cast<std::uint8_t>(info_.coding->span);
    if (white_ != 0) info_.coding->model = SampleCoding::Model::gray;
  }

  const std::byte* inverted(const std::byte* samples) {
    std::transform(samples, samples + info_.width, inverted_.reserve(info_.width),
                   [white = std::byte{white_}](std::byte sample) { return sample ^ white; });
    return inverted_.data();
  }

  void make_bands(const std::byte* samples, std::byte* to) const {
    if (order_.empty()) return rows_.pixels().interpret(samples, info_.width, to);
    visit_dtype(info_.type, [&]<class T>(T) {
      const auto* from = reinterpret_cast<const T*>(samples);
      auto* out = reinterpret_cast<T*>(to);
      for (std::size_t x = 0; x < info_.width; ++x, from += order_.size()) {
        for (const std::size_t band : order_) *out++ = from[band];
      }
    });
  }

  /// Gives the row's mask, of which there may be none so far, with zeros for the missing pixels.
  const std::uint8_t* without_missing_pixels(const std::byte* samples, const std::uint8_t* mask) {
    const Pixels& pixels = rows_.pixels();
    const std::size_t step = pixels.needs_libtiff_colours() ? 4 : pixels.samples_per_pixel();
    made_mask_.assign(info_.width, 0);
    visit_dtype(info_.type, [&]<class T>(T) {
      for (std::size_t band = 0; band < std::min(missing_pixel_.size(), step); ++band) {
        const auto missing = MissingNumbers::of(info_.type, {.fills = {missing_pixel_[band]}});
        const bool has_fill = !missing.fills.empty();
        const auto fill = static_cast<Widened<T>>(has_fill ? missing.fills[0] : 0);
        const T* const from = reinterpret_cast<const T*>(samples) + band;
        for (std::size_t x = 0; x < made_mask_.size(); ++x) {
          const auto value = widen(from[x * step]);
          if (missing.has_nan ? !std::isnan(value) : !has_fill || value != fill) made_mask_[x] = 1;
        }
      }
    });
    for (std::size_t x = 0; mask != nullptr && x < made_mask_.size(); ++x) {
      if (mask[x] == 0) made_mask_[x] = 0;
    }
    return made_mask_.data();
  }

  Input& input_;
  ReadOptions options_;
  FileView view_;
  Rows rows_;
  Structure structure_;
  std::optional<MaskBand> inner_mask_;
  std::optional<MaskBand> outer_mask_;

  // These describe the current page.
  std::uint64_t page_ = 0;
  bool is_map_ = false;
  std::optional<Crop> crop_;
  MaskBand* mask_ = nullptr;
  /// A pixel is missing if its first samples are these numbers.
  std::vector<Number> missing_pixel_;
  /// The file's number for each band that is given. Empty if they are in the file's order.
  std::vector<std::size_t> order_;
  /// If this is not 0, each sample is subtracted from it.
  std::uint8_t white_ = 0;
  Buffer inverted_;
  Buffer bands_;
  ByteVector made_mask_;
};

}  // namespace

std::unique_ptr<ImageReader> read(Input& input, const ReadOptions& options) {
  return std::make_unique<TiffReader>(input, options);
}

std::optional<IndexedImage> read_index(Input& input, std::uint8_t* /*data*/,
                                       const ReadOptions& options) {
  return TiffReader(input, options).index();
}

}  // namespace grayhound::io::tiff
