#include "engine/convert/archive_output.hpp"

namespace grayhound::engine {
namespace {

constexpr std::uint64_t kMostHeldBytes = std::uint64_t{1} << 20U;
const io::ReadOptions kOwnBytes{.raw = true};

}  // namespace

ArchiveOutput::ArchiveOutput(const io::Container& kind, const std::string& path)
    : prefix_(path.size() + 1), output_(path), writer_(kind.write(output_)) {}

Outcome ArchiveOutput::prepare_copy(const Job& job) {
  return with_input(job, kOwnBytes, [&](io::Input& input) {
    Outcome outcome;
    outcome.member.resize(job.status.size <= kMostHeldBytes ? job.status.size : 0);
    input.read_exactly(outcome.member.data(), outcome.member.size());
    return outcome;
  });
}

void ArchiveOutput::add(const Job& job, const Outcome& outcome) {
  if (outcome.status != Outcome::Status::done) return;
  const bool is_held = !job.is_copied || job.status.size <= kMostHeldBytes;
  io::Input input = is_held ? io::Input(job.output, outcome.member) : job.source.open(kOwnBytes);
  writer_->start(job.output.substr(prefix_), is_held ? outcome.member.size() : job.status.size,
                 job.status.modified);
  for (io::Bytes next = input.peek_some(); !next.empty(); next = input.peek_some()) {
    writer_->write(next);
    input.skip(next.size());
  }
}

void ArchiveOutput::commit() {
  writer_->finish();
  output_.commit();
}

}  // namespace grayhound::engine
