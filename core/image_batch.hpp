#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <variant>

#include "core/jpeg/index.hpp"
#include "core/luma.hpp"
#include "core/raster_index.hpp"
#include "core/taps.hpp"

// Many files at once to pixels, counts or gray JPEGs, on a device that decodes them itself.
namespace grayhound {

/// What to make of every picture in a run.
struct BatchRequest {
  Weights weights = Weights::bt601();
  int counted_channels = 0;  ///< 0, 1 for the gray, or 3 for red, green and blue.
  /// Needed if any output is ImageOutput::scan.
  std::optional<EncoderTables> encoder;
  bool keeps_colour = false;  ///< This concerns ImageOutput::planes.
  /// The share of a scan that one thread decodes. A decoder that enters the default in a wrong
  /// state mostly leaves it in the right one. Less costs more work, but ends a small batch sooner.
  std::uint32_t subsequence_bits = 8192;
};

/// What comes back of a picture beside its counts.
enum class ImageOutput : std::uint8_t {
  none,
  pixels,  ///< The upright gray.
  scan,    ///< The same as a baseline scan's entropy-coded data.
  planes,  ///< The upright gray, or red, green and blue. They stay on the device, and need a
           ///< resize.
  /// A PNG's or a TIFF's pixels as its reader would give them, and no counts. The other outputs
  /// need 8-bit samples, and leave out any alpha.
  stored,
};

/// A frame that does not pad, with its weights.
struct ImageResize {
  Frame frame;
  std::shared_ptr<const Taps<WeightPair>> x, y;

  static ImageResize of(const Frame& frame) {
    return {frame, byte_taps(frame.x, frame.filter), byte_taps(frame.y, frame.filter)};
  }
};

using ImageIndex = std::variant<JpegIndex, RasterIndex>;

/// One picture of a batch.
struct ImageTask {
  ImageIndex index;
  int orientation = 1;  ///< This is EXIF's.
  ImageOutput output = ImageOutput::none;
  /// It comes before the counts and the output.
  std::optional<ImageResize> resize;
  std::byte* destination = nullptr;  ///< This is the device memory for ImageOutput::planes.
  /// The coded data, if it lies in pinned memory of the caller's and not in staging().
  const std::byte* pinned_data = nullptr;

  [[nodiscard]] std::size_t data_bytes() const {
    const auto* const jpeg = std::get_if<JpegIndex>(&index);
    return jpeg != nullptr ? jpeg->data_bytes() : std::get<RasterIndex>(index).data_bytes;
  }
};

struct ImageResult {
  std::span<const std::uint32_t> counts;  ///< 256 for each counted channel.
  std::span<const std::uint8_t> output;
  std::size_t pitch = 0;  ///< The rows of ImageOutput::stored lie so many bytes apart.
};

/// Is filled, submitted, waited for, read and cleared, again and again, by one thread at a time.
/// Failures throw DeviceError.
class ImageBatch {
 public:
  /// The kernels count the bytes of a batch in 32 bits.
  static constexpr std::size_t kMostDeviceBytes = std::size_t{4095} << 20U;
  /// They count the bits of a file in 31 bits.
  static constexpr std::size_t kMostFileBytes =
      std::min(JpegIndex::kMostBytes, PackedStream::kMostDataBytes);
  /// A batch that is lent its memory takes this much data, or one larger file.
  static constexpr std::size_t kUsualDataBytes = std::size_t{16} << 20U;

  ImageBatch() = default;
  ImageBatch(const ImageBatch&) = delete;
  ImageBatch& operator=(const ImageBatch&) = delete;
  virtual ~ImageBatch() = default;

  /// Whether it would take a file of this size. An empty batch takes any.
  [[nodiscard]] virtual bool has_room(std::size_t file_bytes) const = 0;
  /// Memory for the next picture's coded data. The whole file must have room.
  virtual std::uint8_t* staging(std::size_t file_bytes) = 0;
  /// Takes the picture whose data is in staging(), unless the device's memory is too small for it
  /// beside the others.
  virtual bool add(ImageTask task) = 0;
  /// Makes the batch work in this device memory, and not in its own.
  virtual void lend(std::byte* memory) = 0;

  /// Returns at once.
  virtual void submit() = 0;
  [[nodiscard]] virtual bool is_done() = 0;
  virtual void wait() = 0;

  /// Of the nth picture that was added, and valid until the next call. Nothing if its data is
  /// damaged or so unusual that the CPU's result might differ.
  virtual std::optional<ImageResult> result(std::size_t picture) = 0;
  virtual void clear() = 0;
};

/// How many batches a run could keep busy, and the host memory that each may hold.
struct BatchLimits {
  unsigned count;
  std::size_t host_bytes;
};

}  // namespace grayhound
