// Under --all-pages, each page becomes a numbered file where the format holds only one. The plan
// counts those files from the inputs' headers, so that their names are checked like any output's.
// One job then writes all the files of an input, in one reading.
#pragma once

#include <functional>

#include "engine/convert/target.hpp"
#include "engine/run/outcome.hpp"

namespace grayhound::engine {

/// Gives "a-0007.png" for page 7 of "a.png". All names of one input are equally long.
std::string page_file_name(const std::string& output, std::uint64_t page, std::uint64_t pages);

/// Gives the number of numbered files that an input makes, which is 0 if it makes a single file.
/// Throws FileError if they cannot be written.
std::uint64_t page_files_of(const Conversion& conversion, const io::ImageInfo& stored);

/// Sets `page_files` in each job, but for pipes and bad files.
void count_page_files(const Request& request, Plan& plan, ThreadPool& pool);

/// What came of one numbered file.
struct PageFile {
  std::uint64_t width = 0;
  std::uint64_t height = 0;
  std::uint64_t bytes = 0;  ///< This is its size, if it is bound for an archive.
  DType type = DType::u8;
  bool is_skipped = false;
};

/// Adds a file to the outcome's sheet, which keeps a long list and large members out of memory.
void add_page_file(Outcome& outcome, const PageFile& file, io::Bytes member);

/// Gives the files that were added, in order.
std::vector<PageFile> page_files_in(const Outcome& outcome);

/// Calls `start` with the number and the size of each file, and then `write` with its bytes.
void read_page_members(const Outcome& outcome,
                       const std::function<void(std::uint64_t page, std::uint64_t size)>& start,
                       const std::function<void(io::Bytes)>& write);

/// Removes the files that a job has created, unless it succeeds. A checksum at the end of the input
/// can still show them to be wrong, and --skip-existing would then take them for finished work.
class CreatedFiles {
 public:
  CreatedFiles() = default;
  CreatedFiles(const CreatedFiles&) = delete;
  CreatedFiles& operator=(const CreatedFiles&) = delete;
  ~CreatedFiles();

  void add(std::string path) { paths_.push_back(std::move(path)); }
  void keep() { paths_.clear(); }

 private:
  std::vector<std::string> paths_;
};

}  // namespace grayhound::engine
