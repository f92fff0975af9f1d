#include "io/formats/jpeg/markers.hpp"

#include "io/trailer.hpp"

namespace grayhound::io::jpeg {
namespace {

/// The offset of the next marker's 0xff, or the size if there is none.
std::size_t find_marker(Bytes data, std::size_t at) {
  for (; (at = as_text(data).find('\xff', at)) < data.size() - 1 && !data.empty(); ++at) {
    if (data[at + 1] != 0 && data[at + 1] != 0xff) return at;
  }
  return data.size();
}

}  // namespace

Header read_header(Bytes file) {
  Header header;
  for (std::size_t end = slice(file, 0, 2).size();;) {
    const std::size_t at = find_marker(file, end);
    const int marker = slice(file, at, 2)[1];
    if (!is_padding(file.subspan(end, at - end))) header.has_stray_bytes = true;
    end = at + 2;
    if (marker == 1 || marker / 8 == kRst0 / 8) continue;
    const Bytes whole = slice(file, at, 2 + std::max(number_at(file, end, 2, Endian::big), 2U));
    header.segments.push_back({marker, whole.subspan(4), whole});
    if (marker == kSos) return header;
    end = at + whole.size();
  }
}

std::size_t count_scans(Bytes file) {
  std::size_t scans = 0;
  for (std::size_t at = 2;
       (at = find_marker(file, at)) + 4 <= file.size() && file[at + 1] != kEoi;) {
    const int marker = file[at + 1];
    scans += marker == kSos ? 1 : 0;
    const bool has_length = marker != 1 && marker / 8 != kRst0 / 8;
    at += 2 + (has_length ? number_at(file, at + 2, 2, Endian::big) : 0);
  }
  return scans;
}

int first_marker(Bytes data) {
  const std::size_t at = find_marker(data, 0);
  return at < data.size() ? data[at + 1] : 0;
}

}  // namespace grayhound::io::jpeg
