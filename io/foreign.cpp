#include "io/foreign.hpp"

#include <array>
#include <cstdlib>
#include <numeric>
#include <string>

namespace grayhound::io {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kDecompress = "decompress it first, or into a pipe";
constexpr std::string_view kUnpack = "unpack it first";
constexpr std::string_view kExportArray = "export its data as .npy first";
constexpr std::string_view kConvertImage = "convert it to PNG or TIFF first";
constexpr std::string_view kRenderPages = "render its pages as PNG or TIFF first";
constexpr std::string_view kDevelop = "develop it first";
constexpr std::string_view kDecode = "decode it first, for instance with ffmpeg";

constexpr std::string_view kOpenAlone = "give it as a file of its own, with its usual extension";

struct Signature {
  std::size_t offset;
  std::string_view bytes;
  Foreign foreign;
};

/// The first match wins.
constexpr std::array kSignatures{
    Signature{0, "\x1f\x8b\x08", {"gzip data", kOpenAlone}},
    Signature{0, "\x28\xb5\x2f\xfd", {"zstd data", kOpenAlone}},
    Signature{0, "\xfd\x37zXZ\0"sv, {"xz data", kOpenAlone}},
    Signature{4, "1AY&SY", {"bzip2 data", kOpenAlone}},
    Signature{0, "\x04\x22\x4d\x18", {"LZ4 data", kDecompress}},
    Signature{0, "PK\3\4", {"a zip archive or .npz file", kOpenAlone}},
    Signature{0, "PK\5\6", {"a zip archive or .npz file", kOpenAlone}},
    Signature{0, "7z\xbc\xaf\x27\x1c", {"a 7z archive", kUnpack}},
    Signature{0, "Rar!\x1a\x07", {"a RAR archive", kUnpack}},
    Signature{0, "\x89HDF\r\n\x1a\n", {"an HDF5 or NetCDF-4 file", kOpenAlone}},
    Signature{512, "\x89HDF\r\n\x1a\n", {"an HDF5 or NetCDF-4 file", kOpenAlone}},
    Signature{0, "CDF\1", {"a NetCDF file", kOpenAlone}},
    Signature{0, "CDF\2", {"a NetCDF file", kOpenAlone}},
    Signature{0, "CDF\5", {"a NetCDF file", kOpenAlone}},
    Signature{0, "SIMPLE  =", {"a FITS file", kOpenAlone}},
    Signature{0, "PAR1", {"a Parquet file", kExportArray}},
    Signature{0, "ARROW1", {"an Arrow file", kExportArray}},
    Signature{0, "MATLAB ", {"a MATLAB file", kExportArray}},
    Signature{0, "GRIB", {"a GRIB file", kExportArray}},
    Signature{0, "NRRD000", {"an NRRD file", kExportArray}},
    Signature{344, "n+1\0"sv, {"a NIfTI file", kExportArray}},
    Signature{208, "MAP D", {"an MRC file", kExportArray}},
    Signature{0, "SQLite format 3", {"an SQLite database", kExportArray}},
    Signature{4, "\0\0\0\0{\""sv, {"a safetensors file", kOpenAlone}},
    Signature{0, "%PDF-", {"a PDF document", kRenderPages}},
    Signature{0, "%!PS", {"a PostScript document", kRenderPages}},
    Signature{0, "AT&TFORM", {"a DjVu document", kRenderPages}},
    Signature{0, "\xd0\xcf\x11\xe0", {"an Office document", kRenderPages}},
    Signature{0, "<svg", {"an SVG drawing", kConvertImage}},
    Signature{0, "II\xbc\1", {"a JPEG XR image", kConvertImage}},
    Signature{0, "8BPS\0\2"sv, {"a large Photoshop document", kConvertImage}},
    Signature{0, "gimp xcf", {"a GIMP image", kConvertImage}},
    Signature{0, "qoif", {"a QOI image", kConvertImage}},
    Signature{0, "DDS |", {"a DDS texture", kConvertImage}},
    Signature{0, "SDPX", {"a DPX image", kConvertImage}},
    Signature{0, "XPDS", {"a DPX image", kConvertImage}},
    Signature{0, "\xda\xce\xbe\x0a", {"a Nikon ND2 image", kConvertImage}},
    Signature{0, "ZISRAWFILE", {"a Zeiss CZI image", kConvertImage}},
    Signature{4, "ftypcrx ", {"a camera's raw file", kDevelop}},
    Signature{0, "FUJIFILMCCD-RAW", {"a camera's raw file", kDevelop}},
    Signature{0, "IIRO", {"a camera's raw file", kDevelop}},
    Signature{0, "IIU\0\x18"sv, {"a camera's raw file", kDevelop}},
    Signature{4, "ftyp", {"an MP4 or QuickTime file", kDecode}},
    Signature{0, "\x1a\x45\xdf\xa3", {"a Matroska or WebM file", kDecode}},
    Signature{8, "AVI LIST", {"an AVI file", kDecode}},
    Signature{8, "WAVE", {"a WAV file", kDecode}},
    Signature{0, "OggS", {"an Ogg file", kDecode}},
    Signature{0, "fLaC", {"a FLAC file", kDecode}},
    Signature{0, "\x7f\x45LF", {"a program", "give an image or an array"}},
};

/// Signatures that raw data has too often by chance, so that the extension must agree.
constexpr std::array kWeakSignatures{
    std::pair{"ico"sv, Signature{0, "\0\0\1\0"sv, {"an icon", kConvertImage}}},
    std::pair{"pcx"sv, Signature{0, "\x0a", {"a PCX image", kConvertImage}}},
    std::pair{"sgi"sv, Signature{0, "\x01\xda", {"an SGI image", kConvertImage}}},
    std::pair{"lif"sv, Signature{0, "p\0\0\0"sv, {"a Leica LIF image", kConvertImage}}},
    std::pair{"pkl"sv, Signature{0, "\x80", {"a Python pickle", kExportArray}}},
    std::pair{"svg"sv, Signature{0, "<", {"an SVG drawing", kConvertImage}}},
    std::pair{"mp3"sv, Signature{0, "", {"an MP3 file", kDecode}}},
};

/// The oldest tar format has no signature. Its header holds the sum of its own bytes in octal, for
/// which the field itself counts as spaces.
bool is_old_tar(Bytes head) {
  constexpr std::size_t kHeaderBytes = 512, kChecksum = 148, kChecksumBytes = 8;
  if (head.size() < kHeaderBytes) return false;
  const auto sum_of = [](Bytes part) { return std::accumulate(part.begin(), part.end(), 0UL); };
  const Bytes field = head.subspan(kChecksum, kChecksumBytes);
  const std::size_t sum = sum_of(head.first(kHeaderBytes)) - sum_of(field) + kChecksumBytes * ' ';
  return std::strtoul(std::string(as_text(field)).c_str(), nullptr, 8) == sum;
}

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

bool is_tar(Bytes head) { return has_at(head, 257, "ustar") || is_old_tar(head); }

std::optional<Foreign> recognise_foreign(Bytes head, std::string_view extension) {
  for (const Signature& signature : kSignatures) {
    if (has_at(head, signature.offset, signature.bytes)) return signature.foreign;
  }
  for (const auto& [needed, signature] : kWeakSignatures) {
    if (extension == needed && has_at(head, 0, signature.bytes)) return signature.foreign;
  }
  if (is_tar(head)) return Foreign{"a tar archive", kOpenAlone};
  if (is_text(as_text(head))) return Foreign{"text", "save its numbers as .npy first"};
  return std::nullopt;
}

}  // namespace grayhound::io
