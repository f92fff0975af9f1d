// Exact sums and statistics along any axes of an array with any strides. Each thread reads its
// share of one result (axis_teams.hpp) into a RunningSums, which lives in its registers. The
// members of a team that lie in one warp keep their windows in the same place, so they can add them
// up word by word. If that is the whole team, its first member writes the figures. Otherwise it
// adds the sums to a table, from which a second kernel writes them.
#include "gpu/axes.hpp"
#include "gpu/launch.cuh"
#include "gpu/totals.cuh"

namespace grayhound::gpu {
namespace {

constexpr unsigned kAxisThreads = 128;
constexpr unsigned kWholeWarp = ~0U;

template <class Total>
constexpr bool kHasSquares = std::is_same_v<Total, DeviceMoments>;

/// The members of a team that lie in this thread's warp. The whole warp must call each function.
struct WarpTeam {
  /// The distance between the lanes of two members, and that times the number of members.
  unsigned step, span;

  template <class T>
  __device__ T reduce(T own, auto combine) const {
#pragma unroll 1
    for (unsigned distance = step; distance < span; distance *= 2)
      own = combine(own, __shfl_xor_sync(kWholeWarp, own, distance));
    return own;
  }

  template <class T>
  __device__ T max(T own) const {
    return reduce(own, [](T a, T b) { return a > b ? a : b; });
  }

  __device__ void add_up(std::int64_t& own) const {
    own = reduce(own, [](std::int64_t a, std::int64_t b) { return a + b; });
  }

  /// This asks all teams in the warp, which is quicker and keeps them in step.
  __device__ static bool any(bool own) { return __any_sync(kWholeWarp, own); }
};

/// Calls `visitor` with a zero of the unsigned type that has the size of the walk's elements.
template <class Value>
__device__ void visit_stored_size(const AxisWalk& walk, auto visitor) {
  if constexpr (std::is_same_v<Value, std::int32_t>) {
    if (walk.type == DType::u8 || walk.type == DType::i8) return visitor(std::uint8_t{});
    visitor(std::uint16_t{});
  } else if constexpr (std::is_same_v<Value, float>) {
    if (walk.type != DType::f32) return visitor(std::uint16_t{});
    visitor(std::uint32_t{});
  } else {
    if (std::is_same_v<Value, std::int64_t> && walk.type != DType::i64)
      return visitor(std::uint32_t{});
    visitor(std::uint64_t{});
  }
}

/// Walks through a thread's elements. With one or two reduced axes, that takes no division.
class Share {
 public:
  __device__ Share(const AxisWalk& walk, std::size_t place, std::size_t member,
                   const MemberSteps& steps)
      : walk_(walk),
        steps_(steps),
        start_(walk.data + walk.results.offset_of(place)),
        next_(member) {
    address_ = start_ + walk.pixels.offset_of(member);
    if (walk.pixels.rank == 2) position_ = member % walk.pixels.axes[1].size;
  }

  /// Loads the next elements, all before any is used. With `Ragged`, those past the end are zeros.
  /// Returns how many there were.
  template <bool Ragged, class Value, int Size>
  __device__ std::size_t load(Value (&values)[Size]) {
    KeyOf<Value> bits[Size];
    std::size_t valid = 0;
    visit_stored_size<Value>(walk_, [&]<class Bits>(Bits) {
      if (!Ragged && walk_.pixels.rank == 1) {
        // Each element is read once, so it should leave the cache to the threads' spills.
#pragma unroll
        for (int i = 0; i < Size; ++i, address_ += steps_.bytes)
          bits[i] = __ldcs(reinterpret_cast<const Bits*>(address_));
        return;
      }
#pragma unroll
      for (int i = 0; i < Size; ++i) {
        const std::size_t pixel = next_ + i * steps_.pixels;
        const bool inside = !Ragged || pixel < steps_.end;
        if (Ragged && walk_.pixels.rank > 2) address_ = start_ + walk_.pixels.offset_of(pixel);
        bits[i] = inside ? __ldg(reinterpret_cast<const Bits*>(address_)) : 0;
        valid += inside ? 1 : 0;
        const bool wraps = position_ >= steps_.wrap_position;
        address_ += wraps ? steps_.wrapping_bytes : steps_.bytes;
        position_ += wraps ? 0 - steps_.wrap_position : steps_.positions;
      }
    });
    next_ += Size * steps_.pixels;
    visit_stored_type<Value>(walk_, [&]<class T>(T) {
#pragma unroll
      for (int i = 0; i < Size; ++i) values[i] = addend_of<T>(static_cast<KeyOf<T>>(bits[i]));
    });
    return Ragged ? valid : Size;
  }

