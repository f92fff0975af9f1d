#pragma once

#include <optional>
#include <span>
#include <vector>

#include "app/run/task.hpp"

// The host's share of decoding JPEG on the GPU: reading the files, and choosing among them.
namespace grayhound::app {

/// A lane reads no more than this at once, unless a single file is larger.
inline constexpr std::uint64_t kLaneBytes = std::uint64_t{12} << 20U;
inline constexpr std::size_t kLaneFiles = 64;

/// By its name, or failing that, by a look inside.
bool looks_like_jpeg(const Options& options, const Job& job);

/// Gives an outcome for each job that the hardware took. All others, the damaged ones among them,
/// are left for the CPU's verdict. Outcomes that are set stay valid if this throws DeviceError.
void decode_on_hardware(const Options& options, const HardwareTask& task, Worker& worker,
                        JpegLane& lane, std::span<const Job* const> jobs,
                        std::span<std::optional<Outcome>> outcomes);

}  // namespace grayhound::app
