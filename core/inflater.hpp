#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "core/packed_stream.hpp"

namespace grayhound {

/// Inflates the chunks of an array, or one long stream piece by piece, on a device. One thread at a
/// time submits work, waits for it and takes the results. Failures throw DeviceError.
class Inflater {
 public:
  // One submission keeps within these limits, and then needs no more than kDeviceBytes.
  static constexpr std::size_t kMostDataBytes = std::size_t{36} << 20U;
  static constexpr std::size_t kMostBytes = std::size_t{64} << 20U;
  static constexpr std::size_t kMostStreams = 2048;
  static constexpr std::size_t kDeviceBytes = std::size_t{272} << 20U;

  /// So many buffers can take turns. Together they keep within kHostBytes.
  static constexpr unsigned kDataBuffers = 3, kOutputBuffers = 2;
  static constexpr std::size_t kHostBytes = std::size_t{256} << 20U;

  struct Job {
    std::span<const std::uint8_t> data;  ///< It lies in a data buffer.
    std::span<const PackedStream> streams;
    /// For a piece, this is the whole window of bytes before it, or nothing at the stream's start.
    /// They count among its bytes, and come first in its result.
    std::span<const std::uint8_t> window;
    /// For whole streams, this is 1, or else the size of the elements whose bytes were shuffled.
    std::uint32_t element_bytes = 1;
  };

  struct Result {
    /// This is device memory. The results of whole streams follow each other without gaps.
    const std::byte* bytes;
    std::uint32_t size;
    // These tell where a piece has got to.
    std::uint32_t end;
    std::uint32_t checksum;
    bool is_last;
  };

  Inflater() = default;
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  virtual ~Inflater() = default;

  // Each gives host memory that the device can copy from or to. Growing loses its contents.
  virtual std::uint8_t* data_buffer(unsigned number, std::size_t bytes) = 0;
  /// It has kMostBytes.
  virtual std::uint8_t* output_buffer(unsigned number) = 0;

  /// Returns at once. Only the data must stay as it is until the work is done.
  virtual void submit(const Job& job) = 0;
  virtual void wait() = 0;
  /// Gives nothing if the stream is damaged, or so unusual that the CPU must decide.
  [[nodiscard]] virtual std::optional<Result> result(std::size_t stream) const = 0;
  virtual void download(std::uint8_t* to, const std::byte* from, std::size_t bytes) = 0;
};

/// Lends inflaters to the readers of long streams. Thread-safe.
class InflaterSource {
 public:
  InflaterSource() = default;
  InflaterSource(const InflaterSource&) = delete;
  InflaterSource& operator=(const InflaterSource&) = delete;
  virtual ~InflaterSource() = default;

  /// Gives null if the CPU is to inflate a stream of about so many bytes, which would take it about
  /// this long. The loan ends with the pointer.
  virtual std::shared_ptr<Inflater> lend_for_stream(double bytes, double seconds) = 0;
  /// Records that a device has inflated so many streams to their end.
  virtual void count(std::uint64_t streams) = 0;
};

}  // namespace grayhound
