#include "engine/decoder.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/kernels.hpp"
#include "io/image/picture.hpp"

namespace grayhound::engine {

Decoder::Decoder(const io::Samples& stored, bool keeps_stored) : stored_(stored) {
  if (keeps_stored) stored_.packings.clear();
  stored_.packings.resize(stored.channels);
  for (const Packing& packing : stored_.packings)
    missing_.push_back(MissingNumbers::of(stored.type, packing));
  if (keeps_stored) return;
  for (const Packing& packing : stored_.packings) {
    if (std::isnan(packing.scale) || std::isnan(packing.offset))
      throw FileError("its scale or offset is not one number; --stored reads it without them");
  }
  is_scaled_ = stored.is_scaled();
  has_mask_band_ = stored.has_mask;
  if (stored.coding && stored.coding->alpha_is_mask) masking_alpha_ = stored.coding->alpha;
}

bool Decoder::has_missing() const {
  return has_mask() || !std::ranges::all_of(missing_, &MissingNumbers::empty);
}

io::Samples Decoder::scaled_samples() const {
  io::Samples scaled = stored_;
  scaled.packings.clear();
  if (!is_scaled_) return scaled;
  scaled.type = DType::f64;
  scaled.coding = io::coding_of(stored_);
  scaled.coding->span = 0;
  return scaled;
}

Values Decoder::scale(Values items, Buffer& memory) const {
  if (!is_scaled_) return items;
  const int channels = stored_.channels;
  auto* const values = memory.reserve<double>(items.count * channels * sizeof(double));
  for (int band = 0; band < channels; ++band) {
    cpu::unpack(stored_.packings[band], stored_.type, items.data + band * size_of(stored_.type),
                items.count, channels, values + band);
  }
  return {memory.data(), items.count};
}

Values Decoder::scale_band(Values numbers, int band, Buffer& memory) const {
  if (!is_scaled_) return numbers;
  cpu::unpack(stored_.packings[band], stored_.type, numbers.data, numbers.count, 1,
              memory.reserve<double>(numbers.count * sizeof(double)));
  return {memory.data(), numbers.count};
}

void Decoder::mark_where(const MissingNumbers& missing, Values items, int band, int bands,
                         std::uint8_t* marks) const {
  cpu::mark_missing(missing, items.data + band * size_of(stored_.type), items.count,
                    stored_.channels, bands, marks);
}

void Decoder::mark_masked(Values items, int band, std::uint8_t* marks) const {
  if (!has_mask()) return;
  const MissingNumbers zero{stored_.type, {0}};
  if (has_mask_band_) mark_where(zero, items, stored_.bands(), 1, marks);
  if (masking_alpha_ != 0 && band != masking_alpha_)
    mark_where(zero, items, masking_alpha_, 1, marks);
}

void Decoder::mark_band(Values items, int band, std::uint8_t* marks) const {
  mark_masked(items, band, marks);
  mark_where(missing_[band], items, band, 1, marks);
}

void Decoder::mark_pixels(Values items, std::uint8_t* marks) const {
  mark_masked(items, 0, marks);
  // No format gives the colours of one image different missing numbers.
  mark_where(missing_[0], items, 0, io::coding_of(stored_).colour_bands(), marks);
}

std::uint8_t* clear_marks(Buffer& memory, std::size_t count) {
  return static_cast<std::uint8_t*>(std::memset(memory.reserve(count), 0, count));
}

}  // namespace grayhound::engine
