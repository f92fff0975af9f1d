#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "app/options.hpp"

// Parsers of option values. Each throws UsageError with what it expected.
namespace grayhound::app {

std::uint64_t parse_count(std::string_view text, std::uint64_t least = 0,
                          std::uint64_t most = std::numeric_limits<std::int64_t>::max());
/// With an optional K, M, G or T, each 1024 times the last.
std::uint64_t parse_bytes(const std::string& text);
/// The place of `text` among "a|b|c".
std::size_t parse_choice(const std::string& text, std::string_view choices);
DeviceChoice parse_device(const std::string& text);
Shard parse_shard(const std::string& text);
io::Size parse_size(const std::string& text);
/// `words` are the other values that the option takes.
Range parse_range(const std::string& text, const std::string& words);
std::vector<double> parse_percentiles(const std::string& text, const std::string& example);
/// Takes different names between commas.
std::vector<std::string> parse_names(const std::string& text);
Weights parse_weights(const std::string& text);
/// An extension of a format that can be written.
std::string parse_format(const std::string& text);
std::string parse_path(const std::string& text);

}  // namespace grayhound::app
