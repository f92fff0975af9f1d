// Every input reaches the engine through a Reader, whether it is an array or an image. Source opens
// the bytes of a file, a pipe or a member, identify() finds their Format, and open_reader() reads
// the header. The reader then gives the stored items of one page after another, as its samples()
// and its geometry() describe them. An array has a single page.
#pragma once

#include <cstddef>
#include <stdexcept>

#include "io/bytes.hpp"
#include "io/geometry.hpp"
#include "io/samples.hpp"

namespace grayhound {
struct Weights;
}

namespace grayhound::io {

class ChunkedArray;
struct ImageInfo;

/// Says how the items of a page can be read.
struct Access {
  /// If their number is unknown, a short read is the end.
  std::optional<std::uint64_t> items;
  /// Every read takes a multiple of this many items.
  std::uint64_t granule = 1;
  /// Whether read_at() works.
  bool is_random = false;
  /// What the reader will hold while it works, for the memory budget.
  std::uint64_t held_bytes = 0;
  /// If this is set, read_box() works, and is the quickest way to read.
  const ChunkedArray* chunked = nullptr;
  /// Whether that array's elements are the items, just as they are stored.
  bool has_plain_chunks = false;
};

/// Construction reads the header alone. Then come start(), reads, and finish(), for each page.
class Reader {
 public:
  Reader() = default;
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  virtual ~Reader() = default;

  [[nodiscard]] virtual const Samples& samples() const = 0;
  /// `page` is the number of the current page.
  [[nodiscard]] virtual Geometry geometry(std::uint64_t page) const = 0;
  [[nodiscard]] virtual Access access() const = 0;
  /// Gives all that an image's header says. An array gives null.
  [[nodiscard]] virtual const ImageInfo* image() const { return nullptr; }

  /// Allocates. A decoder of whole images decodes here, and may correct the channels and the type.
  virtual void start() {}
  /// Asks, after start() and before any read, for the gray of 8-bit colours. If it returns true,
  /// each item that is read is one byte of that, although samples() stay as they are.
  virtual bool make_gray(const Weights& /*weights*/) { return false; }
  /// Returns fewer items only where their number was unknown.
  virtual std::size_t read(std::byte* to, std::size_t items) = 0;
  /// Thread-safe.
  virtual void read_at(std::uint64_t /*first*/, std::byte* /*to*/, std::size_t /*items*/) const {
    throw std::logic_error("this input has no random access");
  }
  /// Gives the items of a box, densely and in C order. Thread-safe.
  virtual void read_box(const Box& /*box*/, std::byte* /*to*/) const {
    throw std::logic_error("this input is not stored in chunks");
  }
  /// Gives all items where they can be used as they lie in the input's mapping, and else nothing.
  virtual Bytes mapped() { return {}; }
  /// Checks what follows the last item, such as a checksum. It may find more pages.
  virtual void finish() {}
  /// Moves on to the next page, in formats that keep their pages.
  virtual bool next_page() { return false; }
};

}  // namespace grayhound::io
