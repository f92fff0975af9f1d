#pragma once

#include <csetjmp>
#include <exception>

namespace grayhound::io {

/// Carries a failure out of a C library that ends its errors with longjmp.
///
/// No frame between run() and shield() may hold an object with a destructor: the jump would skip
/// it.
class LongJump {
 public:
  /// Calls into the library. Throws what a callback threw inside shield().
  template <class Call>
  void run(const Call& call) {
    if (setjmp(target_) != 0) std::rethrow_exception(failure_);
    call();
  }

  /// In a callback: runs C++ code, and jumps back to run() if that throws.
  template <class Action>
  void shield(const Action& action) {
    try {
      action();
      return;
    } catch (...) {
      failure_ = std::current_exception();
    }
    std::longjmp(target_, 1);
  }

 private:
  std::jmp_buf target_{};
  std::exception_ptr failure_;
};

}  // namespace grayhound::io
