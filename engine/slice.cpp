#include "engine/slice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "core/error.hpp"
#include "io/text.hpp"

namespace grayhound::engine {
namespace {

[[noreturn]] void refuse_slice() {
  throw UsageError("expected indices such as 0,:,100:200, or named ones such as time=0:12,level=2");
}

std::string trimmed(const std::string& text) {
  const std::size_t first = text.find_first_not_of(' ');
  if (first == std::string::npos) return "";
  return text.substr(first, text.find_last_not_of(' ') + 1 - first);
}

std::optional<std::int64_t> integer_of(std::string_view text) {
  std::int64_t value = 0;
  const char* const last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, value);
  // The least integer has no negative.
  if (error != std::errc{} || end != last || value == std::numeric_limits<std::int64_t>::min())
    return std::nullopt;
  return value;
}

std::string list_of_axes(std::span<const Axis> axes) {
  std::vector<std::string> names;
  for (const Axis& axis : axes)
    names.push_back(axis.name.empty() ? std::to_string(names.size()) : axis.name);
  return axes.empty() ? "it has none" : "its axes are " + io::joined(names, ", ");
}

}  // namespace

std::size_t find_axis(std::span<const Axis> axes, const std::string& name_or_number) {
  const auto uses = std::ranges::count(axes, name_or_number, &Axis::name);
  if (uses > 1)
    throw FileError(fmt::format("several axes are called {}; give numbers", name_or_number));
  if (uses == 1) return std::ranges::find(axes, name_or_number, &Axis::name) - axes.begin();
  // The columns of an output call an axis without a name axis0, axis1 and so on.
  std::string_view digits = name_or_number;
  if (digits.starts_with("axis")) digits.remove_prefix(4);
  const auto rank = static_cast<std::int64_t>(axes.size());
  const std::int64_t number = integer_of(digits).value_or(rank);
  if (number < -rank || number >= rank)
    throw FileError(fmt::format("there is no axis {}: {}", name_or_number, list_of_axes(axes)));
  return number < 0 ? number + rank : number;
}

Slice::Term Slice::parse_term(const std::string& text) {
  if (text == "...") return {.is_ellipsis = true};
  Term term;
  const std::size_t equals = text.rfind('=');
  if (equals != std::string::npos) {
    term.axis = trimmed(text.substr(0, equals));
    if (term.axis.empty()) refuse_slice();
  }
  std::vector<std::optional<std::int64_t>> numbers;
  for (const std::string& field : io::split(text.substr(equals + 1), ':')) {
    if (!numbers.emplace_back(integer_of(trimmed(field))) && !trimmed(field).empty())
      refuse_slice();
  }
  term.is_index = numbers.size() == 1;
  if (numbers.size() > 3 || (term.is_index && !numbers[0])) refuse_slice();
  numbers.resize(3);
  term.start = numbers[0];
  term.stop = numbers[1];
  term.step = numbers[2].value_or(1);
  if (term.step == 0) throw UsageError("a step cannot be 0");
  return term;
}

Slice::Slice(std::string_view text) {
  for (const std::string& term : io::split(text, ',')) terms_.push_back(parse_term(trimmed(term)));
  const auto unnamed = std::ranges::count(terms_, std::string(), &Term::axis);
  if (unnamed != 0 && unnamed != std::ssize(terms_))
    throw UsageError("name every axis, or none of them");
  if (std::ranges::count(terms_, true, &Term::is_ellipsis) > 1)
    throw UsageError("there can be only one ...");
}

std::pair<Slice, Slice> Slice::split(const std::vector<std::string>& names) const {
  Slice named, others;
  for (const Term& term : terms_)
    (std::ranges::count(names, term.axis) > 0 ? named : others).terms_.push_back(term);
  return {named, others};
}

Indices Slice::range_of(const Term& term, const Axis& axis, std::size_t number) {
  const std::string name = axis.name.empty() ? std::to_string(number) : axis.name;
  const auto size = static_cast<std::int64_t>(axis.size);
  if (axis.size == kEndless &&
      std::min({term.start.value_or(0), term.stop.value_or(0), term.step}) < 0)
    throw FileError(fmt::format("a pipe does not tell where axis {} ends; count from 0", name));
  if (term.is_index) {
    const std::int64_t index = term.start.value_or(0);
    if (index < -size || index >= size) {
      throw FileError(
          fmt::format("index {} is outside axis {}, whose size is {}", index, name, size));
    }
    return {static_cast<std::uint64_t>(index < 0 ? index + size : index), 1, 1, true};
  }
  const bool forwards = term.step > 0;
  const std::int64_t low = forwards ? 0 : -1, high = size + low;
  const auto limited = [&](std::int64_t index) {
    return std::clamp(index < 0 ? index + size : index, low, high);
  };
  const std::int64_t start = term.start ? limited(*term.start) : forwards ? low : high;
  const std::int64_t stop = term.stop ? limited(*term.stop) : forwards ? high : low;
  const std::int64_t length = forwards ? stop - start : start - stop;
  if (length <= 0) return {};
  const auto count = static_cast<std::uint64_t>((length - 1) / std::abs(term.step) + 1);
  return {static_cast<std::uint64_t>(start), count, count > 1 ? term.step : 1};
}

std::vector<Indices> Slice::ranges(std::span<const Axis> axes) const {
  std::vector<Indices> ranges;
  for (const Axis& axis : axes) ranges.push_back({.count = axis.size});
  const std::size_t given = std::ranges::count(terms_, false, &Term::is_ellipsis);
  if (!empty() && terms_[0].axis.empty() && given > axes.size())
    throw FileError(fmt::format("the slice has {} indices, but {}", given, list_of_axes(axes)));
  std::vector<bool> is_taken(axes.size());
  std::size_t next = 0;
  for (const Term& term : terms_) {
    if (term.is_ellipsis) {
      next += axes.size() - given;
      continue;
    }
    const std::size_t number = term.axis.empty() ? next++ : find_axis(axes, term.axis);
    if (is_taken[number]) throw FileError(fmt::format("the slice names axis {} twice", term.axis));
    is_taken[number] = true;
    ranges[number] = range_of(term, axes[number], number);
  }
  return ranges;
}

}  // namespace grayhound::engine
