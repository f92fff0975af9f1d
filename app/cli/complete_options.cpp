#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "app/cli/parse.hpp"
#include "app/cli/values.hpp"
#include "core/number.hpp"
#include "io/file/path.hpp"
#include "io/text.hpp"

namespace grayhound::app {
namespace {

void refuse(bool condition, const char* message) {
  if (condition) throw UsageError(message);
}

bool is_standard_output(const std::optional<std::string>& path) {
  return path && io::inherited_descriptor(*path) == STDOUT_FILENO;
}

void check_contrast(const Options& o) {
  refuse(o.contrast.ends != ContrastOptions::Ends::unsaid && !o.contrast.stretch.empty(),
         "give --range or --stretch, not both");
  refuse(o.contrast.thresholds && o.alpha == Alpha::keep,
         "--threshold and --depth 1 leave only black and white, so --alpha keep does not apply");
}

void check_gray(const Options& o) {
  refuse(!o.output && !o.in_place, "gray needs -o FILE, -o FOLDER or --in-place");
  refuse(o.output && o.in_place, "--in-place is given instead of -o, not with it");
  refuse(o.in_place && o.format, "--in-place keeps each file's format, so --format needs -o");
  refuse(o.in_place && o.skip_existing,
         "--skip-existing needs -o; --in-place can simply be run again");
  refuse(o.overwrite && o.skip_existing, "give --overwrite or --skip-existing, not both");
  refuse(o.output == "-" && !o.format && !o.lossless, "-o - needs --format");
  refuse(o.lossless && (o.luma || o.custom_weights || o.write.quality),
         "--lossless keeps the JPEG's own luma, so --luma, --weights and --quality do not apply");
  refuse(o.lossless && o.read.to_srgb,
         "--lossless keeps the JPEG's own luma, so --icc does not apply");
  refuse(o.lossless && !o.slice.empty(),
         "--lossless keeps the JPEG's own luma, so --slice does not apply");
  refuse(o.lossless && !o.framing.empty(),
         "--lossless keeps the JPEG's own luma, so --resize and --crop do not apply");
  refuse(o.relative_to && o.in_place, "--relative-to places the outputs, so it needs -o");
  refuse(o.relative_to && (std::ranges::count(o.inputs, "-") > 0),
         "--relative-to needs files, and not standard input");
  refuse(o.lossless && o.contrast.changes_values(),
         "--lossless keeps the JPEG's own luma, so its contrast cannot be changed");
  const std::array takers{is_standard_output(o.output), is_standard_output(o.histogram_output),
                          o.json};
  refuse(std::ranges::count(takers, true) > 1,
         "only one of -o, --hist and --json can have standard output");
}

void check_hist(const Options& o) {
  refuse(o.log && !o.plot && !o.chart, "--log needs --plot or --chart");
  const std::string extension = io::extension_of(o.plot.value_or(".svg"));
  refuse(extension != "svg" && extension != "png", "--plot needs a name that ends in .svg or .png");
}

/// The percentiles that --columns does not name follow those that it does.
void complete_columns(Options& o) {
  using Figure = StatsColumn::Figure;
  // These are in the order of their enumerators.
  const std::vector<std::string> figures =
      io::split("count,nan,inf,min,max,sum,mean,std,absmax,rms", ',');
  std::vector<std::string> names = o.column_names;
  if (names.empty())
    names.assign(figures.begin(), figures.begin() + static_cast<int>(Figure::absmax));
  for (const double percent : std::exchange(o.percentiles, {}))
    names.push_back('p' + io::shortest(percent));
  for (const std::string& name : names) {
    if (const auto found = std::ranges::find(figures, name); found != figures.end()) {
      o.columns.push_back({name, static_cast<Figure>(found - figures.begin())});
      continue;
    }
    const auto percent = parse_number<double>(std::string_view(name).substr(1));
    if (name[0] != 'p' || !percent || std::isnan(*percent) || *percent < 0 || *percent > 100) {
      throw UsageError(fmt::format("--columns {}: expected one of {}, or a percentile such as p50",
                                   name, io::joined(figures, ", ")));
    }
    if (std::ranges::count(o.percentiles, *percent) > 0) continue;
    o.columns.push_back({'p' + io::shortest(*percent), Figure::percentile, o.percentiles.size()});
    o.percentiles.push_back(*percent);
  }
}

void complete_framing(Options& o) {
  refuse(o.read.stored && o.framing.resizes() && o.framing.filter != Filter::nearest,
         "--stored takes the bare numbers, so --resize needs --filter nearest");
  refuse(o.require_finite,
         "--require-finite checks every value, so --resize and --crop do not apply");
  std::tie(o.slice_before_framing, o.slice) = o.slice.split({"y", "x"});
  refuse(!o.slice.split({"page"}).second.empty(),
         "with --resize or --crop, --slice must name its axes as page, y and x");
}

void complete_results(Options& o) {
  if (o.command == Command::stats) complete_columns(o);
  if (!o.output) return;
  o.reserved_outputs.emplace_back(*o.output, "-o");
  const std::string extension = io::extension_of(*o.output);
  o.writes_arrays =
      extension == "npy" || extension == "npz" || extension == "tif" || extension == "tiff";
  refuse(o.writes_arrays && o.json, "--json gives text, so -o cannot be a file of arrays");
  refuse(
      o.writes_arrays && extension != "npz" && o.columns.size() > 1,
      "this file holds one array; choose it with --columns, such as --columns mean, or write .npz");
}

}  // namespace

void complete_request(Options& o) {
  refuse(o.luma && o.custom_weights, "give --luma or --weights, not both");
  refuse(o.channels && (o.luma || o.custom_weights),
         "--channels counts no gray, so --luma and --weights do not apply");
  refuse(o.read.stored && (o.depth || o.alpha || o.read.to_srgb),
         "--stored takes the bare numbers, so --depth, --alpha and --icc do not apply");
  o.contrast.thresholds = o.contrast.thresholds || o.contrast.has_one_bit;
  check_contrast(o);
  if (o.measures() && !o.framing.empty()) complete_framing(o);
  if (o.adds_values()) o.read.default_dtype = DType::f32;
  o.containers = o.containers || o.require_finite;
  o.read.takes_inventory = o.command == Command::gray;
  o.read.for_values = o.measures();
  o.read.by_bands = o.channels;
  o.read.in_place = o.in_place;
  o.read.memory = o.memory;
  o.read.header_only = o.command == Command::info;
  if (o.read.header_only) o.read.max_pixels = ~std::uint64_t{0};
}

void complete_options(Options& o) {
  if (const char* const device = std::getenv("GRAYHOUND_DEVICE");
      !o.device && device != nullptr && *device != '\0') {
    try {
      o.device = parse_device(device);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("GRAYHOUND_DEVICE={}: {}", device, error.what()));
    }
  }
  if (o.command == Command::devices) return;
  refuse(o.inputs.empty() && !o.files_from, "no input; give files, folders, - or --files-from");
  refuse(o.nul_separated && !o.files_from, "-0 needs --files-from");
  refuse(std::ranges::count(o.inputs, "-") + (o.files_from == "-" ? 1 : 0) > 1,
         "standard input can be read only once");
  complete_request(o);
  if (o.command == Command::gray) check_gray(o);
  if (o.command == Command::hist) check_hist(o);
  o.counts_output = o.histogram_output.has_value();
  if (o.histogram_output) o.reserved_outputs.emplace_back(*o.histogram_output, "--hist");
  if (o.plot) o.reserved_outputs.emplace_back(*o.plot, "--plot");
  if (o.measures()) complete_results(o);
}

}  // namespace grayhound::app
