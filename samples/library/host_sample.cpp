#include <array>
#include <grayhound/host.hpp>
#include <iostream>

int main() {
  const std::array<std::uint8_t, 9> red_green_blue{255, 0, 0, 0, 255, 0, 0, 0, 255};
  std::array<std::uint8_t, 3> gray{};
  grayhound::gray(red_green_blue, gray);
  std::cout << "gray: " << +gray[0] << ' ' << +gray[1] << ' ' << +gray[2] << '\n';
  std::cout << "count of 150: " << grayhound::histogram(gray).counts[150] << '\n';

  // Parts may be summed anywhere, in any order: nothing is rounded until the end.
  grayhound::ExactSum total = grayhound::sum(std::array{1e30F, 1.0F});
  total += grayhound::sum(std::array{-1e30F});
  std::cout << "sum: " << total.to_double() << '\n';
}
