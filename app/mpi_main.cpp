#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "app/program.hpp"
#include "core/error.hpp"

// grayhound-mpi. This is the only file that knows MPI.
namespace grayhound::app {
namespace {

// MPI counts are ints, so longer messages go in pieces.
constexpr std::size_t kMostBytesAtOnce = std::size_t{1} << 30U;

void check(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  throw std::runtime_error(
      MPI_Error_string(status, text.data(), &length) == MPI_SUCCESS ? text.data() : "MPI failed");
}

void in_pieces(std::size_t size, const auto& transfer) {
  for (std::size_t done = 0; done < size; done += kMostBytesAtOnce) {
    check(transfer(done, static_cast<int>(std::min(kMostBytesAtOnce, size - done))));
  }
}

/// Open MPI spins while it waits, which would take cores from the ranks that are still at work.
void wait_for_all() {
  MPI_Request request = MPI_REQUEST_NULL;
  check(MPI_Ibarrier(MPI_COMM_WORLD, &request));
  for (int done = 0;; std::this_thread::sleep_for(std::chrono::microseconds(500))) {
    check(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
    if (done != 0) return;
  }
}

unsigned ask(int (*question)(MPI_Comm, int*), MPI_Comm group) {
  int answer = 0;
  check(question(group, &answer));
  return static_cast<unsigned>(answer);
}

/// If srun and MPI do not understand each other, each task is a job of one rank, and would do all
/// the work. mpirun also starts its daemons with srun, and then gives the size itself.
void require_one_job(unsigned size) {
  const char* const tasks = std::getenv("SLURM_STEP_NUM_TASKS");
  if (size > 1 || tasks == nullptr || std::string_view(tasks) == "1" ||
      std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr)
    return;
  throw UsageError(std::string("Slurm started ") + tasks +
                   " tasks, but MPI sees only one rank; use srun --mpi=pmix, or mpirun");
}

class MpiCluster final : public engine::Cluster {
 public:
  MpiCluster() {
    // mpirun gives every rank a terminal, wherever the output goes in the end.
    if (::setenv("NO_COLOR", "1", 0) != 0) throw std::bad_alloc();
    int provided = 0;
    check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided));
    if (provided < MPI_THREAD_FUNNELED) throw std::runtime_error("this MPI does not allow threads");
    check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    rank = ask(MPI_Comm_rank, MPI_COMM_WORLD);
    size = ask(MPI_Comm_size, MPI_COMM_WORLD);
    require_one_job(size);
    MPI_Comm machine = MPI_COMM_NULL;
    check(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine));
    local_rank = ask(MPI_Comm_rank, machine);
    local_size = ask(MPI_Comm_size, machine);
    check(MPI_Comm_free(&machine));
  }

  void broadcast(std::string& bytes) override {
    wait_for_all();
    std::uint64_t length = bytes.size();
    check(MPI_Bcast(&length, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD));
    bytes.resize(length);
    in_pieces(length, [&](std::size_t at, int count) {
      return MPI_Bcast(&bytes[at], count, MPI_BYTE, 0, MPI_COMM_WORLD);
    });
  }

  std::vector<std::string> gather(const std::string& bytes) override {
    const std::uint64_t length = bytes.size();
    std::vector<std::uint64_t> lengths(size);
    check(MPI_Gather(&length, 1, MPI_UINT64_T, lengths.data(), 1, MPI_UINT64_T, 0, MPI_COMM_WORLD));
    if (rank != 0) {
      in_pieces(length, [&](std::size_t at, int count) {
        return MPI_Send(&bytes[at], count, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
      });
      return {};
    }
    std::vector<std::string> all{bytes};
    for (unsigned sender = 1; sender < size; ++sender) {
      std::string& message = all.emplace_back(lengths[sender], '\0');
      in_pieces(message.size(), [&](std::size_t at, int count) {
        return MPI_Recv(&message[at], count, MPI_BYTE, static_cast<int>(sender), 0, MPI_COMM_WORLD,
                        MPI_STATUS_IGNORE);
      });
    }
    return all;
  }

  void add_up(std::span<std::int64_t> numbers) override {
    wait_for_all();
    if (numbers.empty()) return;
    check(MPI_Allreduce(MPI_IN_PLACE, numbers.data(), static_cast<int>(numbers.size()), MPI_INT64_T,
                        MPI_SUM, MPI_COMM_WORLD));
  }

  void leave() override {
    wait_for_all();
    check(MPI_Finalize());
  }

  void abort(int exit_code) override { static_cast<void>(MPI_Abort(MPI_COMM_WORLD, exit_code)); }
};

}  // namespace
}  // namespace grayhound::app

int main(int argc, char** argv) {
  using namespace grayhound::app;
  return run_program({argv + 1, argv + argc}, [] { return std::make_unique<MpiCluster>(); });
}
