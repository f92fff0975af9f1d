#include "io/image/xmp.hpp"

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

}  // namespace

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
