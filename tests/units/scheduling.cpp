#include "app/cluster/assign.hpp"
#include "app/run/cost_model.hpp"
#include "app/run/schedule.hpp"
#include "app/run/spare_thread.hpp"
#include "tests/support/catch.hpp"

namespace grayhound::app {
namespace {

constexpr std::uint64_t kGigabyte = 1'000'000'000;

TEST_CASE("auto starts the GPU only where it pays", "[units]") {
  CHECK_FALSE(weigh_devices({Command::sum, 16, 4 * kGigabyte}).gpu_for_arrays);
  CHECK_FALSE(weigh_devices({Command::hist, 16, 4 * kGigabyte}).gpu_for_arrays);
  CHECK_FALSE(weigh_devices({Command::sum, 2, 1000 * kGigabyte}).gpu_for_arrays);
  CHECK(weigh_devices({Command::hist, 2, 100 * kGigabyte}).gpu_for_arrays);
  CHECK_FALSE(weigh_devices({Command::hist, 2, 100 * kGigabyte, 0, 0, true}).gpu_for_arrays);
  CHECK_FALSE(weigh_devices({Command::gray, 16, 0, 3'000'000, 1}).gpu_for_jpeg);
  CHECK_FALSE(weigh_devices({Command::gray, 16, 0, 150'000'000, 50}).gpu_for_jpeg);
  CHECK(weigh_devices({Command::gray, 2, 0, 150'000'000, 50}).gpu_for_jpeg);
  CHECK(weigh_devices({Command::gray, 16, 0, 5 * kGigabyte, 2000}).gpu_for_jpeg);
  CHECK(weigh_devices({Command::hist, 16, 0, 3 * kGigabyte, 50000}).gpu_for_jpeg);
  CHECK_FALSE(weigh_devices({Command::gray, 16}).gpu_for_jpeg);
}

TEST_CASE("outcomes are delivered in order, within a window", "[units]") {
  std::vector<std::size_t> delivered;
  Schedule schedule(4, 3, [&](std::size_t job, Outcome&&) { delivered.push_back(job); });
  const auto any = [](std::size_t, std::size_t) { return true; };
  CHECK(schedule.take(any) == std::vector<std::size_t>{0, 1, 2});
  CHECK_FALSE(schedule.finish(2, {}));
  CHECK(schedule.take(any).empty());
  CHECK_FALSE(schedule.finish(0, {}));
  CHECK(schedule.take(any) == std::vector<std::size_t>{3});
  CHECK_FALSE(schedule.finish(3, {}));
  CHECK(schedule.finish(1, {}));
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
        {name, {}, 0, {io::FileStatus::Kind::file, {}, megabytes * 1'000'000UL}, {}});
  }
  Options options;
  options.command = Command::hist;
  const auto jobs_of = [&](unsigned rank) {
    std::string text;
    for (const auto& [job, part] : assign_jobs(options, plan, rank, 2)) {
      text += plan.jobs[job].input + (part.count > 1 ? '/' + std::to_string(part.index) : "") + ' ';
    }
    return text;
  };
  CHECK(jobs_of(0) == "b.png big.u8/0 ");
  CHECK(jobs_of(1) == "a.png big.u8/1 c.png ");
}

}  // namespace
}  // namespace grayhound::app
