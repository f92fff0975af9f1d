// The types that the other headers share.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace grayhound {

/// The type of an array's elements, which are in the machine's byte order.
enum class DType : std::uint8_t { u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64 };

/// The order of a pixel's samples. Alpha is ignored.
enum class Pixel : std::uint8_t { rgb, bgr, rgba, bgra };

/// The gray formula, as `grayhound gray --luma` names it.
enum class Luma : std::uint8_t { bt601, pillow, bt709 };

/// How often each byte value occurs. Trivially copyable, so it can live in device memory.
struct Histogram {
  std::array<std::uint64_t, 256> counts{};

  /// Merges a partial result.
  Histogram& operator+=(const Histogram& other);
  bool operator==(const Histogram&) const = default;
};

/// A sum with no rounding; zero by default. Trivially copyable, so it can live in device memory
/// or cross a network between programs that use the same release.
class ExactSum {
 public:
  /// Merges a partial result. Neither order nor grouping changes the total.
  ExactSum& operator+=(const ExactSum& other);

  /// The sum rounded once, to nearest with ties to even. NaN and infinities follow IEEE 754.
  [[nodiscard]] double to_double() const;
  [[nodiscard]] float to_float() const;
  /// Every decimal digit of the sum, or "nan", "inf" or "-inf".
  [[nodiscard]] std::string to_string() const;
  /// The number of elements added.
  [[nodiscard]] std::uint64_t count() const;

 private:
  [[maybe_unused]] std::array<std::int64_t, 74> state_{};
};

}  // namespace grayhound
