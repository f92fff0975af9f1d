#include "io/containers/sparse_bytes.hpp"

#include <algorithm>

namespace grayhound::io {
namespace {

class SparseBytes final : public ByteSource {
 public:
  SparseBytes(std::unique_ptr<ByteSource> stored, const std::vector<Extent>& parts,
              std::uint64_t size)
      : stored_(std::move(stored)), size_(size) {
    std::uint64_t stored_at = 0;
    for (const Extent& part : parts) {
      parts_.push_back({part.begin, part.begin + part.size, stored_at});
      stored_at += part.size;
    }
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const override {
    return stored_->size() ? std::optional(size_) : std::nullopt;
  }
  void verify() const override { stored_->verify(); }

  void read_at(std::uint64_t offset, void* to, std::size_t size) const override {
    fill(offset, to, size, [&](std::uint64_t stored_at, void* place, std::size_t count) {
      stored_->read_at(stored_at, place, count);
    });
  }

  std::size_t read(void* to, std::size_t /*least*/, std::size_t most) override {
    const std::size_t size = std::min<std::uint64_t>(most, size_ - position_);
    fill(position_, to, size, [&](std::uint64_t, void* place, std::size_t count) {
      if (stored_->read(place, count, count) != count) throw_truncated();
    });
    position_ += size;
    return size;
  }

 private:
  struct Part {
    std::uint64_t begin, end, stored_at;
  };

  void fill(std::uint64_t offset, void* to, std::size_t size, const auto& read_stored) const {
    auto* const bytes = static_cast<std::uint8_t*>(to);
    std::fill_n(bytes, size, 0);
    for (auto part = std::ranges::upper_bound(parts_, offset, {}, &Part::end);
         part != parts_.end() && part->begin < offset + size; ++part) {
      const std::uint64_t begin = std::max(part->begin, offset);
      read_stored(part->stored_at + (begin - part->begin), bytes + (begin - offset),
                  std::min(part->end, offset + size) - begin);
    }
  }

  std::unique_ptr<ByteSource> stored_;
  std::vector<Part> parts_;
  std::uint64_t size_;
  std::uint64_t position_ = 0;
};

}  // namespace

std::unique_ptr<ByteSource> sparse_bytes(std::unique_ptr<ByteSource> stored,
                                         const std::vector<Extent>& parts, std::uint64_t size) {
  return std::make_unique<SparseBytes>(std::move(stored), parts, size);
}

}  // namespace grayhound::io
