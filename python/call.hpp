// Runs a call of the library without the GIL, in a way that survives Ctrl-C and the exit.
//
// Signals: Python runs its handlers only while it holds the GIL, so the main thread takes the GIL
// back at intervals, and an exception from a handler ends the call.
//
// Daemon threads: once the interpreter is finalising, Python before 3.14 ends any other thread that
// asks for the GIL with pthread_exit(). Unwinding C++ frames in that way aborts the process, so
// such a thread is put to sleep for good instead, as Python 3.14 does. Any Python code may ask for
// the GIL, and so the extension runs Python code only in call.cpp. The exit also waits for the
// calls in progress to stop, because it goes on to destroy tables and the CUDA runtime, which they
// use.
#pragma once

#include <functional>

#include "python/view.hpp"

namespace grayhound::python {

/// The module calls this once, when it is imported.
void prepare_for_exit();

/// Sets what thread_limit() gives, though never more than there are cores. 0 restores the default.
void set_thread_limit(unsigned threads);

/// The most threads that a call may use, or 0 for one on each core. In a worker of PyTorch's
/// DataLoader it is 1, unless the worker itself has set a limit. It needs the GIL.
unsigned thread_limit();

/// Calls `work` with the stream and the memory that `library`, a Library of the package, gives.
void run(const View& values, nanobind::handle library,
         const std::function<void(const Execution&)>& work);

/// Does the same for work that has no array.
void run_on_host(const std::function<void(const Execution&)>& work);

/// Calls a Python function without arguments while `gpu` is the calling thread's device.
nanobind::object call_on_gpu(int gpu, nanobind::handle function);

/// Runs the handlers of pending signals, and throws what they raise. It needs the GIL.
void handle_signals();

}  // namespace grayhound::python
