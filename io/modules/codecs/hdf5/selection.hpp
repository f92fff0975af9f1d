#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "io/modules/codecs/hdf5/library.hpp"
#include "io/modules/store_interface.hpp"

namespace grayhound::io::module::hdf5 {

/// The elements of a data space that one side of a virtual data set's mapping takes, as the indices
/// along each axis.
class Selection {
 public:
  /// A selection of everything takes the whole of `shape`.
  Selection(hid_t space, std::span<const std::uint64_t> shape) {
    const H5S_sel_type kind = check(H5Sget_select_type(space));
    if (kind == H5S_SEL_ALL) {
      for (const std::uint64_t extent : shape) axes_.push_back(run_of(0, extent));
      return;
    }
    if (kind != H5S_SEL_HYPERSLABS) refuse();
    if (std::cmp_not_equal(check(H5Sget_simple_extent_ndims(space)), shape.size()))
      throw std::runtime_error("a source has another number of axes than its mapping");
    if (check(H5Sis_regular_hyperslab(space)) > 0) {
      take_regular(space, shape.size());
    } else {
      take_blocks(space, shape.size());
    }
  }
  // The axes point into the lists, which only a move keeps in place.
  Selection(Selection&&) = default;
  Selection& operator=(Selection&&) = default;
  Selection(const Selection&) = delete;
  Selection& operator=(const Selection&) = delete;
  ~Selection() = default;

  [[nodiscard]] const StoreIndices* axes() const { return axes_.data(); }
  /// It goes on along this axis for as long as there is data, and takes nothing until it is ended.
  [[nodiscard]] std::optional<std::size_t> unlimited_axis() const { return unlimited_; }

  [[nodiscard]] long double elements() const {
    long double count = 1;
    for (const StoreIndices& axis : axes_) count *= axis.size;
    return count;
  }

  /// Gives the least extent of an axis that holds its indices.
  [[nodiscard]] long double end_of(std::size_t axis) const {
    const StoreIndices& indices = axes_[axis];
    if (indices.size == 0) return 0;
    const std::uint64_t last = indices.size - 1, blocks = last / indices.block;
    if (indices.listed != nullptr) return indices.listed[last] + 1.0L;
    return 1.0L * blocks * indices.stride + indices.start + last % indices.block + 1;
  }

  /// Ends the unlimited axis after this many indices.
  void end_after(std::uint64_t count) { axes_[unlimited_.value_or(0)].size = count; }

  /// Ends the unlimited axis where the shape does, and gives its number of indices.
  std::uint64_t end_within(std::span<const std::uint64_t> shape) {
    const std::size_t axis = unlimited_.value_or(0);
    StoreIndices& indices = axes_[axis];
    const std::uint64_t room = shape[axis] - std::min(shape[axis], indices.start);
    indices.size =
        room / indices.stride * indices.block + std::min(room % indices.stride, indices.block);
    return indices.size;
  }

  /// Takes only one block of the unlimited axis.
  void keep_block(std::uint64_t number) {
    StoreIndices& indices = axes_[unlimited_.value_or(0)];
    indices = run_of(indices.start + number * indices.stride, indices.block);
  }

 private:
  static constexpr std::uint64_t kMostListed = 10'000'000;

  [[noreturn]] static void refuse() {
    throw std::runtime_error(
        "a mapping of this virtual data set is no grid of indices, or too long a one; copy it to a "
        "plain data set first");
  }

  static StoreIndices run_of(std::uint64_t start, std::uint64_t size) {
    const std::uint64_t block = std::max<std::uint64_t>(size, 1);
    return {.start = start, .stride = block, .block = block, .size = size};
  }

  void take_regular(hid_t space, std::size_t rank) {
    Extents start{}, stride{}, count{}, block{};
    check(H5Sget_regular_hyperslab(space, start.data(), stride.data(), count.data(), block.data()));
    for (std::size_t axis = 0; axis < rank; ++axis) {
      StoreIndices& indices = axes_.emplace_back(run_of(start[axis], block[axis]));
      if (count[axis] > 1) indices.stride = stride[axis];
      if (indices.stride < indices.block) refuse();
      if (count[axis] == H5S_UNLIMITED || block[axis] == H5S_UNLIMITED) {
        unlimited_ = axis;
        indices.size = 0;
      } else if (__builtin_mul_overflow(count[axis], block[axis], &indices.size)) {
        refuse();
      }
    }
  }

  /// h5py makes such a selection of a list of indices.
  void take_blocks(hid_t space, std::size_t rank) {
    const auto blocks = static_cast<std::uint64_t>(check(H5Sget_select_hyper_nblocks(space)));
    if (blocks > kMostListed) refuse();
    std::vector<hsize_t> corners(2 * rank * blocks);
    check(H5Sget_select_hyper_blocklist(space, 0, blocks, corners.data()));
    lists_.resize(rank);
    for (std::size_t axis = 0; axis < rank; ++axis) {
      std::set<std::pair<hsize_t, hsize_t>> runs;
      for (std::size_t at = axis; at < corners.size(); at += 2 * rank)
        runs.emplace(corners[at], corners[at + rank]);
      if (runs.size() == 1) {
        axes_.push_back(
            run_of(runs.begin()->first, runs.begin()->second - runs.begin()->first + 1));
        continue;
      }
      std::vector<std::uint64_t>& list = lists_[axis];
      for (const auto& [first, last] : runs) {
        if (last - first >= kMostListed - list.size() || (!list.empty() && first <= list.back()))
          refuse();
        for (std::uint64_t i = 0; i <= last - first; ++i) list.push_back(first + i);
      }
      axes_.push_back({.stride = 1, .block = 1, .size = list.size(), .listed = list.data()});
    }
    if (elements() != check(H5Sget_select_npoints(space))) refuse();
  }

  std::vector<StoreIndices> axes_;
  std::vector<std::vector<std::uint64_t>> lists_;
  std::optional<std::size_t> unlimited_;
};

}  // namespace grayhound::io::module::hdf5
