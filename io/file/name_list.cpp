#include "io/file/name_list.hpp"

#include <algorithm>

#include "io/text.hpp"

namespace grayhound::io {
namespace {

std::string text_of_list(Bytes list) {
  if (!has_at(list, 0, "\xff\xfe") && !has_at(list, 0, "\xfe\xff"))
    return std::string(as_text(list));
  const auto text = to_utf8(as_text(list), "UTF-16");
  if (!text) throw FileError("the list begins as UTF-16, but is not");
  return *text;
}

}  // namespace

std::vector<ListedName> names_in_list(Bytes list, bool nul_separated) {
  const std::string text = nul_separated ? std::string(as_text(list)) : text_of_list(list);
  if (!nul_separated && text.find('\0') != std::string::npos) {
    throw FileError(
        "the list holds NUL bytes; add -0 if they separate the names, or save it as UTF-8");
  }
  const std::string separators = nul_separated ? std::string(1, '\0') : "\r\n";
  std::vector<ListedName> names;
  for (std::size_t start = 0, line = 1; start < text.size(); ++line) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    std::string name = text.substr(start, end - start);
    start = end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1);
    if (!nul_separated) {
      // Lists that cat has joined have a byte order mark at the start of each.
      if (name.starts_with("\xef\xbb\xbf")) name.erase(0, 3);
      if (name.find_first_not_of(" \t") == std::string::npos) continue;
    }
    if (!name.empty()) names.push_back({std::move(name), line});
  }
  return names;
}

std::string_view flaw_of_line(const std::string& line) {
  const std::size_t first = line.find_first_not_of(" \t");
  if (first == std::string::npos) return "";
  if ((line[first] == '"' || line[first] == '\'') && line.rfind(line[first]) != first)
    return "looks quoted; write each name without quotes";
  if (first > 0 || line.ends_with(' '))
    return "has spaces around the name, which count as part of it";
  if (line.find('\\') != std::string::npos) return "has backslashes; separate folders with /";
  if (!to_utf8(line, "UTF-8")) return "is not UTF-8; save the list in that encoding";
  if (line.find_first_of(",;\t") != std::string::npos)
    return "may have several columns; a list has one name on each line";
  return "";
}

}  // namespace grayhound::io
