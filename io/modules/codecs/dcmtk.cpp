#include "io/modules/codecs/dcmtk_elements.hpp"
// That header brings DCMTK's configuration, which must come first.
#include <dcmtk/dcmdata/dcdict.h>
#include <dcmtk/dcmdata/dcelem.h>
#include <dcmtk/dcmdata/dcuid.h>
#include <dcmtk/oflog/oflog.h>

#include <cmath>

#include "core/number.hpp"
#include "io/modules/codecs/shielded.hpp"

// Describes the pixels of a DICOM file, from the elements that DCMTK has read.
namespace grayhound::io::module {
namespace {

void configure() {
  [[maybe_unused]] static const bool done = [] {
    // The program reports failures in its own words. This also silences DCMTK's JPEG decoder.
    OFLog::configure(OFLogger::OFF_LOG_LEVEL);
    // The items in an element of unknown type are implicit, whatever the rest of the file is.
    dcmAcceptUnexpectedImplicitEncoding.set(OFTrue);
    // The dictionary is made on first use, which must not happen on two threads at once.
    return dcmDataDict.isDictionaryLoaded();
  }();
}

std::optional<double> finite_number(const std::string& text) {
  const auto number = parse_number<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

/// Gives nothing if the element is missing or empty.
std::optional<double> number_in(Elements& elements, const DcmTagKey& tag, const std::string& name) {
  const std::string text = elements.text(tag);
  if (text.empty()) return std::nullopt;
  const auto number = finite_number(text);
  if (!number) throw_damaged("its " + name + " is not a number");
  return number;
}

class DataSet {
 public:
  explicit DataSet(const DicomSource& source) : source_(source), loader_(source) {}

  [[nodiscard]] const Host* host() const { return source_.host; }

  DicomHeader load() {
    const auto pixels = loader_.load_up_to_pixels();
    if (!pixels) return {.content = content_without_pixels()};
    Elements& top = loader_.top;
    transfer_syntax_ = top.text(DCM_TransferSyntaxUID);
    photometric_ = top.text(DCM_PhotometricInterpretation);
    is_signed_ = word(DCM_PixelRepresentation, 0) == 1;
    DicomHeader header{.content = DicomHeader::Content::pixels,
                       .transfer_syntax = transfer_syntax_.c_str(),
                       .photometric = photometric_.c_str(),
                       .rows = word(DCM_Rows, 0),
                       .columns = word(DCM_Columns, 0),
                       .samples_per_pixel = word(DCM_SamplesPerPixel, 1),
                       .bits_allocated = word(DCM_BitsAllocated, 0),
                       .bits_stored = word(DCM_BitsStored, 0),
                       .high_bit = word(DCM_HighBit, 0),
                       .frames = count_frames(),
                       .is_signed = is_signed_,
                       .is_float = pixels->tag != DCM_PixelData,
                       .is_planar = word(DCM_PlanarConfiguration, 0) != 0,
                       .is_big_endian = loader_.is_big_endian(),
                       .has_words = pixels->tag.getEVR() == EVR_OW,
                       .is_deflated = loader_.is_deflated};
    if (header.is_float) header.bits_allocated = pixels->tag == DCM_FloatPixelData ? 32 : 64;
    if (photometric_ == "PALETTE COLOR") find_palette(header);
    find_pieces(pixels->length, header);
    return header;
  }

  /// A frame's own functional group goes before the shared one, and that before the top level.
  DicomFrame describe_frame(std::uint64_t index) {
    const auto& groups = loader_.per_frame;
    if (index >= groups.size() && !groups.empty() && groups.back() && has_transform(*groups.back()))
      throw_damaged("it has fewer functional groups than frames");
    DicomFrame frame;
    Elements* voi = nullptr;
    for (Elements* const elements :
         {&loader_.top, &loader_.shared, index < groups.size() ? groups[index].get() : nullptr}) {
      if (elements == nullptr) continue;
      if (has_transform(*elements)) take_transform(*elements, frame);
      take_window(*elements, frame);
      if (elements->voi) voi = elements->voi.get();
    }
    if (voi != nullptr && frame.window_width == 0) {
      // The table's numbers are values, which have a sign if the modality transform can give one.
      const bool has_sign =
          frame.modality.entries == 0 && (is_signed_ || frame.slope < 0 || frame.intercept < 0);
      frame.voi = table_in(*voi, DCM_LUTDescriptor, DCM_LUTData, has_sign).value_or(DicomTable{});
    }
    return frame;
  }

  void read(DicomExtent extent, void* to) {
    // A deflated file can be read only forwards.
    if (!pixels_ || pixels_->position() > extent.offset) {
      pixels_.emplace(source_);
      pixels_->skip_exactly(loader_.meta_end);
      if (loader_.is_deflated) pixels_->inflate_from_here();
    }
    pixels_->skip_exactly(extent.offset - pixels_->position());
    pixels_->read_exactly(to, extent.size);
  }

 private:
  unsigned word(const DcmTagKey& tag, unsigned otherwise) {
    if (!loader_.top.tagExistsWithValue(tag)) return otherwise;
    const auto value = parse_number<std::uint16_t>(loader_.top.text(tag));
    if (!value) throw_damaged("an element that describes its samples is invalid");
    return *value;
  }

  std::uint64_t count_frames() {
    const double frames = number_in(loader_.top, DCM_NumberOfFrames, "NumberOfFrames").value_or(1);
    if (frames < 0 || frames > INT32_MAX || frames != std::floor(frames))
      throw_damaged("its NumberOfFrames is invalid");
    return std::max<std::uint64_t>(static_cast<std::uint64_t>(frames), 1);
  }

  DicomHeader::Content content_without_pixels() {
    Elements& top = loader_.top;
    if (top.tagExistsWithValue(DCM_Rows) && !loader_.has_spectra) throw_cut_short();
    std::string kind = top.text(DCM_SOPClassUID);
    if (kind.empty()) kind = top.text(DCM_MediaStorageSOPClassUID);
    return kind.empty() || dcmIsImageStorageSOPClassUID(kind.c_str())
               ? DicomHeader::Content::nothing
               : DicomHeader::Content::other;
  }

  void find_pieces(Uint32 length, DicomHeader& header) {
    SourceStream& stream = loader_.stream;
    const auto add_piece = [&](Uint32 size) {
      pieces_.push_back({stream.position(), size});
      stream.skip_exactly(size);
    };
    header.is_encapsulated =
        length == DCM_UndefinedLength ||
        (DcmXfer(transfer_syntax_.c_str()).isEncapsulated() && loader_.is_at_item());
    if (header.is_encapsulated) {
      if (header.is_deflated) throw_damaged("its pixel data is both deflated and encapsulated");
      loader_.for_each_item(length, add_piece);
      // The first item is the table of offsets, which may be empty and is often wrong.
      if (!pieces_.empty()) pieces_.erase(pieces_.begin());
    } else {
      add_piece(length);
    }
    header.pieces = pieces_.data();
    header.piece_count = pieces_.size();
    // This is more than DCMTK's inflater reads ahead.
    constexpr std::uint64_t kReadAhead = 16384;
    header.end = stream.file_position();
    if (header.is_deflated) header.end -= std::min(kReadAhead, header.end - loader_.meta_end);
  }

  /// Gives nothing if the table has a piece missing.
  static std::optional<DicomTable> table_in(Elements& elements, const DcmTagKey& descriptor,
                                            const DcmTagKey& data, bool has_sign) {
    const Uint16* fields = nullptr;
    const Uint16* words = nullptr;
    unsigned long field_count = 0, word_count = 0;
    if (elements.findAndGetUint16Array(descriptor, fields, &field_count).bad() || field_count < 3 ||
        elements.findAndGetUint16Array(data, words, &word_count).bad() || word_count == 0)
      return std::nullopt;
    return DicomTable{.entries = fields[0] == 0 ? 65536U : fields[0],
                      .first = has_sign ? static_cast<std::int16_t>(fields[1]) : fields[1],
                      .bits = fields[2],
                      .data = {reinterpret_cast<const std::uint8_t*>(words), 2 * word_count}};
  }

  DicomTable table_of_stored(Elements& elements, const DcmTagKey& descriptor,
                             const DcmTagKey& data) const {
    const auto table = table_in(elements, descriptor, data, is_signed_);
    if (!table) throw_damaged("one of its lookup tables has a piece missing");
    return *table;
  }

  void find_palette(DicomHeader& header) {
    const bool is_segmented = !loader_.top.tagExistsWithValue(DCM_RedPaletteColorLookupTableData);
    const DcmTagKey red = is_segmented ? DCM_SegmentedRedPaletteColorLookupTableData
                                       : DCM_RedPaletteColorLookupTableData;
    for (int colour = 0; colour < 3; ++colour) {
      // The tags of green and blue follow those of red.
      const auto of_colour = [&](const DcmTagKey& tag) {
        return DcmTagKey(tag.getGroup(), tag.getElement() + colour);
      };
      header.palette[colour] = table_of_stored(
          loader_.top, of_colour(DCM_RedPaletteColorLookupTableDescriptor), of_colour(red));
      header.palette[colour].is_segmented = is_segmented;
    }
  }

  /// As in pydicom, half of a rescale is none.
  static bool has_transform(Elements& elements) {
    return elements.tagExists(DCM_LUTDescriptor) || (!elements.text(DCM_RescaleSlope).empty() &&
                                                     !elements.text(DCM_RescaleIntercept).empty());
  }

  void take_transform(Elements& elements, DicomFrame& frame) {
    frame.modality = {};
    if (elements.tagExists(DCM_LUTDescriptor)) {
      frame.modality = table_of_stored(elements, DCM_LUTDescriptor, DCM_LUTData);
      return;
    }
    frame.slope = number_in(elements, DCM_RescaleSlope, "RescaleSlope").value_or(1);
    frame.intercept = number_in(elements, DCM_RescaleIntercept, "RescaleIntercept").value_or(0);
  }

  /// A window is only advice, so one that makes no sense counts as none.
  static void take_window(Elements& elements, DicomFrame& frame) {
    const auto center = finite_number(elements.text(DCM_WindowCenter));
    const auto width = finite_number(elements.text(DCM_WindowWidth));
    if (!center || !width || *width <= 0) return;
    frame.window_center = *center;
    frame.window_width = *width;
    const std::string function = elements.text(DCM_VOILUTFunction);
    using Function = DicomFrame::Function;
    frame.window_function = function == "SIGMOID"        ? Function::sigmoid
                            : function == "LINEAR_EXACT" ? Function::linear_exact
                                                         : Function::linear;
  }

  const DicomSource& source_;
  ElementLoader loader_;
  std::string transfer_syntax_;
  std::string photometric_;
  bool is_signed_ = false;
  std::vector<DicomExtent> pieces_;
  std::optional<SourceStream> pixels_;
};

bool names_image_class(const DicomSource* source, bool* answer) {
  return shielded(source->host, [&] {
    configure();
    const std::string kind = ElementLoader(*source).top.text(DCM_MediaStorageSOPClassUID);
    *answer = dcmIsImageStorageSOPClassUID(kind.c_str());
  });
}

void* open_data_set(const DicomSource* source, DicomHeader* header) {
  std::unique_ptr<DataSet> data_set;
  const bool succeeded = shielded(source->host, [&] {
    configure();
    data_set = std::make_unique<DataSet>(*source);
    *header = data_set->load();
  });
  return succeeded ? data_set.release() : nullptr;
}

bool describe_frame(void* handle, std::uint64_t index, DicomFrame* frame) {
  DataSet& data_set = *static_cast<DataSet*>(handle);
  return shielded(data_set.host(), [&] { *frame = data_set.describe_frame(index); });
}

bool read_extent(void* handle, DicomExtent extent, void* to) {
  DataSet& data_set = *static_cast<DataSet*>(handle);
  return shielded(data_set.host(), [&] { data_set.read(extent, to); });
}

void close_data_set(void* handle) { delete static_cast<DataSet*>(handle); }

}  // namespace

extern "C" [[gnu::visibility("default")]] const DicomLibrary GRAYHOUND_MODULE_DICOM{
    names_image_class, open_data_set, describe_frame, read_extent, close_data_set};

}  // namespace grayhound::io::module
