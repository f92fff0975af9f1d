#include "io/text.hpp"

#include <fmt/core.h>
#include <iconv.h>

#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "core/handle.hpp"

namespace grayhound::io {
namespace {

constexpr char32_t kInvalid = 0xffffffff;

/// Takes the first character off `text`, or its first byte if that begins none.
char32_t take_character(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const std::size_t size = lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  bool valid = size <= text.size() && (lead < 0x80 || (lead >= 0xc2 && lead <= 0xf4));
  char32_t code = size == 1 ? lead : lead & (0x7fU >> size);
  for (std::size_t i = 1; valid && i < size; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    valid = next >> 6U == 2;
    code = code << 6U | (next & 0x3fU);
  }
  constexpr std::array<char32_t, 5> kLeast{0, 0, 0x80, 0x800, 0x10000};
  valid = valid && code >= kLeast[size] && code < 0x110000 && (code < 0xd800 || code > 0xdfff);
  text.remove_prefix(valid ? size : 1);
  return valid ? code : kInvalid;
}

bool is_control(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0xfffe || code == 0xffff;
}

/// The form on a terminal of a character that would hide or reorder its neighbours, or nothing.
std::string unmasked(char32_t code) {
  if (code == '\r') return "\\r";
  const bool is_bidirectional = code == 0x61c || code == 0x200e || code == 0x200f ||
                                (code >= 0x202a && code <= 0x202e) ||
                                (code >= 0x2066 && code <= 0x2069);
  return is_bidirectional ? fmt::format("\\u{:04x}", static_cast<std::uint32_t>(code)) : "";
}

/// `replace` gives the text for a character, or nothing to leave it to the default.
std::string escape(std::string_view text, std::string_view backslash, const auto& replace) {
  std::string result;
  while (!text.empty()) {
    const std::string_view before = text;
    const char32_t code = take_character(text);
    const std::string_view bytes = before.substr(0, before.size() - text.size());
    if (const std::string replacement = replace(code); !replacement.empty()) {
      result += replacement;
    } else if (code == kInvalid || is_control(code)) {
      for (const char byte : bytes) {
        result += fmt::format("{}x{:02x}", backslash, static_cast<unsigned char>(byte));
      }
    } else {
      result += bytes;
    }
  }
  return result;
}

template <class Float>
std::string shortest_of(Float value) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  if (value == 0) return "0";
  std::array<char, 32> buffer{};
  std::string text(buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(),
                                                std::abs(value), std::chars_format::scientific)
                                      .ptr);
  const std::size_t mark = text.find('e');
  const int exponent = std::stoi(text.substr(mark + 1));
  if (exponent >= -4 && exponent < 16) {
    text.erase(mark);
    std::erase(text, '.');
    if (exponent < 0) {
      text = "0." + std::string(-exponent - 1, '0') + text;
    } else if (const auto whole = static_cast<std::size_t>(exponent) + 1; text.size() > whole) {
      text.insert(whole, 1, '.');
    } else {
      text.resize(whole, '0');
    }
  }
  return value < 0 ? '-' + text : text;
}

}  // namespace

std::string printable(std::string_view text) {
  return escape(text, "\\", [](char32_t code) { return code == '\n' ? "\\n" : unmasked(code); });
}

std::string for_terminal(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::string_view before = text;
    const std::string escaped = unmasked(take_character(text));
    result += escaped.empty() ? before.substr(0, before.size() - text.size()) : escaped;
  }
  return result;
}

std::string csv_name(std::string_view name) {
  std::string field = escape(name, "\\", [](char32_t code) -> std::string {
    if (code == '\n' || code == '\r' || code == '\t') return {static_cast<char>(code)};
    return code == '"' ? "\"\"" : "";
  });
  if (name != "-" && field.find_first_of("=+-@\t\r") == 0) field.insert(0, "./");
  return field.find_first_of(",\"\r\n") == std::string::npos ? field : '"' + field + '"';
}

std::string json_string(std::string_view text) {
  return '"' +
         escape(text, "\\\\",
                [](char32_t code) -> std::string {
                  if (code == '"' || code == '\\') return {'\\', static_cast<char>(code)};
                  return is_control(code)
                             ? fmt::format("\\u{:04x}", static_cast<std::uint32_t>(code))
                             : "";
                }) +
         '"';
}

std::string xml_text(std::string_view text) {
  return escape(text, "\\", [](char32_t code) {
    const bool markup = code == '<' || code == '>' || code == '&' || code == '"';
    return markup ? fmt::format("&#{};", static_cast<std::uint32_t>(code)) : "";
  });
}

std::string shortest(double value) { return shortest_of(value); }

std::string shortest(float value) { return shortest_of(value); }

std::string with_commas(std::uint64_t value) {
  std::string text = std::to_string(value);
  for (std::size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, 1, ',');
  return text;
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text)
    letter == separator ? void(parts.emplace_back()) : parts.back().push_back(letter);
  return parts;
}

std::string lower_case(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return text;
}

std::u32string characters_of(std::string_view text) {
  std::u32string characters;
  while (!text.empty()) characters += take_character(text);
  return characters;
}

std::optional<std::string> to_utf8(std::string_view text, const char* encoding) {
  iconv_t opened = ::iconv_open("UTF-8", encoding);
  if (std::bit_cast<std::intptr_t>(opened) == -1) return std::nullopt;
  const Handle<iconv_t, ::iconv_close> converter(opened);
  std::string result(3 * text.size(), '\0');
  char* from = const_cast<char*>(text.data());
  char* to = result.data();
  std::size_t unread = text.size();
  std::size_t room = result.size();
  if (::iconv(converter.get(), &from, &unread, &to, &room) != 0) return std::nullopt;
  result.resize(result.size() - room);
  return result;
}

}  // namespace grayhound::io
