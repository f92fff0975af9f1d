#include "engine/run/copy_trial.hpp"

namespace grayhound::engine {
namespace {

// In a round, each thread gets about one mapped chunk, and then this many of the smaller copies.
constexpr std::uint64_t kCopiesInRound = 8;
// The first round is not timed, because threads wake and buffers are first touched in it.
constexpr std::uint64_t kRounds = 3;
constexpr std::uint64_t kLeastMappedChunksForThread = 10;
// So short a trial is noisy, and mapping is the safer way when many threads share the memory bus.
constexpr double kLeastGain = 1.1;

}  // namespace

CopyTrial::CopyTrial(unsigned threads, std::uint64_t mapped_chunks)
    : threads_(threads), is_held_(mapped_chunks >= kLeastMappedChunksForThread * threads) {}

CopyTrial::Turn CopyTrial::next() {
  if (!is_held_) return {};
  const std::scoped_lock lock(mutex_);
  const std::uint64_t turn = turns_++, round = threads_ * (1 + kCopiesInRound);
  if (turn < kRounds * round)
    return {.copies = turn % round >= threads_, .is_timed = turn >= round};
  return {.copies = copied_.bytes * mapped_.seconds > kLeastGain * mapped_.bytes * copied_.seconds};
}

void CopyTrial::record(Turn turn, std::uint64_t bytes, std::chrono::duration<double> time) {
  const std::scoped_lock lock(mutex_);
  Total& total = turn.copies ? copied_ : mapped_;
  total.bytes += static_cast<double>(bytes);
  total.seconds += time.count();
}

}  // namespace grayhound::engine
