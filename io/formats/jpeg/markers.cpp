#include "io/formats/jpeg/markers.hpp"

#include "io/trailer.hpp"

namespace grayhound::io::jpeg {

std::uint64_t find_marker(FileWindow& window, std::uint64_t at) {
  const std::uint64_t size = window.file().size();
  while (at + 1 < size) {
    const Bytes part = window.from(at);
    const std::size_t found = as_text(part).find('\xff');
    at += std::min(found, part.size());
    if (found == std::string_view::npos) continue;
    if (at + 1 < size && window[at + 1] != 0 && window[at + 1] != 0xff) return at;
    ++at;
  }
  return size;
}

bool has_length(int marker) { return marker != 1 && marker / 8 != kRst0 / 8; }

unsigned length_at(FileWindow& window, std::uint64_t at) {
  const unsigned high = window[at + 2];
  return high << 8U | window[at + 3];
}

Header read_header(const FileView& file) {
  Header header;
  FileWindow window(file);
  for (std::uint64_t end = 2;;) {
    const std::uint64_t at = find_marker(window, end);
    const int marker = window[at + 1];
    if (!data_between(file, end, at).empty()) header.has_stray_bytes = true;
    end = at + 2;
    if (!has_length(marker)) continue;
    const Bytes whole = file.keep(at, 2 + std::max(length_at(window, at), 2U));
    header.segments.push_back({marker, whole.subspan(4), whole, at});
    if (marker == kSos) return header;
    end = at + whole.size();
  }
}

std::size_t count_scans(const FileView& file) {
  FileWindow window(file);
  std::size_t scans = 0;
  for (std::uint64_t at = 2;
       (at = find_marker(window, at)) + 4 <= file.size() && window[at + 1] != kEoi;) {
    const int marker = window[at + 1];
    scans += marker == kSos ? 1 : 0;
    at += 2 + (has_length(marker) ? length_at(window, at) : 0);
  }
  return scans;
}

int first_marker(const FileView& file, std::uint64_t offset) {
  FileWindow window(file);
  const std::uint64_t at = find_marker(window, offset);
  return at < file.size() ? window[at + 1] : 0;
}

}  // namespace grayhound::io::jpeg
