#include <fmt/core.h>

#include "engine/plan/steps.hpp"
#include "io/array/npy_header.hpp"
#include "io/file/path.hpp"
#include "io/foreign.hpp"
#include "io/formats/dicom/dicom.hpp"

namespace grayhound::engine {
namespace {

bool has_colour_shape(const io::Shape& shape) {
  return (shape.size() == 3 || shape.size() == 4) && (shape.back() == 3 || shape.back() == 4);
}

/// Whether neither the name nor the content says what a file is.
bool may_be_raw(const io::Source& source, const io::ReadOptions& read) {
  const io::Format* const named = io::format_of_extension(source.extension());
  return (named == nullptr || named->array) &&
         !io::recognise_foreign(source.open(read).peek(io::kHeadBytes), source.extension());
}

std::optional<io::Foreign> foreign_of(const std::string& path) try {
  if (io::status_of(path).kind != io::FileStatus::Kind::file) return std::nullopt;
  return io::recognise_foreign(io::Input(path).peek(io::kHeadBytes), io::extension_of(path));
} catch (const FileError&) {
  return std::nullopt;
}

std::string remedy_for(std::span<const std::string> passed_over) {
  const auto is_raw = [](const std::string& path) {
    try {
      return io::status_of(path).kind == io::FileStatus::Kind::file &&
             io::extension_of(path) != "npy" && may_be_raw({path}, {.raw = true});
    } catch (const FileError&) {
      return false;
    }
  };
  const auto is_container = [](const std::string& path) {
    const io::FileStatus::Kind kind = io::status_of(path).kind;
    if (kind == io::FileStatus::Kind::folder) return io::is_zarr_folder(path);
    return (io::container_of_name(path) != nullptr || io::compression_of_name(path)) &&
           kind == io::FileStatus::Kind::file;
  };
  if (std::ranges::any_of(passed_over, is_container))
    return "; --containers opens the containers in it";
  for (const std::string& path : passed_over) {
    const auto foreign = foreign_of(path);
    if (foreign && foreign->content == io::Foreign::Content::numbers)
      return fmt::format("; {} is {}; {}", path, foreign->kind, foreign->remedy);
  }
  if (std::ranges::any_of(passed_over, is_raw))
    return fmt::format("; name files directly, or {}", io::kRawDataHint);
  return passed_over.empty() ? "" : "; grayhound info FILE says what a file is";
}

}  // namespace

bool is_packed(const io::Source& source) {
  return io::compression_of_name(source.name) && source.presumed_format({}) != &io::kNifti;
}

bool is_wanted(const Request& request, const io::Source& source) try {
  const io::ReadOptions& read = request.read;
  // --slice can cut a picture out of an array of any shape, and --all-pages takes a stack apart.
  const bool is_sliced =
      !request.slice.empty() || (request.command == Command::gray && request.all_pages);
  if (source.member && source.member->array) {
    if (request.command != Command::gray || read.layout || read.pixel) return true;
    // A matrix is a picture in a science file, but not in a checkpoint.
    const io::Shape& shape = source.member->array->header.shape;
    // An array whose description cannot be read may be a picture, so it must fail in the open.
    if (shape.empty() && !source.member->error.empty()) return true;
    const auto holds = io::all_containers()[source.member->container]->holds;
    const bool takes_stack = is_sliced || !request.selections.empty();
    return has_colour_shape(shape) || (holds == io::Container::Holds::variables &&
                                       (shape.size() == 2 || (takes_stack && shape.size() > 2)));
  }
  // Only odd names cost a look inside.
  const std::string extension = source.extension();
  const io::Format* format = io::format_of_extension(extension);
  const bool is_compressed = io::compression_of_name(source.name).has_value();
  if (format == nullptr) {
    // Under a foreign extension, a short signature is chance, or a format built on ours.
    format =
        io::format_of_content(source.open({.raw = !is_compressed}).peek(io::kHeadBytes), extension,
                              extension.empty() ? io::Match::likely : io::Match::certain);
  }
  // A folder's notes and logs are no data, even under --dtype, which is how other names get in.
  if (format == nullptr) return read.says_raw() && may_be_raw(source, read);
  if (request.command == Command::sum) return format->array;
  if (format->name == "DICOM") {
    io::Input input = source.open({});
    if (io::is_dicom_without_pixels(input)) return false;
  }
  if (request.command == Command::info) return true;
  if (!format->array) return !read.says_raw();
  if (request.command == Command::stats && !request.arrays_are_images()) return true;
  const bool about_arrays = read.says_raw() || read.layout || read.pixel;
  if (request.command == Command::hist || format->headerless || read.raw) return about_arrays;
  // A volume is never a colour image.
  if (format == &io::kNifti) return about_arrays || is_sliced;
  io::Input input = source.open({});
  if (io::is_npy_of_text(input)) return false;
  if (about_arrays && output_archive(request) == nullptr) return true;
  // On the way into an archive, a list of numbers is a label whatever the options say of images.
  const io::Shape shape = io::read_npy_header(input, DType::bf16).shape;
  return about_arrays || is_sliced ? read.size || shape.size() > 1 : has_colour_shape(shape);
} catch (const FileError&) {
  // It cannot be told, so let it fail in the open.
  return true;
}

bool spares_arrays(const Request& request, const Plan& plan) {
  const io::ReadOptions& read = request.read;
  return (request.in_place || plan.into_archive) && !read.layout && !read.pixel && !read.size;
}

bool spare_array(const Request& request, const Job& found, Plan& plan) try {
  if (!spares_arrays(request, plan)) return false;
  const io::Format* format = presumed_format({}, found);
  if (format == nullptr)
    format =
        io::format_of_content(found.source.open({}).peek(io::kHeadBytes), {}, io::Match::certain);
  if (format == nullptr || !format->array) return false;
  plan.notes.push_back({found.source.name,
                        "an array is not taken for an image here; --layout or --pixel takes every "
                        "array for one, and --select takes only the files that it matches"});
  return true;
} catch (const FileError&) {
  return false;
}

std::string holds_nothing(const Request& request, std::span<const std::string> passed_over) {
  const char* const kinds = request.command == Command::sum     ? "arrays"
                            : request.command == Command::stats ? "images or arrays"
                                                                : "images";
  return fmt::format("holds no {}{}", kinds, remedy_for(passed_over));
}

}  // namespace grayhound::engine
