#pragma once

#include <span>
#include <vector>

#include "core/moments.hpp"
#include "grayhound/array.hpp"

// Makes the public Stats, and turns them into records (record.hpp) and back.
namespace grayhound {

/// `integers` tells whether all the values were integers.
Stats stats_of(const Moments& moments, bool integers, std::vector<Number> percentiles = {});

/// The library must have made the Stats. The record leaves out their percentiles.
std::vector<std::int64_t> record_of(const Stats& stats);

// These two throw UsageError for words that are no record.

Stats stats_of_record(std::span<const std::int64_t> record);
/// Gives the record that the words start with.
std::span<const std::int64_t> leading_record(std::span<const std::int64_t> words);

}  // namespace grayhound
