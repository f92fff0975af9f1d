#include <fmt/core.h>

#include <cmath>
#include <set>

#include "io/modules/store.hpp"

namespace grayhound::io {
namespace {

void apply_keywords(Variable& image) {
  ArrayHeader& header = image.array.header;
  const Number scale = image.number("BSCALE").value_or(1), zero = image.number("BZERO").value_or(0);
  const Number half = std::ldexp(1.0L, 8 * static_cast<int>(size_of(header.type)) - 1);
  const bool is_signed = is_signed_integer(header.type);
  // This offset stands for the integer type of the other signedness.
  header.flips_top_bit = !is_float(header.type) && scale == 1 && zero == (is_signed ? half : -half);
  if (header.flips_top_bit) {
    image.change_sign();
  } else {
    header.packing.scale = static_cast<double>(scale);
    header.packing.offset = static_cast<double>(zero);
  }
  if (const auto blank = image.number("BLANK"); blank && !is_float(header.type))
    header.packing.fills = {*blank + (header.flips_top_bit ? zero : 0)};
}

std::string version_of(const Variable& image) {
  return fmt::format("{}", static_cast<double>(image.number("EXTVER").value_or(1)));
}

/// An HDU goes by its name, with its version if others share the name, and else by its number. Each
/// of the three is an alias for it.
void name_images(std::vector<Variable>& images) {
  struct Namesakes {
    std::size_t count = 0, named = 0;
    std::set<std::string> versions;
  };
  std::map<std::string, Namesakes> namesakes;
  for (const Variable& image : images) {
    const std::string name = image.text("EXTNAME");
    Namesakes& others = namesakes[name.empty() ? image.name : name];
    ++others.count;
    others.versions.insert(version_of(image));
  }
  for (Variable& image : images) {
    const std::string name = image.text("EXTNAME");
    if (name.empty()) continue;
    Namesakes& others = namesakes[name];
    // Many writers give no versions, and the order then stands in for them.
    const bool has_versions = others.versions.size() == others.count;
    const std::string versioned =
        name + ',' + (has_versions ? version_of(image) : std::to_string(++others.named));
    image.array.aliases = {image.name, name, versioned};
    image.name = others.count == 1 ? name : versioned;
  }
}

void list_images(std::vector<Variable> images, MemberList& members) {
  name_images(images);
  for (Variable& image : images) {
    image.array.units = image.text("BUNIT");
    apply_keywords(image);
    image.add_to(members);
  }
}

}  // namespace

extern const Container kFits{
    .name = "FITS",
    .extensions = " fits fit fts fz ",
    .holds = Container::Holds::variables,
    .recognise = [](Bytes head) { return has_at(head, 0, "SIMPLE  ="); },
    .list =
        [](ContainerFile& file, Input&, MemberList& members) {
          module::list_store(module::Library::cfitsio, file, [&](std::vector<Variable> images) {
            list_images(std::move(images), members);
          });
        },
    .open =
        [](ContainerFile& file, const Member& member, const ReadOptions& options) {
          return module::open_stored_array(module::Library::cfitsio, file, member, options);
        },
};

}  // namespace grayhound::io
