#include "engine/load/fork_gate.hpp"

#include <pthread.h>

#include <atomic>
#include <system_error>

namespace grayhound::engine {
namespace {

/// The low half counts the gates, and the high half the forks that wait for them. A mutex would
/// itself be left locked in the child.
std::atomic<std::uint32_t> gate_state = 0;
constexpr std::uint32_t kOneFork = 1U << 16U;
std::atomic<std::uint64_t> fork_generation = 0;

void wait_for_gates() {
  for (std::uint32_t state = gate_state += kOneFork; state % kOneFork != 0; state = gate_state)
    gate_state.wait(state);
}

void reopen_gates() {
  gate_state -= kOneFork;
  gate_state.notify_all();
}

void start_child() {
  gate_state = 0;
  ++fork_generation;
}

void prepare_for_forks() {
  static const int error = ::pthread_atfork(wait_for_gates, reopen_gates, start_child);
  if (error != 0)
    throw std::system_error(error, std::generic_category(), "grayhound: cannot prepare for fork()");
}

}  // namespace

ForkGate::ForkGate() {
  prepare_for_forks();
  for (std::uint32_t state = gate_state;; state = gate_state) {
    if (state >= kOneFork) {
      gate_state.wait(state);
    } else if (gate_state.compare_exchange_weak(state, state + 1)) {
      return;
    }
  }
}

ForkGate::~ForkGate() {
  if (--gate_state >= kOneFork) gate_state.notify_all();
}

std::uint64_t ForkGate::generation() {
  prepare_for_forks();
  return fork_generation;
}

}  // namespace grayhound::engine
