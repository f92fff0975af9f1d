#include "python/results.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "core/stats.hpp"
#include "python/call.hpp"

namespace grayhound::python {
namespace {

namespace nb = nanobind;

static_assert(std::endian::native == std::endian::little, "A pickled record is little-endian.");

/// Integers keep every digit, which a float could not.
nb::object number_of(long double value, bool integers) {
  if (!integers || value != std::floor(value) || value >= 0x1p64L)
    return nb::float_(static_cast<double>(value));
  return value < 0 ? nb::int_(static_cast<std::int64_t>(value))
                   : nb::int_(static_cast<std::uint64_t>(value));
}

nb::object sum_of(const Stats& stats) {
  // Decimal digits take long to make, and only a large integer needs them.
  const double rounded = stats.sum.to_double();
  if (!stats.integers || std::abs(rounded) < 0x1p53) return number_of(rounded, stats.integers);
  return nb::int_(nb::str(stats.sum.to_string().c_str()));
}

nb::bytes bytes_of(std::span<const std::int64_t> record) {
  return nb::bytes(record.data(), record.size_bytes());
}

}  // namespace

nb::list row_of(const Stats& stats) {
  nb::list row;
  for (const std::uint64_t count : {stats.count, stats.nan, stats.inf}) row.append(count);
  row.append(number_of(stats.min, stats.integers));
  row.append(number_of(stats.max, stats.integers));
  row.append(sum_of(stats));
  row.append(stats.mean);
  row.append(stats.std);
  row.append(stats.percentiles.empty() ? nb::object(bytes_of(record_of(stats))) : nb::none());
  for (const long double value : stats.percentiles) row.append(number_of(value, stats.integers));
  return row;
}

nb::list rows_of(std::span<const Stats> results) {
  nb::list rows;
  for (const Stats& result : results) {
    handle_signals();
    rows.append(row_of(result));
  }
  return rows;
}

nb::list records_of(std::span<const std::int64_t> table, std::size_t row_words) {
  nb::list records;
  for (std::size_t first = 0; first < table.size(); first += row_words)
    records.append(bytes_of(leading_record(table.subspan(first, row_words))));
  return records;
}

nb::list row_of_total(const std::vector<nb::bytes>& records) {
  Stats total;
  for (const nb::bytes& record : records) {
    // The bytes of a Python object need not be aligned.
    std::vector<std::int64_t> words(record.size() / sizeof(std::int64_t));
    if (!words.empty())
      std::memcpy(words.data(), record.data(), words.size() * sizeof(std::int64_t));
    total += stats_of_record(words);
  }
  return row_of(total);
}

}  // namespace grayhound::python
