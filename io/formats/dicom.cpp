#include "io/format.hpp"
#include "io/formats/opencv/opencv.hpp"

namespace grayhound::io {
namespace {

constexpr std::size_t kPreambleBytes = 128;
constexpr std::uint32_t kUndefinedLength = 0xffffffff;

// The decoder recurses into sequences and their items, each of which is a level.
constexpr std::size_t kMostLevels = 64;

enum Tag : std::uint32_t {
  kTransferSyntax = 0x00020010,
  kSamplesPerPixel = 0x00280002,
  kPhotometric = 0x00280004,
  kPlanar = 0x00280006,
  kFrames = 0x00280008,
  kRows = 0x00280010,
  kColumns = 0x00280011,
  kBitsAllocated = 0x00280100,
  kPixelData = 0x7fe00010,
  kItem = 0xfffee000,
  kEndOfItem = 0xfffee00d,
  kEndOfSequence = 0xfffee0dd,
};

/// Gives the stored values: no window or rescale is applied. The walk over the elements also finds
/// truncation, which the decoder behind OpenCV fills with zeros or aborts on.
class DicomReader final : public opencv::Reader {
 public:
  DicomReader(Input& input, const ReadOptions& /*options*/) : Reader(input) {
    bool has_pixels = false;
    std::size_t depth = 0;
    for (std::size_t at = kPreambleBytes + 4; !has_pixels || depth > 0;) {
      const std::uint32_t tag = tag_at(at);
      const std::uint32_t length = read_length(tag, at);
      const Bytes value = slice(file_, at, length == kUndefinedLength ? 0 : length);
      at += value.size();
      if (depth == 0) take(tag, value);
      has_pixels = has_pixels || (depth == 0 && tag == kPixelData);
      if (length == kUndefinedLength) ++depth;
      if ((tag == kEndOfItem || tag == kEndOfSequence) && depth > 0) --depth;
    }
    check_nesting(kPreambleBytes + 4, file_.size(), 0);
    estimate_memory();
  }

 private:
  [[nodiscard]] std::uint32_t number(std::size_t offset, std::size_t size) const {
    return number_at(file_, offset, size, Endian::little);
  }

  [[nodiscard]] std::uint32_t tag_at(std::size_t at) const {
    return number(at, 2) << 16U | number(at + 2, 2);
  }

  /// Unlike the walk for the tags, this enters sequences that give their length.
  void check_nesting(std::size_t at, std::size_t end, std::size_t depth) const {
    while (at + 12 <= end && (depth > 0 || tag_at(at) != kPixelData)) {
      if (depth > kMostLevels)
        throw FileError("the DICOM file is past the limit of 64 levels of nesting");
      const std::uint32_t tag = tag_at(at);
      const bool nests = tag == kItem || has_at(file_, at + 4, "SQ");
      const std::uint32_t length = read_length(tag, at);
      if (length == kUndefinedLength) {
        ++depth;
        continue;
      }
      if (nests) check_nesting(at, std::min(at + length, end), depth + 1);
      if ((tag == kEndOfItem || tag == kEndOfSequence) && depth > 0) --depth;
      at += length;
    }
  }

  /// Moves `at` from an element's tag to its value.
  std::uint32_t read_length(std::uint32_t tag, std::size_t& at) const {
    const std::uint32_t group = tag >> 16U;
    const std::string_view type = as_text(slice(file_, at + 4, 2));
    at += 8;
    if (group == 0xfffe || (implicit_types_ && group != 2)) return number(at - 4, 4);
    const bool long_form = type[0] == 'O' || type == "SQ" || type == "SV" ||
                           (type[0] == 'U' && type != "UI" && type != "UL" && type != "US");
    if (!long_form) return number(at - 2, 2);
    at += 4;
    return number(at - 4, 4);
  }

  void take(std::uint32_t tag, Bytes value) {
    std::string_view text = as_text(value);
    text = text.substr(0, text.find_last_not_of(std::string_view(" \0", 2)) + 1);
    const auto word = [&] { return number_at(value, 0, 2, Endian::little); };
    const auto require = [](bool holds, const std::string& variant) {
      if (!holds) throw FileError(variant + " DICOM is not supported");
    };
    switch (tag) {
      case kTransferSyntax:
        require(text != "1.2.840.10008.1.2.2" && text != "1.2.840.10008.1.2.1.99",
                "big-endian or deflated");
        implicit_types_ = text == "1.2.840.10008.1.2";
        break;
      case kPhotometric:
        require(text == "MONOCHROME2" || text == "MONOCHROME1" || text == "RGB", std::string(text));
        inverted_ = text == "MONOCHROME1";
        break;
      case kPlanar: require(word() == 0, "planar"); break;
      case kFrames: require(text.empty() || text == "1" || text == " 1", "multi-frame"); break;
      case kSamplesPerPixel: info_.channels = word() == 3 ? 3 : 1; break;
      case kRows: info_.height = word(); break;
      case kColumns: info_.width = word(); break;
      case kBitsAllocated: info_.type = word() > 8 ? DType::u16 : DType::u8; break;
      default: break;
    }
  }

  const void* decode() override {
    Reader::decode();
    // For this format alone, OpenCV leaves the samples as they are stored.
    info_.bgr = false;
    for (std::size_t i = 0; inverted_ && i < info_.bytes(); ++i)
      pixels_.data()[i] = ~pixels_.data()[i];
    return pixels_.data();
  }

  bool implicit_types_ = false;
  bool inverted_ = false;
};

}  // namespace

extern const Format kDicom{
    .name = "DICOM",
    .extensions = "dcm",
    .recognise =
        [](Bytes head) { return has_at(head, kPreambleBytes, "DICM") ? Match::likely : Match::no; },
    .read = make_reader<DicomReader>,
};

}  // namespace grayhound::io
