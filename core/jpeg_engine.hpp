#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>

#include "core/jpeg_scan.hpp"
#include "core/luma.hpp"
#include "core/ycbcr.hpp"

// Batches of JPEG files to gray pixels and counts, on a device that decodes them itself.
namespace grayhound {

/// What to make of every file in a run.
struct JpegRequest {
  Weights weights = Weights::bt601();
  bool keeps_pixels = false;
  int counted_channels = 0;  ///< 0, 1 for the gray, or 3 for red, green and blue.
};

struct JpegTask {
  std::span<const std::uint8_t> file;  ///< Within the lane's staging memory, after the last task's.
  JpegLayout layout;
  const Scan* scan = nullptr;
  int orientation = 1;

  bool decoded = false;  ///< Stays false for a damaged file, or one the hardware refuses.
  std::array<std::uint32_t, std::size_t{3} * 256> counts{};
};

/// One thread's way to an engine.
class JpegLane {
 public:
  JpegLane() = default;
  JpegLane(const JpegLane&) = delete;
  JpegLane& operator=(const JpegLane&) = delete;
  virtual ~JpegLane() = default;

  /// Memory to read the next batch's files into.
  virtual std::uint8_t* staging(std::size_t bytes) = 0;
  /// Returns when all are done. Their upright gray pixels stay on the device until the next call.
  virtual void decode(std::span<JpegTask> tasks) = 0;
  /// Each result is valid until the next call of either.
  virtual std::span<const std::uint8_t> pixels(std::size_t task) = 0;
  virtual std::span<const std::uint8_t> encode(std::size_t task, int quality) = 0;
};

class JpegEngine {
 public:
  JpegEngine() = default;
  JpegEngine(const JpegEngine&) = delete;
  JpegEngine& operator=(const JpegEngine&) = delete;
  virtual ~JpegEngine() = default;

  /// Thread-safe. A lane must not outlive its engine.
  virtual std::unique_ptr<JpegLane> make_lane() = 0;
  /// Slowly adds capacity that a long run will use. Lanes may work meanwhile.
  virtual void expand() = 0;
};

/// The GPU works but cannot decode JPEG. The text says why.
struct NoJpegEngine : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace grayhound
