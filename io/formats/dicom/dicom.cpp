// Reads a DICOM file as one page for each frame. The DCMTK module describes the file, frames.cpp
// gives the stored numbers of a frame, and this file says what they mean. See docs/science.md.
#include "io/formats/dicom/dicom.hpp"

#include <array>
#include <cmath>

#include "io/format.hpp"
#include "io/formats/dicom/frames.hpp"
#include "io/formats/dicom/tables.hpp"
#include "io/image/whole_image.hpp"
#include "io/trailer.hpp"

namespace grayhound::io {
namespace {

using namespace std::string_view_literals;
using Content = module::DicomHeader::Content;

constexpr std::size_t kPreambleBytes = 128;
/// The prefix, and the group of the file meta information.
constexpr std::string_view kMetaStart = "DICM\2\0"sv;

/// These are the ends that PS3.3 C.11.2.1.2 and C.11.2.1.3 give.
std::optional<DisplayWindow> window_of(const module::DicomFrame& frame) {
  using Function = module::DicomFrame::Function;
  if (frame.window_width == 0) return std::nullopt;
  const double low = frame.window_center - frame.window_width / 2;
  const bool is_shorter = frame.window_function == Function::linear && frame.window_width >= 1;
  const double high = low + frame.window_width - (is_shorter ? 1 : 0);
  if (!std::isfinite(high)) return std::nullopt;
  // A linear window of width 1 is a threshold.
  return DisplayWindow{{low, std::max(high, std::nextafter(low, HUGE_VAL))},
                       frame.window_function == Function::sigmoid};
}

module::DicomFile& with_pixels(module::DicomFile& file) {
  if (file.header().content == Content::other)
    throw FileError("this DICOM file holds no picture: it is a directory, a report or the like");
  if (file.header().content == Content::nothing)
    throw FileError("this DICOM file holds no picture, and may be truncated");
  return file;
}

class DicomReader final : public WholeImageReader {
 public:
  DicomReader(Input& input, const ReadOptions& options)
      : file_(input), frames_(with_pixels(file_), options.max_pixels) {
    info_.width = header_.columns;
    info_.height = header_.rows;
    info_.pages = frames_.count();
    info_.keeps_stack = info_.pages > 1;
    describe_samples(options);
    info_.held_bytes = frames_.held_bytes() + (palette_ ? info_.bytes() : 0);
    info_.lose(Loss::metadata, "its DICOM elements are left out");
    if (info_.pages > header_.frames)
      info_.lose(Loss::flaw, "it has more frames than its header gives, and all of them are used");
    note_trailer(input);
    describe_frame();
  }

  bool next_page() override { return go_to_page(page_ + 1); }

  bool go_to_page(std::uint64_t index) override {
    if (index >= info_.pages) return false;
    page_ = index;
    describe_frame();
    return true;
  }

 private:
  void describe_samples(const ReadOptions& options) {
    using Model = SampleCoding::Model;
    const std::string_view photometric = header_.photometric;
    if (photometric == "PALETTE COLOR" && !options.stored) {
      palette_.emplace(header_.palette);
      info_.channels = 3;
      info_.stored_channels = 1;
      info_.type = palette_->type();
      return;
    }
    info_.channels = static_cast<int>(header_.samples_per_pixel);
    info_.type = frames_.type();
    is_gray_ = info_.channels == 1 && photometric != "PALETTE COLOR";
    const unsigned bits = frames_.bits_stored();
    // Signed values are inverted about zero, whatever their bits.
    const bool is_narrow = bits < 8 * size_of(info_.type) && !is_signed_integer(info_.type);
    info_.coding = SampleCoding{.model = info_.channels == 3            ? Model::rgb
                                         : photometric == "MONOCHROME1" ? Model::inverted_gray
                                                                        : Model::gray,
                                .span = is_narrow ? (1U << bits) - 1 : 0,
                                .stretches = size_of(info_.type) > 2 || info_.channels == 3};
  }

