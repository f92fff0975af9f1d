#include "io/file/name_list.hpp"

#include <algorithm>

#include "io/file/status.hpp"
#include "io/text.hpp"

namespace grayhound::io {
namespace {

std::string without_byte_order_mark(Bytes list) {
  if (!has_at(list, 0, "\xff\xfe") && !has_at(list, 0, "\xfe\xff")) {
    return std::string(as_text(list.subspan(has_at(list, 0, "\xef\xbb\xbf") ? 3 : 0)));
  }
  const auto text = to_utf8(as_text(list), "UTF-16");
  if (!text) throw FileError("the list begins as UTF-16, but is not");
  return *text;
}

std::string without_cell_syntax(std::string line) {
  line.erase(line.find_last_not_of(" \t,;\x1a") + 1);
  line.erase(0, line.find_first_not_of(" \t"));
  if (line.size() < 2 || line.front() != '"' || line.back() != '"') return line;
  std::string name;
  for (std::size_t i = 1; i + 1 < line.size(); ++i) {
    name += line[i];
    if (line[i] == '"' && line[i + 1] == '"') ++i;
  }
  return name;
}

/// The line itself, if there is such a file. Otherwise Windows or a spreadsheet may have written
/// it, with quotes, padding, empty cells, backslashes or code page 1252. Empty if it holds no name.
std::string name_in_line(const std::string& line) {
  const auto exists = [](const std::string& path) {
    return status_of(path).kind != FileStatus::Kind::missing;
  };
  if (exists(line)) return line;
  std::string name = without_cell_syntax(line);
  if (name.empty() || exists(name)) return name;
  std::ranges::replace(name, '\\', '/');
  if (!exists(name)) name = to_utf8(name, "CP1252").value_or(line);
  return exists(name) ? name : line;
}

}  // namespace

std::vector<std::string> names_in_list(Bytes list, bool nul_separated) {
  const std::string text =
      nul_separated ? std::string(as_text(list)) : without_byte_order_mark(list);
  if (!nul_separated && text.find('\0') != std::string::npos) {
    throw FileError("the list holds NUL bytes; add -0 if they separate the names");
  }
  const std::string separators = nul_separated ? std::string(1, '\0') : "\r\n";
  std::vector<std::string> names;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    std::string name = text.substr(start, end - start);
    if (!nul_separated) name = name_in_line(name);
    if (!name.empty()) names.push_back(std::move(name));
    start = end + 1;
  }
  return names;
}

}  // namespace grayhound::io
