#include <cmath>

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
    header.type = with_sign(header.type, !is_signed);
  } else {
    header.packing.scale = static_cast<double>(scale);
    header.packing.offset = static_cast<double>(zero);
  }
  if (const auto blank = image.number("BLANK"); blank && !is_float(header.type))
    header.packing.fills = {*blank + (header.flips_top_bit ? zero : 0)};
}

/// An HDU goes by its number if it has no name, or shares it with another.
void list_images(std::vector<Variable> images, MemberList& members) {
  std::map<std::string, int> uses;
  for (const Variable& image : images) ++uses[image.text("EXTNAME")];
  for (Variable& image : images) {
    if (const std::string name = image.text("EXTNAME"); !name.empty() && uses[name] == 1)
      image.name = name;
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
          module::list_store(module::Library::cfitsio, file, members, list_images);
        },
    .open =
        [](ContainerFile& file, const Member& member, const ReadOptions& options) {
          return module::open_stored_array(module::Library::cfitsio, file, member, options);
        },
};

}  // namespace grayhound::io
