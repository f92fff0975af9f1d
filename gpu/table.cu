// The tables of core/table.hpp on a GPU. Each block crosses the link first, which takes longer than
// any kernel, so these kernels are plain: a thread takes a share of one entry's values, and adds
// its result to the table with atomics.
#include <mutex>
#include <vector>

#include "core/axis_walk.hpp"
#include "gpu/launch.cuh"
#include "gpu/table.hpp"
#include "gpu/totals.cuh"

namespace grayhound::gpu {
namespace {

constexpr unsigned kTableThreads = 128;
// A Window holds far more values than this.
constexpr std::size_t kSharePixels = 128;
// The limbs of an entry have room for this many shares before they must be carried.
constexpr std::size_t kMostShares = std::size_t{1} << 28U;
constexpr std::size_t kDownloadBytes = std::size_t{16} << 20U;

/// A block whose pointers are the device's, and how it is shared among threads.
struct SharedBlock {
  Block block;
  std::size_t entries, pixels, shares;
  /// Neighbouring threads take neighbouring entries, where that makes their reads coalesce.
  bool by_columns;
};

/// The values that one thread takes.
template <class T>
class TableShare {
 public:
  __device__ explicit TableShare(const SharedBlock& shared) : shared_(shared) {
    const std::size_t thread = std::size_t{blockIdx.x} * kTableThreads + threadIdx.x;
    if (thread >= shared.entries * shared.shares) return;
    const std::size_t place = shared.by_columns ? thread % shared.entries : thread / shared.shares;
    const std::size_t columns = shared.block.columns.size;
    first_ = shared.by_columns ? thread / shared.entries : thread % shared.shares;
    start_ = shared.block.offset_of(place / columns, place % columns);
    entry = shared.block.entry_of(place / columns, place % columns);
  }

  __device__ void for_each_value(const auto& visit) const {
    const Block& block = shared_.block;
    for (std::size_t pixel = first_; pixel < shared_.pixels; pixel += shared_.shares) {
      const std::size_t at = (start_ + block.pixels.offset_of(pixel)) / sizeof(T);
      if (block.missing == nullptr || block.missing[at] == 0)
        visit(reinterpret_cast<const T*>(block.memory.data())[at]);
    }
  }

  std::size_t entry = 0;

 private:
  const SharedBlock& shared_;
  std::size_t first_ = ~std::size_t{0};
  std::ptrdiff_t start_ = 0;
};

template <class T>
__global__ void __launch_bounds__(kTableThreads)
    add_block_moments(const __grid_constant__ SharedBlock shared, std::uint64_t key_offset,
                      DeviceMoments* totals) {
  const TableShare<T> share(shared);
  RunningSums<Addend<T>, true> sums;
  Spill<Addend<T>, true> spill;
  std::int64_t count = 0;
  share.for_each_value([&](T element) {
    Addend<T> values[] = {widen(element)};
    sums.add(std::span(values), 1, spill, LoneThread{});
    ++count;
  });
  if (count > 0) add_to_total(sums, spill, count, key_offset, totals[share.entry]);
}

/// Counts digits if the digit rule has prefixes, and otherwise bins.
template <class T>
__global__ void __launch_bounds__(kTableThreads)
    count_block(const __grid_constant__ SharedBlock shared, BinRule bins, DigitRule digits,
                std::size_t slots, Word* counts) {
  const TableShare<T> share(shared);
  share.for_each_value([&](T element) {
    const std::uint32_t slot =
        digits.prefixes != nullptr
            ? slot_of(element, static_cast<std::uint32_t>(share.entry), digits)
            : slot_of(element, bins);
    if (slot != kNoSlot) atomicAdd(&counts[share.entry * slots + slot], Word{1});
  });
}

class GpuTable final : public Table {
 public:
  GpuTable(int device, const TableSpec& spec)
      : device_(device),
        spec_(spec),
        bytes_(spec.counts.empty() ? spec.entries * sizeof(DeviceMoments)
                                   : spec.counts.size_bytes()) {
    stream_.clear(results_.reserve(bytes_), bytes_);
    if (!spec.digits) return;
    digits_ = *spec.digits;
    digits_.prefixes =
        upload(std::span(digits_.prefixes, spec.entries * digits_.prefix_count), rule_);
  }

