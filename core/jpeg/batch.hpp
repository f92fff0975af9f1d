#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "core/jpeg/index.hpp"
#include "core/luma.hpp"
#include "core/taps.hpp"

// Many JPEGs at once to pixels, counts or gray JPEGs, on a device that decodes them itself.
namespace grayhound {

/// What to make of every picture in a run.
struct JpegRequest {
  Weights weights = Weights::bt601();
  int counted_channels = 0;  ///< 0, 1 for the gray, or 3 for red, green and blue.
  /// Needed if any output is JpegOutput::scan.
  std::optional<EncoderTables> encoder;
  bool keeps_colour = false;  ///< This concerns JpegOutput::planes.
  /// The share of a scan that one thread decodes. A decoder that enters the default in a wrong
  /// state mostly leaves it in the right one. Less costs more work, but ends a small batch sooner.
  std::uint32_t subsequence_bits = 8192;
};

/// What comes back of a picture beside its counts.
enum class JpegOutput : std::uint8_t {
  none,
  pixels,  ///< The upright gray.
  scan,    ///< The same as a baseline scan's entropy-coded data.
  planes,  ///< The upright gray, or red, green and blue. They stay on the device, and need a
           ///< resize.
};

/// A frame that does not pad, with its weights.
struct JpegResize {
  Frame frame;
  std::shared_ptr<const Taps<WeightPair>> x, y;

  static JpegResize of(const Frame& frame) {
    return {frame, byte_taps(frame.x, frame.filter), byte_taps(frame.y, frame.filter)};
  }
};

/// One picture of a batch.
struct JpegTask {
  JpegIndex index;
  int orientation = 1;  ///< This is EXIF's.
  JpegOutput output = JpegOutput::none;
  /// It comes before the counts and the output.
  std::optional<JpegResize> resize;
  std::byte* destination = nullptr;  ///< This is the device memory for JpegOutput::planes.
  /// The entropy-coded data, if it lies in pinned memory of the caller's and not in staging().
  const std::byte* pinned_data = nullptr;
};

struct JpegResult {
  std::span<const std::uint32_t> counts;  ///< 256 for each counted channel.
  std::span<const std::uint8_t> output;
};

/// Is filled, submitted, waited for, read and cleared, again and again, by one thread at a time.
/// Failures throw DeviceError.
class JpegBatch {
 public:
  /// The kernels count the bytes of a batch in 32 bits.
  static constexpr std::size_t kMostDeviceBytes = std::size_t{4095} << 20U;
  /// A batch that is lent its memory takes this much data, or one larger file.
  static constexpr std::size_t kUsualDataBytes = std::size_t{16} << 20U;

  JpegBatch() = default;
  JpegBatch(const JpegBatch&) = delete;
  JpegBatch& operator=(const JpegBatch&) = delete;
  virtual ~JpegBatch() = default;

  /// Whether it would take a file of this size. An empty batch takes any.
  [[nodiscard]] virtual bool has_room(std::size_t file_bytes) const = 0;
  /// Memory for the next picture's entropy-coded data. The whole file must have room.
  virtual std::uint8_t* staging(std::size_t file_bytes) = 0;
  /// Takes the picture whose data is in staging(), unless the device's memory is too small for it
  /// beside the others.
  virtual bool add(JpegTask task) = 0;
  /// Makes the batch work in this device memory, and not in its own.
  virtual void lend(std::byte* memory) = 0;

  /// Returns at once.
  virtual void submit() = 0;
  [[nodiscard]] virtual bool is_done() = 0;
  virtual void wait() = 0;

  /// Of the nth picture that was added, and valid until the next call. Nothing if its data is
  /// damaged or so unusual that libjpeg's result might differ.
  virtual std::optional<JpegResult> result(std::size_t picture) = 0;
  virtual void clear() = 0;
};

/// How many batches a run could keep busy, and the host memory that each may hold.
struct BatchLimits {
  unsigned count;
  std::size_t host_bytes;
};

}  // namespace grayhound
