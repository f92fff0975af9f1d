#pragma once

#include "engine/run/thread_pool.hpp"

namespace grayhound::engine {

/// Calls `task` with each index below `tasks`, on this thread and on up to `threads` - 1 of the
/// pool's. An exception stops them, and that of the lowest index is rethrown.
void parallel_for(ThreadPool& pool, unsigned threads, std::size_t tasks,
                  const std::function<void(std::size_t)>& task);

/// The pool that the library's calls share. Its threads sleep between calls, because waking one is
/// quicker than starting one. The child of a fork() gets a new pool.
ThreadPool& process_pool();

}  // namespace grayhound::engine
