#include <fmt/core.h>

#include "app/plan/steps.hpp"
#include "io/array/npy_header.hpp"
#include "io/file/folder_walk.hpp"
#include "io/file/name_list.hpp"
#include "io/file/path.hpp"
#include "io/foreign.hpp"

namespace grayhound::app {
namespace {

using Kind = io::FileStatus::Kind;

bool is_colour_array(io::Input& input) {
  const io::Shape shape = io::read_npy_header(input, DType::bf16).shape;
  return (shape.size() == 3 || shape.size() == 4) && (shape.back() == 3 || shape.back() == 4);
}

/// Whether neither the name nor the content says what a file is.
bool may_be_raw(const std::string& path) {
  const std::string extension = io::extension_of(path);
  const io::Format* const named = io::format_of_extension(extension);
  return (named == nullptr || named->array) &&
         !io::recognise_foreign(io::Input(path).peek(io::kHeadBytes), extension);
}

/// What the user can do about a folder of which every file was passed over.
std::string_view remedy_for(std::span<const std::string> passed_over) try {
  const bool has_raw = std::ranges::any_of(passed_over, [](const std::string& path) {
    return io::status_of(path).kind == Kind::file && may_be_raw(path);
  });
  if (has_raw) return "; name files directly, or give --dtype for raw arrays";
  return passed_over.empty() ? "" : "; name a file directly to learn why it is passed over";
} catch (const FileError&) {
  return "";
}

/// Whether a command takes a file that it found in a folder. Only odd names cost a look inside.
bool is_wanted(const Options& options, const std::string& path, Kind kind) try {
  if (kind == Kind::other) return false;
  const io::ReadOptions& read = options.read;
  const std::string extension = io::extension_of(path);
  const io::Format* format = io::format_of_extension(extension);
  if (format == nullptr && kind == Kind::file) {
    io::Input input(path);
    // Under a foreign extension, a short signature is chance, or a format built on ours.
    format = io::format_of_content(input.peek(io::kHeadBytes), extension,
                                   extension.empty() ? io::Match::likely : io::Match::certain);
  }
  // A folder's notes and logs are no data, even under --dtype, which is how other names get in.
  if (format == nullptr) return read.says_raw() && kind == Kind::file && may_be_raw(path);
  if (options.command == Command::info) return true;
  if (options.command == Command::sum) return format->array;
  if (!format->array) return !read.says_raw();
  if (options.command == Command::stats && !options.arrays_are_images()) return true;
  const bool about_arrays = read.says_raw() || read.layout || read.pixel;
  if (about_arrays || options.command == Command::hist || format != &io::kNpy) return about_arrays;
  io::Input input(path);
  return is_colour_array(input);
} catch (const FileError&) {
  // It cannot be told, so let it fail in the open.
  return true;
}

std::vector<std::string> read_list(const Options& options, const std::string& path) try {
  io::Input list(path);
  std::vector<std::string> names = io::names_in_list(list.contents(), options.nul_separated);
  std::ranges::replace(names, std::string("-"), std::string("./-"));
  list.verify();
  return names;
} catch (const FileError& error) {
  throw FileError(fmt::format("{}: {}", path, error.what()));
}

void add_folder(const Options& options, const std::string& folder, Plan& plan) {
  const std::size_t jobs_before = plan.jobs.size();
  const std::size_t passed_before = plan.passed_over.size();
  const std::size_t root_size = io::join_path(folder, "").size();
  io::FolderVisitor visitor{
      .on_file =
          [&](const std::string& path, const io::FileStatus& status) {
            if (!is_wanted(options, path, status.kind)) return plan.passed_over.push_back(path);
            plan.jobs.push_back({path, {}, root_size, status, {}});
          },
      .on_error = [&](const std::string& path,
                      const std::string& cause) { plan.jobs.push_back({path, {}, 0, {}, cause}); },
      .excluded = {},
  };
  if (options.output) visitor.excluded = io::status_of(*options.output).id;
  // A link can lead to originals that the user did not mean to replace.
  if (options.in_place)
    visitor.on_link = [&](const std::string& path) { plan.passed_over.push_back(path); };
  io::walk_folder(folder, visitor);
  // A sum of nothing would pass for a result. Among other inputs, an empty folder is no fault.
  if (plan.jobs.size() == jobs_before && options.inputs.size() == 1 && !options.files_from) {
    const char* const kinds = options.command == Command::sum     ? "arrays"
                              : options.command == Command::stats ? "images or arrays"
                                                                  : "images";
    plan.jobs.push_back(
        {folder,
         {},
         0,
         {},
         fmt::format("holds no {}{}", kinds,
                     remedy_for(std::span(plan.passed_over).subspan(passed_before)))});
  }
}

}  // namespace

Plan find_inputs(const Options& options) {
  std::vector<std::string> names = options.inputs;
  if (options.files_from)
    std::ranges::move(read_list(options, *options.files_from), std::back_inserter(names));
  Plan plan;
  plan.batch = names.size() != 1 || options.files_from;
  for (std::string& name : names) {
    const bool standard_input = name == "-" || name == "/dev/stdin";
    io::FileStatus status = standard_input ? io::status_of(STDIN_FILENO) : io::status_of(name);
    if (standard_input) status.kind = Kind::other;
    if (status.kind == Kind::folder) {
      plan.batch = true;
      add_folder(options, name, plan);
    } else {
      const std::size_t base = name.size() - io::file_name_of(name).size();
      plan.jobs.push_back({std::move(name), {}, base, status, {}});
    }
  }
  return plan;
}

}  // namespace grayhound::app
