#pragma once

#include <string>
#include <vector>

#include "engine/plan/plan.hpp"
#include "io/colour/tones.hpp"

// What gray makes of an image: the format, the depth, and the fate of alpha and extra pages.
namespace grayhound::engine {

/// The format that the options give every output, or null if each file keeps its own.
const io::Format* requested_format(const Request& request, bool into_folder);

/// Throws UsageError if the options ask for what the format cannot do.
void check_writable(const Request& request, const io::Format& format);

/// The format of one job's output, once its input's is known. Throws FileError if there is none.
const io::Format& output_format(const Request& request, const Plan& plan, const Job& job,
                                const io::Format& input);

/// Whether the output gets all of a file's pages, and not only the first.
inline bool takes_every_page(const io::Format& source_format, const io::ImageInfo& stored,
                             const io::Format& format) {
  return source_format.keeps_pages && (format.keeps_pages || (format.array && stored.keeps_stack));
}

/// Whether what follows a JPEG's end stays with it. A gain map would not fit a slice.
inline bool carries_trailer(const Request& request) {
  return request.carries_trailer() && request.slice.empty();
}

struct Target {
  /// For the picture that the stored samples make. If its type is no picture's, the stored samples
  /// are used as they are.
  GraySpec spec;
  /// The gray image, still in the stored orientation. Its losses are all that the header foretells.
  io::ImageInfo image;
  io::Tones tones;
};

/// The tones of an output of this format and type.
io::Tones choose_tones(const Request& request, const io::Format& source_format,
                       const io::ImageInfo& stored, const io::Format& format, DType type);

/// Throws FileError if the image cannot be made gray, or not in this format.
Target choose_target(const Request& request, const Job& job, const io::Format& source_format,
                     const io::ImageInfo& stored, const io::Format& format);

}  // namespace grayhound::engine