  /// The standard gives a rescale, a modality table and a window only to gray images.
  void describe_frame() {
    if (!is_gray_ || !info_.coding) return;
    const module::DicomFrame frame = file_.describe_frame(page_);
    // Frames usually share their tables, and those can be far larger than they are.
    if (frame.voi.entries == 0) {
      info_.coding->window = window_of(frame);
    } else if (frame.voi.data.data != voi_.data.data || frame.voi.first != voi_.first) {
      info_.coding->window = dicom::window_of(frame.voi);
    }
    voi_ = frame.voi;
    const std::uint8_t* const table = frame.modality.data.data;
    if (std::exchange(modality_table_, table) == table && table != nullptr) return;
    Packing packing{.scale = frame.slope, .offset = frame.intercept};
    if (table != nullptr) {
      const std::vector<std::uint16_t> entries = dicom::entries_of(frame.modality);
      packing = {.table = {entries.begin(), entries.end()}, .table_start = frame.modality.first};
    }
    info_.packings.clear();
    if (packing.is_scaled()) info_.packings.push_back(std::move(packing));
  }

  void note_trailer(Input& input) {
    if (header_.end == input.size()) return;
    const FileView file(input);
    const ByteVector rest = data_between(file, header_.end, file.size());
    constexpr std::string_view kTrailingPadding = "\xfc\xff\xfc\xff";
    // Further elements may follow the pixels, so another file need not begin right after them.
    const std::size_t next = as_text(rest).find(kMetaStart, kPreambleBytes);
    if (next != std::string_view::npos) {
      lose_trailer(Bytes(rest).subspan(next - kPreambleBytes), info_);
    } else if (!header_.is_deflated && !has_at(rest, 0, kTrailingPadding)) {
      lose_trailer(rest, info_);
    }
  }

  const void* decode() override {
    const std::byte* const stored = frames_.read(page_);
    if (!palette_) return stored;
    palette_->apply(frames_.type(), stored, info_.pixels(), colours_.reserve(info_.bytes()));
    return colours_.data();
  }

  module::DicomFile file_;
  const module::DicomHeader& header_ = file_.header();
  dicom::Frames frames_;
  std::uint64_t page_ = 0;
  bool is_gray_ = false;
  module::DicomTable voi_;  ///< That of the frame that was described last.
  const std::uint8_t* modality_table_ = nullptr;
  std::optional<dicom::Palette> palette_;
  Buffer colours_;
};

/// Whether the element with this tag is there, and begins as a UID does.
bool has_uid(Bytes head, std::string_view tag) {
  constexpr std::size_t kValue = 8;
  const std::size_t at = as_text(head).find(tag);
  return at != std::string_view::npos &&
         (has_at(head, at + kValue, "1.") || has_at(head, at + kValue, "2."));
}

/// A file without a preamble begins with an element of group 2 or 8, and soon names its class or
/// its instance. DICOM files are often named by a UID, so the content alone must be enough.
Match recognise_dicom(Bytes head) {
  if (has_at(head, kPreambleBytes, kMetaStart) || has_at(head, 0, kMetaStart))
    return Match::certain;
  if (has_at(head, kPreambleBytes, "DICM")) return Match::likely;
  if (!has_at(head, 0, "\2\0"sv) && !has_at(head, 0, "\x08\0"sv) && !has_at(head, 0, "\0\x08"sv))
    return Match::no;
  constexpr std::array kUids{"\2\0\x10\0"sv, "\x08\0\x16\0"sv, "\x08\0\x18\0"sv, "\0\x08\0\x16"sv};
  return std::ranges::any_of(kUids, [&](std::string_view tag) { return has_uid(head, tag); })
             ? Match::certain
             : Match::with_extension;
}

}  // namespace

bool is_dicom_without_pixels(Input& input) {
  const Bytes head = input.peek(kHeadBytes);
  return recognise_dicom(head) >= Match::likely && !module::DicomFile::names_image_class(head) &&
         module::DicomFile(input).header().content == Content::other;
}

extern const Format kDicom{
    .name = "DICOM",
    .extensions = "dcm dicom",
    .recognise = recognise_dicom,
    .read = make_reader<DicomReader>,
    .reads_pages = true,
    .keeps_pages = true,
};

}  // namespace grayhound::io
