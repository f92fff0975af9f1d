#pragma once

#include "engine/convert/target.hpp"
#include "engine/measure/binnings.hpp"
#include "engine/run/operation.hpp"

namespace grayhound::engine {

/// What the jobs of one run share.
struct GrayRun {
  const Request& request;
  const Plan& plan;
  Binnings& binnings;
  /// The outputs have been written, and their pixels are only counted again.
  bool only_counts = false;
  EncoderTables encoder_tables = {};

  /// Whether a file is at this path that the request does not let us replace. Throws OutputError if
  /// the request does not let us skip it either.
  [[nodiscard]] bool skips(const std::string& output) const;
  [[nodiscard]] bool is_in_the_way(const std::string& output) const;
};

/// Whether the luma of a JPEG is copied as it is coded. That is also done without --lossless for a
/// gray JPEG, because encoding it again would only lose quality.
/// A gray JPEG is still encoded again if its pixels must turn or change, or under --quality.
bool copies_luma(const Conversion& conversion, const io::ImageInfo& jpeg);

/// Makes the gray file of one input, or its numbered files.
Outcome convert_file(GrayRun& run, const Job& job, Worker& worker, io::Input& input);

/// Writes a picture that the GPU has made gray and upright.
Outcome write_decoded(GrayRun& run, const Job& job, Worker& worker, const DecodedImage& image);

}  // namespace grayhound::engine
