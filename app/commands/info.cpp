#include <fmt/core.h>

#include <array>
#include <cstdlib>

#include "app/commands/commands.hpp"
#include "core/orientation.hpp"
#include "engine/measure/description.hpp"
#include "io/array/npy_header.hpp"
#include "io/image/picture.hpp"
#include "io/report/json.hpp"

namespace grayhound::app {
namespace {

/// The same facts as words and as JSON.
struct Text {
  std::string words;
  io::JsonObject object;
};

void describe_array(const ArrayDescription& array, Text& out) {
  const io::ArrayHeader& header = array.header;
  if (array.has_shape) {
    out.words += fmt::format(", shape {}{}", io::to_string(header.shape),
                             header.fortran_order ? " in Fortran order" : "");
    out.object.raw("shape", fmt::format("[{}]", io::joined(header.shape, ",")));
  }
  out.words += fmt::format(", {}{}", header.endian == io::Endian::big ? "big-endian " : "",
                           header.stored_name());
  if (header.is_scaled()) out.words += " with a scale and an offset";
  out.object.text("type", header.is_scaled() ? name_of(header.value_type()) : header.stored_name());
  if (header.is_scaled()) out.object.text("stored_type", header.stored_name());
  if (const auto elements = array.elements) {
    out.words += ", " + io::counted(*elements, "element");
    out.object.integer("count", *elements);
  }
}

/// `values` are numbers as text, of which JSON can hold "nan" and "inf" only as strings.
void describe_missing(std::vector<std::string> values, Text& out) {
  if (values.empty()) return;
  out.words += ", missing " + io::joined(values, " and ");
  for (std::string& value : values) {
    if (value.ends_with("nan") || value.ends_with("inf")) value = io::json_string(value);
  }
  out.object.raw("missing", fmt::format("[{}]", io::joined(values, ",")));
}

/// What the file says of the array's axes, storage and values.
void describe_meaning(const ArrayDescription& array, Text& out) {
  if (!array.dimension_names.empty()) {
    std::vector<std::string> words, json;
    for (const std::string& name : array.dimension_names) {
      words.push_back(name.empty() ? fmt::format("axis{}", words.size()) : io::printable(name));
      json.push_back(name.empty() ? "null" : io::json_string(name));
    }
    out.words += fmt::format(", dimensions ({})", io::joined(words, ", "));
    out.object.raw("dimensions", fmt::format("[{}]", io::joined(json, ",")));
  }
  for (const auto& [key, text] : {std::pair{"units", array.units}, {"calendar", array.calendar}}) {
    if (text.empty()) continue;
    out.words += fmt::format(", {} \"{}\"", key, io::printable(text));
    out.object.text(key, text);
  }
  if (!array.chunk.empty()) {
    out.words += ", chunks " + io::to_string(array.chunk);
    out.object.raw("chunks", fmt::format("[{}]", io::joined(array.chunk, ",")));
  }
  if (array.header.is_scaled()) {
    const std::string scale = io::shortest(array.header.scale),
                      offset = io::shortest(array.header.offset);
    out.words += fmt::format(", scale {}, offset {}", scale, offset);
    out.object.number("scale", scale).number("offset", offset);
  }
  describe_missing(array.header.stored_fills(), out);
}

void describe_image(const io::ImageInfo& stored, Text& out) {
  constexpr std::array<std::string_view, 4> kChannels{"gray", "gray+alpha", "RGB", "RGBA"};
  io::ImageInfo info = io::picture_of(stored);
  if (is_transposed(stored.metadata.orientation)) std::swap(info.width, info.height);
  const std::uint64_t pages = info.pages * info.frames.value_or(1);
  out.words +=
      fmt::format(", {}x{}, {} {}, {}", info.width, info.height, kChannels.at(info.channels - 1),
                  name_of(info.type), io::counted(pages, "page"));
  if (stored.metadata.orientation != 1)
    out.words += fmt::format(", orientation {}", stored.metadata.orientation);
  out.object.integer("width", info.width)
      .integer("height", info.height)
      .integer("channels", info.channels);
  out.object.text("type", name_of(info.type))
      .integer("pages", pages)
      .integer("orientation", stored.metadata.orientation);
  out.object.text("stored_type", name_of(stored.type))
      .integer("stored_channels", stored.stored_channels.value_or(stored.channels));
  if (!stored.nodata.empty())
    describe_missing({io::shortest(std::strtod(stored.nodata.c_str(), nullptr))}, out);
}

Outcome describe_job(const Options& options, const Job& job, io::Input& input) {
  const io::Source& source = job.source;
  const Description description = describe(options, job, input);
  Outcome outcome{.notes = description.notes};
  Text out{fmt::format("{}: {}", io::printable(source.name), description.format), {}};
  out.object.text("file", source.name).text("format", description.format);
  if (const auto* const array = std::get_if<ArrayDescription>(&description.content)) {
    describe_array(*array, out);
  } else {
    describe_image(std::get<io::ImageInfo>(description.content), out);
  }
  if (source.member && source.member->kind == io::Member::Kind::coordinate) {
    out.words += ", a coordinate";
    out.object.raw("coordinate", "true");
  }
  if (const auto* const array = std::get_if<ArrayDescription>(&description.content))
    describe_meaning(*array, out);
  outcome.record = options.json ? out.object.line() : out.words + '\n';
  return outcome;
}

}  // namespace

Totals run_info(const Invocation& context) {
  io::Output output("-", {.streams = true});
  Operation operation;
  operation.uses_kernels = false;
  operation.process = [&](const Job& job, Worker&) {
    return with_input(job, context.options.read,
                      [&](io::Input& input) { return describe_job(context.options, job, input); });
  };
  const auto print = [&](const Job&, const Outcome& outcome) {
    context.console.print(output, outcome.record);
  };
  return run_batch(context, operation, print);
}

}  // namespace grayhound::app
