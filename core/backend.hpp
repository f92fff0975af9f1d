#pragma once

#include <cstddef>

#include "core/binning.hpp"
#include "core/luma.hpp"
#include "core/sum_spec.hpp"
#include "core/tally.hpp"

namespace grayhound {

/// The three kernels on one device, for one thread. Data is in host memory, in the host's byte
/// order, and aligned to its element.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// Whether any memory serves as well as staging(), so that a mapped file saves a copy.
  [[nodiscard]] virtual bool reads_in_place() const = 0;
  /// The size of chunk that this device works best on.
  [[nodiscard]] virtual std::size_t chunk_bytes() const = 0;
  /// Memory to read the next chunk into. Work on earlier chunks may go on meanwhile.
  virtual std::byte* staging(std::size_t bytes) = 0;

  /// The result stays valid until the next staging() or gray(). `spec` must change the pixels.
  virtual const std::byte* gray(const GraySpec& spec, const std::byte* data,
                                std::size_t pixels) = 0;
  /// Counts each of `channels` interleaved channels apart. `binning` must live until collect().
  virtual void count(const Binning& binning, int channels, const std::byte* data,
                     std::size_t pixels) = 0;
  virtual void sum(const SumSpec& spec, const std::byte* data, std::size_t elements) = 0;
  /// Waits for all that was counted and summed since the last call, and hands it over.
  virtual Tally collect() = 0;
};

}  // namespace grayhound
