// Reads the arrays that a module has listed. Wherever it can, the module only says where the bytes
// lie, because its library serves one thread at a time.
#include "io/modules/store.hpp"

#include <cstring>

#include "io/containers/virtual_array.hpp"
#include "io/modules/store_file.hpp"

namespace grayhound::io::module {
namespace {

StoreBox store_box(const Shape& start, const Shape& extent) {
  return {static_cast<int>(start.size()), start.data(), extent.data()};
}

ArrayHeader header_of(const StoredArray& array, DType type) {
  return {.type = type, .shape = array.header.shape};
}

/// Gives a type that has the size of the elements in a chunk.
DType element_type(const StoredArray& array) {
  if (array.unusual_bytes == 0) return array.header.type;
  return static_cast<DType>(2 * std::countr_zero(array.unusual_bytes));
}

/// An array of an open file, with that file's own bytes.
struct OpenArray {
  std::shared_ptr<StoreFile> file;
  std::shared_ptr<const StoredArray> stored;
  std::shared_ptr<ByteSource> bytes;

  [[nodiscard]] std::uint64_t file_bytes() const { return bytes->size().value_or(0); }
  [[nodiscard]] bool has_written(std::uint64_t chunks) const {
    return file->has_written(stored->key, chunks, file_bytes());
  }
};

/// A chunk without filters can be read in parts. So it counts as several chunks, each of which is a
/// run of its bytes, of at least 1 MiB. This gives their shape.
Shape chunk_to_fetch(const StoredArray& array) {
  constexpr std::uint64_t kLeastBytes = std::uint64_t{1} << 20U;
  Shape part = array.chunk;
  if (!array.coding.codecs.empty()) return part;
  std::uint64_t bytes = ArrayHeader{.type = element_type(array), .shape = part}.bytes();
  for (std::uint64_t& extent : part) {
    const std::uint64_t row = bytes / extent;
    std::uint64_t count = std::max<std::uint64_t>(extent / divide_up(kLeastBytes, row), 1);
    while (extent % count != 0) --count;
    extent /= count;
    bytes /= count;
    if (extent > 1) break;
  }
  return part;
}

/// The library only says where a chunk lies, so that all threads can read and decode at once.
class LocatedChunks final : public ChunkSource {
 public:
  LocatedChunks(OpenArray array, Shape part) : array_(std::move(array)), part_(std::move(part)) {
    for (std::size_t axis = 0; axis < part_.size(); ++axis)
      parts_ *= array_.stored->chunk[axis] / part_[axis];
  }

  std::optional<StoredChunk> fetch(const Shape& index, Buffer& memory) const override {
    const Shape& chunk = array_.stored->chunk;
    Shape start = index;
    std::uint64_t part = 0;
    for (std::size_t axis = 0; axis < start.size(); ++axis) {
      const std::uint64_t count = chunk[axis] / part_[axis];
      start[axis] = index[axis] / count * chunk[axis];
      part = part * count + index[axis] % count;
    }
    ChunkPlace place{};
    array_.file->run(&Store::locate_chunk, array_.stored->key.c_str(), store_box(start, chunk),
                     &place);
    if (place.size == 0) return std::nullopt;
    const std::uint64_t end = array_.file_bytes(), size = place.size / parts_;
    if (place.offset > end || place.size > end - place.offset) throw_truncated();
    auto* const data = memory.reserve<std::uint8_t>(size);
    array_.bytes->read_at(place.offset + part * size, data, size);
    return StoredChunk{{data, size}, place.skipped_filters};
  }

  [[nodiscard]] bool has_written(std::uint64_t chunks) const override {
    return array_.has_written(divide_up(chunks, parts_));
  }

 private:
  OpenArray array_;
  Shape part_;
  std::uint64_t parts_ = 1;  ///< In each stored chunk.
};

/// An array that the library decodes, on one thread at a time.
class LibraryArray final : public ChunkedArray {
 public:
  LibraryArray(OpenArray array, StoreType type)
      : ChunkedArray(header_of(*array.stored, type.type), array.stored->chunk),
        array_(std::move(array)),
        type_(type) {}

  /// What the library holds exists only once, however many threads there are.
  [[nodiscard]] std::uint64_t working_bytes() const override { return 0; }

