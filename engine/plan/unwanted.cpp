#include <fmt/core.h>

#include "engine/plan/steps.hpp"
#include "io/array/npy_header.hpp"
#include "io/file/path.hpp"
#include "io/foreign.hpp"
#include "io/formats/dicom/dicom.hpp"
#include "io/passed_over.hpp"
#include "io/text.hpp"

namespace grayhound::engine {
namespace {

bool is_image_of_floats(const io::Format& format, io::Input& input) {
  if (format.write != nullptr && !format.holds_f32) return false;
  const io::ReadOptions header{.max_pixels = ~std::uint64_t{0}, .header_only = true};
  return is_float(io::open_image(format, input, header)->info().type);
}

/// What kind of numbers a file holds that may not be finite, and how to check them. Empty if it is
/// not known to hold any. A file that cannot be examined gives the reason for that.
std::string numbers_in(const io::Source& source) try {
  if (source.member && source.member->kind == io::Member::Kind::other) return source.member->error;
  if (source.member && source.member->array) return "it is an array; name it as an input";
  io::Input input = source.open({});
  const std::string extension = source.extension();
  const io::Bytes head = input.peek(io::kHeadBytes);
  const io::Format* format = io::format_of_content(head, extension, io::Match::with_extension);
  if (format == nullptr) {
    if (const auto foreign = io::recognise_foreign(head, extension))
      return foreign->may_hold_arrays() ? foreign->advice() : "";
    format = io::format_of_extension(extension);
  }
  if (format == nullptr || io::is_dicom_without_pixels(input)) return "";
  if (!format->array)
    return is_image_of_floats(*format, input) ? "it is an image of floats; name it as an input"
                                              : "";
  return io::is_npy_of_text(input) ? "" : "it is an array; name it as an input";
} catch (const FileError& error) {
  return error.what();
}

/// Whether a file that is copied may have pictures that a user would expect to be converted.
bool may_hold_pictures(const io::Source& source) {
  const std::string& name = source.name;
  const io::Container* const container = io::container_of_name(name);
  // An archive in an archive is copied only if it holds no files.
  if (container != nullptr) return !source.member && !is_named_as_container_of_arrays(name);
  const io::Format* const inner = io::format_of_extension(io::Source{name}.extension());
  return (inner != nullptr && !inner->array && io::compression_of_name(name)) ||
         !io::unread_pictures({&name, 1}).empty();
}

/// Whether this is a file in which GDAL says what the numbers of a TIFF beside it mean.
bool describes_map(const io::Source& source) try {
  const std::string name = io::lower_case(source.name);
  const auto follows_tiff = [&](const std::string& suffix) {
    return name.ends_with(".tif" + suffix) || name.ends_with(".tiff" + suffix);
  };
  if (follows_tiff(".msk")) return true;
  if (!follows_tiff(".aux.xml")) return false;
  // Most such files hold only statistics.
  io::Input input = source.open({});
  const std::string_view xml = io::as_text(input.contents());
  return std::ranges::any_of(
      std::array{"<NoDataValue", "<Scale", "<Offset", "<ColorInterp"},
      [&](const char* tag) { return xml.find(tag) != std::string_view::npos; });
} catch (const FileError&) {
  return false;
}

}  // namespace

void add_unwanted(const Request& request, Job found, Plan& plan) {
  const io::Source& source = found.source;
  const bool is_file = found.status.kind == io::FileStatus::Kind::file;
  // The reader of a TIFF looks for such files only in a folder.
  const bool is_bound = source.member ? request.command != Command::info && !request.read.stored &&
                                            request.command != Command::sum
                                      : plan.into_archive;
  if (is_file && is_bound && describes_map(source)) {
    if (source.member) {
      found.is_copied = false;
      found.error =
          "it says what a map's numbers mean, and is not read inside an archive; unpack that first";
      return plan.jobs.push_back(std::move(found));
    }
    plan.notes.push_back(
        {source.name, "it describes the original, and is not copied beside the gray map"});
    return plan.passed_over.push_back(std::move(found.source.name));
  }
  // A link that leads nowhere may be a label that was never fetched, so its copy must fail.
  const bool is_missing = found.status.kind == io::FileStatus::Kind::missing;
  if (plan.into_archive && (is_file || is_missing) &&
      (!source.member || source.member->kind == io::Member::Kind::file)) {
    if (may_hold_pictures(source))
      plan.notes.push_back(
          {source.name, "it is copied as it is, so its pictures keep their colour"});
    found.is_copied = true;
    return plan.jobs.push_back(std::move(found));
  }
  if (const std::string numbers = request.require_finite && is_file ? numbers_in(source) : "";
      !numbers.empty()) {
    found.is_copied = false;
    found.error = fmt::format("--require-finite cannot pass over it: {}", numbers);
    return plan.jobs.push_back(std::move(found));
  }
  plan.passed_over.push_back(std::move(found.source.name));
}

}  // namespace grayhound::engine
