#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "io/formats/tiff/file.hpp"

namespace grayhound::io::tiff {

/// How a page stores its pixels, and the two steps that turn them into what a reader gives.
class Pixels {
 public:
  /// Reads the current directory, and sets the channels, type and coding of `info`. With
  /// `gives_indices`, a palette's indices are gray samples like any others.
  Pixels(File& file, bool is_map, bool gives_indices, ImageInfo& info);

  /// YCbCr outside JPEG, and LogLuv, which libtiff converts to 8-bit RGBA for us.
  [[nodiscard]] bool needs_libtiff_colours() const { return kind_ == Kind::other; }
  /// Whether interpret() only copies.
  [[nodiscard]] bool is_direct() const { return kind_ == Kind::direct; }
  [[nodiscard]] bool applies_palette() const { return kind_ == Kind::palette; }
  [[nodiscard]] std::size_t samples_per_pixel() const { return samples_; }
  [[nodiscard]] std::size_t bits() const { return bits_; }
  /// The type that unpack() gives.
  [[nodiscard]] DType sample_type() const { return sample_type_; }

  [[nodiscard]] bool has_gray_palette() const;

  /// Widens `count` stored samples into every `step`th place of `to`.
  void unpack(const std::uint8_t* from, std::size_t count, std::byte* to, std::size_t step) const;
  /// Puts the nearest sample to `number` in those places instead.
  void fill(Number number, std::size_t count, std::byte* to, std::size_t step) const;
  /// Turns palette indices, Lab and libtiff's RGBA into RGB pixels. Other samples pass as they are.
  void interpret(const std::byte* samples, std::size_t pixels, std::byte* to) const;

 private:
  enum class Kind : std::uint8_t { direct, palette, lab, other };

  void read_kind(File& file);
  void read_palette(File& file);
  void read_inks(File& file);
  void find_alpha(File& file);
  [[nodiscard]] std::uint64_t stored_at(const std::uint8_t* row, std::size_t index) const;
  template <class T>
  void interpret_lab(const T* samples, std::size_t pixels, T* to) const;
  template <class T>
  void interpret_palette(const T* samples, std::size_t pixels, T* to) const;

  Kind kind_ = Kind::other;
  std::size_t samples_;
  std::size_t bits_;
  bool reverses_24_bits_ = false;
  std::uint16_t format_;
  DType sample_type_ = DType::u8;
  int channels_ = 1;
  SampleCoding coding_;
  std::vector<std::array<std::uint16_t, 3>> palette_;
};

}  // namespace grayhound::io::tiff
