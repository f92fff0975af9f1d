#include "app/commands/info.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "app/commands/commands.hpp"
#include "app/commands/report.hpp"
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
  const bool is_scaled = header.packing.is_scaled();
  if (is_scaled) out.words += " with a scale and an offset";
  out.object.text("type", is_scaled ? name_of(DType::f64) : header.stored_name());
  if (is_scaled) out.object.text("stored_type", header.stored_name());
  if (const auto elements = array.elements) {
    out.words += ", " + io::counted(*elements, "element");
    out.object.integer("count", *elements);
  }
}

std::string text_of_stored(DType type, Number number) {
  if (type == DType::f32) return io::shortest(static_cast<float>(number));
  return text_of(number, !is_float(type));
}

/// JSON can hold "nan" and "inf" only as strings.
std::string json_list_of(std::vector<std::string> numbers) {
  for (std::string& number : numbers) {
    if (number.ends_with("nan") || number.ends_with("inf")) number = io::json_string(number);
  }
  return fmt::format("[{}]", io::joined(numbers, ","));
}

void describe_packing(DType type, const Packing& packing, Text& out) {
  if (!packing.table.empty()) {
    out.words += fmt::format(", a table of {}", io::counted(packing.table.size(), "value"));
    out.object.integer("table", packing.table.size());
  } else if (packing.is_scaled()) {
    const std::string scale = io::shortest(packing.scale), offset = io::shortest(packing.offset);
    out.words += fmt::format(", scale {}, offset {}", scale, offset);
    out.object.number("scale", scale).number("offset", offset);
  }
  std::vector<std::string> fills;
  const MissingNumbers declared = MissingNumbers::of(type, {.fills = packing.fills});
  if (declared.has_nan) fills.emplace_back("nan");
  for (const Number fill : declared.fills) fills.push_back(text_of_stored(type, fill));
  if (!fills.empty()) {
    out.words += ", missing " + io::joined(fills, " and ");
    out.object.raw("missing", json_list_of(fills));
  }
  const MissingNumbers missing = MissingNumbers::of(type, packing);
  if (!missing.has_limits()) return;
  std::vector<std::string> limits;
  for (const Number limit : {missing.low, missing.high})
    limits.push_back(text_of_stored(std::isinf(limit) ? DType::f64 : type, limit));
  out.words += ", valid from " + io::joined(limits, " to ");
  out.object.raw("valid_range", json_list_of(limits));
}

/// What the file says of the array's axes, storage and values.
void describe_meaning(const ArrayDescription& array, Text& out) {
  if (!array.header.axis_names.empty()) {
    std::vector<std::string> words, json;
    for (const std::string& name : array.header.axis_names) {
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
  describe_packing(array.header.read_type(), array.header.packing, out);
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
      .integer("stored_channels", stored.stored_channels.value_or(stored.bands()));
  if (!stored.packings.empty()) describe_packing(stored.type, stored.packings.front(), out);
  if (!stored.has_mask) return;
  out.words += ", with a mask";
  out.object.raw("mask", "true");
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

Operation info_operation(const Options& options) {
  const auto process = [&options](const Job& job, Worker&) {
    return with_input(job, options.read,
                      [&](io::Input& input) { return describe_job(options, job, input); });
  };
  return {.process = process, .uses_kernels = false};
}

Totals run_info(const Invocation& context) {
  io::Output output("-", {.streams = true});
  const auto print = [&](const Job&, const Outcome& outcome) {
    context.console.print(output, outcome.record);
  };
  return run_batch(context, info_operation(context.options), print);
}

}  // namespace grayhound::app
