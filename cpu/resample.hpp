#pragma once

#include <cstddef>
#include <cstdint>

#include "core/taps.hpp"

// The kernels of a resize. They work in whole vectors, so each row that they read or write must be
// followed by kRowSlack bytes that belong to the caller. Pitches and widths count samples.
namespace grayhound::cpu {

inline constexpr std::size_t kRowSlack = 64;

/// Gives the rows that a horizontal pass should take at once, so that they fill a vector of bytes.
std::size_t rows_per_block();

/// Writes the weighted sum of `taps` rows. With an odd number, one more row is read.
void weigh_rows(const std::uint8_t* rows, std::size_t pitch, std::uint32_t taps,
                const WeightPair* weights, std::uint8_t* to, std::size_t width);

/// NaN marks a missing value. A result is missing if the nearest value is, and otherwise it is made
/// of the values that are present.
void weigh_rows(const double* rows, std::size_t pitch, std::uint32_t taps, const double* weights,
                double* to, std::size_t width);

/// For bytes, both sizes are rounded up to multiples of 16.
void transpose(const std::uint8_t* from, std::size_t from_pitch, std::size_t rows,
               std::size_t columns, std::uint8_t* to, std::size_t to_pitch);
void transpose(const double* from, std::size_t from_pitch, std::size_t rows, std::size_t columns,
               double* to, std::size_t to_pitch);

}  // namespace grayhound::cpu
