#include "io/formats/heif/container.hpp"

namespace grayhound::io::heif {
namespace {

void add_property(const IsoBox& property, bool is_essential, Item& item) {
  // An item may have one list of associations, whose length is a byte.
  constexpr std::size_t kMostProperties = 255;
  if (item.properties.size() == kMostProperties) throw_damaged("an item has too many properties");
  item.properties.push_back(property);
  if (is_essential) item.essential.push_back(property.type);
  if (property.type != "ispe" || item.size) return;
  BoxFields fields(property.data);
  fields.version();
  item.size = Size{fields.number(4), fields.number(4)};
}

}  // namespace

void throw_damaged(std::string_view cause) {
  throw FileError("damaged HEIF container: " + std::string(cause));
}

void throw_unsupported(std::string_view feature) {
  throw FileError("a HEIF image with " + std::string(feature) +
                  " is not supported; convert it to PNG or TIFF first");
}

bool is_alpha(std::string_view auxiliary_type) {
  return auxiliary_type == "urn:mpeg:hevc:2015:auxid:1" ||
         auxiliary_type == "urn:mpeg:avc:2015:auxid:1" ||
         auxiliary_type == "urn:mpeg:mpegB:cicp:systems:auxiliary:alpha";
}

bool has_brand(Bytes head, std::initializer_list<std::string_view> brands) {
  constexpr std::size_t kMinorVersion = 12;
  if (!has_at(head, 4, "ftyp")) return false;
  const std::size_t end = std::min<std::size_t>(number_at(head, 0, 4, Endian::big), head.size());
  for (std::size_t at = 8; at + 4 <= end; at += 4) {
    if (at != kMinorVersion && std::ranges::count(brands, as_text(head.subspan(at, 4))) > 0)
      return true;
  }
  return false;
}

std::optional<Bytes> Item::property(std::string_view name) const {
  const auto found = std::ranges::find(properties, name, &IsoBox::type);
  return found != properties.end() ? std::optional(found->data) : std::nullopt;
}

Bytes Item::required(std::string_view name) const {
  const auto found = property(name);
  if (!found) throw_damaged("an image has no '" + std::string(name) + "' property");
  return *found;
}

std::vector<IsoBox> Item::transforms() const {
  std::vector<IsoBox> found;
  std::ranges::copy_if(properties, std::back_inserter(found),
                       [](const IsoBox& box) { return is_listed(box.type, "clap|irot|imir"); });
  return found;
}

std::optional<int> Item::layer() const {
  constexpr std::uint32_t kAnyLayer = 0xffff;
  const auto selector = property("lsel");
  const std::uint32_t selected = selector ? BoxFields(*selector).number(2) : kAnyLayer;
  return selected != kAnyLayer ? std::optional(static_cast<int>(selected)) : std::nullopt;
}

std::span<const std::uint32_t> Item::targets(std::string_view reference) const {
  const auto found = references.find(reference);
  if (found == references.end()) return {};
  return found->second;
}

bool Item::refers_to(std::string_view reference, std::uint32_t target) const {
  return std::ranges::count(targets(reference), target) > 0;
}

std::string_view Item::auxiliary_type() const {
  const auto box = property("auxC");
  if (!box) return {};
  BoxFields fields(*box);
  fields.version();
  return fields.text();
}

ByteVector Item::data() const {
  ByteVector whole;
  for (const Bytes extent : extents) append(whole, extent);
  return whole;
}

const Item& item_in(const Items& items, std::uint32_t id) {
  const auto found = items.find(id);
  if (found == items.end()) throw_damaged("an item is missing");
  return found->second;
}

Container::Container(Bytes file) : trailer(file) {
  std::optional<Bytes> meta;
  bool has_movie = false;
  // A second 'ftyp' begins another file, such as the video of a motion photo.
  while (trailer.size() == file.size() || !has_at(trailer, 4, "ftyp")) {
    const auto box = take_box(trailer);
    if (!box) break;
    has_movie = has_movie || box->type == "moov";
    if (box->type == "meta" && !meta) {
      meta = box->data;
    } else if (box->type != "ftyp" && box->type != "mdat") {
      other_boxes.push_back(*box);
    }
  }
  if ((!meta && !has_movie) || has_at(trailer, 4, "mdat") || has_at(trailer, 4, "moov"))
    throw_truncated();
  if (meta) read_meta(file, *meta);
}

void Container::read_meta(Bytes file, Bytes meta) {
  BoxFields fields(meta);
  fields.version();
  const std::vector<IsoBox> boxes = boxes_in(fields.rest());
  Bytes item_data;
  // These two come first, because the other boxes refer to them.
  for (const auto& [type, data] : boxes) {
    if (type == "iinf") read_item_infos(data);
    if (type == "idat") item_data = data;
  }
  for (const auto& [type, data] : boxes) {
    if (type == "iloc") {
      read_locations(data, file, item_data);
    } else if (type == "iprp") {
      read_properties(data);
    } else if (type == "iref") {
      read_references(data);
    } else if (type == "pitm") {
      BoxFields primary(data);
      primary_ = primary.number(primary.version() == 0 ? 2 : 4);
    } else if (!is_listed(type, "iinf|idat|hdlr|dinf|grpl")) {
      other_boxes.push_back({type, data});
    }
  }
  link_alpha();
}

void Container::read_item_infos(Bytes box) {
  BoxFields list(box);
  list.bytes(list.version() == 0 ? 2 : 4);
  for (const IsoBox& entry : boxes_in(list.rest())) {
    if (entry.type != "infe") continue;
    BoxFields fields(entry.data);
    const std::uint32_t version = fields.version();
    Item item{.id = fields.number(version < 3 ? 2 : 4)};
    item.is_opaque = fields.number(2) != 0;
    item.type = version < 2 ? "mime" : as_text(fields.bytes(4));
    fields.text();
    if (item.type == "mime") {
      item.content_type = fields.text();
      if (!fields.text().empty()) item.is_opaque = true;
    }
    items.emplace(item.id, item);
  }
}

void Container::read_locations(Bytes box, Bytes file, Bytes item_data) {
  BoxFields fields(box);
  const std::uint32_t version = fields.version();
  const std::uint32_t sizes = fields.number(2);
  const std::size_t offset_bytes = sizes >> 12U, length_bytes = sizes >> 8U & 15U;
  const std::size_t base_bytes = sizes >> 4U & 15U, index_bytes = version > 0 ? sizes & 15U : 0;
  const std::size_t id_bytes = version < 2 ? 2 : 4;
  for (std::uint32_t left = fields.number(id_bytes); left > 0; --left) {
    const auto found = items.find(fields.number(id_bytes));
    Item unlisted;
    Item& item = found != items.end() ? found->second : unlisted;
    const std::uint32_t method = version > 0 ? fields.number(2) & 15U : 0;
    if (fields.number(2) != 0 || method > 1) item.is_opaque = true;
    const std::uint64_t base = fields.wide(base_bytes);
    const Bytes source = method == 0 ? file : item_data;
    const std::uint32_t extents = fields.number(2);
    if (extents > 1 && length_bytes == 0) throw_damaged("an item has extents of no length");
    std::uint64_t total = 0;
    item.extents.clear();
    for (std::uint32_t i = 0; i < extents; ++i) {
      fields.bytes(index_bytes);
      const std::uint64_t offset = base + fields.wide(offset_bytes);
      const std::uint64_t length = fields.wide(length_bytes);
      if (item.is_opaque) continue;
      item.extents.push_back(slice(source, offset, length > 0 ? length : source.size() - offset));
      total += item.extents.back().size();
    }
    if (total > file.size()) throw_damaged("an item is larger than the file");
  }
}

void Container::read_properties(Bytes box) {
  std::vector<IsoBox> properties;
  for (const auto& [type, data] : boxes_in(box)) {
    if (type == "ipco") properties = boxes_in(data);
    if (type != "ipma") continue;
    BoxFields fields(data);
    const std::uint32_t version_and_flags = fields.number(4);
    const bool wide = (version_and_flags & 1U) != 0;
    for (std::uint32_t left = fields.number(4); left > 0; --left) {
      const auto found = items.find(fields.number(version_and_flags >> 24U == 0 ? 2 : 4));
      for (std::uint32_t count = fields.number(1); count > 0; --count) {
        // The top bit marks a property as essential, and indices count from 1.
        const std::uint32_t top_bit = wide ? 0x8000U : 0x80U, entry = fields.number(wide ? 2 : 1);
        const std::size_t index = entry & (top_bit - 1);
        if (index > properties.size()) throw_damaged("a property is missing");
        if (index > 0 && found != items.end())
          add_property(properties[index - 1], entry >= top_bit, found->second);
      }
    }
  }
}

void Container::read_references(Bytes box) {
  BoxFields list(box);
  const std::size_t id_bytes = list.version() == 0 ? 2 : 4;
  for (const auto& [type, data] : boxes_in(list.rest())) {
    BoxFields fields(data);
    const auto from = items.find(fields.number(id_bytes));
    for (std::uint32_t left = fields.number(2); left > 0 && from != items.end(); --left)
      from->second.references[type].push_back(fields.number(id_bytes));
  }
}

void Container::link_alpha() {
  for (const auto& [id, item] : items) {
    if (item.targets("auxl").empty() || !is_alpha(item.auxiliary_type())) continue;
    for (const std::uint32_t target : item.targets("auxl")) {
      const auto image = items.find(target);
      if (image != items.end() && !image->second.alpha) image->second.alpha = id;
    }
  }
}

}  // namespace grayhound::io::heif
