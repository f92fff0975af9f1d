// Loads the elements of a DICOM file that say what its pixels mean. DCMTK reads every tag and every
// value, but it is not asked for the whole file at once. It would recurse as deep as the sequences
// are nested, take quadratic time over tags in a wrong order, and give up at a flaw in a private
// element. So it is led from one element to the next, and past all that have no bearing on pixels.
#pragma once

#include "io/modules/codecs/dcmtk_stream.hpp"
// That header brings DCMTK's configuration, which must come first.
#include <dcmtk/dcmdata/dcdatset.h>
#include <dcmtk/dcmdata/dcdeftag.h>
#include <dcmtk/dcmdata/dcxfer.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace grayhound::io::module {

[[noreturn]] inline void throw_damaged(const std::string& cause) {
  throw std::runtime_error("damaged DICOM: " + cause);
}

/// The wanted elements of the top level or of one functional group, with those of its sequences.
class Elements final : public DcmDataset {
 public:
  using DcmItem::readSubElement;
  using DcmItem::readTagAndLength;

  /// Gives the first value, without padding. It is empty if there is no such element.
  std::string text(const DcmTagKey& tag) {
    OFString value;
    if (findAndGetOFString(tag, value).bad()) return {};
    return {value.data(), value.size()};
  }

  /// The VOILUTSequence is kept apart, because its elements have the tags of a modality table's.
  std::unique_ptr<Elements> voi;
};

/// The type of each element that is loaded. It serves in place of DCMTK's dictionary, which takes
/// three times as long to read as the library takes to load.
inline std::optional<DcmEVR> wanted_type(const DcmTagKey& tag) {
  static const std::map<DcmTagKey, DcmEVR> kTypes{
      {DCM_MediaStorageSOPClassUID, EVR_UI},
      {DCM_TransferSyntaxUID, EVR_UI},
      {DCM_SOPClassUID, EVR_UI},
      {DCM_SamplesPerPixel, EVR_US},
      {DCM_PhotometricInterpretation, EVR_CS},
      {DCM_PlanarConfiguration, EVR_US},
      {DCM_NumberOfFrames, EVR_IS},
      {DCM_Rows, EVR_US},
      {DCM_Columns, EVR_US},
      {DCM_BitsAllocated, EVR_US},
      {DCM_BitsStored, EVR_US},
      {DCM_HighBit, EVR_US},
      {DCM_PixelRepresentation, EVR_US},
      {DCM_WindowCenter, EVR_DS},
      {DCM_WindowWidth, EVR_DS},
      {DCM_RescaleIntercept, EVR_DS},
      {DCM_RescaleSlope, EVR_DS},
      {DCM_VOILUTFunction, EVR_CS},
      {DCM_RedPaletteColorLookupTableDescriptor, EVR_US},
      {DCM_GreenPaletteColorLookupTableDescriptor, EVR_US},
      {DCM_BluePaletteColorLookupTableDescriptor, EVR_US},
      {DCM_RedPaletteColorLookupTableData, EVR_OW},
      {DCM_GreenPaletteColorLookupTableData, EVR_OW},
      {DCM_BluePaletteColorLookupTableData, EVR_OW},
      {DCM_SegmentedRedPaletteColorLookupTableData, EVR_OW},
      {DCM_SegmentedGreenPaletteColorLookupTableData, EVR_OW},
      {DCM_SegmentedBluePaletteColorLookupTableData, EVR_OW},
      {DCM_LUTDescriptor, EVR_US},
      {DCM_LUTData, EVR_OW},
      {DCM_ModalityLUTSequence, EVR_SQ},
      {DCM_VOILUTSequence, EVR_SQ},
      {DCM_FrameVOILUTSequence, EVR_SQ},
      {DCM_PixelValueTransformationSequence, EVR_SQ},
      {DCM_SharedFunctionalGroupsSequence, EVR_SQ},
      {DCM_PerFrameFunctionalGroupsSequence, EVR_SQ},
  };
  const auto found = kTypes.find(tag);
  if (found == kTypes.end()) return std::nullopt;
  return found->second;
}

class ElementLoader {
 public:
  struct Head {
    DcmTag tag;
    Uint32 length = 0;
  };

  /// Reads the preamble and the file meta information, either of which may be missing.
  explicit ElementLoader(const DicomSource& source) : stream(source) {
    constexpr std::size_t kPreamble = 128, kPrefix = 4;
    const auto start = stream.peek<kPreamble + kPrefix>();
    if (std::memcmp(&start[kPreamble], "DICM", kPrefix) == 0) {
      stream.skip_exactly(kPreamble + kPrefix);
    } else if (std::memcmp(start.data(), "DICM", kPrefix) == 0) {
      stream.skip_exactly(kPrefix);
    }
    while (stream.peek<2>() == std::array<std::uint8_t, 2>{2, 0}) load(next(), top, 0);
    meta_end = stream.position();
  }

  /// Reads on to the value of the pixel data, and gives its head if there is one.
  std::optional<Head> load_up_to_pixels() {
    choose_encoding();
    while (!stream.eos()) {
      Head head = next();
      if (head.tag == DCM_PixelData || head.tag == DCM_FloatPixelData ||
          head.tag == DCM_DoubleFloatPixelData)
        return head;
      if (head.tag == DCM_SpectroscopyData) has_spectra = true;
      load(head, top, 0);
    }
    stream.require(true);
    return std::nullopt;
  }

  /// Calls `visit` with the length of each item of a value. It must read the item.
  void for_each_item(Uint32 length, const auto& visit) {
    for_each_head(length, DCM_SequenceDelimitationItem, [&](const Head& item) {
      if (item.tag != DCM_Item) throw_damaged("one of its sequences has a piece missing");
      visit(item.length);
    });
  }