  void add(const Block& block, const Binning* binning) override {
    const std::scoped_lock lock(mutex_);
    use_device(device_);
    const SharedBlock shared = upload(block);
    const std::size_t threads = shared.entries * shared.shares;
    const LaunchShape shape{static_cast<unsigned>(divide_up<std::size_t>(threads, kTableThreads)),
                            kTableThreads, stream_.get()};
    BinRule bins{};
    if (binning != nullptr) {
      bins = binning->rule();
      if (binning != std::exchange(binning_, binning))
        upload(std::span(bins.edges, bins.bins), rule_);
      bins.edges = rule_.data<double>();
    }
    visit_dtype(block.type, [&]<class T>(T) {
      if (spec_.counts.empty()) {
        return launch(add_block_moments<T>, shape, shared, key_offset_of(block.type),
                      results_.data<DeviceMoments>());
      }
      launch(count_block<T>, shape, shared, bins, digits_, spec_.counts.size() / spec_.entries,
             results_.data<Word>());
    });
    // The caller may reuse the block's memory, which can be pinned and so be copied later.
    stream_.wait();
    shares_ += shared.shares;
    if (shares_ >= kMostShares) move_to_host();
  }

  void flush() override {
    const std::scoped_lock lock(mutex_);
    use_device(device_);
    move_to_host();
  }

 private:
  template <class T>
  const T* upload(std::span<const T> data, DeviceBuffer& to) {
    stream_.copy(to.reserve(data.size_bytes()), data.data(), data.size_bytes());
    return to.data<T>();
  }

  SharedBlock upload(Block block) {
    if (block.missing != nullptr)
      block.missing =
          upload(std::span(block.missing, block.memory.size() / size_of(block.type)), missing_);
    block.memory = {upload(block.memory, values_), block.memory.size()};
    const std::size_t pixels = block.pixels.size();
    return {block, block.rows.size() * block.columns.size, pixels, divide_up(pixels, kSharePixels),
            block.columns.size > 1 && std::abs(block.columns.stride) < block.pixels.inner().stride};
  }

  /// Calls `take(index, result)` for each of the results, which have the type T.
  template <class T>
  void download(const auto& take) {
    const std::size_t count = bytes_ / sizeof(T),
                      most = std::min(count, kDownloadBytes / sizeof(T));
    std::vector<T> copy(most);
    for (std::size_t first = 0; first < count; first += most) {
      const std::size_t size = std::min(most, count - first);
      stream_.copy(copy.data(), results_.data<T>() + first, size * sizeof(T));
      stream_.wait();
      for (std::size_t i = 0; i < size; ++i) take(first + i, copy[i]);
    }
  }

  void move_to_host() {
    if (spec_.counts.empty()) {
      download<DeviceMoments>([&](std::size_t entry, const DeviceMoments& moments) {
        if (moments.sum.count > 0) spec_.add_moments(entry, moments.of_type(spec_.type));
      });
    } else {
      download<std::uint64_t>(
          [&](std::size_t slot, std::uint64_t count) { spec_.counts[slot] += count; });
    }
    stream_.clear(results_.data(), bytes_);
    shares_ = 0;
  }

  int device_;
  TableSpec spec_;
  std::size_t bytes_;
  std::mutex mutex_;
  Stream stream_;
  DeviceBuffer results_, values_, missing_, rule_;
  DigitRule digits_{};
  const Binning* binning_ = nullptr;  ///< Its edges are in `rule_`.
  std::size_t shares_ = 0;            ///< The most that any entry has taken since it was cleared.
};

}  // namespace

std::unique_ptr<Table> make_table(int device, const TableSpec& spec) {
  use_device(device);
  return std::make_unique<GpuTable>(device, spec);
}

}  // namespace grayhound::gpu
