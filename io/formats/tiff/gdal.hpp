// GDAL says what a TIFF's numbers mean in two tags of its own. One holds the nodata value as text.
// The other holds XML items, some of which give a band's scale, offset and colour. A reader moves
// those into the page's Samples, and a writer makes them anew, so that they cannot go stale.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/image/image.hpp"

namespace grayhound::io::tiff {

inline constexpr std::uint16_t kGdalMetadata = 42112;
inline constexpr std::uint16_t kGdalNodata = 42113;

/// What GDAL's tags say of the bands of one page.
struct GdalBands {
  /// `type` is that of the samples. Throws FileError if a scale or an offset is no number.
  GdalBands(const Ifd& ifd, std::size_t bands, DType type);

  /// GDAL writes to a file NAME.aux.xml what it learns of a TIFF that it may not change, and that
  /// overrules the tags. Returns whether it says anything of the bands' values.
  bool read_sidecar(std::string_view xml, DType type);

  /// The first band's nodata value, as the file spells it. Empty if there is none.
  std::string nodata;
  /// One for each band.
  std::vector<Packing> packings;
  /// One for each band: GDAL's name for its colour in lower case, or empty.
  std::vector<std::string> colours;
  /// Empty, or one number for each band. A pixel is missing where all its bands have theirs.
  std::vector<Number> missing_pixel;

 private:
  void set_nodata(std::size_t band, std::string text, DType type);
};

/// Makes the coding of `info` follow the bands' colours. If the bands must come in another order
/// for that, it permutes the packings, and gives the file's number for each band. With
/// `keeps_numbers`, bands that are counted by their numbers are never moved.
std::vector<std::size_t> apply_band_colours(std::vector<std::string> colours, bool keeps_numbers,
                                            ImageInfo& info);

/// The kinds of items in GDAL's XML that stop being true when a picture changes.
enum class GdalItems : std::uint8_t {
  decoded,     ///< Those that GdalBands holds.
  statistics,  ///< Those that sum up the stored numbers.
  units,
  of_old_bands,  ///< Those of later bands, and the first band's description.
};

/// Takes the items of a kind out of the XML, which is left empty if it has no others. Returns
/// whether there were any.
bool erase_gdal_items(std::string& xml, GdalItems kind);

/// Gives the XML, which may be empty, with items for the first band's scale and offset.
std::string with_gdal_scale(std::string xml, const Packing& packing);

}  // namespace grayhound::io::tiff
