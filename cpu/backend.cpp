#include "cpu/backend.hpp"

#include <utility>

#include "core/buffer.hpp"
#include "cpu/kernels.hpp"

namespace grayhound::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  [[nodiscard]] bool reads_in_place() const override { return true; }

  // A chunk and what is made from it stay in a core's L2.
  [[nodiscard]] std::size_t chunk_bytes() const override { return std::size_t{256} << 10U; }

  std::byte* staging(std::size_t bytes) override { return input_.reserve(bytes); }

  const std::byte* gray(const GraySpec& spec, const std::byte* data, std::size_t pixels) override {
    cpu::gray(spec, data, output_.reserve(pixels * spec.out_pixel_bytes()), pixels);
    return output_.data();
  }

  void reduce(const Reduction& reduction, const std::byte* data, std::size_t pixels,
              std::optional<int> channel) override {
    cpu::reduce(reduction, data, pixels, channel, tally_);
  }

  Tally collect() override { return std::exchange(tally_, {}); }

  std::vector<Tally> reduce_rows(const Reduction& reduction, const std::byte* data,
                                 Rows rows) override {
    std::vector<Tally> tallies(rows.count);
    for (Tally& tally : tallies) {
      cpu::reduce(reduction, data, rows.pixels, {}, tally);
      data += rows.pixels * reduction.pixel_bytes();
    }
    return tallies;
  }

 private:
  Buffer input_;
  Buffer output_;
  Tally tally_;
};

}  // namespace

std::unique_ptr<Backend> make_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace grayhound::cpu
