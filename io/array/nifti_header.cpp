#include "io/array/nifti_header.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "io/file/path.hpp"
#include "io/file/status.hpp"
#include "io/source.hpp"

namespace grayhound::io {
namespace {

/// Where the fields of one version lie. It begins with its own size, which shows the byte order.
struct NiftiVersion {
  char digit;
  std::size_t header_bytes, magic, datatype, dim, dim_bytes, vox_offset, scl_slope, float_bytes;
};

constexpr NiftiVersion kNifti1{'1', 348, 344, 70, 40, 2, 108, 112, 4};
constexpr NiftiVersion kNifti2{'2', 540, 4, 12, 16, 8, 168, 176, 8};

/// The letters in the middle of the magic.
constexpr char kSingleFile = '+', kPairOfFiles = 'i';

DType nifti_type(std::int64_t code) {
  switch (code) {
    case 2: return DType::u8;
    case 4: return DType::i16;
    case 8: return DType::i32;
    case 16: return DType::f32;
    case 64: return DType::f64;
    case 256: return DType::i8;
    case 512: return DType::u16;
    case 768: return DType::u32;
    case 1024: return DType::i64;
    case 1280: return DType::u64;
    case 32:
    case 1792:
    case 2048: throw FileError("its voxels are complex; save one part or the magnitude first");
    case 128:
    case 2304: throw FileError("its voxels are RGB colours; save them as a .npy image first");
    default: throw FileError(fmt::format("its NIfTI datatype {} is not supported", code));
  }
}

class NiftiFields {
 public:
  static std::optional<NiftiFields> find(Bytes head, char kind) {
    for (const NiftiVersion& version : {kNifti1, kNifti2}) {
      if (!has_at(head, version.magic, std::string{'n', kind, version.digit, '\0'})) continue;
      for (const Endian endian : {Endian::little, Endian::big}) {
        if (number_at(head, 0, 4, endian) == version.header_bytes)
          return NiftiFields(head, version, endian);
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] ArrayHeader array() const {
    ArrayHeader header{.type = nifti_type(integer(version_.datatype, 2)),
                       .endian = endian_,
                       .fortran_order = true,
                       .shape = shape(),
                       .lacks_colours = true};
    for (const char letter : std::string_view("xyztuvw").substr(0, header.shape.size()))
      header.axis_names.emplace_back(1, letter);
    // A slope of 0 means no scaling, and nibabel writes NaN for that.
    if (const double slope = real(version_.scl_slope); slope != 0 && std::isfinite(slope)) {
      header.packing.scale = slope;
      header.packing.offset = real(version_.scl_slope + version_.float_bytes);
      require(std::isfinite(header.packing.offset), "scl_inter");
    }
    return header;
  }

  /// In a .nii file, the data begins no earlier than after the header and 4 bytes of flags.
  [[nodiscard]] std::uint64_t data_offset(bool is_single) const {
    const std::size_t at = version_.vox_offset;
    const double offset = version_.digit == '1' ? real(at) : static_cast<double>(integer(at, 8));
    require(offset >= 0 && offset < 0x1p53, "vox_offset");
    return std::max(static_cast<std::uint64_t>(offset), is_single ? version_.header_bytes + 4 : 0);
  }

 private:
  NiftiFields(Bytes head, const NiftiVersion& version, Endian endian)
      : version_(version), endian_(endian) {
    append(bytes_, head.first(std::min(head.size(), version.header_bytes)));
  }

  static void require(bool is_valid, std::string_view field) {
    if (!is_valid) throw FileError(fmt::format("its NIfTI header has an invalid {}", field));
  }

  [[nodiscard]] std::int64_t integer(std::size_t at, std::size_t size) const {
    const unsigned spare = 64 - 8 * size;
    return static_cast<std::int64_t>(number_at<std::uint64_t>(bytes_, at, size, endian_)
                                     << spare) >>
           spare;
  }

  [[nodiscard]] double real(std::size_t at) const {
    if (version_.float_bytes == 8) return std::bit_cast<double>(integer(at, 8));
    return std::bit_cast<float>(number_at(bytes_, at, 4, endian_));
  }

  [[nodiscard]] Shape shape() const {
    constexpr std::size_t kGlmin = 144;
    const auto dim = [&](int i) {
      return integer(version_.dim + i * version_.dim_bytes, version_.dim_bytes);
    };
    require(dim(0) >= 1 && dim(0) <= 7, "dim");
    std::vector<std::int64_t> extents;
    for (int axis = 1; axis <= dim(0); ++axis) extents.push_back(dim(axis));
    // FreeSurfer has two ways to store a vector that is too long for version 1.
    if (version_.digit == '1' && extents.size() >= 3 && extents[1] == 1) {
      if (extents[0] == -1 && extents[2] == 1) extents[0] = integer(kGlmin, 4);
      if (extents[0] == 27307 && extents[2] == 6) extents[0] *= std::exchange(extents[2], 1);
    }
    require(std::ranges::min(extents) >= 0, "dim");
    return {extents.begin(), extents.end()};
  }

  ByteVector bytes_;
  NiftiVersion version_;
  Endian endian_;
};

std::optional<NiftiFields> fields_beside(const Input& input) {
  const std::string& path = input.path();
  if (extension_of(path) != "img") return std::nullopt;
  for (const char* const extension : {"hdr", "hdr.gz", "HDR"}) {
    const Source header{path.substr(0, path.size() - 3) + extension};
    if (status_of(header.name).kind == FileStatus::Kind::file)
      return NiftiFields::find(header.open({}).peek(kNifti2.header_bytes), kPairOfFiles);
  }
  return std::nullopt;
}

}  // namespace

bool is_nifti(Bytes head) { return NiftiFields::find(head, kSingleFile).has_value(); }

bool has_nifti_header_beside(const Input& input) { return fields_beside(input).has_value(); }

ArrayHeader read_nifti_header(Input& input) {
  auto fields = NiftiFields::find(input.peek(kNifti2.header_bytes), kSingleFile);
  const bool is_single = fields.has_value();
  if (!is_single) fields = fields_beside(input);
  if (!fields) throw FileError("not a valid .npy or NIfTI file");
  ArrayHeader header = fields->array();
  const std::uint64_t offset = fields->data_offset(is_single);
  if (input.skip(offset) != offset) throw_truncated();
  return header;
}

}  // namespace grayhound::io
