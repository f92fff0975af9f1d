#include "io/image/xmp.hpp"

#include <set>
#include <string>
#include <utility>

namespace grayhound::io::xmp {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

/// A view into `packet`, or empty. A property is an attribute, name="6", or an element, <name>6<.
std::string_view value_of(Bytes packet, std::string_view name) {
  const std::string_view text = as_text(packet);
  for (std::size_t at = text.find(name); at != kNowhere; at = text.find(name, at + 1)) {
    const std::size_t after = at + name.size();
    const std::size_t value = text.find_first_not_of("=\"'> \t\r\n", after);
    if (value == after || value == kNowhere) continue;
    return text.substr(value, text.find_first_of("\"'< \t\r\n", value) - value);
  }
  return {};
}

void set_value(ByteVector& packet, std::string_view name, const std::string& value) {
  const std::string_view old = value_of(packet, name);
  if (old.empty()) return;
  std::string text(as_text(packet));
  text.replace(old.data() - as_text(packet).data(), old.size(), value);
  packet.assign(text.begin(), text.end());
}

void swap_values(ByteVector& packet, std::string_view x_name, std::string_view y_name) {
  const std::string x(value_of(packet, x_name));
  const std::string y(value_of(packet, y_name));
  if (x.empty() || y.empty()) return;
  set_value(packet, x_name, y);
  set_value(packet, y_name, x);
}

/// The prefixes that stand for a namespace: the usual ones, and those that the packet declares.
std::set<std::string> prefixes_of(std::string_view text, std::string_view uri,
                                  std::set<std::string> prefixes) {
  constexpr std::size_t kMostPrefixes = 16, kLongestDeclaration = 64;
  constexpr std::string_view kDeclaration = "xmlns:";
  for (std::size_t at = text.find(uri); at != kNowhere && prefixes.size() < kMostPrefixes;
       at = text.find(uri, at + 1)) {
    std::string_view before = text.substr(0, at).substr(at - std::min(at, kLongestDeclaration));
    const std::size_t declaration = before.rfind(kDeclaration);
    if (declaration == kNowhere || text.substr(at + uri.size(), 1).find_first_of("\"'") != 0)
      continue;
    before.remove_prefix(declaration + kDeclaration.size());
    prefixes.emplace(before.substr(0, before.find_first_of("= \t\r\n")));
  }
  return prefixes;
}

/// Adds the place of each element and attribute of that name. One that never ends takes all the
/// rest.
void find_property(std::string_view text, const std::string& name, std::vector<Extent>& places) {
  constexpr std::string_view kSpace = " \t\r\n";
  const auto after = [&](std::size_t found) { return found == kNowhere ? text.size() : found + 1; };
  for (std::size_t at = text.find(name, 1); at != kNowhere; at = text.find(name, at)) {
    const std::size_t begin = std::exchange(at, at + name.size());
    const std::size_t next = text.find_first_not_of(kSpace, at);
    if (next == kNowhere) return;
    if (text[begin - 1] == '<' && (next > at || text[next] == '>' || text[next] == '/')) {
      at = after(text.find('>', at));
      if (text[at - 2] != '/') at = after(text.find('>', text.find("</" + name, at)));
      places.push_back({begin - 1, at - begin + 1});
    } else if (kSpace.find(text[begin - 1]) != kNowhere && text[next] == '=') {
      at = after(text.find_first_of("\"'", next));
      at = after(text.find(text[at - 1], at));
      places.push_back({begin, at - begin});
    }
  }
}

}  // namespace

std::vector<Extent> thumbnails_in(Bytes packet) {
  const std::string_view text = as_text(packet);
  std::vector<Extent> places;
  for (const std::string& prefix :
       prefixes_of(text, "http://ns.adobe.com/xap/1.0/", {"xmp", "xap"}))
    find_property(text, prefix + ":Thumbnails", places);
  // The pictures of pages, in other properties, have the same structure as a thumbnail.
  for (const std::string& prefix :
       prefixes_of(text, "http://ns.adobe.com/xap/1.0/g/img/", {"xmpGImg", "xapGImg"}))
    find_property(text, prefix + ":image", places);
  std::ranges::sort(places);
  return places;
}

std::vector<Extent> second_pictures_in(Bytes packet) {
  std::vector<Extent> places;
  find_property(as_text(packet), "GImage:Data", places);
  return places;
}

std::optional<int> orientation_of(Bytes packet) {
  const std::string_view value = value_of(packet, "tiff:Orientation");
  if (value.size() != 1 || value[0] < '1' || value[0] > '8') return std::nullopt;
  return value[0] - '0';
}

void make_upright(ByteVector& packet, bool transposed) {
  set_value(packet, "tiff:Orientation", "1");
  if (!transposed) return;
  swap_values(packet, "tiff:ImageWidth", "tiff:ImageLength");
  swap_values(packet, "tiff:XResolution", "tiff:YResolution");
  swap_values(packet, "exif:PixelXDimension", "exif:PixelYDimension");
}

bool crop(ByteVector& packet, std::uint64_t width, std::uint64_t height, bool has_steps) {
  for (const char* const name : {"tiff:ImageWidth", "exif:PixelXDimension"})
    set_value(packet, name, std::to_string(width));
  for (const char* const name : {"tiff:ImageLength", "exif:PixelYDimension"})
    set_value(packet, name, std::to_string(height));
  const auto blank = [&](std::initializer_list<const char*> names) {
    std::vector<Extent> places;
    for (const char* const name : names) find_property(as_text(packet), name, places);
    for (const Extent& place : places) std::fill_n(&packet[place.begin], place.size, ' ');
    return !places.empty();
  };
  if (has_steps) {
    blank({"tiff:XResolution", "tiff:YResolution", "exif:FocalPlaneXResolution",
           "exif:FocalPlaneYResolution"});
  }
  blank({"xmpNote:HasExtendedXMP"});
  return blank({"mwg-rs:Regions", "MP:RegionInfo", "Iptc4xmpExt:ImageRegion", "exif:SubjectArea",
                "exif:SubjectLocation", "GDepth:Data", "GPano:ProjectionType",
                "GPano:UsePanoramaViewer", "GPano:CroppedAreaLeftPixels",
                "GPano:CroppedAreaTopPixels", "GPano:CroppedAreaImageWidthPixels",
                "GPano:CroppedAreaImageHeightPixels"});
}

void disown_video(ByteVector& packet) {
  set_value(packet, "Camera:MotionPhoto", "0");
  set_value(packet, "Camera:MicroVideo", "0");
}

std::optional<ByteVector> merged(Bytes packet, Bytes extension) {
  constexpr std::string_view kEnd = "</rdf:RDF>";
  const std::size_t place = as_text(packet).rfind(kEnd);
  const std::size_t begin = as_text(extension).find("<rdf:Description");
  const std::size_t end = as_text(extension).rfind(kEnd);
  if (place == kNowhere || end == kNowhere || begin > end) return std::nullopt;
  std::string whole(as_text(packet));
  whole.insert(place, as_text(extension).substr(begin, end - begin));
  return ByteVector(whole.begin(), whole.end());
}

}  // namespace grayhound::io::xmp
