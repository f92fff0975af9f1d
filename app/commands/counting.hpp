#pragma once

#include <array>
#include <mutex>
#include <optional>

#include "app/run/batch.hpp"
#include "io/report/histogram.hpp"

// What hist and gray --hist share.
namespace grayhound::app {

/// The options' bins for each type, made when first needed. Thread-safe.
class Binnings {
 public:
  explicit Binnings(const Options& options) : options_(options) {}

  const Binning& of(DType type);

 private:
  const Options& options_;
  std::mutex mutex_;
  std::array<std::optional<Binning>, static_cast<std::size_t>(DType::f64) + 1> by_type_;
};

/// The tally of a picture that the GPU has counted.
Tally tally_of(const JpegResult& result, const Binning& binning);

/// Tells the user of the values that fell in no bin, if any did.
void note_uncounted(const Context& context, const Tally& tally);

/// The histograms of a tally that hold anything.
io::Columns columns_of(const Options& options, const Tally& tally);

/// Warns if what is about to be read as raw data has the signature of something else.
void note_doubtful_raw(const Options& options, io::Input& input, Outcome& outcome);

}  // namespace grayhound::app
