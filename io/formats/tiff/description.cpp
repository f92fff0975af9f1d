#include "io/formats/tiff/description.hpp"

#include <tiff.h>

#include "core/number.hpp"
#include "core/orientation.hpp"
#include "io/image/bilevel.hpp"
#include "io/text.hpp"

namespace grayhound::io::tiff {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

/// The value that stands between `before` and the next of the letters `ends`.
struct Value {
  Value(std::string_view text, std::string_view before, std::string_view ends) {
    const std::size_t at = text.find(before);
    if (at == kNowhere) return;
    offset = at + before.size();
    letters = text.substr(offset, text.find_first_of(ends, offset) - offset);
  }

  [[nodiscard]] std::optional<std::uint64_t> number() const {
    return parse_number<std::uint64_t>(letters);
  }

  /// Does nothing if there was no such value.
  void replace_in(std::string& text, const std::string& with) const {
    if (offset != kNowhere) text.replace(offset, letters.size(), with);
  }

  std::size_t offset = kNowhere;
  std::string letters;
};

Value imagej_value(std::string_view text, const std::string& key) {
  return {text, '\n' + key + '=', "\r\n"};
}

Value shape_value(std::string_view text) { return {text, R"("shape": [)", "]"}; }

/// Empty unless all are numbers.
std::vector<std::uint64_t> shape_of(std::string_view text) {
  std::vector<std::uint64_t> shape;
  for (std::string word : split(shape_value(text).letters, ',')) {
    std::erase(word, ' ');
    const auto extent = parse_number<std::uint64_t>(word);
    if (!extent) return {};
    shape.push_back(*extent);
  }
  return shape;
}

/// ImageJ counts the samples of a deep RGB pixel as channels, and each of those as an image.
void correct_imagej(std::string& text, std::uint64_t samples, std::uint64_t pages) {
  const std::uint64_t channels = imagej_value(text, "channels").number().value_or(1);
  if (samples > 1 && channels % samples == 0 &&
      imagej_value(text, "images").number() == pages * samples)
    imagej_value(text, "channels").replace_in(text, std::to_string(channels / samples));
  imagej_value(text, "images").replace_in(text, std::to_string(pages));
}

void correct_tifffile(std::string& text, std::uint64_t samples, const ImageInfo& gray) {
  Value(text, R"("truncated": )", ",}").replace_in(text, "false");
  std::vector<std::uint64_t> shape = shape_of(text);
  const Value axes_value(text, R"("axes": ")", "\"");
  std::string axes = axes_value.letters;
  axes.resize(shape.size());
  const auto ends_with = [&](const std::vector<std::uint64_t>& end) {
    return shape.size() >= end.size() && std::equal(end.rbegin(), end.rend(), shape.rbegin());
  };
  const bool interleaved = ends_with({gray.height, gray.width, samples});
  if (interleaved || (samples > 1 && ends_with({samples, gray.height, gray.width}))) {
    const std::size_t axis = shape.size() - (interleaved ? 1 : 3);
    shape.erase(shape.begin() + axis);
    axes.erase(axis, 1);
  }
  if (!ends_with({gray.height, gray.width})) return;
  if (is_transposed(gray.metadata.turn())) std::swap(shape.back(), shape[shape.size() - 2]);
  if (gray.has_alpha()) {
    shape.push_back(2);
    axes += 'S';
  }
  axes_value.replace_in(text, axes);
  shape_value(text).replace_in(text, joined(shape, ", "));
}

/// An attribute of an XML start tag.
Value attribute(std::string_view tag, const std::string& name) {
  for (const char space : {' ', '\n', '\t'}) {
    for (const char* const quote : {"\"", "'"}) {
      Value value(tag, space + name + '=' + quote, quote);
      if (value.offset != kNowhere) return value;
    }
  }
  return {{}, name, {}};
}

