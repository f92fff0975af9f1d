#include "gpu/reducer.hpp"

namespace grayhound::gpu {
namespace {

using Sums = Reduction::Sums;

}  // namespace

Moments DeviceMoments::of_type(DType type) const {
  Moments result;
  result += {sum, squares};
  if (result.finite_count() == 0) return result;
  visit_dtype(type, [&]<class T>(T) {
    result.include(value_of_key<Widened<T>>(~extremes[0]), value_of_key<Widened<T>>(extremes[1]));
  });
  return result;
}

template <class T>
const T* Reducer::upload(std::span<const T> table, DeviceBuffer& to) {
  // A copy from pageable memory has left its source when the call returns.
  check(cudaMemcpyAsync(to.reserve(table.size_bytes()), table.data(), table.size_bytes(),
                        cudaMemcpyHostToDevice, stream_),
        "copy to the GPU");
  return to.data<T>();
}

void Reducer::start(const Reduction& reduction, std::size_t rows) {
  reduction_ = reduction;
  rows_ = rows;
  if (reduction.binning != nullptr) {
    const BinningTable table(*reduction.binning);
    binning_ = table.on_device(upload(table.bytes(), table_));
  }
  if (auto& digits = reduction_.digits) {
    const std::size_t count = std::size_t{digits->prefix_count} * reduction.channels;
    digits->prefixes = upload<std::uint64_t>({digits->prefixes, count}, table_);
  }
  if (reduction.gray && reduction.gray->needs_table())
    light_ = upload<std::uint32_t>(srgb::table(reduction.gray->type), light_table_);
  clear();
}

std::size_t Reducer::count_bytes() const {
  return rows_ * reduction_.channels * reduction_.slots() * sizeof(std::uint64_t);
}

std::size_t Reducer::result_bytes() const {
  const std::size_t sum_bytes = reduction_.sums == Sums::moments ? sizeof(DeviceMoments)
                                : reduction_.sums == Sums::sum   ? sizeof(Accumulator)
                                                                 : 0;
  return count_bytes() + rows_ * reduction_.channels * sum_bytes;
}

void Reducer::clear() {
  check(cudaMemsetAsync(results_.reserve(result_bytes()), 0, result_bytes(), stream_),
        "clear GPU memory");
}

void Reducer::add(const void* data, std::size_t pixels, std::optional<int> channel) {
  const SumSpec& spec = reduction_.spec;
  const Rows rows{rows_, pixels};
  const int channels = channel ? 1 : reduction_.channels;
  const std::size_t first = channel.value_or(0);
  auto* const counts = results_.data<std::uint64_t>() + first * reduction_.slots();
  void* const sums = results_.data() + count_bytes();
  if (const auto& gray = reduction_.gray) {
    if (reduction_.sums == Sums::none && reduction_.binning != nullptr &&
        counts_gray(binning_, *gray))
      return launch_gray_histogram(binning_, *gray, data, rows, counts, stream_);
    void* const values = gray_.reserve(rows_ * pixels * gray->out_pixel_bytes());
    launch_gray(*gray, light_, data, values, rows_ * pixels, stream_);
    data = values;
  }
  if (reduction_.binning != nullptr)
    launch_histogram(binning_, data, rows, channels, counts, stream_);
  if (auto digits = reduction_.digits) {
    digits->prefixes += first * digits->prefix_count;
    launch_digit_histogram(spec.type, *digits, data, rows, channels, counts, nullptr, stream_);
  }
  if (reduction_.sums == Sums::sum)
    launch_sum(spec, data, rows, 1, static_cast<Accumulator*>(sums), nullptr, stream_);
  if (reduction_.sums == Sums::moments)
    launch_moments(spec, data, rows, channels, static_cast<DeviceMoments*>(sums) + first, stream_);
}

void Reducer::download() {
  check(cudaMemcpyAsync(downloaded_.reserve(result_bytes()), results_.data(), result_bytes(),
                        cudaMemcpyDeviceToHost, stream_),
        "copy from the GPU");
}

std::vector<Tally> Reducer::take() const {
  const std::size_t slots = reduction_.channels * reduction_.slots();
  const auto* counts = downloaded_.data<const std::uint64_t>();
  const void* const sums = downloaded_.data() + count_bytes();
  std::vector<Tally> tallies(rows_);
  for (std::size_t row = 0, place = 0; row < rows_; ++row, counts += slots) {
    Tally& tally = tallies[row];
    tally.counts.assign(counts, counts + slots);
    if (reduction_.sums == Sums::sum) tally.sum += static_cast<const Accumulator*>(sums)[row];
    for (int i = 0; i < reduction_.channels && reduction_.sums == Sums::moments; ++i) {
      tally.moments.push_back(
          static_cast<const DeviceMoments*>(sums)[place++].of_type(reduction_.spec.type));
    }
  }
  return tallies;
}

}  // namespace grayhound::gpu
