#pragma once

#include <cstddef>
#include <memory>

#include "core/reduction.hpp"
#include "core/table.hpp"
#include "core/tally.hpp"

namespace grayhound {

/// The kernels on one device, for one thread. Data is in host memory, in the host's byte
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
  /// Adds to what collect() gives. Until then, `reduction` must live, and be the only one. With a
  /// `channel`, the data holds the values of that one alone.
  virtual void reduce(const Reduction& reduction, const std::byte* data, std::size_t pixels,
                      std::optional<int> channel) = 0;
  /// Does the same with data in the device's own memory, which is free again on return.
  virtual void reduce_resident(const Reduction& reduction, const std::byte* data,
                               std::size_t pixels) {
    reduce(reduction, data, pixels, {});
  }
  /// Waits for all that was reduced since the last call, and hands it over.
  virtual Tally collect() = 0;
  /// Gives each row's result at once. Nothing may be waiting for collect().
  virtual std::vector<Tally> reduce_rows(const Reduction& reduction, const std::byte* data,
                                         Rows rows) = 0;
  /// Gives a table in the GPU's memory, which all threads may use. The CPU's backend gives null.
  virtual std::unique_ptr<Table> make_table(const TableSpec& /*spec*/) { return nullptr; }
};

}  // namespace grayhound
