#include "io/formats/dicom/data_set.hpp"

#include <string>

namespace grayhound::io::dicom {
namespace {

using namespace std::string_view_literals;

constexpr std::uint32_t kItem = 0xfffee000;
constexpr std::uint32_t kEndOfItem = 0xfffee00d;
constexpr std::uint32_t kEndOfSequence = 0xfffee0dd;
constexpr std::uint32_t kUndefinedLength = 0xffffffff;

struct Element {
  std::uint32_t tag;
  std::uint32_t length;
  std::size_t value;  ///< Its offset.
};

bool has_long_length(std::string_view type) {
  return type[0] == 'O' || type == "SQ" || type == "SV" ||
         (type[0] == 'U' && type != "UI" && type != "UL" && type != "US");
}

/// Two capital letters mark an explicit type. The test is needed even where the transfer syntax
/// has such types: inside an element of unknown type and undefined length, they are implicit.
Element element_at(Bytes file, std::size_t at, bool implicit) {
  const auto number = [&](std::size_t offset, std::size_t size) {
    return number_at(file, at + offset, size, Endian::little);
  };
  const std::uint32_t group = number(0, 2);
  const std::uint32_t tag = group << 16U | number(2, 2);
  const std::string_view type = as_text(slice(file, at + 4, 2));
  const bool named = std::ranges::all_of(type, [](char c) { return c >= 'A' && c <= 'Z'; });
  if (group == 0xfffe || !named || (implicit && group != 2)) return {tag, number(4, 4), at + 8};
  if (has_long_length(type)) return {tag, number(8, 4), at + 12};
  return {tag, number(6, 2), at + 8};
}

/// Returns the offset after a value of undefined length.
std::size_t skip_undefined(Bytes file, std::size_t at, bool implicit) {
  for (std::size_t depth = 1; depth > 0;) {
    const Element element = element_at(file, at, implicit);
    at = element.value;
    if (element.tag == kEndOfItem || element.tag == kEndOfSequence) {
      --depth;
    } else if (element.length == kUndefinedLength) {
      ++depth;
    } else {
      at += element.length;
    }
  }
  return at;
}

/// Some private values of undefined length are plain bytes up to the delimiter, and no items.
std::size_t skip_value(Bytes file, const Element& element, bool implicit) {
  if (element.length != kUndefinedLength) return element.value + element.length;
  if (has_at(file, element.value, "\xfe\xff")) return skip_undefined(file, element.value, implicit);
  constexpr std::string_view kDelimiter = "\xfe\xff\xdd\xe0\0\0\0\0"sv;
  const std::size_t found = as_text(file).find(kDelimiter, element.value);
  if (found == std::string_view::npos) throw_truncated();
  return found + kDelimiter.size();
}

void read_fragments(Bytes file, std::size_t at, DataSet& data_set) {
  data_set.encapsulated = true;
  // The first item is a table of the frames' offsets.
  for (bool is_table = true;; is_table = false) {
    const Element item = element_at(file, at, true);
    data_set.end = item.value;
    if (item.tag == kEndOfSequence) return;
    if (item.tag != kItem) throw FileError("damaged DICOM: its pixel data has a piece missing");
    const Bytes fragment = slice(file, item.value, item.length);
    if (!is_table) data_set.fragments.push_back(fragment);
    at = item.value + item.length;
  }
}

void append_head(ByteVector& file, std::uint32_t tag, std::string_view type, std::uint32_t length) {
  append_number(file, tag >> 16U, 2, Endian::little);
  append_number(file, tag, 2, Endian::little);
  append(file, as_bytes(type));
  if (type == "OB") append_number(file, 0, 2, Endian::little);
  append_number(file, length, type.empty() || type == "OB" ? 4 : 2, Endian::little);
}

void append_element(ByteVector& file, std::uint32_t tag, std::string_view type, Bytes value) {
  append_head(file, tag, type, static_cast<std::uint32_t>(value.size() + value.size() % 2));
  append(file, value);
  if (value.size() % 2 == 1) file.push_back(type == "CS" ? ' ' : 0);
}

}  // namespace

std::string_view DataSet::text(Tag tag) const {
  const auto found = values.find(tag);
  std::string_view text = found == values.end() ? "" : as_text(found->second);
  text = text.substr(0, text.find_last_not_of(" \0"sv) + 1);
  return text.substr(std::min(text.find_first_not_of(' '), text.size()));
}

std::optional<unsigned> DataSet::word(Tag tag) const {
  const auto found = values.find(tag);
  if (found == values.end() || found->second.size() < 2) return std::nullopt;
  return number_at(found->second, 0, 2, Endian::little);
}

DataSet read_data_set(Bytes file) {
  DataSet data_set;
  bool implicit = false;
  for (std::size_t at = kPreambleBytes + 4;;) {
    if (at == file.size() && !data_set.values.contains(kRows))
      throw FileError("this DICOM file holds no picture");
    const Element element = element_at(file, at, implicit);
    if (element.length != kUndefinedLength)
      data_set.values[element.tag] = slice(file, element.value, element.length);
    if (element.tag == kPixelData && element.length == kUndefinedLength) {
      read_fragments(file, element.value, data_set);
      return data_set;
    }
    data_set.end = at = skip_value(file, element, implicit);
    if (element.tag == kPixelData) return data_set;
    if (element.tag != kTransferSyntax) continue;
    const std::string_view syntax = data_set.text(kTransferSyntax);
    if (syntax == "1.2.840.10008.1.2.2" || syntax == "1.2.840.10008.1.2.1.99")
      throw FileError("big-endian or deflated DICOM is not supported");
    implicit = syntax == "1.2.840.10008.1.2";
  }
}

ByteVector minimal_file(const DataSet& data_set, Bytes frame) {
  constexpr std::string_view kSecondaryCapture = "1.2.840.10008.5.1.4.1.1.7";
  constexpr std::size_t kLongestUid = 64;
  ByteVector meta;
  append_element(meta, kMediaClass, "UI", as_bytes(kSecondaryCapture));
  append_element(meta, kTransferSyntax, "UI",
                 as_bytes(data_set.text(kTransferSyntax).substr(0, kLongestUid)));
  ByteVector file(kPreambleBytes);
  append(file, as_bytes("DICM"));
  append_head(file, kMetaLength, "UL", 4);
  append_number(file, meta.size(), 4, Endian::little);
  append(file, meta);

  const auto append_word = [&](Tag tag, unsigned otherwise) {
    append_head(file, tag, "US", 2);
    append_number(file, data_set.word(tag).value_or(otherwise), 2, Endian::little);
  };
  const bool colour = data_set.word(kSamplesPerPixel) == 3;
  const unsigned bits = data_set.word(kBitsAllocated).value_or(8);
  append_element(file, kSopClass, "UI", as_bytes(kSecondaryCapture));
  append_word(kSamplesPerPixel, 1);
  append_element(file, kPhotometric, "CS", as_bytes(colour ? "RGB" : "MONOCHROME2"));
  if (colour) {
    // A compressed frame has a layout of its own, and this asks for it to be interleaved.
    append_head(file, kPlanar, "US", 2);
    append_number(file, 0, 2, Endian::little);
  }
  append_word(kRows, 0);
  append_word(kColumns, 0);
  append_word(kBitsAllocated, bits);
  append_word(kBitsStored, bits);
  append_word(kHighBit, data_set.word(kBitsStored).value_or(bits) - 1);
  append_word(kPixelRepresentation, 0);
  append_head(file, kPixelData, "OB", kUndefinedLength);
  append_element(file, kItem, {}, {});
  append_element(file, kItem, {}, frame);
  append_element(file, kEndOfSequence, {}, {});
  return file;
}

}  // namespace grayhound::io::dicom
