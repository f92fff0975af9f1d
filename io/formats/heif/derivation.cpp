#include "io/formats/heif/derivation.hpp"

#include <fmt/core.h>

namespace grayhound::io::heif {
namespace {

/// Where an item stands among those that an image is derived from.
struct Role {
  int depth = 0;
  bool in_grid = false;
  /// Its transforms are only copies of those of its grid.
  bool repeats_transforms = false;
  /// For an alpha image and its inputs, the size of the colour image before its transforms.
  std::optional<Size> alpha_for;
};

Derivation derive_item(const Items& items, const Item& item, Role role);

/// A writer marks a property as essential if the picture is wrong without it.
void require_known_properties(const Item& item) {
  // The first line's are applied, and the others say nothing about the pixels' values or places.
  constexpr std::string_view kKnown =
      "ispe|hvcC|av1C|colr|auxC|clap|irot|imir|a1op|lsel|"
      "pixi|pasp|a1lx|clli|mdcv|cclv|amve|reve|ndwt|rloc|udes|altt|crtt|mdft|itai|taic|cmin|cmex";
  for (const std::string_view type : item.essential) {
    if (!is_listed(type, kKnown))
      throw_unsupported(fmt::format("the essential property '{}'", type));
  }
}

/// An item's own description of its colours overrules those of its inputs.
void take_colours(const Item& item, Derivation& image) {
  for (const auto& [type, data] : item.properties) {
    if (type != "colr") continue;
    BoxFields fields(data);
    const std::string_view kind = as_text(fields.bytes(4));
    if (kind == "prof" || kind == "rICC") image.profile = fields.rest();
    if (kind != "nclx") continue;
    const auto code = [&] { return static_cast<int>(fields.number(2)); };
    const module::Cicp cicp{code(), code(), code(), fields.number(1) >= 0x80};
    for (Tile& tile : image.colour.tiles) tile.cicp = cicp;
  }
}

Derivation derive_coded(const Item& item, const Role& role) {
  // Early versions of libavif gave an alpha image no size of its own.
  const std::optional<Size> size = item.size ? item.size : role.alpha_for;
  if (!size) throw_damaged("an image has no 'ispe' property");
  if (size->width == 0 || size->height == 0) throw_damaged("an image has no pixels");
  const Rectangle whole{0, 0, size->width, size->height};
  const Tile tile{.item = &item, .coded = *size, .source = whole, .target = whole};
  return {.colour = {.size = *size, .tiles = {tile}}};
}

Derivation derive_input(const Items& items, std::uint32_t id, const Role& role) {
  Derivation input = derive_item(items, item_in(items, id), role);
  if (input.alpha && input.alpha->size != input.colour.size)
    throw_unsupported("a part whose alpha has another size");
  return input;
}

void add_to_grid(Layout cell, std::uint64_t left, std::uint64_t top, Layout& grid) {
  cell.store_for({});
  for (Tile& tile : cell.tiles) {
    tile.target.left += left;
    tile.target.top += top;
    grid.tiles.push_back(tile);
  }
}

std::vector<IsoBox> own_transforms(const Item& item, const Role& role) {
  return role.repeats_transforms ? std::vector<IsoBox>{} : item.transforms();
}

/// libavif copies the transforms of a grid to each of its tiles, and means them only once.
bool tiles_repeat_transforms(const Items& items, const Item& grid) {
  const std::vector<IsoBox> transforms = grid.transforms();
  const auto same = [](const IsoBox& a, const IsoBox& b) {
    return a.type == b.type && std::ranges::equal(a.data, b.data);
  };
  return !transforms.empty() && std::ranges::all_of(grid.targets("dimg"), [&](std::uint32_t id) {
    const Item& tile = item_in(items, id);
    return tile.type == "av01" && std::ranges::equal(tile.transforms(), transforms, same);
  });
}

/// The cells go row by row in the order of the references, whatever their items' numbers are.
Derivation derive_grid(const Items& items, const Item& item, Role role) {
  // MIAF forbids this, and it would let a small file name billions of tiles.
  if (role.in_grid) throw_unsupported("a grid inside a grid");
  role.in_grid = true;
  const ByteVector data = item.data();
  BoxFields fields(data);
  if (fields.number(1) != 0) throw_unsupported("a grid of a later version");
  const std::size_t size_bytes = (fields.number(1) & 1U) != 0 ? 4 : 2;
  const std::uint64_t rows = fields.number(1) + 1, columns = fields.number(1) + 1;
  const Rectangle whole{0, 0, fields.number(size_bytes), fields.number(size_bytes)};
  if (whole.width == 0 || whole.height == 0) throw_damaged("an image has no pixels");
  const auto inputs = item.targets("dimg");
  if (inputs.size() != rows * columns) throw_damaged("its grid has the wrong number of tiles");
  role.repeats_transforms = tiles_repeat_transforms(items, item);

  Derivation grid;
  Size step;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const Derivation cell = derive_input(items, inputs[index], role);
    if (index == 0) {
      step = cell.colour.upright_size();
      grid.profile = cell.profile;
    }
    if (cell.colour.upright_size() != step) throw_damaged("its tiles differ in size");
    const std::uint64_t left = index % columns * step.width, top = index / columns * step.height;
    add_to_grid(cell.colour, left, top, grid.colour);
    if (!cell.alpha) continue;
    if (!grid.alpha) {
      grid.alpha.emplace();
      grid.premultiplied = cell.premultiplied;
    }
    if (cell.premultiplied != grid.premultiplied)
      throw_unsupported("alpha that is premultiplied in only some tiles");
    add_to_grid(*cell.alpha, left, top, *grid.alpha);
  }
  if (columns * step.width < whole.width || rows * step.height < whole.height)
    throw_damaged("its tiles do not cover the image");
  grid.colour.crop(whole);
  if (grid.alpha) grid.alpha->crop(whole);
  return grid;
}

/// The image before the item's own transforms and alpha.
Derivation reconstruct(const Items& items, const Item& item, const Role& role) {
  if (item.is_opaque) throw_unsupported("data that is protected or lies elsewhere");
  if (item.type == "grid") return derive_grid(items, item, role);
  if (item.type != "iden") return derive_coded(item, role);
  const auto inputs = item.targets("dimg");
  if (inputs.size() != 1) throw_damaged("an identity item does not have one input");
  return derive_input(items, inputs.front(), role);
}

/// `untransformed` is the size of the colour image before the transforms of `item`.
void take_alpha(const Items& items, const Item& item, const Item& alpha_item, Size untransformed,
                Role role, Derivation& image) {
  role.alpha_for = untransformed;
  Layout alpha = derive_item(items, alpha_item, role).colour;
  // By the standard, only its own transforms apply to alpha. Before 2025 libavif wrote none there
  // and meant those of the colour image. In other files, only the sizes can show that intent.
  const bool is_av1 = alpha.tiles.front().item->type == "av01";
  if (alpha_item.type != "iden" && alpha_item.transforms().empty() &&
      alpha.upright_size() == untransformed &&
      (is_av1 || untransformed != image.colour.upright_size()))
    alpha.transform(own_transforms(item, role));
  alpha.store_for(image.colour.turn);
  image.alpha = std::move(alpha);
  image.premultiplied = item.refers_to("prem", alpha_item.id);
}

Derivation derive_item(const Items& items, const Item& item, Role role) {
  constexpr int kMostDepth = 8;
  if (++role.depth > kMostDepth)
    throw_damaged("an image is derived from itself, or through more than 8 items");
  require_known_properties(item);
  Derivation image = reconstruct(items, item, role);
  take_colours(item, image);
  const Size untransformed = image.colour.upright_size();
  image.colour.transform(own_transforms(item, role));
  if (item.alpha && !role.alpha_for) {
    take_alpha(items, item, item_in(items, *item.alpha), untransformed, role, image);
  } else if (image.alpha) {
    image.alpha->transform(own_transforms(item, role));
  }
  return image;
}

}  // namespace

Derivation derive(const Items& items, std::uint32_t image) {
  Derivation derived = derive_item(items, item_in(items, image), {});
  // A crop may leave out all of the tiles that have alpha.
  if (derived.alpha && derived.alpha->tiles.empty()) derived.alpha.reset();
  return derived;
}

}  // namespace grayhound::io::heif