 private:
  const AxisWalk& walk_;
  const MemberSteps& steps_;
  const std::byte* start_;
  const std::byte* address_;
  std::size_t next_;
  /// The index of the next element along the inner one of two axes.
  std::size_t position_ = 0;
};

/// Adds whole batches of Size, or with `Ragged` all the rest. `left` counts the elements that the
/// team has left. It is the same for the whole warp, which so stays in step.
template <int Size, bool Ragged, class Value, bool Squares>
__device__ void add_batches(Share& share, std::size_t team_size, std::int64_t& left,
                            const WarpTeam& team, RunningSums<Value, Squares>& sums,
                            Spill<Value, Squares>& spill) {
  // The windows of a whole warp must still fit one, with the batches of both loops in them.
  const unsigned most_batches =
      Window<Value, Squares>::kMostHeld / 2 / Size * team.step / team.span;
  const auto batch = static_cast<std::int64_t>(Size * team_size);
  unsigned batches = 0;
#pragma unroll 1
  for (; left >= (Ragged ? 1 : batch); left -= batch) {
    Value values[Size];
    const std::size_t valid = share.load<Ragged>(values);
    sums.add(std::span(values), valid, spill, team);
    if (++batches == most_batches) {
      sums.spill_window(spill);
      batches = 0;
    }
  }
}

template <class Value, bool Squares>
__device__ __noinline__ void add_up_spills(WarpTeam team, Spill<Value, Squares>& spill) {
  if (!team.any(spill.used)) return;
  spill.use();
#pragma unroll 1
  for (std::int64_t& limb : spill.limbs.sum) team.add_up(limb);
#pragma unroll 1
  for (std::int64_t& limb : spill.limbs.squares) team.add_up(limb);
}

/// Leaves the sums of all the warp's members in each.
template <class Value, bool Squares>
__device__ void add_up_members(const WarpTeam& team, RunningSums<Value, Squares>& sums,
                               Spill<Value, Squares>& spill) {
  if (team.step == team.span) return;
#pragma unroll
  for (std::int64_t& word : sums.window.words) team.add_up(word);
  Survey<Value>& survey = sums.survey;
  if (team.any(survey.not_finite() > 0)) {
    team.add_up(survey.nans);
    team.add_up(survey.positive_infinities);
    team.add_up(survey.negative_infinities);
  }
  if constexpr (Squares) {
    survey.least = ~team.max(~survey.least);
    survey.greatest = team.max(survey.greatest);
  }
  if (team.any(spill.used)) add_up_spills(team, spill);
}

/// The results that a launch takes, and where they go: to `totals` if that is set, else to `out`.
template <class Total>
struct Job {
  Teams teams;
  MemberSteps steps;
  std::size_t first, count;
  Total* totals;
  std::uint64_t key_offset;
  Figures out;
};

/// The blocks that a multiprocessor should hold, which limits the registers. With fewer blocks too
/// few loads are in flight, and with more the windows no longer fit.
template <class Value, class Total>
constexpr int kLeastBlocks = 6 - (kHasSquares<Total> ? 1 : 0) - (sizeof(Value) == 8 ? 1 : 0);

template <class Value, class Total>
__global__ void __launch_bounds__(kAxisThreads, kLeastBlocks<Value, Total>)
    add_along_axes(const __grid_constant__ AxisWalk walk, const __grid_constant__ Job<Total> job) {
  constexpr bool kSquares = kHasSquares<Total>;
  const Teams& teams = job.teams;
  const std::size_t thread = std::size_t{blockIdx.x} * kAxisThreads + threadIdx.x;
  const std::size_t line = thread / teams.neighbours, member = line % teams.size;
  const std::size_t slot = line / teams.size * teams.neighbours + thread % teams.neighbours;
  // Threads past the last result repeat it, so that every warp is whole.
  const std::size_t place = job.first + min(slot, job.count - 1);
  const unsigned step = teams.in_warp > 1 ? static_cast<unsigned>(teams.neighbours) : 1;
  const WarpTeam team{step, step * teams.in_warp};

  Share share(walk, place, member, job.steps);
  RunningSums<Value, kSquares> sums;
  Spill<Value, kSquares> spill;
  auto left = static_cast<std::int64_t>(job.steps.end);
  // 64 bytes in flight for each thread keep the memory busy.
  if (walk.pixels.rank <= 2)
    add_batches<64 / sizeof(Value), false>(share, teams.size, left, team, sums, spill);
  add_batches<4, true>(share, teams.size, left, team, sums, spill);
  add_up_members(team, sums, spill);

  if (slot >= job.count || (member & (teams.in_warp - 1)) != 0) return;
  const auto elements = static_cast<std::int64_t>(job.steps.end);
  if (job.totals != nullptr)
    return add_to_total(sums, spill, member == 0 ? elements : 0, job.key_offset, job.totals[slot]);
  write_figures(sums.window, spill, sums.survey, elements, job.out, walk.indices.offset_of(place));
}

template <class Value, class Total>
__global__ void __launch_bounds__(kAxisThreads)
    finish_table(const __grid_constant__ Totals<Total> totals, std::uint64_t key_offset,
                 const __grid_constant__ Figures out) {
  constexpr bool kSquares = kHasSquares<Total>;
  using Reach = Spill<Value, kSquares>;
  const std::size_t slot = std::size_t{blockIdx.x} * kAxisThreads + threadIdx.x;
  if (slot >= totals.count) return;
  Total& total = totals.data[slot];
  const Accumulator& sum = sum_of(total);
  Survey<Value> survey{sum.nans, sum.positive_infinities, sum.negative_infinities};
  LimbSums<Reach::kLimbs, kSquares> limbs;
#pragma unroll 13
  for (int i = 0; i < Reach::kLimbs; ++i) limbs.sum[i] = sum.limbs[Reach::kFirstLimb + i];
  if constexpr (kSquares) {
#pragma unroll 13
    for (int i = 0; i < 2 * Reach::kLimbs; ++i)
      limbs.squares[i] = total.squares.limbs[2 * Reach::kFirstLimb + i];
    survey.least = ~total.extremes[0] + key_offset;
    survey.greatest = total.extremes[1] + key_offset;
  }
  write_limb_figures<kSquares>(limbs.sum, limbs.squares, Reach::kUnit, survey, sum.count, out,
                               totals.indices.offset_of(totals.first + slot));
}

LaunchShape shape_for(std::size_t threads, cudaStream_t stream) {
  return {static_cast<unsigned>(divide_up<std::size_t>(threads, kAxisThreads)), kAxisThreads,
          stream};
}

template <class Total>
auto* axis_kernel(DType type) {
  return visit_addend(type, []<class Value>(Value) { return &add_along_axes<Value, Total>; });
}

template <class Total>
Teams teams_of(const AxisWalk& walk, std::size_t results) {
  const auto* const kernel = reinterpret_cast<const void*>(axis_kernel<Total>(walk.type));
  return teams_for(walk, results,
                   {.resident_threads = resident_blocks(kernel, kAxisThreads, 0) * kAxisThreads,
                    .least_elements = kHasSquares<Total> ? 256 : 128,
                    .total_bytes = sizeof(Total)});
}

template <class Total>
void launch_job(const AxisWalk& walk, std::size_t first, std::size_t count, Total* totals,
                const Figures& out, cudaStream_t stream) {
  const Teams teams = teams_of<Total>(walk, count);
  launch(axis_kernel<Total>(walk.type), shape_for(teams.threads(count), stream), walk,
         {teams, steps_for(walk.pixels, teams.size), first, count, totals, key_offset_of(walk.type),
          out});
}

}  // namespace

template <class Total>
bool needs_table(const AxisWalk& walk) {
  return teams_of<Total>(walk, walk.results.size()).need_table();
}

template <class Total>
void launch_axis_figures(const AxisWalk& walk, const Figures& out, cudaStream_t stream) {
  launch_job<Total>(walk, 0, walk.results.size(), nullptr, out, stream);
}

template <class Total>
void launch_axis_totals(const AxisWalk& walk, const Totals<Total>& totals, cudaStream_t stream) {
  launch_job(walk, totals.first, totals.count, totals.data, {}, stream);
}

template <class Total>
void launch_table_figures(DType type, const Totals<Total>& totals, const Figures& out,
                          cudaStream_t stream) {
  visit_addend(type, [&]<class Value>(Value) {
    launch(finish_table<Value, Total>, shape_for(totals.count, stream), totals, key_offset_of(type),
           out);
  });
}

template bool needs_table<Accumulator>(const AxisWalk&);
template bool needs_table<DeviceMoments>(const AxisWalk&);
template void launch_axis_figures<Accumulator>(const AxisWalk&, const Figures&, cudaStream_t);
template void launch_axis_figures<DeviceMoments>(const AxisWalk&, const Figures&, cudaStream_t);
template void launch_axis_totals(const AxisWalk&, const Totals<Accumulator>&, cudaStream_t);
template void launch_axis_totals(const AxisWalk&, const Totals<DeviceMoments>&, cudaStream_t);
template void launch_table_figures(DType, const Totals<Accumulator>&, const Figures&, cudaStream_t);
template void launch_table_figures(DType, const Totals<DeviceMoments>&, const Figures&,
                                   cudaStream_t);

}  // namespace grayhound::gpu
