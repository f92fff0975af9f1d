#include "app/cli/option_table.hpp"

#include <array>

#include "app/cli/values.hpp"
#include "core/number.hpp"
#include "core/sum_spec.hpp"
#include "io/text.hpp"

namespace grayhound::app {
namespace {

using Text = const std::string&;

constexpr CommandSet kGray = 1, kHist = 2, kSum = 4, kStats = 8, kInfo = 16, kDevices = 32;
constexpr CommandSet kMeasures = kHist | kSum | kStats;
constexpr CommandSet kImages = kGray | kMeasures;
constexpr CommandSet kReaders = kImages | kInfo;
constexpr CommandSet kAll = kReaders | kDevices;

// Choices are in the order of their enumerators.
constexpr std::string_view kLumas = "bt601|pillow|bt709|linear";
constexpr std::string_view kAlphas = "keep|drop|white|black";
constexpr std::string_view kDepths = "8|16|32";
constexpr std::string_view kGrayDepths = "1|8|16|32";
constexpr std::string_view kCurves = "linear|sqrt|log|asinh";
constexpr std::string_view kFilters = "nearest|box|bilinear|hamming|bicubic|lanczos";
constexpr std::string_view kPassOrders = "auto|horizontal|vertical";
constexpr std::string_view kEndians = "little|big";
constexpr std::string_view kPixels = "rgb|bgr|rgba|bgra";
constexpr std::string_view kLayouts = "hwc|chw";

template <auto Flag>
void set(Options& options, Text /*value*/) {
  options.*Flag = true;
}

template <auto Path>
void set_path(Options& options, Text value) {
  options.*Path = parse_path(value);
}

void set_dtype(Options& options, Text value) {
  options.read.dtype = parse_dtype(value);
  if (!options.read.dtype) throw UsageError("expected a type such as u8, i32, f16 or float64");
}

void set_range(Options& options, Text value) {
  options.auto_range = value == "auto";
  options.range = options.auto_range ? std::nullopt : std::optional(parse_range(value, "auto"));
}

void set_depth(Options& options, Text value) {
  options.depth = std::array{DType::u8, DType::u16, DType::f32}.at(parse_choice(value, kDepths));
}

/// A writer takes a page of one bit as bytes.
void set_gray_depth(Options& options, Text value) {
  options.contrast.has_one_bit = parse_choice(value, kGrayDepths) == 0;
  set_depth(options, options.contrast.has_one_bit ? "8" : value);
}

void set_ends(Options& options, Text value) {
  using Ends = ContrastOptions::Ends;
  if (value == "auto") {
    options.contrast.ends = Ends::extremes;
  } else if (value == "window") {
    options.contrast.ends = Ends::window;
  } else {
    options.contrast.ends = Ends::given;
    options.contrast.range = parse_range(value, "auto, window");
  }
}

void set_stretch(Options& options, Text value) {
  const std::vector<double> percents = parse_percentiles(value, "1,99");
  if (percents.size() != 2 || percents[0] > percents[1])
    throw UsageError("expected two percentiles, the lower one first, such as 1,99");
  options.contrast.stretch = percents;
}

void set_threshold(Options& options, Text value) {
  const auto number = parse_number<double>(value);
  if (value != "otsu" && (!number || !std::isfinite(*number)))
    throw UsageError("expected a number, or otsu");
  options.contrast.thresholds = true;
  options.contrast.threshold = number;
}

/// Takes WxH or N. If `may_lack_side`, it also takes Wx and xH, and gives 0 for the other side.
std::vector<std::uint32_t> parse_sides(Text value, bool may_lack_side) {
  const std::vector<std::string> parts = io::split(io::lower_case(value), 'x');
  std::vector<std::uint32_t> sides;
  for (const std::string& part : parts) {
    const auto side = parse_number<std::uint32_t>(part);
    const bool is_lacking = may_lack_side && part.empty() && value.size() > 1;
    if (parts.size() > 2 ||
        (!is_lacking && (!side || *side == 0 || *side > Framing::kLongestSide))) {
      throw UsageError(may_lack_side
                           ? "expected WxH, N for the shorter side, Wx or xH, such as 640x480"
                           : "expected WxH, or N for a square, such as 224x224");
    }
    sides.push_back(side.value_or(0));
  }
  return sides;
}

void set_resize(Options& options, Text value) {
  const std::vector<std::uint32_t> sides = parse_sides(value, true);
  Framing& framing = options.framing;
  framing.shorter_side = sides.size() == 1 ? sides[0] : 0;
  framing.width = sides.size() == 2 ? sides[0] : 0;
  framing.height = sides.size() == 2 ? sides[1] : 0;
}

void set_crop(Options& options, Text value) {
  const std::vector<std::uint32_t> sides = parse_sides(value, false);
  options.framing.crop_width = sides.front();
  options.framing.crop_height = sides.back();
}

void add_skip_value(Options& options, Text value) {
  if (std::isnan(sum_skipping(DType::f64, value).skipped_float)) {
    options.skip_nan = true;
  } else {
    options.skip_values.push_back(value);
  }
}

// --help shows the groups, and the options in each, in this order.
// clang-format off
constexpr std::array kOptions = std::to_array<OptionSpec>({
    {"o", "output", "PATH", "Output", kGray, "A file, whose extension picks the format; a folder; a .tar or .zip; one .npy for all inputs; or - with --format", set_path<&Options::output>},
    {"", "format", "png|jpg|tif|webp|avif|jxl|bmp|pgm|pfm|exr|jp2|npy|raw", "Output", kGray, "The format to write (default: by extension, or each input's own)",
     [](Options& o, Text v) { o.format = parse_format(v); }},
    {"", "all-pages", "", "Output", kGray, "Write every page, as numbered files if the format holds only one", set<&Options::all_pages>},
    {"", "hist", "FILE", "Output", kGray, "Also write the result's histogram as CSV, in the same pass", set_path<&Options::histogram_output>},
    {"", "json", "", "Output", kGray | kInfo, "Print one JSON line for each file", set<&Options::json>},
    {"o", "output", "FILE", "Output", kMeasures, "Write the results here: .npy and .tif take one array, .npz takes every column, and any other name gets the text", set_path<&Options::output>},
    {"", "round", "f64|f32", "Output", kSum, "The type that the exact sum is rounded to (default f64)",
     [](Options& o, Text v) { o.round_f32 = parse_choice(v, "f64|f32") == 1; }},
    {"", "percentiles", "P,...", "Output", kStats, "Add exact percentiles, such as 1,50,99.9",
     [](Options& o, Text v) { o.percentiles = parse_percentiles(v, "1,50,99.9"); }},
    {"", "columns", "C,...", "Output", kStats, "Give only these of count, nan, inf, min, max, sum, mean, std, absmax, rms, and percentiles such as p50",
     [](Options& o, Text v) { o.column_names = parse_names(v); }},
    {"", "json", "", "Output", kMeasures, "Print each result as a JSON object on its own line", set<&Options::json>},

    {"", "channels", "", "Splitting the result", kHist | kStats, "Give a result for each channel, in place of the gray", set<&Options::channels>},
    {"", "axis", "A,...", "Splitting the result", kMeasures, "Reduce only these axes, by number or name, and keep the others; an image's are page, y and x",
     [](Options& o, Text v) { o.axes = parse_names(v); }},
    {"", "per-file", "", "Splitting the result", kMeasures, "Give a result for each input, in place of the total", set<&Options::per_file>},
    {"", "per-page", "", "Splitting the result", kMeasures, "Give a result for each page, or each index of an array's first axis", set<&Options::per_page>},

    {"", "bins", "N", "Bins", kHist, "The number of equal bins (default 256)",
     [](Options& o, Text v) { o.bins = static_cast<std::uint32_t>(parse_count(v, 1, Binning::kMostBins)); }},
    {"", "range", "LO:HI", "Bins", kHist, "The values that the bins span, HI included; auto fits them to the data (default: the range of integers of up to 16 bits, 0:1 for floats within that, and else auto)", set_range},
    {"", "edges", "", "Bins", kHist, "Add each bin's low and high edge to the CSV", set<&Options::edges>},

    {"", "plot", "FILE", "Plots", kHist, "Also draw a labelled plot, as .svg or .png", set_path<&Options::plot>},
    {"", "chart", "", "Plots", kHist, "Show bars in the terminal, in place of the CSV", set<&Options::chart>},
    {"", "log", "", "Plots", kHist, "Use a logarithmic scale for --plot and --chart", set<&Options::log>},

    {"", "skip-nan", "", "Values", kSum, "Leave out NaNs", set<&Options::skip_nan>},
    {"", "skip-value", "X", "Values", kMeasures, "Leave out a fill value, such as -9999; may be repeated", add_skip_value, true},
    {"", "stored", "", "Values", kMeasures, "Take the bare numbers in the file: no scale, no mask, and a palette's indices",
     [](Options& o, Text) { o.read.stored = true; }},
    {"", "require-finite", "", "Values", kMeasures, "Exit with 1 if an input holds a NaN or an infinity, or cannot be checked; implies --containers", set<&Options::require_finite>},

    {"", "quality", "N", "Encoding", kGray, "From 1 to 100 (default: 95 for JPEG, 90 for AVIF, lossless for WebP and JPEG XL)",
     [](Options& o, Text v) { o.write.quality = parse_count(v, 1, 100); }},
    {"", "compression", "N", "Encoding", kGray, "How hard to compress PNG and TIFF, from 0 to 9 (default: fast)",
     [](Options& o, Text v) { o.write.compression = parse_count(v, 0, 9); }},
    {"", "lossless", "", "Encoding", kGray, "Convert JPEG to JPEG by dropping the chroma, with no new loss of quality", set<&Options::lossless>},
    {"", "strip", "", "Encoding", kGray, "Drop metadata, such as a photo's location, which is otherwise kept", set<&Options::strip>},

    {"", "relative-to", "PATH", "Batches", kGray, "Give each output the path that its input has inside this folder", set_path<&Options::relative_to>},
    {"", "overwrite", "", "Batches", kGray, "Replace files that exist in the output folder", set<&Options::overwrite>},
    {"", "skip-existing", "", "Batches", kGray, "Leave outputs that exist, to resume a batch", set<&Options::skip_existing>},
    {"", "skip-failed", "", "Batches", kGray, "Write an archive even if images fail, without them and their labels", set<&Options::skip_failed>},
    {"", "preserve-times", "", "Batches", kGray, "Give each output its input's modification time", set<&Options::preserve_times>},
    {"", "dry-run", "", "Batches", kGray, "List what would be written, and write nothing", set<&Options::dry_run>},

    {"", "in-place", "", "Replacing originals", kGray, "Replace each input with its gray version, instead of -o", set<&Options::in_place>},
    {"", "allow-loss", "", "Replacing originals", kGray, "Let --in-place replace a file that loses more than its colour", set<&Options::allow_loss>},

    {"", "depth", kGrayDepths, "Pixels", kGray, "The bits of each sample; 1 means black and white, and 32 means float (default: the input's, where the format holds it)", set_gray_depth},
    {"", "depth", kDepths, "Pixels", kMeasures, "The bits of each sample; 32 means float (default: the input's)", set_depth},
    {"", "alpha", kAlphas, "Pixels", kImages, "What to do with alpha (default: gray keeps it if the format can, and else flattens onto white)",
     [](Options& o, Text v) { o.alpha = static_cast<Alpha>(parse_choice(v, kAlphas)); }},
    {"", "luma", kLumas, "Pixels", kImages, "The formula (default bt601, as OpenCV)",
     [](Options& o, Text v) { parse_choice(v, kLumas); o.luma = Weights::named(v); }},
    {"", "weights", "R,G,B", "Pixels", kImages, "Your own weights, which need not add up to 1",
     [](Options& o, Text v) { o.custom_weights = parse_weights(v); }},
    {"", "icc", "", "Pixels", kImages, "Convert through the embedded colour profile to sRGB first",
     [](Options& o, Text) { o.read.to_srgb = true; }},

    {"", "resize", "WxH", "Size", kImages, "Resize each picture as Pillow does; N gives the shorter side, and Wx or xH one side", set_resize},
    {"", "crop", "WxH", "Size", kImages, "Then keep this much of its centre", set_crop},
    {"", "filter", kFilters, "Size", kImages, "The filter of --resize (default bicubic)",
     [](Options& o, Text v) { o.framing.filter = static_cast<Filter>(parse_choice(v, kFilters)); }},
    {"", "resize-order", kPassOrders, "Size", kImages, "Which pass of --resize comes first; auto is as in Pillow 13, and horizontal as in the versions before",
     [](Options& o, Text v) { o.framing.order = static_cast<PassOrder>(parse_choice(v, kPassOrders)); }},

    {"", "range", "LO:HI", "Contrast", kGray, "The values that become black and white; auto takes each file's least and greatest, and window takes DICOM's", set_ends},
    {"", "stretch", "P,Q", "Contrast", kGray, "The same as exact percentiles of each file, such as 1,99", set_stretch},
    {"", "curve", kCurves, "Contrast", kGray, "The curve from black to white (default linear)",
     [](Options& o, Text v) { o.contrast.curve = static_cast<Curve>(parse_choice(v, kCurves)); }},
    {"", "threshold", "N", "Contrast", kGray, "Make all above N white and the rest black; otsu finds N for each page", set_threshold},

    {"", "all-pages", "", "Inputs", kMeasures, "Take every page, which is the default", set<&Options::all_pages>},
    {"", "files-from", "FILE", "Inputs", kReaders, "Read more inputs from a list with one on each line; - is standard input", set_path<&Options::files_from>},
    {"0", "null", "", "Inputs", kReaders, "The list's names end in NUL, as from find -print0", set<&Options::nul_separated>},
    {"", "select", "GLOB", "Inputs", kReaders, "Take only the members of containers that match; may be repeated",
     [](Options& o, Text v) { o.selections.push_back(v); }, true},
    {"", "slice", "SPEC", "Inputs", kImages, "Read only this part, such as 0,:,100:200 or time=0:12,level=2; an image's axes are page, y and x",
     [](Options& o, Text v) { o.slice = Slice(v); }},
    {"", "containers", "", "Inputs", kReaders, "Also open the archives, compressed files and science files in folders", set<&Options::containers>},
    {"", "shard", "I/N", "Inputs", kReaders, "Take every Nth of the sorted inputs, or of an archive's samples, starting with number I (the first is 0)",
     [](Options& o, Text v) { o.shard = parse_shard(v); }},
    {"", "max-pixels", "N", "Inputs", kImages, "Refuse larger images, unless they stream (default 1000000000)",
     [](Options& o, Text v) { o.read.max_pixels = parse_count(v, 1); }},

    {"", "raw", "", "Raw data and arrays", kReaders, "Read every input as raw data, whatever it holds",
     [](Options& o, Text) { o.read.raw = true; }},
    {"", "dtype", "f16|bf16|f32|f64|u8|i8|u16|i16|u32|i32|u64|i64", "Raw data and arrays", kReaders, "The type of raw data (default: by extension, or f32 for sum and stats, and u8 otherwise)", set_dtype},
    {"", "endian", kEndians, "Raw data and arrays", kReaders, "The byte order of raw data (default little)",
     [](Options& o, Text v) { o.read.endian = parse_choice(v, kEndians) == 0 ? io::Endian::little : io::Endian::big; }},
    {"", "offset", "BYTES", "Raw data and arrays", kReaders, "Skip a header of this size",
     [](Options& o, Text v) { o.read.offset = parse_bytes(v); }},
    {"", "count", "N", "Raw data and arrays", kReaders, "Read only this many elements",
     [](Options& o, Text v) { o.read.count = parse_count(v); }},
    {"", "fortran", "", "Raw data and arrays", kReaders, "The data is in Fortran sequential records",
     [](Options& o, Text) { o.read.fortran = true; }},
    {"", "size", "WxH", "Raw data and arrays", kImages | kInfo, "Read raw data as one or more images of this size",
     [](Options& o, Text v) { o.read.size = parse_size(v); }},
    {"", "pixel", kPixels, "Raw data and arrays", kImages | kInfo, "The order of the channels in an array's pixels (default rgb)",
     [](Options& o, Text v) { o.read.pixel = static_cast<Pixel>(parse_choice(v, kPixels)); }},
    {"", "layout", kLayouts, "Raw data and arrays", kImages | kInfo, "Whether an array's channels are interleaved (hwc, the default) or planar (chw)",
     [](Options& o, Text v) { o.read.layout = static_cast<io::Layout>(parse_choice(v, kLayouts)); }},

    {"", "device", "auto|cpu|gpu", "Running", kAll, "Where to work; gpu:N names a GPU, and auto picks the faster (default: GRAYHOUND_DEVICE, or auto)",
     [](Options& o, Text v) { o.device = parse_device(v); }},
    {"j", "jobs", "N", "Running", kAll, "The number of threads (default: the cores that this process may use)",
     [](Options& o, Text v) { o.threads = parse_count(v, 1, 1024); }},
    {"", "memory", "SIZE", "Running", kAll, "The most memory that all threads hold at once, such as 2G (default: half the memory)",
     [](Options& o, Text v) { o.memory = parse_bytes(v); }},
    {"q", "quiet", "", "Running", kAll, "Print only results and errors", set<&Options::quiet>},
    {"v", "verbose", "", "Running", kAll, "Say which device works, and name each file that is passed over or has a note", set<&Options::verbose>},
});
// clang-format on

}  // namespace

std::vector<std::string> OptionSpec::choices() const {
  return value.find('|') == std::string_view::npos ? std::vector<std::string>{}
                                                   : io::split(value, '|');
}

std::span<const CommandSpec> command_table() {
  static const std::vector<CommandSpec> commands{
      {Command::gray,
       "gray",
       "Convert colour to grayscale",
       {"gray photo.jpg -o gray.png", "gray photos/ -o gray/ --skip-existing",
        "gray photos/ --resize 64x64 -o all.npy",
        "gray stack.tif -o preview.png --stretch 1,99 --depth 8 --all-pages",
        "gray - --size 1920x1080 -o - --format raw"}},
      {Command::hist,
       "hist",
       "Count values into a histogram, as CSV",
       {"hist photo.jpg", "hist photos/ --channels --plot colours.svg -o colours.csv",
        "hist field.npy --bins 100 --range auto --chart"}},
      {Command::sum,
       "sum",
       "Add up arrays or images exactly, and round once",
       {"sum field.npy", "sum dump.bin --dtype f64 --endian big --fortran",
        "sum runs/ --skip-value -9999 --per-file"}},
      {Command::stats,
       "stats",
       "Give the exact range, mean, deviation and percentiles",
       {"stats field.npy --percentiles 1,50,99", "stats photos/ --channels",
        "stats stack.tif --axis page --columns mean -o mean.npy"}},
      {Command::info,
       "info",
       "Show format, size, type and pages, from the header alone",
       {"info scans/ --json"}},
      {Command::devices,
       "devices",
       "List the GPUs and the SIMD target, or why no GPU is usable",
       {"devices"}},
  };
  return commands;
}

std::span<const OptionSpec> option_table() { return kOptions; }

}  // namespace grayhound::app
