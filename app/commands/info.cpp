#include <fmt/core.h>

#include <array>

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
