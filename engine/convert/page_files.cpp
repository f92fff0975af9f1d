#include "engine/convert/page_files.hpp"

#include <fmt/core.h>

#include <cstring>
#include <filesystem>

#include "engine/convert/slicing.hpp"
#include "io/file/path.hpp"
#include "io/text.hpp"

namespace grayhound::engine {
namespace {

// A header can claim any number of pages, and the plan holds the name of each.
constexpr std::uint64_t kMostPageFiles = 1'000'000;

// These are the columns of an outcome's sheet.
enum PageColumn : std::uint8_t { kPageRecords, kPageMembers, kPageColumns };

std::uint64_t planned_page_files(const Request& request, const Plan& plan, const Job& job) try {
  if (!job.is_plain_file() || job.is_copied) return 0;
  io::ReadOptions opening = request.read;
  opening.header_only = true;
  io::Input input = job.source.open(opening);
  const io::Format& source_format = io::identify(input, request.read);
  if (!source_format.array && !source_format.reads_pages) return 0;
  const Conversion conversion{request, plan, job, source_format};
  return page_files_of(conversion, open_slice(request, source_format, input)->info());
} catch (const FileError&) {
  // Its own job reports that.
  return 0;
}

}  // namespace

std::string page_file_name(const std::string& output, std::uint64_t page, std::uint64_t pages) {
  const std::size_t extension = io::extension_of(output).size();
  const std::size_t stem = output.size() - (extension > 0 ? extension + 1 : 0);
  const std::size_t digits = std::max<std::size_t>(4, std::to_string(pages - 1).size());
  return fmt::format("{}-{:0{}}{}", output.substr(0, stem), page, digits, output.substr(stem));
}

std::uint64_t page_files_of(const Conversion& conversion, const io::ImageInfo& stored) {
  if (!conversion.numbers_pages()) return 0;
  const std::uint64_t pages = io::checked_product(
      conversion.source_format.reads_pages ? stored.pages : 1, stored.frames.value_or(1));
  if (pages < 2) return 0;
  if (pages > kMostPageFiles) {
    throw FileError(
        fmt::format("its {} pages are past the limit of {} numbered files; --slice "
                    "takes fewer",
                    io::with_commas(pages), io::with_commas(kMostPageFiles)));
  }
  const Job& job = conversion.job;
  if (io::inherited_descriptor(job.output) ||
      io::status_of(job.output).kind == io::FileStatus::Kind::other) {
    throw FileError(
        fmt::format("a {} file holds one page, and a pipe or a device cannot take several files; "
                    "name a file, or write a TIFF",
                    conversion.format.name));
  }
  // The plan could not check these names against the other inputs and outputs.
  if (!job.is_plain_file() && (conversion.plan.jobs.size() > 1 || conversion.plan.into_archive))
    throw FileError(
        "a pipe's pages become numbered files only if it is the only input, and not in an archive");
  return pages;
}

void count_page_files(const Request& request, Plan& plan, ThreadPool& pool) {
  if (!request.all_pages) return;
  parallel_for(pool, pool.size(), plan.jobs.size(), [&](std::size_t index) {
    plan.jobs[index].page_files = planned_page_files(request, plan, plan.jobs[index]);
  });
}

void add_page_file(Outcome& outcome, const PageFile& file, io::Bytes member) {
  std::vector<io::Spool>& columns = outcome.sheet.columns;
  columns.resize(kPageColumns);
  columns[kPageRecords].append({reinterpret_cast<const char*>(&file), sizeof file});
  columns[kPageMembers].append(io::as_text(member));
}

std::vector<PageFile> page_files_in(const Outcome& outcome) {
  std::vector<PageFile> files;
  if (outcome.sheet.columns.empty()) return files;
  const auto take = [&](std::string_view records) {
    for (; !records.empty(); records.remove_prefix(sizeof(PageFile)))
      std::memcpy(&files.emplace_back(), records.data(), sizeof(PageFile));
  };
  outcome.sheet.columns[kPageRecords].read(take, sizeof(PageFile));
  return files;
}

void read_page_members(const Outcome& outcome,
                       const std::function<void(std::uint64_t page, std::uint64_t size)>& start,
                       const std::function<void(io::Bytes)>& write) {
  const std::vector<PageFile> files = page_files_in(outcome);
  std::uint64_t next = 0, left = 0;
  outcome.sheet.columns.at(kPageMembers).read([&](std::string_view bytes) {
    while (!bytes.empty()) {
      if (left == 0) {
        left = files.at(next).bytes;
        start(next++, left);
      }
      const std::size_t size = std::min(left, bytes.size());
      write({reinterpret_cast<const std::uint8_t*>(bytes.data()), size});
      bytes.remove_prefix(size);
      left -= size;
    }
  });
}

CreatedFiles::~CreatedFiles() {
  // The job reports its own failure, which matters more than one of these.
  std::error_code ignored;
  for (const std::string& path : paths_) std::filesystem::remove(path, ignored);
}

}  // namespace grayhound::engine
