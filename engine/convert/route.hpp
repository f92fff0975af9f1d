// Chooses what becomes of a page's values, so that a picture looks like its source. The gray of an
// ordinary picture is taken from its levels, whose type says what black and white are. Other values
// are either kept as they are, or stretched from a range to levels. docs/pictures.md has the rules.
//
// A range acts on the gray, before any alpha is flattened. In a file whose least value is white,
// such as DICOM's MONOCHROME1, the low end of the range becomes white. Unsigned DICOM keeps its
// numbers in a TIFF, but is stretched in other image formats even at the same depth. MONOCHROME1 is
// inverted in a TIFF, and is stretched too if it is signed or scaled.
#pragma once

#include "engine/plan/plan.hpp"

namespace grayhound::engine {

struct Route {
  enum class Kind : std::uint8_t {
    picture,  ///< The stored samples make a picture, whose gray is scaled to the output's depth.
    values,   ///< The gray values are written as they are.
    stretch,  ///< They are mapped from a range to levels.
  };
  /// What a first reading must find, for the range.
  enum class Search : std::uint8_t {
    none,
    extremes,
    percentiles,
    extremes_if_clipped,  ///< They are the range if 0 to 1 leaves out too many values.
  };

  Kind kind = Kind::picture;
  DType type = DType::u8;  ///< This is the output's.
  /// For a stretch. A search replaces its range, if it finds one.
  Contrast contrast;
  Search search = Search::none;
  /// The user has not asked for the stretch, and gets a note about it.
  bool is_automatic = false;
  /// Under --threshold, this is the type of the levels that are compared.
  DType level_type = DType::u8;
  /// Levels above this become white. Otsu's method leaves it empty.
  std::optional<double> threshold;
};

/// What has been settled about a page before its route is chosen.
struct Settled {
  bool has_settled_tones = false;  ///< The source declares how its values look.
  bool has_scaled_page = false;    ///< It joins a stack in which some page has a scale.
  Alpha alpha = Alpha::drop;
};

/// Throws FileError if the request cannot be met.
Route choose_route(const Request& request, const Job& job, const io::Format& source_format,
                   const io::Samples& stored, const io::Format& format, const Settled& settled);

}  // namespace grayhound::engine
