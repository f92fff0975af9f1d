#pragma once

#include <string>
#include <vector>

#include "engine/convert/missing.hpp"
#include "engine/convert/route.hpp"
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

/// Makes one job's input, whose format is known, into its output.
struct Conversion {
  const Request& request;
  const Plan& plan;
  const Job& job;
  const io::Format& source_format;
  const io::Format& format = output_format(request, plan, job, source_format);

  /// Whether several pages would each become a file.
  [[nodiscard]] bool numbers_pages() const {
    return request.all_pages && !request.in_place && !format.keeps_pages && !format.array;
  }
  /// Whether the output gets all of a file's pages, and not only the first.
  [[nodiscard]] bool takes_every_page(const io::ImageInfo& stored) const {
    if (!source_format.reads_pages) return false;
    if (format.array) return request.all_pages || (source_format.keeps_pages && stored.keeps_stack);
    return format.keeps_pages || numbers_pages();
  }
};

/// Whether what follows a JPEG's end stays with it. A gain map would not fit another picture.
inline bool carries_trailer(const Request& request) {
  return request.carries_trailer() && request.slice.empty() && request.framing.empty();
}

inline constexpr std::string_view kAllPagesHint = "; --all-pages writes them all";

/// What is true of a file as a whole, and so shapes the target of each page.
struct Findings {
  std::optional<DisplayWindow> window;  ///< This is the first page's.

  // The rest takes a survey.
  std::optional<Range> range;
  bool has_missing = false;
  bool has_scaled_page = false;
  /// These are Otsu's, for each page or frame that is written.
  std::vector<double> thresholds;
};

struct Target {
  /// The stored samples, with only the scales and the masks that are to be applied.
  io::Samples samples;
  Route route;
  /// For the picture that the stored samples make. The other routes use only its alpha.
  GraySpec spec;
  io::Tones tones;
  Marking marking;
  std::optional<Frame> frame;
  /// The gray image, still in the stored orientation. Its losses are all that the header foretells.
  io::ImageInfo image;
  /// Whether it depends on findings that take a survey.
  bool needs_survey = false;
};

/// The tones of an output of this type.
io::Tones choose_tones(const Conversion& conversion, const io::ImageInfo& stored, DType type);

/// Throws FileError if the image cannot be made gray, or not in this format.
Target choose_target(const Conversion& conversion, const io::ImageInfo& stored,
                     const Findings& found);

}  // namespace grayhound::engine
