// The calls of <grayhound/files.hpp> are a second front end of the engine. They take the command
// line's options through its own table, so that each means the same in both. This header has what
// their files share, and what the Python package needs beyond the public calls.
#pragma once

#include "app/options.hpp"
#include "grayhound/files.hpp"

namespace grayhound::files {

struct Source::Place {
  io::Source source;
  std::string error;  ///< If this is not empty, the source cannot be read.
  std::vector<io::Source> labels;
  std::string note;  ///< The first image of a folder has that folder's passed_over_note().
};

}  // namespace grayhound::files

namespace grayhound::app {

/// Whether the library has this option for a command. Command::gray stands for reading pictures.
bool takes_option(Command command, std::string_view name);

/// Gives the checked options, without any inputs. Throws UsageError.
Options library_options(Command command, const files::Options& given, const Execution& execution);

/// Throws UsageError for whatever read() would refuse before it looks at a source.
void check_read_options(const files::ReadOptions& options);

/// Adds sources to the inputs of a request, in their order.
void add_inputs(std::span<const files::Source> sources, Request& request);

/// As make_plan(), but opens the containers in folders if there is nothing else to read.
Plan make_library_plan(Request& request, ThreadPool& pool);

/// Tells of the containers and the pictures that a plan leaves out. It is empty if there are none.
std::string passed_over_note(const Plan& plan);

/// Finds the one image of a source. The result has an error if there are more, or none.
files::Source::Place find_picture(const files::Source& source, const files::ReadOptions& options);

/// Whether a source is a member that can only be reached by reading its archive from the start.
bool is_in_stream(const files::Source& source);

/// Runs `work` on another thread while this one polls. If that throws, the runtime is stopped
/// first.
void run_polling(Runtime& runtime, const Execution& execution, const std::function<void()>& work);

struct Descriptions {
  std::vector<std::string> objects;
  /// The sources were not one file, but a folder, a container or a list.
  bool is_batch = false;
};

Descriptions describe_files(std::span<const files::Source> sources, const files::Options& options,
                            const Execution& execution);

/// Gives the columns of sum or stats along a last axis, which for very many results takes far less
/// memory than their exact sums. They are those of a Summary, and then the percentiles.
files::Results<Number> figures_of_files(Command command, std::span<const files::Source> sources,
                                        const files::Options& options, const Execution& execution);

}  // namespace grayhound::app
