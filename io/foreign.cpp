#include "io/foreign.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <numeric>
#include <string>

namespace grayhound::io {
namespace {

using namespace std::string_view_literals;
using Content = Foreign::Content;

constexpr std::string_view kDecompress = "decompress it first, or into a pipe";
constexpr std::string_view kUnpack = "unpack it first";
constexpr std::string_view kExportArray = "export its data as .npy first";
constexpr std::string_view kConvertImage = "convert it to PNG or TIFF first";
constexpr std::string_view kRenderPages = "render its pages as PNG or TIFF first";
constexpr std::string_view kDevelop = "develop it first";
constexpr std::string_view kDecode = "decode it first, for instance with ffmpeg";

constexpr std::string_view kOpenAlone = "give it as a file of its own, with its usual extension";

constexpr Foreign kArrow{"an Arrow file", kExportArray, Content::numbers};
constexpr Foreign kNiftiPair{"the header of a NIfTI pair", "name its .img file instead",
                             Content::numbers};
constexpr Foreign kOnnx{"an ONNX model", "export its weights as .npz or safetensors first",
                        Content::numbers};

struct Signature {
  std::size_t offset;
  std::string_view bytes;
  Foreign foreign;
};

/// The first match wins.
constexpr std::array kSignatures{
    Signature{0, "\x1f\x8b\x08", {"gzip data", kOpenAlone, Content::compressed}},
    Signature{0, "\x28\xb5\x2f\xfd", {"zstd data", kOpenAlone, Content::compressed}},
    Signature{0, "\xfd\x37zXZ\0"sv, {"xz data", kOpenAlone, Content::compressed}},
    Signature{4, "1AY&SY", {"bzip2 data", kOpenAlone, Content::compressed}},
    Signature{0, "\x04\x22\x4d\x18", {"LZ4 data", kDecompress, Content::compressed}},
    Signature{0, "PK\3\4", {"a zip archive or .npz file", kOpenAlone, Content::members}},
    Signature{0, "PK\5\6", {"a zip archive or .npz file", kOpenAlone, Content::members}},
    Signature{0, "7z\xbc\xaf\x27\x1c", {"a 7z archive", kUnpack, Content::members}},
    Signature{0, "Rar!\x1a\x07", {"a RAR archive", kUnpack, Content::members}},
    Signature{0, "\x89HDF\r\n\x1a\n", {"an HDF5 or NetCDF-4 file", kOpenAlone, Content::members}},
    Signature{512, "\x89HDF\r\n\x1a\n", {"an HDF5 or NetCDF-4 file", kOpenAlone, Content::members}},
    Signature{0, "CDF\1", {"a NetCDF file", kOpenAlone, Content::members}},
    Signature{0, "CDF\2", {"a NetCDF file", kOpenAlone, Content::members}},
    Signature{0, "CDF\5", {"a NetCDF file", kOpenAlone, Content::members}},
    Signature{0, "SIMPLE  =", {"a FITS file", kOpenAlone, Content::members}},
    Signature{0, "PAR1", {"a Parquet file", kExportArray, Content::numbers}},
    Signature{0, "ARROW1", kArrow},
    Signature{0, "FEA1", kArrow},
    Signature{
        0,
        "GGUF",
        {"a GGUF model", "export its weights as .npz or safetensors first", Content::numbers}},
    Signature{4, "TFL3", {"a TensorFlow Lite model", kExportArray, Content::numbers}},
    // Before version 1.6, torch.save() began with a pickle of this number.
    Signature{2, "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19", kPyTorchCheckpoint},
    Signature{0, "version https://git-lfs.github.com/spec/", kLfsPointer},
    Signature{0, "MATLAB ", {"a MATLAB file", kExportArray, Content::numbers}},
    Signature{0, "GRIB", {"a GRIB file", kExportArray, Content::numbers}},
    Signature{0, "NRRD000", {"an NRRD file", kExportArray, Content::numbers}},
    Signature{344, "ni1\0"sv, kNiftiPair},
    Signature{4, "ni2\0\r\n"sv, kNiftiPair},
    Signature{208, "MAP D", {"an MRC file", kExportArray, Content::numbers}},
    Signature{0, "SQLite format 3", {"an SQLite database", kExportArray}},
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
    std::pair{"onnx"sv, Signature{0, "\x08", kOnnx}},
    std::pair{"arrow"sv, Signature{0, "\xff\xff\xff\xff", kArrow}},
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

bool is_printable(Bytes bytes) {
  return std::ranges::all_of(bytes, [](std::uint8_t byte) { return byte >= ' '; });
}

/// torch.save() writes a zip archive, and aligns its members with an extra field called "FB".
bool is_pytorch_zip(Bytes head) {
  constexpr std::size_t kNameLength = 26, kName = 30;
  if (head.size() < kName || !has_at(head, 0, "PK\3\4")) return false;
  const std::size_t length = number_at(head, kNameLength, 2, Endian::little);
  return as_text(head).substr(kName, length).ends_with("/data.pkl") ||
         (number_at(head, kNameLength + 2, 2, Endian::little) > 0 &&
          has_at(head, kName + length, "FB"));
}

/// The length of the header is followed by its JSON.
bool is_safetensors(Bytes head) {
  constexpr std::size_t kLengthBytes = 8, kTextBytes = 16;
  return head.size() >= kLengthBytes + kTextBytes && has_at(head, 4, "\0\0\0\0{\""sv) &&
         is_printable(head.subspan(kLengthBytes, kTextBytes));
}

/// A protocol buffer whose first fields are a small version number and the producer's name.
bool is_onnx(Bytes head) {
  constexpr std::size_t kName = 4, kShortestName = 5, kLongestName = 40, kMostVersions = 32;
  if (head.size() < kName + kLongestName || head[0] != 0x08 || head[1] > kMostVersions ||
      head[2] != 0x12)
    return false;
  return head[3] >= kShortestName && head[3] <= kLongestName &&
         std::ranges::all_of(head.subspan(kName, kShortestName - 1),
                             [](std::uint8_t byte) { return std::isalnum(byte) != 0; });
}

/// Arrow's streaming format, in which Hugging Face keeps data sets: a continuation marker, a
/// length, and the start of a FlatBuffers message.
bool is_arrow_stream(Bytes head) {
  return has_at(head, 0, "\xff\xff\xff\xff") && has_at(head, 8, "\x10\0\0\0\0\0\x0a\0"sv);
}

/// A pickle names the modules whose objects it holds.
bool is_pickle_of_arrays(Bytes head) {
  constexpr std::uint8_t kFirstBinaryProtocol = 2, kLastProtocol = 5;
  if (head.size() < 2 || head[0] != 0x80 || head[1] < kFirstBinaryProtocol ||
      head[1] > kLastProtocol)
    return false;
  return std::ranges::any_of(std::array{"numpy"sv, "torch."sv}, [&](std::string_view module) {
    return as_text(head).find(module) != std::string_view::npos;
  });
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
  if (is_pytorch_zip(head)) return kPyTorchCheckpoint;
  for (const Signature& signature : kSignatures) {
    if (has_at(head, signature.offset, signature.bytes)) return signature.foreign;
  }
  if (is_safetensors(head)) return Foreign{"a safetensors file", kOpenAlone, Content::members};
  if (is_onnx(head)) return kOnnx;
  if (is_arrow_stream(head)) return kArrow;
  if (is_pickle_of_arrays(head))
    return Foreign{"a Python pickle of arrays", kExportArray, Content::numbers};
  for (const auto& [needed, signature] : kWeakSignatures) {
    if (extension == needed && has_at(head, 0, signature.bytes)) return signature.foreign;
  }
  if (is_tar(head)) return Foreign{"a tar archive", kOpenAlone, Content::members};
  if (is_text(as_text(head)))
    return Foreign{"text", "save its numbers as .npy first", Content::text};
  return std::nullopt;
}

}  // namespace grayhound::io
