#include "io/format.hpp"

#include <fmt/core.h>

#include <array>

#include "io/array/array_reader.hpp"
#include "io/array/nifti_header.hpp"
#include "io/containers/zarr.hpp"
#include "io/file/path.hpp"
#include "io/image/indexed_image.hpp"

// The table of formats: each name is a Format that a file in io/formats/ defines. The first match
// wins, so the formats with weak signatures come last.
#define GRAYHOUND_FORMATS                                                                        \
  kNpy, kNifti, kJpeg, kPng, kWebp, kGif, kDicom, kTiff, kHeic, kAvif, kJpegXl, kExr, kJpeg2000, \
      kPsd, kHdr, kSunRaster, kBmp, kPnm, kPfm, kTga, kRaw

namespace grayhound::io {

extern const Format GRAYHOUND_FORMATS;

namespace {

/// For an input that the options or its name make raw data. Throws FileError if its first bytes
/// show that it is something else, which would give a wrong answer.
const Format& raw_unless_foreign(const Input& input, Bytes head, const ReadOptions& options) {
  // These options account for the first bytes.
  if (options.offset != 0 || options.fortran) return kRaw;
  const auto foreign = recognise_foreign(head, extension_of(input.path()));
  if (!foreign || foreign->is_text()) return kRaw;
  const bool may_be_chance = foreign->content == Foreign::Content::other ||
                             foreign->content == Foreign::Content::compressed;
  // A type outweighs a short signature, but nothing else says whether a pipe is compressed.
  const bool is_packed_pipe = foreign->content == Foreign::Content::compressed && input.is_stream();
  if (options.says_raw() && may_be_chance && !is_packed_pipe) return kRaw;
  throw FileError(fmt::format("this is {}, not raw numbers; {}{}", foreign->kind, foreign->remedy,
                              may_be_chance ? " (--raw reads the bytes as they are)" : ""));
}

}  // namespace

std::span<const Format* const> all_formats() {
  static const auto table = [](const auto&... formats) {
    return std::array{&formats...};
  }(GRAYHOUND_FORMATS);
  return table;
}

const Format* format_of_extension(std::string_view extension) {
  if (parse_dtype(extension)) return &kRaw;
  for (const Format* format : all_formats()) {
    for (std::string_view rest = format->extensions; !rest.empty();) {
      const std::size_t end = std::min(rest.find(' '), rest.size());
      if (rest.substr(0, end) == extension) return format;
      rest.remove_prefix(std::min(end + 1, rest.size()));
    }
  }
  return nullptr;
}

const Format* format_of_content(Bytes head, std::string_view extension, Match at_least) {
  // A file can be both a TIFF and a DICOM file.
  const Format* const named = format_of_extension(extension);
  if (named != nullptr && named->recognise(head) >= std::max(at_least, Match::likely)) return named;
  for (const Format* format : all_formats()) {
    const Match match = format->recognise(head);
    if (match >= at_least && (match != Match::with_extension || named == format)) {
      return format;
    }
  }
  return nullptr;
}

const Format& identify(Input& input, const ReadOptions& options) {
  if (input.decoded() != nullptr) return input.decoded()->format;
  if (options.raw) return kRaw;
  if (input.array_header() != nullptr) return kArrayMember;
  const Bytes head = input.peek(kHeadBytes);
  if (kNpy.recognise(head) != Match::no) return kNpy;
  const std::string extension = extension_of(input.path());
  const Format* const named = format_of_extension(extension);
  // A cut-off header must not pass for data.
  if (named == &kNpy && kNpyMagic.starts_with(as_text(head))) throw_truncated();
  // With these options, the user has accounted for the header.
  if (is_nifti(head) && options.offset == 0 && !options.fortran) return kNifti;
  if (options.says_raw()) return raw_unless_foreign(input, head, options);
  if (has_nifti_header_beside(input)) return kNifti;

  const Match needed = named == &kRaw ? Match::certain : Match::with_extension;
  if (const Format* const found = format_of_content(head, extension, needed)) {
    if (options.selects_elements()) {
      throw FileError(fmt::format(
          "is a {} image; --offset, --count and --fortran need --raw or --dtype", found->name));
    }
    return *found;
  }
  if (named == &kRaw || (named == nullptr && input.is_stream()))
    return raw_unless_foreign(input, head, options);

  const auto foreign =
      is_in_zarr_array(input.path()) ? kZarrArray : recognise_foreign(head, extension);
  if (named == nullptr) {
    throw FileError(foreign ? "unknown format: " + foreign->advice()
                            : fmt::format("unknown format; {}", kRawDataHint));
  }
  if (head.empty()) throw FileError("the file is empty");
  const std::string hint = !foreign             ? ""
                           : foreign->is_text() ? ": it is text"
                                                : ": " + foreign->advice();
  throw FileError(fmt::format("not a valid {} file{}", named->name, hint));
}

std::unique_ptr<ImageReader> open_image(const Format& format, Input& input,
                                        const ReadOptions& options) {
  if (input.decoded() != nullptr) return read_decoded(*input.decoded());
  // Some readers copy their file once, and the pixels take about as much again.
  if (options.memory) input.limit_unpacked(*options.memory / 3);
  auto reader = format.read(input, options);
  const ImageInfo& info = reader->info();
  // An empty array is valid, and what streams needs no limit.
  if (!format.array) check_dimensions(info, info.streams ? ~std::uint64_t{0} : options.max_pixels);
  if (const auto size = input.size(); size && !options.header_only &&
                                      format.most_pixels_per_byte > 0 &&
                                      info.pixels() / format.most_pixels_per_byte > *size) {
    throw FileError(fmt::format("the file is truncated: {} bytes cannot hold {}x{} pixels", *size,
                                info.width, info.height));
  }
  return reader;
}

void require_primary_picture(const Format& format) {
  if (&format == &kJpeg || &format == &kHeic) return;
  throw FileError(
      "it has several pages or frames, and only the first can be read; --slice page=0 takes that "
      "one");
}

std::unique_ptr<Reader> open_reader(const Format& format, Input& input, const ReadOptions& options,
                                    bool as_image) {
  if (as_image || !format.array) return open_image(format, input, options);
  return std::make_unique<ArrayReader>(input, options, !format.headerless);
}

}  // namespace grayhound::io
