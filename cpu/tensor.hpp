#pragma once

#include <cstddef>

#include "core/tensor.hpp"

namespace grayhound::cpu {

/// Writes the pixels from `first` up to `end` of a picture that has `count`. `to` is where the
/// whole picture begins in the tensor.
void write_tensor(const Pixels& picture, std::size_t count, std::size_t first, std::size_t end,
                  const TensorFormat& format, std::byte* to);

/// Makes RGB of colours in another order, or with alpha. `spec` says what becomes of the alpha.
void to_rgb(const GraySpec& spec, const void* in, void* out, std::size_t pixels);

/// Whether the pixels are the tensor's elements already.
bool is_tensor(const Pixels& picture, const TensorFormat& format);

}  // namespace grayhound::cpu
