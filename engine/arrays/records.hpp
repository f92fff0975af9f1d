#pragma once

#include "grayhound/array.hpp"

namespace grayhound::engine {

/// The words that the record (core/record.hpp) of elements of this type can take.
std::size_t record_words(DType type);

/// Does what write_stats() does, and in the same kernels starts a row of `records` with the record
/// of each result. That array is i64, and has the shape (results, record_words()). It may be null.
void write_stats_and_records(const ArrayView& values, const StatsArrays& out,
                             const MutableArrayView* records, const Axes& axes,
                             const Execution& execution);

}  // namespace grayhound::engine
