#pragma once

#include <string>

#include "io/image/image.hpp"

// The descriptions in which ImageJ, OME and tifffile say how a TIFF's pages make up a stack.
namespace grayhound::io::tiff {

enum class Dialect : std::uint8_t { none, imagej, ome, tifffile };

Dialect dialect_of(std::string_view description);

/// The value of an attribute in an XML start tag. Empty if there is none.
std::string xml_attribute(std::string_view tag, const std::string& name);

/// The number of planes that a lone IFD's description claims, or 1.
std::uint64_t planes_described(const Ifd& ifd);

/// The description of `stored`, made true of `gray` as it will be written.
std::string corrected_description(std::string description, const ImageInfo& stored,
                                  const ImageInfo& gray);

/// Takes out the display range, and the function from sample values to real ones. Returns whether
/// there was such a function.
bool erase_imagej_levels(std::string& description);

}  // namespace grayhound::io::tiff
