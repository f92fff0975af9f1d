#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Names and numbers as text. Results are valid UTF-8: a byte that is not is written as \xNN.
namespace grayhound::io {

/// One line that cannot steer a terminal.
std::string printable(std::string_view text);

/// Escapes what a finished CSV or JSON text keeps for programs, and what would mislead a reader:
/// carriage returns and bidirectional controls.
std::string for_terminal(std::string_view text);
/// A file name as an RFC 4180 field that a spreadsheet will not take for a formula.
std::string csv_name(std::string_view name);
/// With its quotes.
std::string json_string(std::string_view text);
std::string xml_text(std::string_view text);

/// The fewest digits that read back the same: plain from 1e-4 to below 1e16, else with an exponent.
std::string shortest(double value);
std::string shortest(float value);
/// 1234567 as "1,234,567".
std::string with_commas(std::uint64_t value);
/// "1 file", "2 files".
std::string counted(std::uint64_t count, std::string_view noun);

/// Strings or integers, with `separator` between them.
std::string joined(const auto& items, std::string_view separator) {
  std::string text;
  for (std::string_view before; const auto& item : items) {
    text += std::exchange(before, separator);
    if constexpr (requires { std::to_string(item); }) {
      text += std::to_string(item);
    } else {
      text += item;
    }
  }
  return text;
}

/// Never empty.
std::vector<std::string> split(std::string_view text, char separator);

std::string lower_case(std::string text);
/// `text` is valid UTF-8.
std::u32string characters_of(std::string_view text);
/// `encoding` is a name that iconv knows. Nothing if the text is not in it.
std::optional<std::string> to_utf8(std::string_view text, const char* encoding);

}  // namespace grayhound::io
