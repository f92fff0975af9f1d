#include "core/depth.hpp"

#include <algorithm>

#include "core/luma.hpp"

namespace grayhound {
namespace {

template <class To, class From>
To scaled(From value) {
  if constexpr (!std::is_integral_v<To>) {
    return static_cast<float>(value) / kWhite<From>;
  } else if constexpr (std::is_integral_v<From>) {
    return static_cast<To>((std::uint32_t{value} * kWhite<To> + kWhite<From> / 2) / kWhite<From>);
  } else {
    // The product is exact in a double, so this rounds once.
    const double unit = value > 0 ? std::min<double>(value, 1) : 0;
    return static_cast<To>(static_cast<std::uint32_t>(2 * unit * kWhite<To> + 1) / 2);
  }
}

}  // namespace

void convert_depth(DType from, const void* in, DType to, void* out, std::size_t samples) {
  visit_sample_type(from, [&]<class From>(From) {
    visit_sample_type(to, [&]<class To>(To) {
      const auto* first = static_cast<const From*>(in);
      std::transform(first, first + samples, static_cast<To*>(out), scaled<To, From>);
    });
  });
}

}  // namespace grayhound
