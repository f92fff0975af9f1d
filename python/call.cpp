#include "python/call.hpp"

#include <cxxabi.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <thread>

#include "engine/run/machine.hpp"
#include "gpu/array_device.hpp"

namespace grayhound::python {
namespace {

namespace nb = nanobind;
using Clock = std::chrono::steady_clock;

// Taking the GIL from a busy thread takes 5 ms, which should be a small share of this.
constexpr std::chrono::milliseconds kSignalInterval{100};

std::atomic<bool> is_exiting = false;
/// The number of threads that are at work without the GIL.
std::atomic<int> working = 0;

/// The limit on threads, and the process that set it. The GIL guards both.
unsigned most_threads = 0;
pid_t limiting_process = 0;

/// Makes a call of Python's C interface, and sleeps for good if Python ends the thread in it.
auto call_or_sleep(const auto& call) {
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    for (;;) ::pause();
  }
}

nb::object call_method(nb::handle object, const char* name, nb::handle argument = {}) {
  const nb::str method(name);
  PyObject* const result = call_or_sleep([&] {
    return PyObject_CallMethodObjArgs(object.ptr(), method.ptr(), argument.ptr(), nullptr);
  });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

/// Lets go of the GIL for as long as it lives.
class ReleasedGil {
 public:
  ReleasedGil() { release(); }
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() { acquire(); }

  /// Takes the GIL back for the time of `work`.
  void hold_for(const auto& work) {
    acquire();
    try {
      work();
    } catch (...) {
      release();
      throw;
    }
    release();
  }

 private:
  void release() {
    ++working;
    state_ = PyEval_SaveThread();
  }

  void acquire() {
    --working;
    call_or_sleep([&] { PyEval_RestoreThread(state_); });
  }

  PyThreadState* state_ = nullptr;
};

bool is_main_thread() { return ::gettid() == ::getpid(); }

bool is_loader_worker() {
  // PyTorch is not imported here, and another thread may be only halfway through importing it.
  const nb::handle data = PyDict_GetItemString(PyImport_GetModuleDict(), "torch.utils.data");
  return data.is_valid() && nb::hasattr(data, "get_worker_info") &&
         !call_method(data, "get_worker_info").is_none();
}

std::function<void()> poll_for(ReleasedGil& gil) {
  return [&gil, due = Clock::now() + kSignalInterval]() mutable {
    if (is_exiting) throw std::runtime_error("grayhound: Python is exiting");
    if (Clock::now() < due) return;
    if (is_main_thread()) gil.hold_for(handle_signals);
    due = Clock::now() + kSignalInterval;
  };
}

}  // namespace

void set_thread_limit(unsigned threads) {
  most_threads = std::min(threads, engine::usable_cores(1));
  limiting_process = ::getpid();
}

unsigned thread_limit() {
  if (!is_loader_worker()) return most_threads;
  // A limit that came with the fork was meant for one process, and not for each of its workers.
  return most_threads > 0 && limiting_process == ::getpid() ? most_threads : 1;
}

void prepare_for_exit() {
  // The threads that were at work do not exist in the child of a fork().
  if (::pthread_atfork(nullptr, nullptr, [] { working = 0; }) != 0)
    throw std::runtime_error("grayhound: cannot prepare for fork()");
  const auto stop_calls = [] {
    is_exiting = true;
    while (working > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    // A program that embeds Python may start it again.
    is_exiting = false;
  };
  if (Py_AtExit(stop_calls) != 0)
    throw std::runtime_error("grayhound: cannot prepare for the exit");
}

void run(const View& values, nb::handle library,
         const std::function<void(const Execution&)>& work) {
  const std::optional<int> gpu = values.input().gpu;
  Execution execution;
  bool waits = false, lends_memory = false;
  if (gpu) {
    execution.stream =
        std::bit_cast<void*>(nb::cast<std::uintptr_t>(call_method(library, "stream")));
    waits = nb::cast<bool>(library.attr("waits"));
    lends_memory = nb::cast<bool>(library.attr("lends_memory"));
  } else {
    execution.threads = thread_limit();
  }
  std::optional<View> scratch;
  ReleasedGil gil;
  std::shared_ptr<void> own_scratch;
  // Memory that no stream of the library orders must not be freed while our kernels use it.
  const auto wait_if_unordered = [&] {
    if (gpu && waits) gpu::download(*gpu, execution.stream, nullptr, {});
  };
  if (gpu) {
    execution.scratch = [&](std::size_t bytes) {
      if (!lends_memory) {
        own_scratch = nullptr;
        own_scratch = gpu::allocate_on_stream(*gpu, execution.stream, bytes);
        return own_scratch.get();
      }
      if (!scratch || scratch->size() < bytes) {
        if (scratch) wait_if_unordered();
        gil.hold_for([&] { scratch.emplace(call_method(library, "scratch", nb::int_(bytes))); });
      }
      return scratch->output().data;
    };
  }
  execution.poll = poll_for(gil);
  try {
    work(execution);
  } catch (...) {
    wait_if_unordered();
    throw;
  }
  wait_if_unordered();
}

void run_on_host(const std::function<void(const Execution&)>& work) {
  const unsigned threads = thread_limit();
  ReleasedGil gil;
  work({.threads = threads, .poll = poll_for(gil)});
}

nb::object call_on_gpu(int gpu, nb::handle function) {
  nb::object result;
  gpu::with_device(gpu, [&] { result = call_method(function, "__call__"); });
  return result;
}

void handle_signals() {
  if (call_or_sleep(PyErr_CheckSignals) != 0) throw nb::python_error();
}

}  // namespace grayhound::python
