// Turns statistics into the rows from which _stats.py makes its Stats. Each function needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <span>
#include <vector>

#include "grayhound/array.hpp"

namespace grayhound::python {

/// A row has the command's eight columns, then the record (core/record.hpp) as bytes, or None if
/// there are percentiles, and then those.
nanobind::list row_of(const Stats& stats);

/// Gives a row for each result, and lets Ctrl-C end that.
nanobind::list rows_of(std::span<const Stats> results);

/// Gives the record of each row of a table that has this many words in a row.
nanobind::list records_of(std::span<const std::int64_t> table, std::size_t row_words);

/// Gives the row of the total of some records.
nanobind::list row_of_total(const std::vector<nanobind::bytes>& records);

}  // namespace grayhound::python
