#include "engine/convert/values.hpp"

#include <cstring>
#include <limits>

#include "engine/decoder.hpp"

namespace grayhound::engine {
namespace {

class ValueReader final : public io::ImageReader {
 public:
  explicit ValueReader(std::unique_ptr<io::ImageReader> stored) : stored_(std::move(stored)) {
    describe();
  }

  void start() override {
    stored_->start();
    describe();
  }

  std::size_t read(std::byte* to, std::size_t pixels) override {
    Buffer numbers;
    pixels = stored_->read(numbers.reserve(pixels * stored_->info().pixel_bytes()), pixels);
    decode({numbers.data(), pixels}, to);
    return pixels;
  }

  void read_at(std::uint64_t first, std::byte* to, std::size_t pixels) const override {
    Buffer numbers;
    stored_->read_at(first, numbers.reserve(pixels * stored_->info().pixel_bytes()), pixels);
    decode({numbers.data(), pixels}, to);
  }

  void finish() override {
    stored_->finish();
    describe();
  }

  bool next_page() override { return describing(stored_->next_page()); }
  bool go_to_page(std::uint64_t index) override { return describing(stored_->go_to_page(index)); }
  bool narrow(const io::Crop& crop) override { return describing(stored_->narrow(crop)); }

 private:
  bool describing(bool result) {
    describe();
    return result;
  }

  void describe() {
    info_ = stored_->info();
    decoder_ = Decoder(info_);
    static_cast<io::Samples&>(info_) = decoder_.scaled_samples();
    if (decoder_.is_scaled() && decoder_.has_missing()) info_.nodata = "nan";
  }

  void decode(Values items, std::byte* to) const {
    Buffer memory;
    std::memcpy(to, decoder_.scale(items, memory).data, items.count * info_.pixel_bytes());
    if (!decoder_.is_scaled() || !decoder_.has_missing()) return;
    std::uint8_t* const marks = clear_marks(memory, items.count);
    decoder_.mark_pixels(items, marks);
    for (std::size_t i = 0; i < items.count; ++i) {
      if (marks[i] != 0)
        reinterpret_cast<double*>(to)[i * info_.channels] =
            std::numeric_limits<double>::quiet_NaN();
    }
  }

  std::unique_ptr<io::ImageReader> stored_;
  Decoder decoder_{stored_->info()};
};

}  // namespace

std::unique_ptr<io::ImageReader> read_values(std::unique_ptr<io::ImageReader> stored) {
  if (!stored->info().is_scaled()) return stored;
  return std::make_unique<ValueReader>(std::move(stored));
}

}  // namespace grayhound::engine
