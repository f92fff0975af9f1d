#pragma once

#include "io/formats/jpeg/markers.hpp"
#include "io/image/image.hpp"

// What follows a JPEG's end marker: previews, gain maps, the other half of a stereo pair, a motion
// photo's video, a maker's own records. An MPF segment lists the pictures among those.
namespace grayhound::io::jpeg {

inline constexpr std::string_view kMpfPrefix{"MPF\0", 4};

/// Sets the pages and the MPF index from the header alone.
void read_picture_list(const FileView& file, const Header& header, ImageInfo& info);

/// Sets the trailer to what follows `end`, but for padding and previews. Further pictures that no
/// segment announces, as in Motion JPEG, are pages instead.
void read_trailer(const FileView& file, std::uint64_t end, ImageInfo& info);

/// Appends the trailer of `file` to its finished gray version, and corrects the offsets in that
/// one's MPF segment.
void append_trailer(const FileView& file, const ImageInfo& info, Output& output);

/// Whether what follows a finished JPEG, and the pictures that it lists, is another image file.
bool is_followed_by_file(const FileView& file, const ImageInfo& info);

}  // namespace grayhound::io::jpeg
