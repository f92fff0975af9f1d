#include "engine/convert/archive_output.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace grayhound::engine {
namespace {

constexpr std::uint64_t kMostHeldBytes = std::uint64_t{1} << 20U;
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

void copy_large_member(const Job& job, io::ArchiveWriter& writer) try {
  io::Input input = job.source.open(kOwnBytes);
  for (io::Bytes next = input.peek_some(); !next.empty(); next = input.peek_some()) {
    if (input.position() + next.size() > job.status.size) throw_changed_size();
    writer.write(next);
    input.skip(next.size());
  }
  if (input.position() != job.status.size) throw_changed_size();
  input.finish();
} catch (const io::OutputError&) {
  throw;
} catch (const FileError& error) {
  throw FileError(fmt::format("{}: {}", job.source.name, error.what()));
}

}  // namespace

ArchiveOutput::ArchiveOutput(const Request& request, const Plan& plan)
    : request_(request),
      plan_(plan),
      path_(request.output.value_or("")),
      is_written_(plan.jobs.size()) {
  if (request.skip_existing && io::status_of(path_).kind == io::FileStatus::Kind::file) {
    state_ = State::existing;
    return;
  }
  for (const Job& job : plan.jobs) {
    if (!job.error.empty()) take_failure(job);
  }
  if (state_ != State::open || request.dry_run) return;
  try {
    output_.emplace(path_, io::OutputOptions{.replaces = !request.skip_existing});
    writer_ = io::container_of_name(path_)->write(*output_);
  } catch (const io::ContestedOutput&) {
    if (!request.skip_existing) throw;
    state_ = State::existing;
  }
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

void ArchiveOutput::write_member(std::size_t index, const Outcome& outcome) {
  const Job& job = plan_.jobs[index];
  const bool is_held = !job.is_copied || job.status.size <= kMostHeldBytes;
  // A job's output is the archive's path, a slash and the member's name.
  writer_->start(job.output.substr(path_.size() + 1),
                 is_held ? outcome.member.size() : job.status.size, job.status.modified);
  if (!is_held) {
    copy_large_member(job, *writer_);
  } else if (!outcome.member.empty()) {
    writer_->write(outcome.member);
  }
  is_written_[index] = true;
  tally_ += outcome.tally;
  tally_.count_listed();
}

void ArchiveOutput::commit() try {
  if (state_ == State::open && samples_left_out_ > 0 && std::ranges::count(is_written_, true) == 0)
    state_ = State::lacks_members;
  if (state_ != State::open || !output_) return;
  writer_->finish();
  output_->commit();
  state_ = State::committed;
} catch (const io::ContestedOutput&) {
  if (!request_.skip_existing) throw;
  state_ = State::existing;
}

}  // namespace grayhound::engine
