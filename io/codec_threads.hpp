#pragma once

#include <cstddef>
#include <functional>

namespace grayhound::io {

/// While it lives, the codecs that this thread calls may borrow the idle threads of a pool.
/// Without one, they work on the calling thread alone.
class CodecThreads {
 public:
  /// Runs `loop` here and on up to `helpers` idle threads, each with its number in the pool.
  using Share = std::function<void(unsigned helpers, const std::function<void(unsigned)>& loop)>;

  /// The pool has `threads` threads for `files` files.
  CodecThreads(unsigned threads, std::size_t files, Share share);
  CodecThreads(const CodecThreads&) = delete;
  CodecThreads& operator=(const CodecThreads&) = delete;
  ~CodecThreads();

  /// The most threads that for_each() uses.
  static unsigned slots();
  /// One file's share of the pool, for a library that must start its own threads.
  static unsigned fair_share();
  /// Calls that run at once have different slots. Rethrows the failure with the lowest index.
  static void for_each(std::size_t count,
                       const std::function<void(std::size_t index, unsigned slot)>& work);

  /// Keeps the threads that its maker may borrow, for a codec whose later calls come from any of
  /// them. It must not be used after the maker's CodecThreads has gone.
  class Loan {
   public:
    /// If it is not wanted, the calling thread does all the work.
    explicit Loan(bool is_wanted = true);

    // These do as the static functions do for the maker.
    [[nodiscard]] unsigned slots() const { return lender_ != nullptr ? lender_->threads_ : 1; }
    void for_each(std::size_t count,
                  const std::function<void(std::size_t index, unsigned slot)>& work) const;

   private:
    const CodecThreads* lender_;
  };

 private:
  unsigned threads_;
  std::size_t files_;
  Share share_;
  const CodecThreads* outer_;
};

}  // namespace grayhound::io
