#include "io/array/npy_header.hpp"

#include <fmt/core.h>

#include <array>
#include <charconv>

#include "io/array/pickled_text.hpp"
#include "io/text.hpp"

namespace grayhound::io {
namespace {

constexpr std::uint32_t kMostHeaderBytes = 1U << 20U;
constexpr std::size_t kMostDimensions = 64;

[[noreturn]] void throw_malformed() { throw FileError("the .npy header is malformed"); }

/// The few Python literals that a header holds.
class Literals {
 public:
  explicit Literals(std::string_view text) : text_(text) {}

  bool take(std::string_view token) {
    skip_spaces();
    if (!text_.starts_with(token)) return false;
    text_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) throw_malformed();
  }

  std::string_view string() {
    const char quote = take("'") ? '\'' : '"';
    if (quote == '"') expect("\"");
    const std::size_t end = text_.find(quote);
    if (end == std::string_view::npos) throw_malformed();
    const std::string_view value = text_.substr(0, end);
    text_.remove_prefix(end + 1);
    return value;
  }

  bool boolean() {
    if (take("True")) return true;
    expect("False");
    return false;
  }

  Shape tuple() {
    Shape shape;
    expect("(");
    while (!take(")")) {
      if (shape.size() == kMostDimensions)
        throw FileError("the array is past the limit of 64 dimensions");
      const auto [end, error] =
          std::from_chars(text_.data(), text_.data() + text_.size(), shape.emplace_back());
      if (error != std::errc{}) throw_malformed();
      text_.remove_prefix(end - text_.data());
      take("L");  // Python 2
      if (!take(",")) {
        expect(")");
        break;
      }
    }
    return shape;
  }

 private:
  void skip_spaces() {
    text_.remove_prefix(std::min(text_.find_first_not_of(" \t\r\n"), text_.size()));
  }

  std::string_view text_;
};

/// "f4" for f32.
std::string code_of(DType type) { return fmt::format("{}{}", name_of(type)[0], size_of(type)); }

bool is_text_type(std::string_view descr) {
  const std::size_t letter = descr.find_first_not_of("<>|=");
  return letter != std::string_view::npos && (descr[letter] == 'U' || descr[letter] == 'S');
}

void parse_descr(std::string_view descr, std::optional<DType> wanted, ArrayHeader& header) {
  header.endian = descr.starts_with('>') ? Endian::big : Endian::little;
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  header.boolean = code == "b1" || code == "?" || code == "bool";
  // NumPy writes "f4", and reads "f" and "float32" too. In the order of DType.
  constexpr std::string_view kLetters = "BbHhIiQqe fd";
  std::optional<DType> found;
  if (header.boolean) found = DType::u8;
  // Not our short names: they count bits, where NumPy's count bytes.
  if (code.size() > 3 && !found) found = parse_dtype(code);
  if (code == "V2" && wanted == DType::bf16) found = wanted;
  for (auto i = static_cast<int>(DType::u8); i <= static_cast<int>(DType::f64); ++i) {
    const auto type = static_cast<DType>(i);
    if (type != DType::bf16 && (code == code_of(type) || code == kLetters.substr(i, 1)))
      found = type;
  }
  if (is_text_type(descr)) throw FileError("the array holds text, not numbers");
  if (code == "O") {
    throw FileError(
        "the array holds pickled Python objects, which may be numbers; save them with a numeric "
        "type, or choose the other arrays with --select");
  }
  if (!found) {
    throw FileError(fmt::format("the array's type '{}' is not a real number of up to 64 bits{}",
                                descr, code == "V2" ? "; for bfloat16, add --dtype bf16" : ""));
  }
  header.type = *found;
}

}  // namespace

ArrayHeader read_npy_header(Input& input, std::optional<DType> wanted) {
  std::array<std::uint8_t, 12> start{};
  input.read_exactly(start.data(), 8);
  const int version = start[6];
  if (version < 1 || version > 3) throw FileError(fmt::format("unknown .npy version {}", version));
  input.read_exactly(&start[8], version == 1 ? 2 : 4);
  const std::uint32_t size = number_at(start, 8, 4, Endian::little);
  if (size > kMostHeaderBytes) throw FileError("the .npy header is past the limit of 1 MiB");
  std::string text(size, ' ');
  input.read_exactly(text.data(), size);

  ArrayHeader header;
  Literals literals(text);
  unsigned seen = 0;
  literals.expect("{");
  while (!literals.take("}")) {
    const std::string_view key = literals.string();
    literals.expect(":");
    if (key == "descr") {
      if (literals.take("[")) throw FileError("the array has named fields; save one field alone");
      parse_descr(literals.string(), wanted, header);
      seen |= 1U;
    } else if (key == "fortran_order") {
      header.fortran_order = literals.boolean();
      seen |= 2U;
    } else if (key == "shape") {
      header.shape = literals.tuple();
      seen |= 4U;
    } else {
      throw_malformed();
    }
    literals.take(",");
  }
  if (seen != 7) throw_malformed();
  return header;
}

bool is_npy_of_text(Input& input) {
  // Writers sort the keys, so the type comes first.
  constexpr std::size_t kStartBytes = 64, kLengthOffset = 8;
  constexpr std::uint64_t kMostPickleBytes = std::uint64_t{64} << 20U;
  const std::string_view start = as_text(input.peek(kStartBytes));
  if (!start.starts_with(kNpyMagic) || start.size() < kStartBytes) return false;
  const std::size_t length_bytes = start[kNpyMagic.size()] == 1 ? 2 : 4;
  Literals literals(start.substr(kLengthOffset + length_bytes));
  if (!literals.take("{") || !literals.take("'descr'") || !literals.take(":") || literals.take("["))
    return false;
  const std::string_view descr = literals.string();
  if (descr != "|O") return is_text_type(descr);
  const Bytes file =
      input.peek(std::min(input.size().value_or(kMostPickleBytes), kMostPickleBytes));
  const std::size_t header_end =
      kLengthOffset + length_bytes + number_at(file, kLengthOffset, length_bytes, Endian::little);
  return header_end < file.size() && is_pickled_text(file.subspan(header_end));
}

ByteVector make_npy_header(DType type, const Shape& shape) {
  // With the 10 bytes before it, a multiple of 64. Four 19-digit numbers never come up together.
  constexpr std::size_t kTextBytes = 118;
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                                 size_of(type) == 1 ? '|' : '<', code_of(type), to_string(shape));
  text.resize(kTextBytes - 1, ' ');
  ByteVector header;
  append(header, as_bytes(kNpyMagic));
  append_number(header, 1, 2, Endian::little);
  append_number(header, kTextBytes, 2, Endian::little);
  append(header, as_bytes(text + '\n'));
  return header;
}

std::string to_string(const Shape& shape) {
  return fmt::format("({}{})", joined(shape, ", "), shape.size() == 1 ? "," : "");
}

}  // namespace grayhound::io
