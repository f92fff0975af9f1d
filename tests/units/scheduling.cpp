#include "engine/devices/cost_model.hpp"
#include "engine/plan/assign.hpp"
#include "engine/run/copy_trial.hpp"
#include "engine/run/schedule.hpp"
#include "engine/run/spare_thread.hpp"
#include "tests/support/catch.hpp"

namespace grayhound::engine {
namespace {

constexpr std::uint64_t kGigabyte = 1'000'000'000;

TEST_CASE("auto starts the GPU for arrays only where it pays", "[units]") {
  CHECK_FALSE(estimate_arrays(Command::sum, 16, 4 * kGigabyte, false).gpu_pays());
  CHECK_FALSE(estimate_arrays(Command::hist, 16, 4 * kGigabyte, false).gpu_pays());
  CHECK_FALSE(estimate_arrays(Command::sum, 2, 1000 * kGigabyte, false).gpu_pays());
  CHECK(estimate_arrays(Command::hist, 2, 100 * kGigabyte, false).gpu_pays());
  CHECK_FALSE(estimate_arrays(Command::hist, 2, 100 * kGigabyte, true).gpu_pays());
}

TEST_CASE("a large file is copied only if that proves faster than mapping it", "[units]") {
  const auto copies_of_last_100 = [](std::uint64_t mapped_chunks, double cost_of_copies) {
    CopyTrial trial(4, mapped_chunks);
    int copies = 0;
    for (int i = 0; i < 300; ++i) {
      const CopyTrial::Turn turn = trial.next();
      const std::chrono::duration<double> time(turn.copies ? cost_of_copies : 32);
      if (turn.is_timed) trial.record(turn, turn.copies ? 1 : 32, time);
      copies += i >= 200 && turn.copies ? 1 : 0;
    }
    return copies;
  };
  CHECK(copies_of_last_100(1000, 0.6) == 100);
  CHECK(copies_of_last_100(1000, 0.95) == 0);
  CHECK(copies_of_last_100(1000, 2) == 0);
  CHECK(copies_of_last_100(8, 0.6) == 0);
}

TEST_CASE("auto starts the GPU for JPEG only where it pays", "[units]") {
  const auto pays = [](Command command, unsigned cores, double bytes) {
    return DecodeRates(expected_decode_speeds(command, cores), cores, bytes).estimate(0).gpu_pays();
  };
  CHECK_FALSE(pays(Command::gray, 1, 3e6));
  CHECK_FALSE(pays(Command::gray, 16, 60e6));
  CHECK(pays(Command::gray, 2, 60e6));
  CHECK(pays(Command::gray, 16, 5e9));
  CHECK(pays(Command::hist, 16, 3e9));
}

TEST_CASE("auto goes by the rates that it sees", "[units]") {
  // Four cores are expected to need 0.1 s for it all.
  DecodeRates rates({.core = 100e6, .gpu = 5e9}, 4, 40e6);
  CHECK_FALSE(rates.estimate(0).gpu_pays());

  SECTION("a slow CPU makes the GPU pay") {
    rates.cpu_did(4e6, 4);
    CHECK(rates.estimate(4).gpu_pays());
  }
  SECTION("a GPU that returns nothing gets no more") {
    rates.gpu_gets(10e6, 0);
    CHECK(rates.suits_gpu(1e6, 0));
    CHECK_FALSE(rates.fits_beside_gpu(1e6, 0));
    CHECK_FALSE(rates.suits_gpu(1e6, 5));
    CHECK(rates.fits_beside_gpu(1e6, 5));
  }
  SECTION("time without work does not count against a GPU") {
    rates.gpu_gets(10e6, 0);
    rates.gpu_returns(10e6, 10e6, 0.002);
    CHECK(rates.suits_gpu(1e6, 100));
  }
}

TEST_CASE("outcomes are delivered in order, and only so many wait", "[units]") {
  std::vector<std::size_t> delivered;
  Schedule schedule(4, Outcome{}.bytes(),
                    [&](std::size_t job, Outcome&&) { delivered.push_back(job); });
  const auto any = [](std::size_t) { return true; };
  for (const std::size_t job : {0, 1, 2}) CHECK(schedule.take(any) == job);
  CHECK_FALSE(schedule.finish(2, {}));
  CHECK_FALSE(schedule.take(any));
  schedule.put_back(1);
  CHECK(schedule.take(any) == 1U);
  CHECK_FALSE(schedule.finish(0, {}));
  CHECK_FALSE(schedule.take(any));
  CHECK_FALSE(schedule.finish(1, {}));
  CHECK(schedule.take(any) == 3U);
  CHECK(schedule.finish(3, {}));
  CHECK(delivered == std::vector<std::size_t>{0, 1, 2, 3});
}

TEST_CASE("a spare thread may find no memory", "[units]") {
  struct TooLarge {
    TooLarge() = default;
    TooLarge(const TooLarge&) { throw std::bad_alloc(); }
    void operator()() const {}
  };
  CHECK_FALSE(spare_thread(TooLarge{}).joinable());
  CHECK(spare_thread([] {}).joinable());
}

TEST_CASE("ranks share files by size, and a big array by ranges", "[units]") {
  Plan plan;
  for (const auto& [name, megabytes] :
       {std::pair{"a.png", 5}, {"b.png", 9}, {"big.u8", 900}, {"c.png", 3}}) {
    plan.jobs.push_back(
        {{name}, {}, 0, {io::FileStatus::Kind::file, {}, megabytes * 1'000'000UL}, {}});
  }
  Request request;
  request.command = Command::hist;
  const auto jobs_of = [&](unsigned rank) {
    std::string text;
    for (const auto& [job, part] : assign_jobs(request, plan, rank, 2)) {
      text += plan.jobs[job].source.name +
              (part.count > 1 ? '/' + std::to_string(part.index) : "") + ' ';
    }
    return text;
  };
  CHECK(jobs_of(0) == "b.png big.u8/0 ");
  CHECK(jobs_of(1) == "a.png big.u8/1 c.png ");
}

}  // namespace
}  // namespace grayhound::engine
