#include "app/cli/values.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/number.hpp"
#include "io/text.hpp"

namespace grayhound::app {
namespace {

[[noreturn]] void expected(std::string_view what) {
  throw UsageError(fmt::format("expected {}", what));
}

template <class Number>
std::vector<Number> to_numbers(const std::string& text, char separator, std::size_t count,
                               std::string_view form) {
  std::vector<Number> numbers;
  for (const std::string& part : io::split(text, separator)) {
    const auto number = parse_number<Number>(part);
    if (!number) expected(form);
    numbers.push_back(*number);
  }
  if (numbers.size() != count) expected(form);
  return numbers;
}

}  // namespace

std::uint64_t parse_count(std::string_view text, std::uint64_t least, std::uint64_t most) {
  const auto value = parse_number<std::uint64_t>(text);
  if (value && *value >= least && *value <= most) return *value;
  if (most == std::numeric_limits<std::int64_t>::max())
    expected(fmt::format("a whole number from {} up", least));
  expected(fmt::format("a whole number from {} to {}", least, most));
}

std::uint64_t parse_bytes(const std::string& text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  std::string unit = io::lower_case(text.substr(digits));
  if (unit.empty()) return parse_count(text);
  if (unit.ends_with("ib") && unit.size() == 3) unit.resize(1);
  if (unit.ends_with('b') && unit.size() == 2) unit.resize(1);
  const std::size_t power =
      unit.size() == 1 ? std::string_view("bkmgt").find(unit[0]) : std::string_view::npos;
  const auto number = parse_number<double>(text.substr(0, digits));
  if (!number || power == std::string_view::npos ||
      *number > 0x1p62 / std::ldexp(1, 10 * static_cast<int>(power))) {
    expected("a size such as 4096, 512M or 1.5G");
  }
  return static_cast<std::uint64_t>(std::ldexp(*number, 10 * static_cast<int>(power)));
}

std::size_t parse_choice(const std::string& text, std::string_view choices) {
  const std::vector<std::string> names = io::split(choices, '|');
  const auto found = std::ranges::find(names, text);
  if (found == names.end()) expected(choices);
  return static_cast<std::size_t>(found - names.begin());
}

DeviceChoice parse_device(const std::string& text) {
  using Kind = DeviceChoice::Kind;
  if (text == "auto") return {Kind::automatic, {}};
  if (text == "cpu") return {Kind::cpu, {}};
  if (text == "gpu") return {Kind::gpu, {}};
  const auto index =
      text.starts_with("gpu:") ? parse_number<std::uint16_t>(text.substr(4)) : std::nullopt;
  if (!index) expected("auto, cpu, gpu or gpu:N");
  return {Kind::gpu, *index};
}

Shard parse_shard(const std::string& text) {
  constexpr std::string_view kForm = "I/N, with I from 0 to N-1";
  const auto numbers = to_numbers<std::uint64_t>(text, '/', 2, kForm);
  if (numbers[0] >= numbers[1]) expected(kForm);
  return {numbers[0], numbers[1]};
}

io::Size parse_size(const std::string& text) {
  constexpr std::string_view kForm = "WxH, such as 1920x1080";
  const auto sides = to_numbers<std::uint64_t>(io::lower_case(text), 'x', 2, kForm);
  if (sides[0] == 0 || sides[1] == 0) expected(kForm);
  return {sides[0], sides[1]};
}

Range parse_range(const std::string& text, const std::string& words) {
  const std::string form = words + " or LO:HI, with LO below HI and both within 1e300";
  const auto ends = to_numbers<double>(text, ':', 2, form);
  const bool valid = ends[0] < ends[1] && ends[0] >= -1e300 && ends[1] <= 1e300;
  if (!valid) expected(form);
  return {ends[0], ends[1]};
}

std::vector<double> parse_percentiles(const std::string& text, const std::string& example) {
  const std::string form = "different numbers from 0 to 100, such as " + example;
  auto percents = to_numbers<double>(text, ',', std::ranges::count(text, ',') + 1, form);
  for (const double percent : percents) {
    const bool in_range = percent >= 0 && percent <= 100;
    if (!in_range || std::ranges::count(percents, percent) > 1) expected(form);
  }
  return percents;
}

std::vector<std::string> parse_names(const std::string& text) {
  std::vector<std::string> names = io::split(text, ',');
  for (std::string& name : names) {
    name.erase(0, name.find_first_not_of(' '));
    name.erase(name.find_last_not_of(' ') + 1);
  }
  for (const std::string& name : names) {
    if (name.empty() || std::ranges::count(names, name) > 1)
      expected("different names between commas");
  }
  return names;
}

Weights parse_weights(const std::string& text) {
  constexpr std::string_view kForm = "R,G,B, each from -1000 to 1000";
  const auto weights = to_numbers<double>(text, ',', 3, kForm);
  if (!std::ranges::all_of(weights,
                           [](double weight) { return std::abs(weight) <= Weights::kLargest; }))
    expected(kForm);
  return Weights::custom(weights[0], weights[1], weights[2]);
}

std::string parse_format(const std::string& text) {
  std::string extension = io::lower_case(text.substr(text.starts_with('.') ? 1 : 0));
  const io::Format* const format = io::format_of_extension(extension);
  if (format != nullptr && format->write != nullptr) return extension;
  std::string writable;
  for (const io::Format* known : io::all_formats()) {
    if (known->write != nullptr)
      writable += fmt::format("{}{}", writable.empty() ? "" : ", ", known->extension());
  }
  expected("one of " + writable);
}

std::string parse_path(const std::string& text) {
  if (text.empty()) expected("a file name");
  return text;
}

}  // namespace grayhound::app
