#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "engine/run/operation.hpp"
#include "io/containers/container.hpp"

namespace grayhound::engine {

/// The archive that gray writes in place of a folder. It appears at commit(), and only if it is
/// whole, so that --skip-existing can take any archive that exists for finished work.
class ArchiveOutput {
 public:
  enum class State : std::uint8_t {
    open,
    committed,
    existing,       ///< With --skip-existing, another run has written it.
    lacks_source,   ///< An input could not be read to its end.
    lacks_members,  ///< Members failed, and --skip-failed is not given or would leave nothing.
  };

  /// With --dry-run, it only finds the state that the plan foretells. With --skip-existing, it
  /// calls `on_wait` and waits if another process is seen to be writing the same archive.
  ArchiveOutput(const Request& request, const Plan& plan, const std::function<void()>& on_wait);

  /// Checks a member that is copied, on any thread. The outcome holds it, unless it is large.
  static Outcome prepare_copy(const Job& job);
  /// Takes the outcome of every job of the plan, in order.
  void add(const Outcome& outcome);
  /// Does nothing unless the state is `open`.
  void commit();

  [[nodiscard]] State state() const { return state_; }
  /// Whether the job at this place in the plan is a member of a committed archive.
  [[nodiscard]] bool holds(std::size_t job) const {
    return state_ == State::committed && is_written_[job];
  }
  [[nodiscard]] std::uint64_t samples_left_out() const { return samples_left_out_; }
  /// The total of the members that were written.
  [[nodiscard]] const Tally& tally() const { return tally_; }

 private:
  /// An inner archive grows in a nameless file, because its header in a tar needs its size.
  struct OpenArchive {
    OpenArchive(InnerArchive archive, const std::string& temporary)
        : inner(std::move(archive)), output(temporary), writer(inner.kind->write(output)) {}

    InnerArchive inner;
    io::Output output;
    std::unique_ptr<io::ArchiveWriter> writer;
  };

  [[nodiscard]] bool is_finished() const;
  /// False if it must be tried again later.
  bool try_to_open();
  void take_failure(const Job& job);
  void write_member(std::size_t index, const Outcome& outcome);
  /// Ends and begins inner archives until exactly these are open.
  void enter(const std::vector<InnerArchive>& archives);
  /// Starts a member of the innermost open archive. `path` is from the top of the output.
  io::ArchiveWriter& start_member(const std::string& path, std::uint64_t size,
                                  std::timespec modified);

  const Request& request_;
  const Plan& plan_;
  std::string path_;
  State state_ = State::open;
  std::optional<io::Output> output_;
  std::unique_ptr<io::ArchiveWriter> writer_;
  std::vector<std::unique_ptr<OpenArchive>> inner_;
  std::size_t next_job_ = 0;
  /// With --skip-failed, a sample waits here until its last member is known to be good.
  std::vector<Outcome> sample_;
  std::uint64_t samples_left_out_ = 0;
  std::vector<bool> is_written_;
  Tally tally_;
};

}  // namespace grayhound::engine
