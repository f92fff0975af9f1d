#include "engine/run/thread_pool.hpp"

#include <algorithm>
#include <atomic>
#include <latch>
#include <stdexcept>
#include <string>

#include "tests/support/catch.hpp"

namespace grayhound::engine {
namespace {

TEST_CASE("callers that share a pool each have every task done once", "[units]") {
  std::vector<std::vector<int>> visits(4, std::vector<int>(100));
  {
    std::vector<std::jthread> callers;
    callers.reserve(visits.size());
    for (std::vector<int>& own : visits) {
      callers.emplace_back([&own] {
        for (int round = 0; round < 500; ++round)
          parallel_for(process_pool(), 3, own.size(), [&](std::size_t index) { ++own[index]; });
      });
    }
  }
  for (const std::vector<int>& own : visits) CHECK(std::ranges::count(own, 500) == 100);
}

TEST_CASE("a helper's exception reaches the caller, and the pool goes on working", "[units]") {
  ThreadPool pool(2);
  const std::thread::id caller = std::this_thread::get_id();
  for (int round = 0; round < 3; ++round) {
    // Neither thread can take both tasks.
    std::latch both(2);
    const auto task = [&](std::size_t) {
      both.arrive_and_wait();
      if (std::this_thread::get_id() != caller) throw std::range_error("from the helper");
    };
    CHECK_THROWS_AS(parallel_for(pool, 2, 2, task), std::range_error);
  }
}

TEST_CASE("the failure of the lowest index is the one rethrown", "[units]") {
  ThreadPool pool(2);
  // The two failures race, so the rounds meet both orders.
  for (std::size_t round = 0; round < 200; ++round) {
    std::latch both(2);
    const auto task = [&](std::size_t index) {
      both.arrive_and_wait();
      throw std::range_error(std::to_string(index));
    };
    REQUIRE_THROWS_WITH(parallel_for(pool, 2, 2, task), "0");
  }
}

TEST_CASE("a pool serves one run after another, each with its own threads", "[units]") {
  ThreadPool pool(4);
  for (unsigned round = 0; round < 200; ++round) {
    const unsigned most = 4 - round % 4;
    std::atomic<unsigned> steps = 0, strays = 0;
    const ThreadPool::Step step = [&](unsigned worker) {
      strays += worker >= most ? 1 : 0;
      if (++steps != 50) return steps < 50;
      if (round % 3 == 0) throw std::range_error("from a step");
      pool.end_run();
      return true;
    };
    if (round % 3 == 0) {
      REQUIRE_THROWS_AS(pool.run(most, most, step), std::range_error);
    } else {
      pool.run(most, most, step);
    }
    REQUIRE(strays == 0);
  }
}

}  // namespace
}  // namespace grayhound::engine
