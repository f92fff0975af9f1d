#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/binning.hpp"
#include "core/luma.hpp"
#include "io/format.hpp"

namespace grayhound::app {

enum class Command : std::uint8_t { gray, hist, sum, info, devices };

struct DeviceChoice {
  enum class Kind : std::uint8_t { automatic, cpu, gpu };
  Kind kind = Kind::automatic;
  std::optional<int> index;
};

struct Shard {
  std::uint64_t index = 0;
  std::uint64_t count = 1;
};

/// The command line, checked. See cli/option_table.cpp for what each member means to a user.
struct Options {
  Command command = Command::devices;
  std::vector<std::string> inputs;
  std::optional<std::string> files_from;
  bool nul_separated = false;
  Shard shard;
  io::ReadOptions read;

  std::optional<DeviceChoice> device;
  std::optional<unsigned> threads;
  std::optional<std::uint64_t> memory;
  bool quiet = false;
  bool verbose = false;
  bool json = false;
  bool per_file = false;
  std::optional<std::string> output;

  std::optional<Weights> luma;
  std::optional<Weights> custom_weights;
  std::optional<Alpha> alpha;
  std::optional<DType> depth;
  std::optional<std::string> format;  ///< An extension.
  io::WriteOptions write;
  std::optional<std::string> histogram_output;
  bool lossless = false;
  bool strip = false;
  bool overwrite = false;
  bool in_place = false;
  bool allow_loss = false;
  bool preserve_times = false;
  bool skip_existing = false;
  bool dry_run = false;

  bool channels = false;
  std::uint32_t bins = 256;
  std::optional<Range> range;
  std::optional<std::string> plot;
  bool chart = false;
  bool log = false;

  bool round_f32 = false;
  bool skip_nan = false;
  std::vector<std::string> skip_values;

  [[nodiscard]] Weights weights() const {
    return custom_weights.value_or(luma.value_or(Weights::bt601()));
  }

  /// Whether the video or the gain map after a JPEG's end stays with it. It needs its metadata.
  [[nodiscard]] bool carries_trailer() const { return in_place && !strip; }

  /// For hist: whether arrays are pictures, and not just elements.
  [[nodiscard]] bool arrays_are_images() const {
    return read.size || read.layout || read.pixel || luma || custom_weights || channels;
  }
};

}  // namespace grayhound::app