 private:
  void read_in_block(const Box& box, std::uint8_t* to) const override {
    array_.file->run(&Store::read_box, array_.stored->key.c_str(), store_box(box.start, box.extent),
                     type_, to);
  }

  [[nodiscard]] bool has_written(std::uint64_t chunks) const override {
    return array_.has_written(chunks);
  }

  OpenArray array_;
  StoreType type_;
};

/// An array whose chunks we decode, and whose elements the library then brings into another type.
class ConvertedArray final : public ChunkedArray {
 public:
  ConvertedArray(OpenArray array, StoreType type, const Shape& chunk,
                 std::unique_ptr<ChunkedArray> chunks)
      : ChunkedArray(header_of(*array.stored, type.type), chunk),
        array_(std::move(array)),
        type_(type),
        chunks_(std::move(chunks)) {}

  [[nodiscard]] std::uint64_t working_bytes() const override {
    return chunks_->working_bytes() + volume_of(block_shape()) * widest_element();
  }

 private:
  [[nodiscard]] std::size_t widest_element() const {
    return std::max(element_bytes(), chunks_->element_bytes());
  }

  void read_in_block(const Box& box, std::uint8_t* to) const override {
    Buffer memory;
    void* const elements = memory.reserve(box.elements() * widest_element());
    chunks_->read_box(box, elements);
    array_.file->run(&Store::convert, array_.stored->key.c_str(), type_, elements, box.elements());
    std::memcpy(to, elements, box.elements() * element_bytes());
  }

  [[nodiscard]] bool has_written(std::uint64_t chunks) const override {
    return LocatedChunks(array_, chunk_shape()).has_written(chunks);
  }

  OpenArray array_;
  StoreType type_;
  std::unique_ptr<ChunkedArray> chunks_;
};

StoreType listed_type(const StoredArray& array) {
  return {array.stored_type.value_or(array.header.type), array.header.endian == Endian::big};
}

/// Gives the file that holds the array's data.
std::shared_ptr<ContainerFile> holder_of(const StoredArray& array, ContainerFile& container) {
  if (array.file.empty()) return container.shared_from_this();
  return std::make_shared<ContainerFile>(array.file);
}

/// Opens an array of the container, or a source of one, so that it gives elements of `type`.
std::unique_ptr<ChunkedArray> open_as(StoreType type, Library library, ContainerFile& container,
                                      const std::shared_ptr<const StoredArray>& stored) {
  const std::shared_ptr<ContainerFile> holder = holder_of(*stored, container);
  const OpenArray array{StoreFile::of(library, *holder), stored, holder->seekable_slice()};
  const bool converts = stored->unusual_bytes != 0 || type != listed_type(*stored);
  if (stored->is_virtual) {
    ByteVector fill = stored->coding.fill;
    fill.resize(std::max<std::size_t>(fill.size(), stored->unusual_bytes));
    if (converts) array.file->run(&Store::convert, stored->key.c_str(), type, fill.data(), 1);
    fill.resize(size_of(type.type));
    return open_virtual_array(
        stored, header_of(*stored, type.type), std::move(fill),
        [=, root = container.shared_from_this()](const std::shared_ptr<const StoredArray>& source) {
          return open_as(type, library, *root, source);
        });
  }
  if (!stored->has_coding) return std::make_unique<LibraryArray>(array, type);
  const Shape part = chunk_to_fetch(*stored);
  auto chunks = open_chunks(header_of(*stored, element_type(*stored)), part, stored->coding,
                            std::make_unique<LocatedChunks>(array, part));
  if (!converts) return chunks;
  return std::make_unique<ConvertedArray>(array, type, part, std::move(chunks));
}

}  // namespace

std::unique_ptr<ByteSource> open_stored_array(Library library, ContainerFile& file,
                                              const Member& member, const ReadOptions& options) {
  const StoredArray& stored = *member.array;
  if (member.size == 0) return memory_bytes({});
  if (stored.has_checksum && !options.header_only)
    StoreFile::of(library, file)->run(&Store::verify, stored.key.c_str());
  if (member.offset != 0)
    return holder_of(stored, file)->seekable_slice(member.offset, member.size);
  return in_c_order(open_as(listed_type(stored), library, file, member.array));
}

}  // namespace grayhound::io::module
