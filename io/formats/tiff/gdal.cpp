#include "io/formats/tiff/gdal.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <limits>

#include "core/number.hpp"
#include "io/formats/tiff/description.hpp"
#include "io/text.hpp"

namespace grayhound::io::tiff {
namespace {

struct GdalItem {
  std::size_t begin;  ///< This is where the white space before it begins.
  std::size_t end;
  std::string name;
  std::string role;  ///< In lower case.
  std::optional<std::size_t> band;
  std::string value;
};

std::vector<GdalItem> gdal_items_of(std::string_view xml) {
  constexpr std::string_view kEnd = "</Item>";
  std::vector<GdalItem> items;
  for (std::size_t at = xml.find("<Item"); at < xml.size(); at = xml.find("<Item", at)) {
    const std::size_t tag_end = xml.find('>', at);
    if (tag_end == std::string_view::npos) break;
    const std::string_view tag = xml.substr(at, tag_end - at);
    const std::size_t value_end = tag.ends_with('/') ? tag_end + 1 : xml.find(kEnd, tag_end);
    if (value_end == std::string_view::npos) break;
    const std::size_t begin = at == 0 ? 0 : xml.find_last_not_of(" \t\r\n", at - 1) + 1;
    at = value_end + (tag.ends_with('/') ? 0 : kEnd.size());
    items.push_back({begin, at, xml_attribute(tag, "name"), lower_case(xml_attribute(tag, "role")),
                     parse_number<std::size_t>(xml_attribute(tag, "sample")),
                     std::string(xml.substr(tag_end + 1, value_end - tag_end - 1))});
  }
  return items;
}

bool is_of_kind(const GdalItem& item, GdalItems kind) {
  switch (kind) {
    case GdalItems::decoded:
      return item.role == "scale" || item.role == "offset" || item.role == "colorinterp" ||
             item.name == "NODATA_VALUES";
    case GdalItems::statistics: return item.name.starts_with("STATISTICS_");
    case GdalItems::units: return item.role == "unittype";
    case GdalItems::of_old_bands: return item.band > 0U || item.role == "description";
  }
  return false;
}

/// GDAL takes a decimal comma too, and the spellings of Microsoft's C library.
std::optional<Number> gdal_number(std::string text, DType type = DType::f64) {
  std::erase_if(text, [](unsigned char letter) { return letter <= ' '; });
  std::ranges::replace(text, ',', '.');
  if (const std::size_t mark = text.find("1.#"); mark != std::string::npos)
    text = text.substr(0, mark) + (text.find("INF") != std::string::npos ? "inf" : "nan");
  if (!is_float(type)) {
    if (const auto integer = parse_number<std::int64_t>(text)) return *integer;
    if (const auto integer = parse_number<std::uint64_t>(text)) return *integer;
  }
  if (const auto number = parse_number<double>(text)) return *number;
  return parse_number<Number>(text);
}

/// Many programs print the least or the greatest float with too few digits, such as -3.40282e+38.
/// GDAL's comparison takes such a value for the extreme as well.
std::vector<Number> fills_of(Number nodata, DType type) {
  const Number greatest =
      type == DType::f32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  if (!is_float(type) || !(std::abs(std::abs(nodata) / greatest - 1) < 0.01)) return {nodata};
  const Number extreme = std::copysign(greatest, nodata);
  if (std::abs(nodata) >= greatest ||
      round_to_precision(type, static_cast<double>(nodata)) == extreme)
    return {extreme};
  return {nodata, extreme};
}

double factor_of(const std::string& text) {
  const auto factor = static_cast<double>(gdal_number(text).value_or(NAN));
  if (!std::isfinite(factor))
    throw FileError("a scale or an offset in its GDAL metadata is no finite number");
  return factor;
}

/// The text of the first element of that name, or nothing.
std::string element_of(std::string_view xml, const std::string& name) {
  const std::size_t end = xml.find("</" + name + '>');
  if (end == std::string_view::npos) return {};
  const std::size_t begin = xml.rfind('>', end) + 1;
  return std::string(xml.substr(begin, end - begin));
}

}  // namespace

GdalBands::GdalBands(const Ifd& ifd, std::size_t bands, DType type)
    : packings(bands), colours(bands) {
  set_nodata(0, std::string(ifd.text(kGdalNodata)), type);
  for (Packing& packing : packings) packing.fills = packings[0].fills;
  for (const GdalItem& item : gdal_items_of(ifd.text(kGdalMetadata))) {
    if (item.name == "NODATA_VALUES" && !item.band) {
      missing_pixel.clear();
      for (const std::string& word : split(item.value, ' ')) {
        if (const auto number = gdal_number(word, type)) missing_pixel.push_back(*number);
      }
      if (missing_pixel.size() != bands) missing_pixel.clear();
    }
    const std::size_t band = item.band.value_or(bands);
    if (band >= bands || item.value.empty()) continue;
    if (item.role == "scale") packings[band].scale = factor_of(item.value);
    if (item.role == "offset") packings[band].offset = factor_of(item.value);
    if (item.role == "colorinterp") colours[band] = lower_case(item.value);
  }
}

void GdalBands::set_nodata(std::size_t band, std::string text, DType type) {
  const auto number = gdal_number(text, type);
  if (!number) return;
  packings[band].fills = fills_of(*number, type);
  if (band != 0) return;
  std::erase(text, ' ');
  nodata = parse_number<double>(text) ? text : shortest(static_cast<double>(packings[0].fills[0]));
}

bool GdalBands::read_sidecar(std::string_view xml, DType type) {
  constexpr std::string_view kStart = "<PAMRasterBand";
  bool has_values = false;
  for (std::size_t at = xml.find(kStart), end = 0; at < xml.size(); at = end) {
    end = xml.find(kStart, at + 1);
    const std::string_view element = xml.substr(at, end - at);
    const std::string number = xml_attribute(element.substr(0, element.find('>')), "band");
    const std::size_t band = parse_number<std::size_t>(number).value_or(0) - 1;
    if (band >= packings.size()) continue;
    const std::string fill = element_of(element, "NoDataValue");
    const std::string scale = element_of(element, "Scale"), offset = element_of(element, "Offset");
    set_nodata(band, fill, type);
    if (!scale.empty()) packings[band].scale = factor_of(scale);
    if (!offset.empty()) packings[band].offset = factor_of(offset);
    if (const std::string colour = element_of(element, "ColorInterp"); !colour.empty())
      colours[band] = lower_case(colour);
    has_values = has_values || !fill.empty() || !scale.empty() || !offset.empty();
  }
  return has_values;
}

std::vector<std::size_t> apply_band_colours(std::vector<std::string> colours, bool keeps_numbers,
                                            ImageInfo& info) {
  using Model = SampleCoding::Model;
  if (!info.coding || std::ranges::all_of(colours, &std::string::empty)) return {};
  SampleCoding& coding = *info.coding;
  if ((coding.model != Model::gray && coding.model != Model::rgb) || !coding.refusal.empty())
    return {};
  // GDAL's names overrule those that follow from TIFF's own tags.
  const std::array<std::string, 3> rgb{"red", "green", "blue"};
  for (std::size_t band = 0; band < 3 && coding.model == Model::rgb; ++band) {
    if (colours[band].empty()) colours[band] = rgb[band];
  }
  if (coding.alpha != 0 && colours[coding.alpha].empty()) colours[coding.alpha] = "alpha";
  const std::size_t bands = colours.size();
  const auto band_of = [&](const std::string& name) -> std::size_t {
    return std::ranges::find(colours, name) - colours.begin();
  };
  const std::size_t alpha = bands > 1 ? band_of("alpha") : bands;
  std::vector<std::size_t> order{band_of(rgb[0]), band_of(rgb[1]), band_of(rgb[2])};
  if (std::ranges::max(order) == bands) order = {alpha == 0 ? 1U : 0U};
  coding.model = order.size() == 3 ? Model::rgb : Model::gray;
  coding.premultiplied = coding.premultiplied && std::cmp_equal(alpha, coding.alpha);
  coding.alpha = alpha < bands ? static_cast<int>(alpha) : 0;
  info.bgr = order == std::vector<std::size_t>{2, 1, 0};
  if (info.bgr || (std::ranges::is_sorted(order) && order.back() < order.size())) return {};

  if (alpha < bands) order.push_back(alpha);
  if (keeps_numbers && order.size() < bands) {
    coding = {.alpha = coding.alpha, .span = coding.span};
    return {};
  }
  if (alpha < bands) coding.alpha = coding.colour_bands();
  const std::vector<std::size_t> used = order;
  for (std::size_t band = 0; band < bands; ++band) {
    if (std::ranges::count(used, band) == 0) order.push_back(band);
  }
  const std::vector<Packing> packings = info.packings;
  for (std::size_t band = 0; band < packings.size(); ++band)
    info.packings[band] = packings[order[band]];
  return order;
}

bool erase_gdal_items(std::string& xml, GdalItems kind) {
  const std::vector<GdalItem> items = gdal_items_of(xml);
  std::string kept;
  std::size_t from = 0, erased = 0;
  for (const GdalItem& item : items) {
    if (!is_of_kind(item, kind)) continue;
    kept.append(xml, from, item.begin - from);
    from = item.end;
    ++erased;
  }
  if (erased == 0) return false;
  xml = erased == items.size() ? "" : kept + xml.substr(from);
  return true;
}

std::string with_gdal_scale(std::string xml, const Packing& packing) {
  constexpr std::string_view kEnd = "</GDALMetadata>";
  if (packing.scale == 1 && packing.offset == 0) return xml;
  if (xml.find(kEnd) == std::string::npos) xml = fmt::format("<GDALMetadata>\n{}", kEnd);
  return xml.insert(xml.rfind(kEnd),
                    fmt::format("  <Item name=\"OFFSET\" sample=\"0\" role=\"offset\">{}</Item>\n"
                                "  <Item name=\"SCALE\" sample=\"0\" role=\"scale\">{}</Item>\n",
                                shortest(packing.offset), shortest(packing.scale)));
}

}  // namespace grayhound::io::tiff