  bool is_at_item() {
    const auto group = stream.peek<2>();
    return group[is_big_endian() ? 1 : 0] == 0xfe && group[is_big_endian() ? 0 : 1] == 0xff;
  }

  [[nodiscard]] bool is_big_endian() const { return encoding_ == EXS_BigEndianExplicit; }

  SourceStream stream;
  std::uint64_t meta_end = 0;
  bool is_deflated = false;
  bool has_spectra = false;
  Elements top;
  Elements shared;
  /// A frame's entry is null if its group has no wanted element.
  std::vector<std::unique_ptr<Elements>> per_frame;

 private:
  /// A modality table in a transformation in a functional group lies this deep.
  static constexpr int kDeepest = 3;
  static constexpr std::uint64_t kMostHeldBytes = std::uint64_t{256} << 20U;
  /// About what DCMTK needs for an element, besides its value.
  static constexpr std::uint64_t kElementBytes = 256;

  /// Files often name another encoding than they have, or none, so the first element decides.
  void choose_encoding() {
    const DcmXfer named(top.text(DCM_TransferSyntaxUID).c_str());
    is_deflated = named.getStreamCompression() == ESC_zlib;
    if (is_deflated) stream.inflate_from_here();
    const auto first = stream.peek<6>();
    const std::array type{static_cast<char>(first[4]), static_cast<char>(first[5]), '\0'};
    if (!DcmVR(type.data()).isStandard()) {
      encoding_ = EXS_LittleEndianImplicit;
    } else if (named.getXfer() == EXS_BigEndianExplicit || (first[0] == 0 && first[1] != 0)) {
      encoding_ = EXS_BigEndianExplicit;
    }
  }

  Head next() {
    Head head;
    Uint32 size = 0;
    stream.require(top.readTagAndLength(stream, encoding_, head.tag, head.length, size).good());
    return head;
  }

  /// Goes to the end of a value of this length, or to its delimiter if the length is undefined.
  void for_each_head(Uint32 length, const DcmTagKey& delimiter, const auto& visit) {
    const std::uint64_t end = stream.position() + length;
    while (length == DCM_UndefinedLength || stream.position() < end) {
      const Head head = next();
      if (head.tag != delimiter) {
        visit(head);
      } else if (length == DCM_UndefinedLength) {
        return;
      }
    }
    if (stream.position() != end) throw_damaged("an element is longer than the one that holds it");
  }

  void hold(std::uint64_t bytes) {
    held_bytes_ += bytes;
    if (held_bytes_ > kMostHeldBytes)
      throw std::runtime_error("what describes its pixels is past the limit of 256 MiB");
  }

  void load(Head head, Elements& into, int depth) {
    const std::optional<DcmEVR> type = wanted_type(head.tag);
    if (!type) return pass_over(head.length);
    if (type == EVR_SQ) return load_sequence(head, into, depth + 1);
    // Words may be stored under any of several types, and their sign depends on other elements.
    const DcmEVR given = head.tag.getEVR();
    if (!DcmVR(given).isStandard() || given == EVR_UN || given == EVR_SS || given == EVR_OB ||
        given == EVR_SQ || type == EVR_OW)
      head.tag.setVR(*type);
    if (!is_deflated && head.length > stream.avail()) throw_cut_short();
    hold(kElementBytes + head.length);
    stream.require(
        into.readSubElement(stream, head.tag, head.length, encoding_, EGL_noChange).good());
  }

  void load_sequence(const Head& head, Elements& into, int depth) {
    if (depth > kDeepest) return pass_over(head.length);
    const auto load_item = [&](Uint32 length, Elements& elements) {
      for_each_head(length, DCM_ItemDelimitationItem,
                    [&](const Head& inner) { load(inner, elements, depth); });
    };
    // Of two elements with one tag DCMTK keeps the first, which is that of the first item.
    for_each_item(head.length, [&](Uint32 length) {
      if (depth == 1 && head.tag == DCM_SharedFunctionalGroupsSequence)
        return load_item(length, shared);
      if (head.tag == DCM_VOILUTSequence) {
        hold(kElementBytes);
        if (!into.voi) into.voi = std::make_unique<Elements>();
        return load_item(length, *into.voi);
      }
      if (depth > 1 || head.tag != DCM_PerFrameFunctionalGroupsSequence)
        return load_item(length, into);
      hold(kElementBytes);
      auto group = std::make_unique<Elements>();
      load_item(length, *group);
      if (group->card() == 0 && !group->voi) group.reset();
      per_frame.push_back(std::move(group));
    });
  }

  void pass_over(Uint32 length) {
    if (length != DCM_UndefinedLength) return stream.skip_exactly(length);
    if (!is_at_item()) return pass_over_bytes();
    for (std::uint64_t depth = 1; depth > 0;) {
      const Head head = next();
      if (head.tag == DCM_ItemDelimitationItem || head.tag == DCM_SequenceDelimitationItem) {
        --depth;
      } else if (head.length == DCM_UndefinedLength) {
        ++depth;
      } else {
        stream.skip_exactly(head.length);
      }
    }
  }

  /// Some private values of undefined length are plain bytes up to the delimiter, and no items.
  void pass_over_bytes() {
    const std::uint32_t delimiter = is_big_endian() ? 0xfffee0dd : 0xfeffdde0;
    for (std::uint32_t last = 0; last != delimiter;) {
      std::uint8_t byte = 0;
      stream.read_exactly(&byte, 1);
      last = last << 8U | byte;
    }
    stream.skip_exactly(sizeof(Uint32));
  }

  E_TransferSyntax encoding_ = EXS_LittleEndianExplicit;
  std::uint64_t held_bytes_ = 0;
};

}  // namespace grayhound::io::module
