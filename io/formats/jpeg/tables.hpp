#pragma once

#include <cstdio>
// jpeglib.h needs <cstdio> first.
#include <jpeglib.h>

#include "core/jpeg/index.hpp"

// libjpeg's tables in our own form.
namespace grayhound::io::jpeg {

QuantisationTable table_of(const JQUANT_TBL& table);

/// From annex K of the standard. `kind` is 0 for DC and 1 for AC, and `number` is 0 for luma and 1
/// for chroma.
const HuffmanTable& typical_table(int kind, int number);

}  // namespace grayhound::io::jpeg
