#include "gpu/batch/regions.hpp"

#include <utility>
#include <vector>

#include "gpu/batch/queue.hpp"
#include "gpu/batch/stages.hpp"

namespace grayhound::gpu::batch {
namespace {

constexpr std::array kRegions{&Regions::data,    &Regions::descriptors, &Regions::results,
                              &Regions::cleared, &Regions::scratch,     &Regions::pixels,
                              &Regions::encoded};

}  // namespace

std::size_t Regions::size() const {
  std::size_t total = 0;
  for (const auto region : kRegions) total += (this->*region).size;
  return total;
}

Regions Regions::placed_at(std::byte* device) const {
  Regions placed;
  for (const auto region : kRegions)
    (placed.*region).base = std::exchange(device, device + (this->*region).size);
  return placed;
}

void write_launches(Work& work, DescriptorWriter& writer) {
  std::vector<std::uint32_t> parts_before;
  Stages::for_each([&]<class Stage>(Stage, std::size_t place) {
    const auto items = work.items<typename Stage::Item>();
    if (items.size == 0) return;
    parts_before.clear();
    std::uint32_t parts = 0;
    for (const auto& item : std::span(writer.on_host(items), items.size))
      parts_before.push_back(std::exchange(parts, parts + Stage::parts(item)));
    if (parts > 0) work.launches[place] = {writer.add<std::uint32_t>(parts_before), parts};
  });
}

void start_work(Queue& queue, const Regions& regions, const std::byte* descriptors,
                const Work& work) {
  queue.copy(regions.descriptors.base, descriptors, regions.descriptors.size);
  queue.clear(regions.results.base, regions.results.size + regions.cleared.size);
  queue.launch(work);
}

}  // namespace grayhound::gpu::batch
