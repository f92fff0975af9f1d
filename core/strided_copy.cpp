#include "core/strided_copy.hpp"

#include <cstring>
#include <type_traits>
#include <utility>

namespace grayhound {
namespace {

void copy_runs(auto run_bytes, const std::byte* from, std::byte* to,
               std::span<const CopyAxis> axes) {
  const auto [count, from_step, to_step] = axes[0];
  if (axes.size() > 1) {
    for (std::int64_t i = 0; std::cmp_less(i, count); ++i)
      copy_runs(run_bytes, from + i * from_step, to + i * to_step, axes.subspan(1));
    return;
  }
  for (std::int64_t i = 0; std::cmp_less(i, count); ++i)
    std::memcpy(to + i * to_step, from + i * from_step, run_bytes);
}

template <std::size_t Bytes>
constexpr std::integral_constant<std::size_t, Bytes> kRunOf;

}  // namespace

void copy_strided(std::size_t item_bytes, const void* from, void* to,
                  std::span<const CopyAxis> axes) {
  // The last axes are one run of bytes as far as they are dense on both sides.
  std::size_t run = item_bytes;
  for (; !axes.empty(); axes = axes.first(axes.size() - 1)) {
    const auto [count, from_step, to_step] = axes.back();
    if (count != 1 && (std::cmp_not_equal(from_step, run) || from_step != to_step)) break;
    run *= count;
  }
  if (axes.empty()) {
    std::memcpy(to, from, run);
    return;
  }
  const auto copy = [&](auto run_bytes) {
    copy_runs(run_bytes, static_cast<const std::byte*>(from), static_cast<std::byte*>(to), axes);
  };
  // A constant size makes the copy of a single element a plain move.
  if (run == 1) return copy(kRunOf<1>);
  if (run == 2) return copy(kRunOf<2>);
  if (run == 4) return copy(kRunOf<4>);
  if (run == 8) return copy(kRunOf<8>);
  copy(run);
}

}  // namespace grayhound
