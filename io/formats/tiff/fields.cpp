#include "io/formats/tiff/fields.hpp"

#include <fmt/core.h>
#include <tiff.h>

#include <array>
#include <cmath>
#include <cstring>

#include "io/formats/tiff/description.hpp"
#include "io/formats/tiff/gdal.hpp"
#include "io/image/bilevel.hpp"
#include "io/image/exif.hpp"
#include "io/image/maker_note.hpp"
#include "io/image/picture.hpp"

namespace grayhound::io::tiff {
namespace {

constexpr std::uint16_t kPixelScale = 33550;
constexpr std::uint16_t kIntergraphMatrix = 33920;
constexpr std::uint16_t kTiepoints = 33922;
constexpr std::uint16_t kTransformation = 34264;
constexpr std::uint16_t kGeoKeys = 34735;
constexpr std::uint16_t kImagejSizes = 50838;
constexpr std::uint16_t kImagejData = 50839;
constexpr std::uint16_t kRpc = 50844;

enum class Fate : std::uint8_t {
  rewritten,  ///< It describes how the old pixels or their colours were stored.
  exif,       ///< It moves to the EXIF of other formats.
  carried,    ///< It stays as it is, in a TIFF.
  placed,     ///< The same, but it gives places in the stored pixels.
  offsets,    ///< It points at data that we cannot move.
  content,    ///< It holds or points at other pictures.
};

struct TagRange {
  std::uint16_t first;
  std::uint16_t last;
  Fate fate;
  std::string_view name;
};

/// Any other tag is carried.
constexpr auto kTags = std::to_array<TagRange>({
    {TIFFTAG_SUBFILETYPE, TIFFTAG_COMPRESSION, Fate::rewritten},
    {TIFFTAG_PHOTOMETRIC, TIFFTAG_FILLORDER, Fate::rewritten},
    {TIFFTAG_DOCUMENTNAME, TIFFTAG_MODEL, Fate::exif},
    {TIFFTAG_STRIPOFFSETS, TIFFTAG_ORIENTATION, Fate::rewritten},
    {TIFFTAG_SAMPLESPERPIXEL, TIFFTAG_MAXSAMPLEVALUE, Fate::rewritten},
    {TIFFTAG_PLANARCONFIG, TIFFTAG_PLANARCONFIG, Fate::rewritten},
    {TIFFTAG_PAGENAME, TIFFTAG_PAGENAME, Fate::exif},
    {TIFFTAG_XPOSITION, TIFFTAG_YPOSITION, Fate::carried, "position"},
    {TIFFTAG_FREEOFFSETS, TIFFTAG_GROUP4OPTIONS, Fate::rewritten},
    {TIFFTAG_PAGENUMBER, TIFFTAG_PAGENUMBER, Fate::carried, "page number"},
    {TIFFTAG_COLORRESPONSEUNIT, TIFFTAG_TRANSFERFUNCTION, Fate::rewritten},
    {TIFFTAG_SOFTWARE, TIFFTAG_DATETIME, Fate::exif},
    {TIFFTAG_ARTIST, TIFFTAG_HOSTCOMPUTER, Fate::exif},
    {TIFFTAG_PREDICTOR, TIFFTAG_CONSECUTIVEBADFAXLINES, Fate::rewritten},
    {TIFFTAG_SUBIFD, TIFFTAG_SUBIFD, Fate::content, "its sub-images are left out"},
    {TIFFTAG_INKSET, TIFFTAG_NUMBEROFINKS, Fate::rewritten},
    {TIFFTAG_DOTRANGE, TIFFTAG_DOTRANGE, Fate::rewritten},
    {TIFFTAG_EXTRASAMPLES, 342, Fate::rewritten},  // Up to TransferRange.
    {TIFFTAG_INDEXED, TIFFTAG_JPEGTABLES, Fate::rewritten},
    {TIFFTAG_GLOBALPARAMETERSIFD, TIFFTAG_GLOBALPARAMETERSIFD, Fate::offsets, "fax profile"},
    {TIFFTAG_JPEGPROC, TIFFTAG_JPEGRESTARTINTERVAL, Fate::rewritten},
    {TIFFTAG_JPEGLOSSLESSPREDICTORS, TIFFTAG_JPEGACTABLES, Fate::rewritten},
    {TIFFTAG_YCBCRCOEFFICIENTS, TIFFTAG_REFERENCEBLACKWHITE, Fate::rewritten},
    {TIFFTAG_XMLPACKET, TIFFTAG_XMLPACKET, Fate::rewritten},
    {18246, 18249, Fate::exif},  // Windows' rating.
    {TIFFTAG_MATTEING, TIFFTAG_TILEDEPTH, Fate::rewritten},
    {TIFFTAG_COPYRIGHT, TIFFTAG_COPYRIGHT, Fate::exif},
    {kPixelScale, kPixelScale, Fate::placed, "georeferencing"},
    {33628, 33631, Fate::offsets, "MetaMorph metadata"},
    {TIFFTAG_RICHTIFFIPTC, TIFFTAG_RICHTIFFIPTC, Fate::carried, "IPTC"},
    {kIntergraphMatrix, kTiepoints, Fate::placed, "georeferencing"},
    {kTransformation, kTransformation, Fate::placed, "georeferencing"},
    {TIFFTAG_PHOTOSHOP, TIFFTAG_PHOTOSHOP, Fate::carried, "Photoshop data"},
    {34412, 34412, Fate::offsets, "Zeiss LSM metadata"},
    {Exif::kExifIfd, Exif::kExifIfd, Fate::rewritten},
    {TIFFTAG_ICCPROFILE, TIFFTAG_ICCPROFILE, Fate::rewritten},
    {kGeoKeys, 34737, Fate::placed, "georeferencing"},
    {Exif::kGpsIfd, Exif::kGpsIfd, Fate::rewritten},
    {37724, 37724, Fate::content, "its layers are left out"},
    {40091, 40095, Fate::exif},  // Windows' title, comment, author, keywords and subject.
    {kGdalMetadata, kGdalMetadata, Fate::carried, "GDAL metadata"},
    {kGdalNodata, kGdalNodata, Fate::carried, "nodata value"},
    {50674, 50674, Fate::rewritten},  // LERC's parameters.
    {kImagejSizes, kImagejData, Fate::carried, "ImageJ metadata"},
    {kRpc, kRpc, Fate::placed, "georeferencing"},
});

TagRange range_of(std::uint16_t tag) {
  const auto* const found = std::ranges::find_if(
      kTags, [&](const TagRange& range) { return range.first <= tag && tag <= range.last; });
  return found != kTags.end() ? *found : TagRange{tag, tag, Fate::carried};
}

bool is_pointer(std::uint16_t type) { return type == Field::kIfd || type == Field::kIfd8; }

std::string_view text_of(const Field& field) {
  return as_text(field.value).substr(0, as_text(field.value).find('\0'));
}

Dialect dialect_of(const Field& field) {
  return field.tag == TIFFTAG_IMAGEDESCRIPTION ? tiff::dialect_of(text_of(field)) : Dialect::none;
}

void lose_tag(std::uint16_t tag, ImageInfo& info) {
  info.lose(Loss::metadata, fmt::format("its tag {} is left out", tag));
}

void lose_unmovable_exif(const Ifd& ifd, ImageInfo& info) {
  if (!MakerNote(ifd).can_move()) info.lose(Loss::metadata, "its maker's note is left out");
  const Ifd exif = ifd.child(Exif::kExifIfd);
  for (const Ifd& child :
       {exif, exif.child(Exif::kInteroperabilityIfd), ifd.child(Exif::kGpsIfd)}) {
    for (const std::uint16_t tag : child.unreadable()) lose_tag(tag, info);
    for (const Ifd::Entry& entry : child.entries()) {
      if (is_pointer(entry.type) && entry.tag != Exif::kInteroperabilityIfd)
        lose_tag(entry.tag, info);
    }
  }
}

/// Whether the gray samples are on another scale than the stored ones.
bool rescales(const ImageInfo& stored, const ImageInfo& gray) {
  const SampleCoding coding = coding_of(stored);
  const bool same_numbers =
      stored.type == gray.type || (is_float(stored.type) && is_float(gray.type));
  const bool indexed = stored.stored_channels == 1 && stored.bands() > 1;
  return gray.packings.empty() || is_bilevel(gray) || !same_numbers || indexed ||
         coding.span != 0 || coding.model == SampleCoding::Model::inverted_gray;
}

std::string gdal_xml_of(const std::vector<Field>& fields) {
  const auto field = std::ranges::find(fields, kGdalMetadata, &Field::tag);
  return field == fields.end() ? "" : std::string(text_of(*field));
}

/// An empty text leaves no field.
void set_text(std::vector<Field>& fields, std::uint16_t tag, std::string_view text) {
  std::erase_if(fields, [&](const Field& field) { return field.tag == tag; });
  if (!text.empty()) fields.push_back(Field::of_text(tag, text));
}

/// Returns whether there were items of that kind.
bool drop_gdal_items(Metadata& metadata, GdalItems kind) {
  std::string xml = gdal_xml_of(metadata.tiff_fields);
  if (!erase_gdal_items(xml, kind)) return false;
  set_text(metadata.tiff_fields, kGdalMetadata, xml);
  return true;
}

Field rational(std::uint16_t tag, double value) {
  // Resolutions are below 10^7, so this fits 32 bits.
  const std::uint64_t denominator = value == std::round(value) ? 1 : value < 4e4 ? 100000 : 100;
  const auto numerator = static_cast<std::uint64_t>(std::llround(value * denominator));
  return Field::of_numbers(tag, Field::kRational, {numerator, denominator});
}

/// Each of the fields that `is_stale` chooses is a loss, if a note has a name for it.
void drop_fields(ImageInfo& info, const auto& is_stale) {
  for (const Field& field : info.metadata.tiff_fields) {
    const std::string name = is_stale(field) ? name_of_field(field, info.metadata) : "";
    if (!name.empty()) info.lose(Loss::metadata, fmt::format("its {} is left out", name));
  }
  std::erase_if(info.metadata.tiff_fields, is_stale);
}

/// GeoTIFF counts pixels from the corner of the first, unless a key says that they are points.
bool pixels_are_points(const std::vector<Field>& fields) {
  constexpr std::string_view kPixelIsPoint("\1\4\0\0\1\0\2\0", 8);
  const auto keys = std::ranges::find(fields, kGeoKeys, &Field::tag);
  for (std::size_t at = 8; keys != fields.end() && at < keys->value.size(); at += 8) {
    if (has_at(keys->value, at, kPixelIsPoint)) return true;
  }
  return false;
}

/// Each pixel of the crop keeps its centre on the ground, also where a step makes it larger.
void crop_georeferencing(const Sampling& x, const Sampling& y, ImageInfo& info) {
  constexpr std::uint16_t kDouble = 12;
  std::vector<Field>& fields = info.metadata.tiff_fields;
  const auto take = [&](std::uint16_t tag, std::size_t group) {
    std::vector<double> numbers;
    const auto field = std::ranges::find(fields, tag, &Field::tag);
    if (field != fields.end() && field->type == kDouble && !field->value.empty() &&
        field->value.size() % (group * sizeof(double)) == 0) {
      numbers.resize(field->value.size() / sizeof(double));
      std::memcpy(numbers.data(), field->value.data(), field->value.size());
      fields.erase(field);
    }
    drop_fields(info, [&](const Field& malformed) { return malformed.tag == tag; });
    return numbers;
  };
  const auto put = [&](std::uint16_t tag, const std::vector<double>& numbers) {
    const auto* const bytes = reinterpret_cast<const std::uint8_t*>(numbers.data());
    if (!numbers.empty()) fields.push_back({tag, kDouble, {bytes, bytes + 8 * numbers.size()}});
  };
  std::vector<double> scale = take(kPixelScale, 3), ties = take(kTiepoints, 6);
  std::vector<double> matrix = take(kTransformation, 16), rpc = take(kRpc, 92);
  if (!scale.empty() && ties.size() == 6 && matrix.empty() && (x.step < 0 || y.step < 0)) {
    // Readers disagree on a negative scale, so a mirrored picture gets a matrix in its place.
    matrix.resize(16);
    for (std::size_t axis = 0; axis < 3; ++axis) {
      matrix[5 * axis] = axis == 1 ? -scale[axis] : scale[axis];
      matrix[4 * axis + 3] = ties[3 + axis] - ties[axis] * matrix[5 * axis];
    }
    matrix[15] = 1;
    scale.clear();
    ties.clear();
  }
  for (std::size_t axis = 0; axis < 2; ++axis) {
    // The place p in the crop is the place origin + p * step in the whole picture.
    const double first = axis == 0 ? x.first : y.first, step = axis == 0 ? x.step : y.step;
    const double origin = pixels_are_points(fields) ? first : first + (1 - step) / 2;
    if (!scale.empty() && ties.size() == 6) {
      ties[3 + axis] +=
          (origin - std::exchange(ties[axis], 0)) * (axis == 0 ? scale[0] : -scale[1]);
    } else {
      for (std::size_t at = axis; at < ties.size(); at += 6) ties[at] = (ties[at] - origin) / step;
    }
    if (!scale.empty()) scale[axis] *= step;
    for (std::size_t row = 0; row < matrix.size(); row += 4) {
      matrix[row + 3] += matrix[row + axis] * origin;
      matrix[row + axis] *= step;
    }
    if (rpc.empty()) continue;
    // A camera model has the offsets and then the scales of line and sample, at pixels' centres.
    rpc[3 - axis] = (rpc[3 - axis] - first) / step;
    rpc[8 - axis] /= step;
  }
  put(kPixelScale, scale);
  put(kTiepoints, ties);
  put(kTransformation, matrix);
  put(kRpc, rpc);
}

void divide_resolution(Field& field, double step) {
  if (field.type != Field::kRational || field.value.size() != 8 || step == 1) return;
  const auto part = [&](std::size_t at) {
    return static_cast<double>(number_at(field.value, at, 4, Endian::little));
  };
  if (part(4) != 0) field = rational(field.tag, std::min(part(0) / part(4) / step, 1e7));
}

}  // namespace

bool is_georeferenced(const Ifd& ifd) {
  return std::ranges::any_of(ifd.entries(), [](const Ifd::Entry& entry) {
    return entry.tag >= kPixelScale && range_of(entry.tag).fate == Fate::placed;
  });
}

void read_fields(const Ifd& ifd, ImageInfo& info) {
  Metadata& metadata = info.metadata;
  std::vector<Field> exif_fields;
  for (const Ifd::Entry& entry : ifd.entries()) {
    const auto [first, last, fate, name] = range_of(entry.tag);
    if (fate == Fate::rewritten) continue;
    if (fate == Fate::content) {
      info.lose(Loss::content, std::string(name));
    } else if (fate == Fate::offsets) {
      info.lose(Loss::metadata, fmt::format("its {} is left out", name));
    } else if (is_pointer(entry.type) || ifd.find(entry.tag) != &entry) {
      lose_tag(entry.tag, info);
    } else {
      Field field = ifd.copy(entry);
      const Dialect dialect = dialect_of(field);
      if (fate == Fate::placed || dialect == Dialect::ome) metadata.pins_orientation = true;
      const bool is_exif = fate == Fate::exif && dialect == Dialect::none;
      (is_exif ? exif_fields : metadata.tiff_fields).push_back(std::move(field));
    }
  }
  for (const std::uint16_t tag : ifd.unreadable()) lose_tag(tag, info);
  lose_unmovable_exif(ifd, info);
  metadata.exif = Exif::extract(ifd, std::move(exif_fields));
  append(metadata.xmp, ifd.value(TIFFTAG_XMLPACKET));
  metadata.set_profile(ifd.value(TIFFTAG_ICCPROFILE));
  read_resolution(ifd, metadata);
  metadata.find_orientation();
  metadata.orientation = orientation_of(ifd).value_or(metadata.orientation);
  drop_gdal_items(metadata, GdalItems::decoded);
  if (ifd.find(kGdalMetadata) != nullptr ||
      tiff::dialect_of(ifd.text(TIFFTAG_IMAGEDESCRIPTION)) == Dialect::imagej)
    info.packings.resize(info.bands());
}

void correct_fields(const ImageInfo& stored, ImageInfo& gray) {
  Metadata& metadata = gray.metadata;
  const bool mixed = stored.bands() != gray.channels;
  const bool rescaled = rescales(stored, gray);
  if (mixed) drop_gdal_items(metadata, GdalItems::of_old_bands);
  if (mixed || rescaled) drop_gdal_items(metadata, GdalItems::statistics);
  bool loses_calibration = rescaled && drop_gdal_items(metadata, GdalItems::units);
  for (Field& field : metadata.tiff_fields) {
    if (dialect_of(field) == Dialect::none) continue;
    std::string text(text_of(field));
    if (rescaled && dialect_of(field) == Dialect::imagej && erase_imagej_levels(text))
      loses_calibration = true;
    field = Field::of_text(field.tag, corrected_description(text, stored, gray));
  }
  if (loses_calibration) gray.lose(Loss::metadata, std::string(kLostCalibration));
}

void crop_fields(const Sampling& x, const Sampling& y, ImageInfo& info) {
  crop_georeferencing(x, y, info);
  drop_fields(info, [](const Field& field) {
    // ImageJ's description has no size, and gives a place only if its origin has been set.
    if (dialect_of(field) == Dialect::imagej)
      return text_of(field).find("origin=") != std::string_view::npos;
    return dialect_of(field) != Dialect::none || field.tag == kImagejSizes ||
           field.tag == kImagejData || field.tag == kIntergraphMatrix ||
           field.tag == TIFFTAG_XPOSITION || field.tag == TIFFTAG_YPOSITION;
  });
  for (Field& field : info.metadata.tiff_fields) {
    if (field.tag == TIFFTAG_XRESOLUTION) divide_resolution(field, std::abs(x.step));
    if (field.tag == TIFFTAG_YRESOLUTION) divide_resolution(field, std::abs(y.step));
  }
  drop_gdal_items(info.metadata, GdalItems::statistics);
}

void drop_stack_fields(ImageInfo& info) {
  drop_fields(info, [](const Field& field) {
    return dialect_of(field) != Dialect::none || field.tag == kImagejSizes ||
           field.tag == kImagejData || field.tag == TIFFTAG_PAGENUMBER;
  });
}

std::vector<Field> fields_of(const ImageInfo& page) {
  const Metadata& metadata = page.metadata;
  // Of several fields with one tag, serialise() keeps the first.
  std::vector<Field> fields = metadata.tiff_fields;
  // Both values of a single bit are taken, so neither can mark missing pixels.
  set_text(fields, kGdalNodata, is_bilevel(page) ? "" : page.nodata);
  if (page.is_scaled() && !is_bilevel(page))
    set_text(fields, kGdalMetadata, with_gdal_scale(gdal_xml_of(fields), page.packings[0]));
  if (const auto resolution = metadata.dpi ? metadata.dpi : metadata.aspect) {
    fields.push_back(rational(TIFFTAG_XRESOLUTION, resolution->x));
    fields.push_back(rational(TIFFTAG_YRESOLUTION, resolution->y));
    const std::uint64_t unit = metadata.dpi ? RESUNIT_INCH : RESUNIT_NONE;
    fields.push_back(Field::of_numbers(TIFFTAG_RESOLUTIONUNIT, Field::kShort, {unit}));
  }
  if (metadata.orientation != 1) {
    const auto orientation = static_cast<std::uint64_t>(metadata.orientation);
    fields.push_back(Field::of_numbers(TIFFTAG_ORIENTATION, Field::kShort, {orientation}));
  }
  if (!metadata.xmp.empty()) fields.push_back({TIFFTAG_XMLPACKET, Field::kByte, metadata.xmp});
  if (!metadata.gray_profile.empty())
    fields.push_back({TIFFTAG_ICCPROFILE, Field::kUndefined, metadata.gray_profile});

  const Exif exif(metadata.exif);
  for (const Ifd::Entry& entry : exif.main().entries()) {
    const Fate fate = range_of(entry.tag).fate;
    Field field = exif.main().copy(entry);
    // TIFF readers do not know EXIF's type for UTF-8, and expect that in ASCII fields.
    if (field.type == Field::kUtf8) field.type = Field::kAscii;
    // A stack's description that has come here through another format is no longer true.
    if ((fate == Fate::exif || fate == Fate::carried) && !is_pointer(field.type) &&
        dialect_of(field) == Dialect::none)
      fields.push_back(std::move(field));
  }
  return fields;
}

std::string name_of_field(const Field& field, const Metadata& metadata) {
  switch (dialect_of(field)) {
    case Dialect::imagej: return "ImageJ description";
    case Dialect::ome: return "OME description";
    case Dialect::tifffile:
      return std::ranges::count(field.value, ':') > 1 ? "tifffile description" : "";
    case Dialect::none: break;
  }
  if (field.tag == TIFFTAG_RESOLUTIONUNIT || field.tag == TIFFTAG_YRESOLUTION) return {};
  if (field.tag == TIFFTAG_XRESOLUTION) {
    // Writers that know no resolution store 1/1.
    const bool blank =
        field.value.size() != 8 || has_at(field.value, 4, as_text(field.value).substr(0, 4));
    return metadata.dpi || blank ? "" : "resolution without a unit";
  }
  const std::string_view name = range_of(field.tag).name;
  return name.empty() ? fmt::format("tag {}", field.tag) : std::string(name);
}

}  // namespace grayhound::io::tiff
