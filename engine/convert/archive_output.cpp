#include "engine/convert/archive_output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "engine/convert/page_files.hpp"
#include "engine/convert/stacked_output.hpp"

namespace grayhound::engine {
namespace {

constexpr std::uint64_t kMostHeldBytes = std::uint64_t{1} << 20U;
constexpr std::chrono::milliseconds kRetryInterval(200);
const io::ReadOptions kOwnBytes{.raw = true};

[[noreturn]] void throw_changed_size() {
  throw FileError("the file changed size while it was being read");
}

/// Whether the failure of a job hides an unknown number of samples, and not just its own.
bool stands_for_many(const Job& job) {
  if (job.source.member || job.is_copied) return false;
  // A folder or a container that cannot be opened at all is planned as a file.
  const bool may_be_folder =
      job.status.kind == io::FileStatus::Kind::missing && presumed_format({}, job) == nullptr;
  return job.is_failed_listing() || may_be_folder ||
         io::container_of_name(job.source.name) != nullptr;
}

void copy_all(io::Input input, std::uint64_t size, io::ArchiveWriter& writer) {
  for (io::Bytes next = input.peek_some(); !next.empty(); next = input.peek_some()) {
    if (input.position() + next.size() > size) throw_changed_size();
    writer.write(next);
    input.skip(next.size());
  }
  if (input.position() != size) throw_changed_size();
  input.finish();
}

void copy_large_member(const Job& job, io::ArchiveWriter& writer) try {
  copy_all(job.source.open(kOwnBytes), job.status.size, writer);
} catch (const io::OutputError&) {
  throw;
} catch (const FileError& error) {
  throw FileError(fmt::format("{}: {}", job.source.name, error.what()));
}

}  // namespace

ArchiveOutput::ArchiveOutput(const Request& request, const Plan& plan,
                             const std::function<void()>& on_wait)
    : request_(request),
      plan_(plan),
      path_(request.output.value_or("")),
      is_written_(plan.jobs.size()) {
  if (is_finished()) {
    state_ = State::existing;
    if (!request.dry_run) io::PartFile::remove_stale(path_);
    return;
  }
  for (const Job& job : plan.jobs) {
    if (!job.error.empty()) take_failure(job);
  }
  if (state_ != State::open || request.dry_run) return;
  // The other process may yet fail, so an archive that it has only begun cannot be skipped.
  for (bool has_waited = false; !try_to_open(); has_waited = true) {
    if (!has_waited) on_wait();
    std::this_thread::sleep_for(kRetryInterval);
  }
}

bool ArchiveOutput::is_finished() const {
  return request_.skip_existing && io::status_of(path_).kind == io::FileStatus::Kind::file;
}

bool ArchiveOutput::try_to_open() try {
  if (is_finished()) {
    state_ = State::existing;
    return true;
  }
  output_.emplace(path_, io::OutputOptions{.replaces = !request_.skip_existing});
  if (plan_.into_stack) {
    writer_ = std::make_unique<StackedOutput>(*output_);
  } else {
    writer_ = io::container_of_name(path_)->write(*output_);
  }
  return true;
} catch (const io::ContestedOutput&) {
  if (!request_.skip_existing) throw;
  return false;
}

Outcome ArchiveOutput::prepare_copy(const Job& job) {
  return with_input(job, kOwnBytes, [&](io::Input& input) {
    Outcome outcome;
    if (job.status.size > kMostHeldBytes) return outcome;
    outcome.member.resize(job.status.size);
    input.read_exactly(outcome.member.data(), outcome.member.size());
    if (!input.peek(1).empty()) throw_changed_size();
    return outcome;
  });
}

void ArchiveOutput::take_failure(const Job& job) {
  if (state_ == State::existing || state_ == State::lacks_source) return;
  if (stands_for_many(job)) {
    state_ = State::lacks_source;
  } else if (!request_.skip_failed) {
    state_ = State::lacks_members;
  }
}

void ArchiveOutput::add(const Outcome& outcome) {
  const std::size_t index = next_job_++;
  if (outcome.status == Outcome::Status::failed) take_failure(plan_.jobs[index]);
  if (state_ != State::open) return;
  if (!request_.skip_failed) return write_member(index, outcome);

  sample_.push_back(outcome);
  if (next_job_ < plan_.jobs.size() && plan_.jobs[next_job_].continues_sample) return;
  if (std::ranges::count(sample_, Outcome::Status::failed, &Outcome::status) > 0) {
    ++samples_left_out_;
  } else {
    for (std::size_t i = 0; i < sample_.size(); ++i)
      write_member(next_job_ - sample_.size() + i, sample_[i]);
  }
  sample_.clear();
}

io::ArchiveWriter& ArchiveOutput::start_member(const std::string& path, std::uint64_t size,
                                               std::timespec modified) {
  io::ArchiveWriter& writer = inner_.empty() ? *writer_ : *inner_.back()->writer;
  writer.start(path.substr(inner_.empty() ? 0 : inner_.back()->inner.path.size() + 1), size,
               modified);
  return writer;
}

void ArchiveOutput::enter(const std::vector<InnerArchive>& archives) {
  while (inner_.size() > archives.size() ||
         (!inner_.empty() && inner_.back()->inner.source != archives[inner_.size() - 1].source)) {
    const std::unique_ptr<OpenArchive> ended = std::move(inner_.back());
    inner_.pop_back();
    ended->writer->finish();
    const std::uint64_t size = ended->output.size();
    const std::timespec modified = ended->inner.source->member->modified.value_or(std::timespec{});
    copy_all(ended->output.read_back(), size, start_member(ended->inner.path, size, modified));
  }
  while (inner_.size() < archives.size()) {
    inner_.push_back(std::make_unique<OpenArchive>(
        archives[inner_.size()], fmt::format("{}.inner{}", path_, inner_.size())));
  }
}

void ArchiveOutput::write_member(std::size_t index, const Outcome& outcome) {
  const Job& job = plan_.jobs[index];
  std::string name;
  if (plan_.into_stack) {
    if (outcome.status != Outcome::Status::done) return;
    static_cast<StackedOutput&>(*writer_).announce(job.source.name, outcome.image);
  } else {
    enter(inner_archives(job));
    // A job's output is the archive's path, a slash and the member's name.
    name = job.output.substr(path_.size() + 1);
  }
  if (job.page_files > 0) {
    io::ArchiveWriter* writer = nullptr;
    read_page_members(
        outcome,
        [&](std::uint64_t page, std::uint64_t size) {
          writer =
              &start_member(page_file_name(name, page, job.page_files), size, job.status.modified);
        },
        [&](io::Bytes bytes) { writer->write(bytes); });
  } else if (job.is_copied && job.status.size > kMostHeldBytes) {
    copy_large_member(job, start_member(name, job.status.size, job.status.modified));
  } else {
    io::ArchiveWriter& writer = start_member(name, outcome.member.size(), job.status.modified);
    if (!outcome.member.empty()) writer.write(outcome.member);
  }
  is_written_[index] = true;
  tally_ += outcome.tally;
  tally_.count_listed();
}

void ArchiveOutput::commit() try {
  if (state_ == State::open && samples_left_out_ > 0 && std::ranges::count(is_written_, true) == 0)
    state_ = State::lacks_members;
  if (state_ != State::open) return;
  enter({});
  if (!output_) return;
  writer_->finish();
  output_->commit();
  state_ = State::committed;
} catch (const io::ContestedOutput&) {
  if (!is_finished()) throw;
  state_ = State::existing;
}

}  // namespace grayhound::engine
