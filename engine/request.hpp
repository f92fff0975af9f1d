#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/binning.hpp"
#include "core/depth.hpp"
#include "core/framing.hpp"
#include "core/luma.hpp"
#include "engine/slice.hpp"
#include "io/format.hpp"

namespace grayhound::engine {

enum class Command : std::uint8_t { gray, hist, sum, stats, info, devices };

struct Shard {
  std::uint64_t index = 0;
  std::uint64_t count = 1;
};

// The manual's page of commands explains each member of the structs below.

/// Which inputs there are, and how they are read.
struct InputOptions {
  std::vector<std::string> inputs;
  std::optional<std::string> files_from;
  bool nul_separated = false;
  Shard shard;
  bool containers = false;
  std::vector<std::string> selections;
  io::ReadOptions read;
  Slice slice;
  /// These are the inputs that a program holds in memory, by their places among all.
  std::map<std::size_t, std::shared_ptr<const io::ByteVector>> contents;
};

/// How the stored pixels become a gray picture, for gray and for the measures alike.
struct PictureOptions {
  std::optional<Weights> luma;
  std::optional<Weights> custom_weights;
  std::optional<Alpha> alpha;
  std::optional<DType> depth;
  Framing framing;
  /// Under a framing, the measures take the terms for y and x out of their slice, and keep them
  /// here. Those terms cut the picture before it is resized, as they do for gray.
  Slice slice_before_framing;

  [[nodiscard]] Weights weights() const {
    return custom_weights.value_or(luma.value_or(Weights::bt601()));
  }
  [[nodiscard]] GraySpec gray_spec(const io::Samples& picture, Alpha chosen) const {
    return {picture.type, picture.channels, picture.bgr, weights(), chosen};
  }
};

/// Which values gray makes black and white, and what it makes of those between them.
struct ContrastOptions {
  enum class Ends : std::uint8_t { unsaid, given, extremes, window };

  Ends ends = Ends::unsaid;
  Range range{0, 1};            ///< These are the given ends.
  std::vector<double> stretch;  ///< This is empty, or has two percentiles.
  std::optional<Curve> curve;
  bool thresholds = false;
  std::optional<double> threshold;  ///< Without this, Otsu's method finds one.
  bool has_one_bit = false;

  [[nodiscard]] bool stretches() const { return ends != Ends::unsaid || !stretch.empty() || curve; }
  [[nodiscard]] bool changes_values() const { return stretches() || thresholds; }
};

/// How gray writes its files.
struct FileOptions {
  ContrastOptions contrast;
  std::optional<std::string> format;  ///< This is an extension.
  std::optional<std::string> relative_to;
  io::WriteOptions write;
  bool counts_output = false;  ///< The histogram of the gray pixels is made too.
  bool all_pages = false;
  bool lossless = false;
  bool strip = false;
  bool overwrite = false;
  bool in_place = false;
  bool allow_loss = false;
  bool preserve_times = false;
  bool skip_existing = false;
  bool skip_failed = false;
  bool dry_run = false;

  /// Whether the video or the gain map after a JPEG's end stays with it. It needs its metadata.
  [[nodiscard]] bool carries_trailer() const { return in_place && !strip; }
};

/// Which results hist, sum and stats give.
struct MeasureOptions {
  bool per_file = false;
  bool per_page = false;
  /// These are the axes to reduce, by name or number. Without any, all are reduced.
  std::vector<std::string> axes;
  bool channels = false;

  std::uint32_t bins = 256;
  std::optional<Range> range;
  bool auto_range = false;

  bool require_finite = false;
  std::vector<std::string> skip_values;
  std::vector<double> percentiles;

  /// Whether files or pages get results of their own, in place of the total.
  [[nodiscard]] bool itemises() const { return per_file || per_page; }
  /// Whether the results of an input cannot be merged from those of its parts.
  [[nodiscard]] bool keeps_inputs_whole() const {
    return per_page || (per_file && (!percentiles.empty() || !axes.empty()));
  }
};

/// What the engine is asked to do. A part of the engine takes only the options that concern it.
struct Request : InputOptions, PictureOptions, FileOptions, MeasureOptions {
  Command command = Command::devices;
  std::optional<std::string> output;
  /// These are files that the caller will write, each with what to call it. The plan keeps them
  /// from replacing an input or an output.
  std::vector<std::pair<std::string, std::string>> reserved_outputs;

  [[nodiscard]] bool adds_values() const {
    return command == Command::sum || command == Command::stats;
  }
  [[nodiscard]] bool measures() const { return adds_values() || command == Command::hist; }
  /// Whether this is a histogram whose bins span the default range of each type.
  [[nodiscard]] bool has_default_range() const {
    return command == Command::hist && !range && !auto_range;
  }
  /// Whether an image's values are its own. Otherwise they may be a picture's levels.
  [[nodiscard]] bool takes_own_values() const { return !has_default_range() || read.stored; }

  /// Whether arrays are pictures, and not just elements.
  [[nodiscard]] bool arrays_are_images() const {
    return read.size || read.layout || read.pixel || luma || custom_weights || channels || depth ||
           alpha || !framing.empty();
  }
};

}  // namespace grayhound::engine
