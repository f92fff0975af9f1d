#pragma once

#include <string>

#include "io/crop.hpp"

// What becomes of each of a page's tags, other than those that lay out its pixels.
namespace grayhound::io::tiff {

inline constexpr std::string_view kLostCalibration =
    "its calibration of the stored values is left out";

/// Whether a page has tags that place it on the ground.
bool is_georeferenced(const Ifd& ifd);

/// Sets the metadata of a page, and a loss for each tag that cannot be carried over. A page whose
/// tags describe its numbers gets packings, even if those change nothing.
void read_fields(const Ifd& ifd, ImageInfo& info);

/// Corrects the fields of `gray` that count or describe the channels of `stored`. If `gray` has no
/// packings, its numbers are taken to be new ones, and a calibration of the old ones becomes a
/// loss.
void correct_fields(const ImageInfo& stored, ImageInfo& gray);

/// Corrects the georeferencing and the resolution for a crop, and drops the other fields that give
/// places or sizes.
void crop_fields(const Sampling& x, const Sampling& y, ImageInfo& info);

/// Drops the fields that count or describe the file's pages.
void drop_stack_fields(ImageInfo& info);

/// The fields for a page's nodata, its scale and all its metadata, but for the IFDs of its EXIF.
std::vector<Field> fields_of(const ImageInfo& page);

/// What a note calls one of Metadata::tiff_fields. Empty if other metadata says the same.
std::string name_of_field(const Field& field, const Metadata& metadata);

}  // namespace grayhound::io::tiff
