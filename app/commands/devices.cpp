#include <fmt/core.h>

#include "app/commands/commands.hpp"
#include "core/dispatch.hpp"
#include "engine/run/machine.hpp"
#include "gpu/gpu.hpp"
#include "io/text.hpp"

namespace grayhound::app {

std::string describe_devices() {
  std::string text = fmt::format("cpu: {}, {}\n", io::counted(usable_cores(1), "core"),
                                 cpu::name_of(cpu::current_target()));
  try {
    int index = 0;
    for (const gpu::DeviceInfo& device : gpu::list_devices()) {
      text += fmt::format("gpu:{}: {}, compute capability {}.{}, {:.0f} GiB\n", index++,
                          device.name, device.major, device.minor,
                          static_cast<double>(device.memory_bytes) / (1U << 30U));
    }
  } catch (const DeviceError& error) {
    text += fmt::format("gpu: {}\n", error.what());
  }
  return text;
}

}  // namespace grayhound::app
