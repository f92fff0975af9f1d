#include "io/codec_threads.hpp"

#include <algorithm>
#include <utility>

#include "core/task_loop.hpp"

namespace grayhound::io {
namespace {

thread_local const CodecThreads* current = nullptr;

}  // namespace

CodecThreads::CodecThreads(unsigned threads, std::size_t files, Share share)
    : threads_(threads),
      files_(files),
      share_(std::move(share)),
      outer_(std::exchange(current, this)) {}

CodecThreads::~CodecThreads() { current = outer_; }

unsigned CodecThreads::slots() { return Loan().slots(); }

unsigned CodecThreads::fair_share() {
  if (current == nullptr || current->files_ >= current->threads_) return 1;
  return current->threads_ / static_cast<unsigned>(current->files_);
}

void CodecThreads::for_each(std::size_t count,
                            const std::function<void(std::size_t, unsigned)>& work) {
  Loan().for_each(count, work);
}

CodecThreads::Loan::Loan(bool is_wanted) : lender_(is_wanted ? current : nullptr) {}

void CodecThreads::Loan::for_each(std::size_t count,
                                  const std::function<void(std::size_t, unsigned)>& work) const {
  run_tasks(count, work, [&](const auto& loop) {
    if (lender_ == nullptr || count < 2) return loop(0);
    lender_->share_(static_cast<unsigned>(std::min<std::size_t>(count, slots())) - 1, loop);
  });
}

}  // namespace grayhound::io
