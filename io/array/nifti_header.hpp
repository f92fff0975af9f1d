#pragma once

#include "io/array/array_header.hpp"
#include "io/file/input.hpp"

// NIfTI 1 and 2. A .nii file has a header and then one array in Fortran order. A pair keeps the two
// apart, as NAME.hdr and NAME.img.
namespace grayhound::io {

/// Whether a file begins as a .nii file does.
bool is_nifti(Bytes head);

/// Whether a file is the .img file of a pair.
bool has_nifti_header_beside(const Input& input);

/// For an input of either kind, which it leaves at the first element.
ArrayHeader read_nifti_header(Input& input);

}  // namespace grayhound::io
