#pragma once

#include <string>
#include <vector>

#include "app/plan/plan.hpp"

// What gray makes of an image: the format, the depth, and the fate of alpha and extra pages.
namespace grayhound::app {

/// The format that the options give every output, or null if each file keeps its own.
const io::Format* requested_format(const Options& options, bool into_folder);

/// Throws UsageError if the options ask for what the format cannot do.
void check_writable(const Options& options, const io::Format& format);

/// The format of one job's output, once its input's is known. Throws FileError if there is none.
const io::Format& output_format(const Options& options, const Plan& plan, const Job& job,
                                const io::Format& input);

struct Target {
  GraySpec spec;  ///< For the picture that the stored samples make.
  /// The gray image, still in the stored orientation. Its losses are all that the header foretells.
  io::ImageInfo image;
};

/// Throws FileError if the image cannot be made gray, or not in this format.
Target choose_target(const Options& options, const Job& job, const io::Format& source_format,
                     const io::ImageInfo& stored, const io::Format& format);

GraySpec gray_spec_for(const Options& options, const io::ImageInfo& picture, Alpha alpha);

}  // namespace grayhound::app
