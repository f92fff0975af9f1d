#include "io/foreign.hpp"

#include <array>
#include <string>

namespace grayhound::io {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::size_t offset;
  std::string_view bytes;
  std::string_view kind;
};

constexpr std::array kSignatures{
    Signature{0, "\x1f\x8b\x08", "gzip data"},
    Signature{0, "\x28\xb5\x2f\xfd", "zstd data"},
    Signature{0, "\xfd\x37zXZ\0"sv, "xz data"},
    Signature{4, "1AY&SY", "bzip2 data"},
    Signature{0, "PK\3\4", "a zip archive or .npz file"},
    Signature{0, "PK\5\6", "a zip archive or .npz file"},
    Signature{257, "ustar", "a tar archive"},
    Signature{0, "\x89HDF\r\n\x1a\n", "an HDF5 or NetCDF-4 file"},
    Signature{512, "\x89HDF\r\n\x1a\n", "an HDF5 or NetCDF-4 file"},
    Signature{0, "CDF\1", "a NetCDF file"},
    Signature{0, "CDF\2", "a NetCDF file"},
    Signature{0, "CDF\5", "a NetCDF file"},
    Signature{0, "SIMPLE  =", "a FITS file"},
    Signature{0, "PAR1", "a Parquet file"},
    Signature{0, "%PDF-", "a PDF document"},
    Signature{4, "ftypavif", "an AVIF image"},
    Signature{4, "ftyphei", "a HEIC image"},
    Signature{4, "ftypmif1", "a HEIC image"},
    Signature{4, "ftyp", "an MP4 or QuickTime file"},
};

/// Floats can be printable by chance, so this also asks for what real text has: separators.
bool is_text(std::string_view head) {
  if (head.starts_with("\xef\xbb\xbf")) head.remove_prefix(3);
  std::string narrowed;
  if (head.starts_with("\xff\xfe") && head.size() >= 8) {
    // UTF-16, as PowerShell and Excel write it.
    for (std::size_t i = 2; i + 1 < head.size(); i += 2)
      narrowed += head[i + 1] == 0 ? head[i] : '\1';
    head = narrowed;
  }
  std::size_t beyond_ascii = 0;
  for (const char letter : head) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < ' ' && letter != '\t' && letter != '\n' && letter != '\r') return false;
    if (byte >= 0x7f) ++beyond_ascii;
  }
  if (head.empty() || beyond_ascii * 8 > head.size()) return false;
  return head.ends_with('\n') ||
         head.find_first_not_of("0123456789+-.eE,; \t\r\n") == std::string_view::npos ||
         (head.size() > 8 && head.find_first_of(" ,\t\n") != std::string_view::npos &&
          head.substr(4) != head.substr(0, head.size() - 4));
}

}  // namespace

std::string_view foreign_kind(Bytes head) {
  for (const Signature& signature : kSignatures) {
    if (has_at(head, signature.offset, signature.bytes)) return signature.kind;
  }
  return is_text(as_text(head)) ? kTextKind : "";
}

}  // namespace grayhound::io