/// OME's SizeC counts every sample of every channel.
void correct_ome_pixels(std::string& tag, std::uint64_t samples, const ImageInfo& stored,
                        const ImageInfo& gray) {
  const Value size = attribute(tag, "SizeC");
  if (const auto count = size.number(); count && *count % samples == 0)
    size.replace_in(tag, std::to_string(*count / samples * gray.channels));
  if (samples > 1)
    attribute(tag, "Interleaved").replace_in(tag, gray.has_alpha() ? "true" : "false");
  attribute(tag, "BigEndian").replace_in(tag, "false");
  if (is_bilevel(gray)) {
    attribute(tag, "SignificantBits").replace_in(tag, "1");
    attribute(tag, "Type").replace_in(tag, "bit");
    attribute(tag, "PixelType").replace_in(tag, "bit");
    return;
  }
  if (stored.type == gray.type && (!stored.coding || stored.coding->span == 0)) return;
  attribute(tag, "SignificantBits").replace_in(tag, std::to_string(8 * size_of(gray.type)));
  const char* const type = gray.type == DType::u8    ? "uint8"
                           : gray.type == DType::u16 ? "uint16"
                                                     : "float";
  attribute(tag, "Type").replace_in(tag, type);
  attribute(tag, "PixelType").replace_in(tag, type);
}

void correct_ome(std::string& text, std::uint64_t samples, const ImageInfo& stored,
                 const ImageInfo& gray) {
  std::string result;
  for (std::size_t at = 0, end = 0; at < text.size(); at = end) {
    end = std::min(text.find('<', at + 1), text.size());
    std::string tag = text.substr(at, end - at);
    if (attribute(tag, "SizeX").number() == gray.width &&
        attribute(tag, "SizeY").number() == gray.height)
      correct_ome_pixels(tag, samples, stored, gray);
    if (const Value count = attribute(tag, "SamplesPerPixel"); count.number() == samples)
      count.replace_in(tag, std::to_string(gray.channels));
    result += tag;
  }
  text = std::move(result);
}

}  // namespace

Dialect dialect_of(std::string_view description) {
  if (description.starts_with("ImageJ=") || description.starts_with("SCIFIO="))
    return Dialect::imagej;
  if (description.starts_with('{') && description.find(R"("shape": [)") != kNowhere)
    return Dialect::tifffile;
  const bool ome = description.find("<OME") != kNowhere || description.find(":OME ") != kNowhere;
  return ome ? Dialect::ome : Dialect::none;
}

std::string xml_attribute(std::string_view tag, const std::string& name) {
  return attribute(tag, name).letters;
}

std::uint64_t planes_described(const Ifd& ifd) {
  const std::string_view text = ifd.text(TIFFTAG_IMAGEDESCRIPTION);
  const std::uint64_t samples = ifd.integer(TIFFTAG_SAMPLESPERPIXEL).value_or(1);
  if (dialect_of(text) == Dialect::imagej) {
    const std::uint64_t images = imagej_value(text, "images").number().value_or(1);
    return images == samples && imagej_value(text, "channels").number() == samples ? 1 : images;
  }
  if (dialect_of(text) != Dialect::tifffile || text.find(R"("truncated": true)") == kNowhere)
    return 1;
  std::uint64_t planes = 1;
  for (const std::uint64_t extent : shape_of(text)) planes = checked_product(planes, extent);
  for (const int tag : {TIFFTAG_IMAGEWIDTH, TIFFTAG_IMAGELENGTH, TIFFTAG_SAMPLESPERPIXEL})
    planes /= std::max<std::uint64_t>(ifd.integer(tag).value_or(1), 1);
  return planes;
}

bool erase_imagej_levels(std::string& description) {
  const bool calibrated = imagej_value(description, "cf").offset != kNowhere;
  for (const std::string key : {"min", "max", "cf", "c0", "c1", "c2", "c3", "c4", "vunit"}) {
    const Value value = imagej_value(description, key);
    // A newline comes before the key, and a sign of equality after it.
    const std::size_t before = key.size() + 2;
    if (value.offset != kNowhere)
      description.erase(value.offset - before, before + value.letters.size());
  }
  return calibrated;
}

std::string corrected_description(std::string description, const ImageInfo& stored,
                                  const ImageInfo& gray) {
  const std::uint64_t samples = stored.stored_channels.value_or(stored.channels);
  switch (dialect_of(description)) {
    case Dialect::imagej: correct_imagej(description, samples, stored.pages); break;
    case Dialect::ome: correct_ome(description, samples, stored, gray); break;
    case Dialect::tifffile: correct_tifffile(description, samples, gray); break;
    case Dialect::none: break;
  }
  return description;
}

}  // namespace grayhound::io::tiff
