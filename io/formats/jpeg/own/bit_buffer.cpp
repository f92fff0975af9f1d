#include "io/formats/jpeg/own/bit_buffer.hpp"

#include <utility>

namespace grayhound::io::jpeg {

void BitBuffer::grow(std::size_t bytes) {
  const std::size_t used = size();
  const std::size_t capacity = 2 * used + bytes + sizeof(std::uint64_t);
  Buffer larger;
  writer_.next =
      std::copy_n(memory_.data<std::uint8_t>(), used, larger.reserve<std::uint8_t>(capacity));
  memory_ = std::move(larger);
  capacity_ = capacity;
}

void BitBuffer::move_to(BitBuffer& other) {
  // This writes the word that follows the complete bytes, so that all that is read has a value.
  reserve(0).put(0, 0);
  BitWriter& writer = other.reserve(size() + 1);
  writer.copy(memory_.data<std::uint8_t>(), 0,
              static_cast<std::uint32_t>(8 * size()) + writer_.pending_length);
  writer_ = {memory_.data<std::uint8_t>()};
}

void BitBuffer::move_stuffed(ByteVector& to) {
  to.clear();
  to.reserve(size() + size() / 32);
  for (Bytes rest(memory_.data<std::uint8_t>(), size()); !rest.empty();) {
    const std::size_t found = as_text(rest).find('\xff');
    const Bytes run = found == std::string_view::npos ? rest : rest.first(found + 1);
    to.insert(to.end(), run.begin(), run.end());
    if (run.back() == 0xff) to.push_back(0);
    rest = rest.subspan(run.size());
  }
  writer_.next = memory_.data<std::uint8_t>();
}

}  // namespace grayhound::io::jpeg
