#include "io/bytes.hpp"

#include <cstring>

namespace grayhound::io {
namespace {

template <class Word>
void swap_words(std::byte* data, std::size_t count, Word (*swapped)(Word)) {
  for (std::size_t i = 0; i < count; ++i, data += sizeof(Word)) {
    Word word = 0;
    std::memcpy(&word, data, sizeof word);
    word = swapped(word);
    std::memcpy(data, &word, sizeof word);
  }
}

}  // namespace

void swap_bytes(void* data, std::size_t size, std::size_t count) {
  auto* const bytes = static_cast<std::byte*>(data);
  if (size == 2)
    swap_words(bytes, count, +[](std::uint16_t word) { return __builtin_bswap16(word); });
  if (size == 4)
    swap_words(bytes, count, +[](std::uint32_t word) { return __builtin_bswap32(word); });
  if (size == 8)
    swap_words(bytes, count, +[](std::uint64_t word) { return __builtin_bswap64(word); });
}

}  // namespace grayhound::io
