#pragma once

#include <map>

#include "engine/plan/plan.hpp"
#include "engine/plan/selector.hpp"
#include "io/containers/container.hpp"
#include "io/containers/zarr.hpp"

// The steps of make_plan().
namespace grayhound::engine {

/// Expands folders and lists into jobs, in order.
Plan find_inputs(const Request& request, ThreadPool& pool);

/// Whether a file is compressed, and so counts as a container. NIfTI's usual form does not.
bool is_packed(const io::Source& source);

/// Whether a command takes what it has found in a folder or an archive.
bool is_wanted(const Request& request, const io::Source& source);

/// Whether gray's outputs take the place of their originals, and no option says that arrays are
/// images. Key points and point clouds also have an image's shape, and would be destroyed.
bool spares_arrays(const Request& request, const Plan& plan);

/// If a wanted input is an array that gray must spare, adds a note and returns true.
bool spare_array(const Request& request, const Job& found, Plan& plan);

/// Deals with what was found and is not wanted. It is copied if the output is an archive, and it is
/// an error if --require-finite would miss its numbers. Otherwise it is passed over.
void add_unwanted(const Request& request, Job found, Plan& plan);

/// What to add to "holds no images" or its like.
std::string holds_nothing(const Request& request, std::span<const std::string> passed_over);

/// The kind of archive that gray's output is named as, or null.
const io::Container* output_archive(const Request& request);

/// Whether a file has the name of an .npz file, or of a container that holds only arrays.
bool is_named_as_container_of_arrays(const std::string& name);

/// Makes jobs of the members of containers, and of the containers among those.
class MemberFinder {
 public:
  MemberFinder(const Request& request, Selector& selector, Plan& plan, ThreadPool& pool)
      : request_(request), selector_(selector), plan_(plan), pool_(pool) {}

  /// Lists the tar archives among some files on all threads, for add_container() to use later. A
  /// tar has no index, so listing one visits all its members.
  void list_ahead(std::vector<std::string> paths);
  /// If the job's file is a container, adds its members and returns true.
  bool add_container(const Job& file, bool is_named);
  /// The same for a path that leads into a container. Only the last container's listing is kept, so
  /// the paths must come in sorted order.
  bool add_path(const std::string& path);

 private:
  struct Listing {
    const io::Container* container = nullptr;
    std::string path;
    std::vector<Job> members;
    std::vector<std::size_t> by_name;
    std::string error;  ///< Of the damage that ended it.
    /// The listings of the members that paths have led into, by their places.
    std::map<std::size_t, std::unique_ptr<Listing>> inner;

    void add(const std::string& name, io::Member member, const io::FileStatus& status);
    [[nodiscard]] std::optional<std::size_t> find(const std::string& name) const;
    /// The members whose names begin so, in stored order.
    [[nodiscard]] std::vector<Job> starting_with(const std::string& prefix) const;
  };

  /// What some members come to once the containers among them are opened.
  struct Found {
    std::vector<Job> members;
    std::vector<std::pair<std::string, std::string>> errors;  ///< Each is a name and a cause.
    std::uint64_t listed = 0;  ///< The members at all depths, with the containers among them.
  };

  [[nodiscard]] Listing read_listing(const io::Source& source, const io::FileStatus& status) const;
  [[nodiscard]] std::vector<Listing> read_listings(const std::vector<Job>& files) const;
  [[nodiscard]] std::vector<Listing> list_next(std::span<const Job> members) const;
  void open_stores(Listing& listing, const io::Source& source, const io::FileStatus& status) const;
  bool list(const std::string& path);
  Listing& inner_listing(Listing& outer, std::size_t place) const;
  [[nodiscard]] bool opens_found(const Job& member) const;
  void mark_labels(std::vector<Job>& members) const;
  void open_containers(std::vector<Job> members, Found& found) const;
  bool add_from(Listing& listing, const std::string& name, const std::string& path);
  void add_named_member(Job job);
  void add_members(const Listing& listing, std::vector<Job> members, const std::string& root,
                   std::size_t mirrored_from, bool is_named);
  void select(std::vector<Job>& members, const std::string& root, bool is_whole);
  void mark_unwanted(std::vector<Job>& members);
  void drop_repeats(std::vector<Job>& members);
  void refuse_ambiguous(Found& found, const std::string& root) const;
  [[nodiscard]] bool is_data(const Job& member) const;
  void add_error(const std::string& name, std::string cause);

  const Request& request_;
  Selector& selector_;
  Plan& plan_;
  ThreadPool& pool_;
  Listing last_;
  std::map<std::string, Listing> ahead_;
  /// The input through which a total first took each array, by the array's file and address.
  std::map<std::pair<io::FileId, std::uint64_t>, io::FileId> first_inputs_;
};

/// Gives a gathering to the members that the jobs take out of order from sequential containers.
void gather_scattered(Plan& plan);

/// Sets Job::continues_sample.
void mark_samples(Plan& plan);

/// For gray.
void name_outputs(const Request& request, Plan& plan);

/// Throws UsageError if two outputs are one file, or an output is an input.
void check_outputs(const Request& request, const Plan& plan);

}  // namespace grayhound::engine
