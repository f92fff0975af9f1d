#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "io/foreign.hpp"
#include "io/image/image.hpp"
#include "io/read_options.hpp"

namespace grayhound::io {

/// How well the start of a file fits a format.
enum class Match : std::uint8_t {
  no,
  with_extension,  ///< The format has no signature, so the name must agree.
  likely,          ///< Raw data could begin like this by chance.
  certain,
};

enum class AlphaSupport : std::uint8_t { none, on_request, by_default };

struct IndexedImage;

/// Everything that the rest of the program knows of a file format. See io/formats/.
struct Format {
  std::string_view name;
  std::string_view extensions;  ///< Separated by spaces, the usual one first.
  Match (*recognise)(Bytes head);
  std::unique_ptr<ImageReader> (*read)(Input&, const ReadOptions&);

  /// At the format's best compression, or 0 if that has no bound. A file that claims more is
  /// refused before memory is spent on it.
  std::uint64_t most_pixels_per_byte = 0;

  /// Where a GPU can decode the format, this does the work of index_image(). `data` is the memory
  /// that holds the input.
  std::optional<IndexedImage> (*index)(Input&, std::uint8_t* data, const ReadOptions&) = nullptr;
  /// Optional. Turns most files away for which index() would give nothing, by their headers.
  bool (*suits_gpu)(Input&) = nullptr;
  /// Its reader can move on to the further pages, or to the frames of an animation.
  bool reads_pages = false;

  // The rest describes writing.
  std::unique_ptr<ImageWriter> (*write)(Output&, const WriteOptions&) = nullptr;
  bool holds_u8 = false;
  bool holds_u16 = false;
  bool holds_f32 = false;
  /// The bits that it keeps of a 16-bit sample.
  int u16_bits = 16;
  AlphaSupport alpha = AlphaSupport::none;
  /// The pages are a stack, and go together from one such format to another.
  bool keeps_pages = false;
  bool keeps_dpi = false;
  bool keeps_aspect = false;
  bool keeps_exif_and_xmp = false;
  bool keeps_profile = false;
  bool keeps_transfer = false;
  bool keeps_nodata = false;
  /// Optional. Corrects what the metadata that it keeps says of the stored pixels.
  void (*correct_metadata)(const ImageInfo& stored, ImageInfo& gray) = nullptr;
  /// Writes may end anywhere in a row, and go out in order.
  bool streams = false;
  /// An array: it holds a stack of frames, and sum reads it.
  bool array = false;
  /// Only the options and the file's name say what its elements are.
  bool headerless = false;
  /// Memory that the writer holds for each pixel, for the budget.
  int held_bytes_per_pixel = 0;

  [[nodiscard]] std::string_view extension() const {
    return extensions.substr(0, extensions.find(' '));
  }
  [[nodiscard]] bool holds(DType type) const {
    return type == DType::u8 ? holds_u8 : type == DType::u16 ? holds_u16 : holds_f32;
  }
};

// The formats that other code treats apart.
extern const Format kArrayMember, kJpeg, kNifti, kNpy, kPng, kRaw, kTiff;

/// The bytes that recognise() is given, if the file has as many.
inline constexpr std::size_t kHeadBytes = 4096;

std::span<const Format* const> all_formats();

/// Null if the extension, in lower case, is no format's.
const Format* format_of_extension(std::string_view extension);

/// For pictures whose own format cannot be written.
inline const Format& default_format() { return kPng; }

/// Null if the content is no format's.
const Format* format_of_content(Bytes head, std::string_view extension, Match at_least);

/// Decides what an input is, by content first, or throws FileError with what to do.
const Format& identify(Input& input, const ReadOptions& options);

/// Reads a header and checks its dimensions.
std::unique_ptr<ImageReader> open_image(const Format& format, Input& input,
                                        const ReadOptions& options);

/// Does the same, but an array stays an array unless it is wanted `as_image`.
std::unique_ptr<Reader> open_reader(const Format& format, Input& input, const ReadOptions& options,
                                    bool as_image);

/// Call this for a file whose further pages are wanted, but cannot be read. It throws FileError,
/// unless the format makes one picture the file's own, and the others its companions.
void require_primary_picture(const Format& format);

/// For a writer's table entry.
template <class Writer>
std::unique_ptr<ImageWriter> make_writer(Output& output, const WriteOptions& options) {
  return std::make_unique<Writer>(output, options);
}

template <class Reader>
std::unique_ptr<ImageReader> make_reader(Input& input, const ReadOptions& options) {
  return std::make_unique<Reader>(input, options);
}

}  // namespace grayhound::io
