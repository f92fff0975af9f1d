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

  void count(const Binning& binning, int channels, const std::byte* data,
             std::size_t pixels) override {
    cpu::count(binning, channels, data, pixels, tally_.reserve_counts(binning.slots() * channels));
  }

  void sum(const SumSpec& spec, const std::byte* data, std::size_t elements) override {
    cpu::sum(spec, data, elements, tally_.sum);
  }

  Tally collect() override { return std::exchange(tally_, {}); }

 private:
  Buffer input_;
  Buffer output_;
  Tally tally_;
};

}  // namespace

std::unique_ptr<Backend> make_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace grayhound::cpu
