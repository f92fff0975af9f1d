#include <fitsio.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <limits>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/modules/codecs/shielded.hpp"
#include "io/modules/store_interface.hpp"

// The library decodes the tiles of an image on one thread. A file that is cut between two HDUs
// looks whole.
namespace grayhound::io::module {
namespace {

constexpr int kMostAxes = 99;

/// Calls a function of the library, whose last parameter is always its status.
void call(auto function, auto... arguments) {
  int status = 0;
  function(arguments..., &status);
  if (status == 0) return;
  std::array<char, FLEN_STATUS> cause{};
  fits_get_errstatus(status, cause.data());
  fits_clear_errmsg();
  throw std::runtime_error(std::string("the FITS file is cut or damaged: ") + cause.data());
}

struct Type {
  int bitpix;
  DType type;
  int code;
};

constexpr std::array kTypes{
    Type{BYTE_IMG, DType::u8, TBYTE},    Type{SHORT_IMG, DType::i16, TSHORT},
    Type{LONG_IMG, DType::i32, TINT},    Type{LONGLONG_IMG, DType::i64, TLONGLONG},
    Type{FLOAT_IMG, DType::f32, TFLOAT}, Type{DOUBLE_IMG, DType::f64, TDOUBLE}};

class File {
 public:
  File(const char* path, Block memory)
      : data_(const_cast<std::uint8_t*>(memory.data)), size_(memory.size) {
    if (data_ != nullptr) {
      // The library reads whole blocks, even past the end of the memory.
      padded_size_ = (size_ + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
      if (padded_size_ != size_) {
        padded_.resize(padded_size_);
        std::copy_n(memory.data, size_, padded_.data());
        data_ = padded_.data();
      }
      call(ffomem, &fits_, "memory", READONLY, &data_, &padded_size_, 0, nullptr);
      return;
    }
    file_.open(path, std::ios::binary | std::ios::ate);
    if (!file_) throw std::runtime_error("cannot open it");
    size_ = file_.tellg();
    // This one takes the name literally, and so opens no URL and applies no filter.
    call(ffdkopn, &fits_, (path[0] == '/' ? path : std::string("./") + path).c_str(), READONLY);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    int status = 0;
    fits_close_file(fits_, &status);
  }

  void list(const StoreVisitor& visitor, void* context) {
    for (int number = 0;; ++number) {
      int kind = 0;
      call(ffmahd, fits_, number + 1, &kind);
      LONGLONG header = 0, start = 0, end = 0;
      call(ffghadll, fits_, &header, &start, &end);
      check_cards(header, start);
      // Some writers leave out the padding of the last block. A cut HDU must not be listed, because
      // the library would read it past the end of the memory.
      if (std::cmp_greater(end, size_) && start + data_bytes() > size_)
        throw std::runtime_error("the file is truncated");
      take(number, kind == IMAGE_HDU, start, visitor, context);
      if (std::cmp_greater_equal(end, size_)) return;
      if (!has_next()) return check_spare_bytes(end);
    }
  }

  void read_box(const char* key, StoreBox box, void* to) {
    call(ffmahd, fits_, std::stoi(key) + 1, nullptr);
    std::vector<long> first, last, steps(box.rank, 1);
    for (int axis = box.rank - 1; axis >= 0; --axis) {
      first.push_back(static_cast<long>(box.start[axis] + 1));
      last.push_back(static_cast<long>(box.start[axis] + box.size[axis]));
    }
    // The program scales the values, in double precision.
    call(ffpscl, fits_, 1.0, 0.0);
    const Type& type = image_type();
    float single = std::numeric_limits<float>::quiet_NaN();
    double wide = single;
    // Asking for NaN would also turn the infinities of lossless floats into that.
    void* const null = type.bitpix > 0 || !is_quantised() ? nullptr
                       : type.code == TFLOAT              ? static_cast<void*>(&single)
                                                          : &wide;
    int any_null = 0;
    call(ffgsv, fits_, type.code, first.data(), last.data(), steps.data(), null, to, &any_null);
  }

  void verify(const char* key) {
    call(ffmahd, fits_, std::stoi(key) + 1, nullptr);
    int data = 0, header = 0;
    // A header's own sum goes stale whenever a keyword is edited.
    call(ffvcks, fits_, &data, &header);
    if (data < 0) throw std::runtime_error("it is damaged: the checksum is wrong");
  }

 private:
  static constexpr std::size_t kCardBytes = 80, kBlockBytes = 2880;

  /// The file's own bytes, or all that are left. The library reads only whole blocks.
  std::string bytes_at(std::uint64_t offset, std::size_t size) {
    std::string bytes(offset < size_ ? std::min(size, size_ - offset) : 0, '\0');
    if (bytes.empty()) return bytes;
    if (data_ != nullptr) {
      std::copy_n(static_cast<const char*>(data_) + offset, bytes.size(), bytes.data());
    } else if (!file_.seekg(static_cast<std::streamoff>(offset))
                    .read(bytes.data(), static_cast<std::streamsize>(bytes.size()))) {
      throw std::runtime_error("cannot read: the file changed or the disk failed");
    }
    return bytes;
  }

  static bool is_zeros(std::string_view bytes) {
    return bytes.find_first_not_of('\0') == std::string_view::npos;
  }

  [[noreturn]] static void throw_damaged_header(std::uint64_t offset) {
    throw std::runtime_error("the FITS file is cut or damaged: the header at byte " +
                             std::to_string(offset) + " is not whole");
  }

  /// The library takes a zeroed card for a blank one. It would miss a BZERO or an END there.
  void check_cards(std::uint64_t header, std::uint64_t end) {
    const std::string cards = bytes_at(header, end - header);
    for (std::size_t at = 0; at < cards.size(); at += kCardBytes) {
      const std::string_view card = std::string_view(cards).substr(at, kCardBytes);
      if (card.starts_with("END") && card.find_first_not_of(std::string_view(" \0", 2), 3) >= 8)
        return;
      if (is_zeros(card)) throw_damaged_header(header);
    }
  }

  /// The bytes after the last HDU are harmless, unless they hold the remains of another header.
  void check_spare_bytes(std::uint64_t start) {
    constexpr std::size_t kPieceBytes = std::size_t{1} << 20U;
    const std::array<std::string, 3> signs{
        "XTENSION=", "BITPIX  =", "END" + std::string(kCardBytes - 3, ' ')};
    if (signs[0].starts_with(bytes_at(start, signs[0].size()))) throw_damaged_header(start);
    // Whole blocks that begin with zeros and go on with data are an HDU whose header was zeroed.
    const bool may_be_zeroed = size_ % kBlockBytes == 0 && is_zeros(bytes_at(start, kCardBytes));
    for (std::uint64_t at = start; at < size_; at += kPieceBytes) {
      const std::string piece = bytes_at(at, kPieceBytes + kCardBytes);
      if (may_be_zeroed && !is_zeros(piece)) throw_damaged_header(start);
      for (const std::string& sign : signs) {
        if (piece.find(sign) != std::string::npos) throw_damaged_header(start);
      }
    }
  }

  /// The size of this HDU's data without the padding, by the standard's formula.
  long double data_bytes() {
    const auto number = [&](const std::string& name, const char* absent) {
      return std::strtold(keyword(name.c_str()).value_or(absent).c_str(), nullptr);
    };
    const int axes = static_cast<int>(std::clamp(number("NAXIS", "0"), 0.0L, 999.0L));
    long double elements = axes > 0 ? 1 : 0;
    for (int axis = 1; axis <= axes; ++axis)
      elements *= number("NAXIS" + std::to_string(axis), "0");
    return std::abs(number("BITPIX", "8")) / 8 * number("GCOUNT", "1") *
           (number("PCOUNT", "0") + elements);
  }

  bool has_next() {
    int status = 0;
    fits_movrel_hdu(fits_, 1, nullptr, &status);
    fits_clear_errmsg();
    return status == 0;
  }

  std::optional<std::string> keyword(const char* name) {
    std::array<char, FLEN_VALUE> value{};
    int status = 0;
    if (fits_read_key_str(fits_, name, value.data(), nullptr, &status) == 0) return value.data();
    fits_clear_errmsg();
    return std::nullopt;
  }

  bool is_quantised() {
    int column = 0, status = 0;
    std::string name = "ZSCALE";
    return fits_get_colnum(fits_, CASEINSEN, name.data(), &column, &status) == 0 ||
           keyword("ZSCALE");
  }

  const Type& image_type() {
    int bitpix = 0;
    call(ffgidt, fits_, &bitpix);
    const auto* const found = std::ranges::find(kTypes, bitpix, &Type::bitpix);
    if (found == kTypes.end()) throw std::runtime_error("its BITPIX is not valid");
    return *found;
  }

  void take(int number, bool is_image, std::uint64_t start, const StoreVisitor& visitor,
            void* context) {
    const std::string key = std::to_string(number);
    StoreArray array{.name = key.c_str(),
                     .key = key.c_str(),
                     .is_numeric = is_image && keyword("GROUPS") != "T"};
    std::vector<std::uint64_t> shape, chunk;
    if (array.is_numeric) {
      int status = 0;
      const bool compressed = fits_is_compressed_image(fits_, &status) != 0;
      std::array<LONGLONG, kMostAxes> axes{};
      call(ffgidm, fits_, &array.rank);
      if (array.rank == 0) return;
      if (array.rank > kMostAxes) throw std::runtime_error("an image has too many axes");
      call(ffgiszll, fits_, array.rank, axes.data());
      for (int axis = array.rank; axis > 0; --axis) {
        shape.push_back(axes.at(axis - 1));
        const auto tile = keyword(("ZTILE" + std::to_string(axis)).c_str());
        chunk.push_back(std::max<std::uint64_t>(tile        ? std::stoull(*tile)
                                                : axis == 1 ? shape.back()
                                                            : 1,
                                                1));
      }
      array.type = {image_type().type, !compressed};
      array.shape = shape.data();
      array.chunk = compressed ? chunk.data() : nullptr;
      array.offset = compressed ? 0 : start;
      array.has_checksum = keyword("DATASUM").has_value();
    }
    bool sent = visitor.array(context, &array);
    for (const char* const name :
         {"EXTNAME", "EXTVER", "BUNIT", "BSCALE", "BZERO", "BLANK", "ZBLANK"}) {
      auto text = keyword(name);
      if (!text) continue;
      std::string digits = *text;
      std::ranges::replace(digits, 'D', 'E');
      // An integer needs all its 64 bits. Other numbers are doubles, rounded once.
      const bool is_integer = digits.find_first_of(".Ee") == std::string::npos;
      const long double value =
          is_integer ? std::strtold(digits.c_str(), nullptr) : std::strtod(digits.c_str(), nullptr);
      sent = sent &&
             visitor.attribute(context, name[0] == 'Z' ? "BLANK" : name, text->c_str(), &value, 1);
    }
    if (!sent) throw std::runtime_error("cannot list");
  }

  void* data_;
  std::size_t size_;
  std::vector<std::uint8_t> padded_;
  std::size_t padded_size_ = 0;
  std::ifstream file_;
  fitsfile* fits_ = nullptr;
};

void* open(const char* path, Block memory, const Host* host) {
  File* file = nullptr;
  shielded(host, [&] { file = new File(path, memory); });
  return file;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const Store GRAYHOUND_MODULE_STORE{
    .open = open,
    .close = [](void* file) { delete static_cast<File*>(file); },
    .list =
        [](void* file, const StoreVisitor* visitor, const Host* host) {
          return shielded(host, [&] { static_cast<File*>(file)->list(*visitor, host->context); });
        },
    .read_box =
        [](void* file, const char* key, StoreBox box, StoreType, void* to, const Host* host) {
          return shielded(host, [&] { static_cast<File*>(file)->read_box(key, box, to); });
        },
    .convert = nullptr,
    .locate_chunk = nullptr,
    .count_chunks = nullptr,
    .verify =
        [](void* file, const char* key, const Host* host) {
          return shielded(host, [&] { static_cast<File*>(file)->verify(key); });
        },
};

}  // namespace grayhound::io::module
