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

unsigned CodecThreads::slots() { return current != nullptr ? current->threads_ : 1; }

unsigned CodecThreads::fair_share() {
  if (current == nullptr || current->files_ >= current->threads_) return 1;
  return current->threads_ / static_cast<unsigned>(current->files_);
}

void CodecThreads::for_each(std::size_t count,
                            const std::function<void(std::size_t, unsigned)>& work) {
  share_out(current, count, work);
}

void CodecThreads::share_out(const CodecThreads* lender, std::size_t count,
                             const std::function<void(std::size_t, unsigned)>& work) {
  run_tasks(count, work, [&](const auto& loop) {
    if (lender == nullptr || count < 2) return loop(0);
    lender->share_(static_cast<unsigned>(std::min<std::size_t>(count, lender->threads_)) - 1, loop);
  });
}

CodecThreads::Loan::Loan() : lender_(current) {}

void CodecThreads::Loan::for_each(std::size_t count,
                                  const std::function<void(std::size_t)>& work) const {
  share_out(lender_, count, [&](std::size_t index, unsigned /*slot*/) { work(index); });
}

}  // namespace grayhound::io
