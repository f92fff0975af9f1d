#include "io/format.hpp"

#include <fmt/core.h>

#include <array>

#include "io/array/array_reader.hpp"
#include "io/file/path.hpp"

// The table of formats: each name is a Format that a file in io/formats/ defines. The first match
// wins, so the formats with weak signatures come last.
#define GRAYHOUND_FORMATS                                                                      \
  kNpy, kJpeg, kPng, kWebp, kGif, kDicom, kTiff, kHeic, kAvif, kJpegXl, kExr, kJpeg2000, kPsd, \
      kHdr, kSunRaster, kBmp, kPnm, kPfm, kTga, kRaw

namespace grayhound::io {

extern const Format GRAYHOUND_FORMATS;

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
  if (options.raw) return kRaw;
  if (input.array_header() != nullptr) return kArrayMember;
  const Bytes head = input.peek(kHeadBytes);
  if (kNpy.recognise(head) != Match::no) return kNpy;
  const std::string extension = extension_of(input.path());
  const Format* const named = format_of_extension(extension);
  // A cut-off header must not pass for data.
  if (named == &kNpy && kNpyMagic.starts_with(as_text(head))) throw_truncated();
  if (options.says_raw()) return kRaw;

  const Match needed = named == &kRaw ? Match::certain : Match::with_extension;
  if (const Format* const found = format_of_content(head, extension, needed)) {
    if (options.selects_elements()) {
      throw FileError(fmt::format(
          "is a {} image; --offset, --count and --fortran need --raw or --dtype", found->name));
    }
    return *found;
  }
  if (named == &kRaw || (named == nullptr && input.is_stream())) return kRaw;

  const auto foreign = recognise_foreign(head, extension);
  if (named == nullptr) {
    throw FileError(foreign ? "unknown format: " + foreign->advice()
                            : "unknown format; to read it as a raw array, give --dtype");
  }
  if (head.empty()) throw FileError("the file is empty");
  const std::string hint = !foreign             ? ""
                           : foreign->is_text() ? ": it is text"
                                                : ": " + foreign->advice();
  throw FileError(fmt::format("not a valid {} file{}", named->name, hint));
}

std::optional<Foreign> doubt_raw(Input& input, const ReadOptions& options) {
  if (options.says_raw() || options.selects_elements()) return std::nullopt;
  return recognise_foreign(input.peek(kHeadBytes));
}

std::unique_ptr<ImageReader> open_image(const Format& format, Input& input,
                                        const ReadOptions& options) {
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

}  // namespace grayhound::io
