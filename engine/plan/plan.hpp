#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/request.hpp"
#include "engine/run/thread_pool.hpp"
#include "io/file/status.hpp"
#include "io/source.hpp"

namespace grayhound::io {
struct Container;
}

// The plan turns a request's inputs into a list of jobs before any work starts. It expands folders,
// lists and containers, keeps what the command takes, names and checks the outputs, and marks the
// samples. Whatever is wrong with one input becomes a job that fails, so the others still run.
namespace grayhound::engine {

/// One input, and for gray, where it goes.
struct Job {
  io::Source source;
  std::string output;
  /// Where the part of its name begins that a folder of outputs mirrors.
  std::size_t mirrored_from = 0;
  /// A member has its own size and time, and its container's identity.
  io::FileStatus status;
  /// Known to fail, for this reason.
  std::string error;
  /// For an archive as output: it is no picture, and goes in as it is.
  bool is_copied = false;
  /// The user gave its own path, and not that of a folder or a container that holds it.
  bool is_named = false;
  /// It belongs to the same sample as the job before it, as a label does to its image.
  bool continues_sample = false;
  /// The line of --files-from that names it, or 0.
  std::uint64_t list_line = 0;
  /// If this is not 0, gray writes so many numbered files in place of `output`.
  std::uint64_t page_files = 0;

  /// Whether it can be opened again, or by another process, and still give the same bytes.
  [[nodiscard]] bool is_plain_file() const {
    return status.kind == io::FileStatus::Kind::file && error.empty();
  }
  /// Whether it stands for inputs that could not be found, such as the rest of a cut archive.
  [[nodiscard]] bool is_failed_listing() const { return !source.member && !error.empty(); }
};

/// A remark about an input that the plan has found.
struct PlanNote {
  std::string file;
  std::string text;
};

struct Plan {
  std::vector<Job> jobs;
  std::vector<PlanNote> notes;
  /// Files in folders that are not of the command's kind, and links that are not followed.
  std::vector<std::string> passed_over;
  /// There was a folder, a list or several inputs, whatever number of jobs came of it.
  bool batch = false;
  /// gray writes into a folder, where a file that exists is not replaced unasked.
  bool into_folder = false;
  /// That folder is a new archive.
  bool into_archive = false;
  /// That archive is one npy file, in which the pictures are stacked.
  bool into_stack = false;
  bool has_containers = false;
  /// The containers in folders that were passed over, or copied as they are.
  std::uint64_t unopened_containers = 0;
};

/// One process's part of a job that several share.
struct Part {
  std::uint64_t index = 0;
  std::uint64_t count = 1;
};

/// A job of the plan, by its place, and how much of it is this process's.
struct Assignment {
  std::size_t job;
  Part part;
};

/// Finds the inputs and names the outputs. Nothing has been written when this throws: UsageError
/// for outputs that collide or would replace an input, and FileError for a list it cannot read.
Plan make_plan(const Request& request, ThreadPool& pool);

/// Makes the job of a source that needs no search, and does not look at the file. The size of a
/// path is left at 0.
Job job_of(io::Source source);

/// An archive inside an input, which gray rewrites inside the archive that it writes.
struct InnerArchive {
  const io::Source* source;
  const io::Container* kind;
  std::string path;  ///< From the top of the output, through any other such archive.
};

/// Those that a job's output lies in, from the outermost.
std::vector<InnerArchive> inner_archives(const Job& job);

/// One past the last job of the sample that begins at `first`.
std::size_t end_of_sample(const Plan& plan, std::size_t first);

/// The format that a job's name and the options suggest, without opening it. May be null.
const io::Format* presumed_format(const Request& request, const Job& job);

}  // namespace grayhound::engine
