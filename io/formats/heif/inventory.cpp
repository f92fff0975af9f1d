#include "io/formats/heif/inventory.hpp"

#include <fmt/core.h>

#include <set>

#include "io/trailer.hpp"

namespace grayhound::io::heif {
namespace {

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Adds an image and all that it is derived from, each with its alpha.
void add_with_inputs(const Container& file, std::uint32_t image, std::set<std::uint32_t>& ids) {
  for (std::vector<std::uint32_t> waiting{image}; !waiting.empty();) {
    const auto found = file.items.find(waiting.back());
    waiting.pop_back();
    if (found == file.items.end() || !ids.insert(found->first).second) continue;
    std::ranges::copy(found->second.targets("dimg"), std::back_inserter(waiting));
    if (const auto alpha = found->second.alpha) waiting.push_back(*alpha);
  }
}

std::string_view name_of_auxiliary(std::string_view type) {
  if (contains(type, "gainmap")) return "gain map";
  if (contains(type, "depth") || type.ends_with("auxid:2")) return "depth map";
  return contains(type, "matte") ? "matte" : "auxiliary image";
}

void take_metadata(const Item& item, ImageInfo& info) {
  if (item.type == "Exif" && !item.is_opaque) return take_boxed_exif(item.data(), info);
  if (item.content_type == "application/rdf+xml" && !item.is_opaque && info.metadata.xmp.empty()) {
    info.metadata.xmp = item.data();
    // Some writers end the packet with a NUL, which is not XML.
    while (!info.metadata.xmp.empty() && info.metadata.xmp.back() == 0)
      info.metadata.xmp.pop_back();
    return;
  }
  const bool describes = !item.targets("cdsc").empty();
  info.lose(describes ? Loss::metadata : Loss::content,
            fmt::format("its '{}' item is left out",
                        item.content_type.empty() ? item.type : item.content_type));
}

void take_properties(const Item& image, ImageInfo& info) {
  // These describe the old coding or the old colours, or are applied.
  constexpr std::string_view kSpent =
      "ispe|pixi|hvcC|av1C|colr|clap|irot|imir|clli|mdcv|cclv|amve|a1op|a1lx|lsel|free";
  for (const auto& [type, data] : image.properties) {
    if (type == "pasp") {
      BoxFields fields(data);
      const std::uint32_t pixel_width = fields.number(4);
      info.metadata.set_aspect(fields.number(4), pixel_width);
    } else if (!is_listed(type, kSpent)) {
      info.lose(Loss::metadata, fmt::format("its '{}' property is left out", type));
    }
  }
}

void take_items(const Container& file, const Item& primary, ImageInfo& info) {
  std::set<std::uint32_t> accounted;
  add_with_inputs(file, primary.id, accounted);
  const std::set<std::uint32_t> shown = accounted;
  for (const auto& [id, item] : file.items) {
    const bool is_auxiliary = !item.targets("auxl").empty();
    if (shown.contains(id)) continue;
    if (item.type == "tmap") {
      info.lose(Loss::samples, "its gain map is left out");
    } else if (is_auxiliary) {
      info.lose(Loss::samples,
                fmt::format("its {} is left out", name_of_auxiliary(item.auxiliary_type())));
    } else if (item.targets("thmb").empty()) {
      for (const std::uint32_t input : item.targets("dimg"))
        add_with_inputs(file, input, accounted);
      continue;
    }
    add_with_inputs(file, id, accounted);
  }
  for (const auto& [id, item] : file.items) {
    if (accounted.contains(id)) continue;
    const auto described = item.targets("cdsc");
    if (item.size) {
      ++info.pages;
    } else if (described.empty() || std::ranges::any_of(described, [&](std::uint32_t image) {
                 return shown.contains(image) || !file.items.contains(image);
               })) {
      take_metadata(item, info);
    }
  }
  take_properties(primary, info);
}

}  // namespace

void take_inventory(const Container& file, ImageInfo& info) {
  for (const auto& [type, data] : file.other_boxes) {
    if (type == "moov") {
      info.lose(Loss::samples, std::string(kUnreadPages));
    } else if (type != "free" && type != "skip") {
      info.lose(Loss::content, fmt::format("its '{}' box is left out", type));
    }
  }
  if (const Item* const primary = file.primary()) take_items(file, *primary, info);
  lose_trailer(file.trailer, info);
}

}  // namespace grayhound::io::heif
