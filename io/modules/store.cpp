#include "io/modules/store.hpp"

#include <unordered_map>

#include "io/modules/call.hpp"
#include "io/modules/store_interface.hpp"

namespace grayhound::io::module {
namespace {

// Neither library is built to be entered by two threads.
std::mutex library_mutex;

/// A container that is open in its library. Thread-safe, by letting one call in at a time.
class StoreFile {
 public:
  static std::shared_ptr<StoreFile> of(Library library, ContainerFile& file) {
    return std::static_pointer_cast<StoreFile>(
        file.handle([&] { return std::make_shared<StoreFile>(library, file); }));
  }

  StoreFile(Library library, ContainerFile& file)
      : store_(*static_cast<const Store*>(
            load_symbol(library, GRAYHOUND_TEXT_OF(GRAYHOUND_MODULE_STORE)))),
        memory_(file.unpacked()) {
    const std::scoped_lock lock(library_mutex);
    Call call;
    file_ = store_.open(file.path().c_str(),
                        memory_ ? Block{memory_->data(), memory_->size()} : Block{}, &call.host);
    call.finish(file_ != nullptr);
  }
  StoreFile(const StoreFile&) = delete;
  StoreFile& operator=(const StoreFile&) = delete;
  ~StoreFile() {
    const std::scoped_lock lock(library_mutex);
    store_.close(file_);
  }

  /// Calls one of the Store's functions, with the arguments between the file and the host.
  void run(auto function, auto... arguments) const {
    Call call;
    run_as(call, function, arguments...);
  }

  void run_as(Call& call, auto function, auto... arguments) const {
    const std::scoped_lock lock(library_mutex);
    call.finish((store_.*function)(file_, arguments..., &call.host));
  }

  /// As for a ChunkSource.
  [[nodiscard]] bool has_written(const std::string& key, std::uint64_t chunks,
                                 std::uint64_t file_bytes) const {
    if (store_.count_chunks == nullptr) return true;
    // To count would walk an index that may be mostly holes. Each entry has an address.
    if (chunks > file_bytes / 4) return false;
    std::uint64_t count = 0;
    run(&Store::count_chunks, key.c_str(), &count);
    return count >= chunks;
  }

 private:
  const Store& store_;
  std::shared_ptr<const ByteVector> memory_;
  void* file_ = nullptr;
};

StoreBox store_box(const Shape& start, const Shape& extent) {
  return {static_cast<int>(start.size()), start.data(), extent.data()};
}

/// An array of an open container, with the container's own bytes.
struct OpenArray {
  std::shared_ptr<StoreFile> file;
  std::shared_ptr<const StoredArray> stored;
  std::unique_ptr<ByteSource> bytes;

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
  std::uint64_t bytes = ArrayHeader{.type = array.header.type, .shape = part}.bytes();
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
  explicit LibraryArray(OpenArray array)
      : ChunkedArray(array.stored->header, array.stored->chunk), array_(std::move(array)) {}

  /// What the library holds exists only once, however many threads there are.
  [[nodiscard]] std::uint64_t working_bytes() const override { return 0; }

 private:
  void read_in_block(const Box& box, std::uint8_t* to) const override {
    array_.file->run(&Store::read_box, array_.stored->key.c_str(), store_box(box.start, box.extent),
                     to);
  }

  [[nodiscard]] bool has_written(std::uint64_t chunks) const override {
    return array_.has_written(chunks);
  }

  OpenArray array_;
};

/// Gives nothing for a filter that only libhdf5 or a plugin can undo.
std::optional<ChunkCodec> codec_of(const StoreFilter& filter) {
  using Kind = ChunkCodec::Kind;
  const auto& values = filter.parameters;
  switch (filter.id) {
    case 1: return ChunkCodec{Kind::zlib};
    case 2: return ChunkCodec{Kind::shuffle, values[0]};
    case 3: return ChunkCodec{Kind::fletcher32};
    case 307: return ChunkCodec{Kind::bzip2};
    case 32000: return ChunkCodec{Kind::lzf};
    case 32001: return ChunkCodec{Kind::blosc};
    case 32004: return ChunkCodec{Kind::hdf5_lz4};
    case 32008:
      if (values[4] == 0) return ChunkCodec{Kind::bitshuffle, values[2], values[3]};
      if (values[4] == 2) return ChunkCodec{Kind::bitshuffle_lz4, values[2]};
      if (values[4] == 3) return ChunkCodec{Kind::bitshuffle_zstd, values[2]};
      return std::nullopt;
    case 32015: return ChunkCodec{Kind::zstd};
    default: return std::nullopt;
  }
}

Variable variable_of(const StoreArray& found) {
  Variable variable{found.name,
                    {.kind = found.is_numeric ? Member::Kind::array : Member::Kind::other}};
  if (found.problem != nullptr) variable.member.error = found.problem;
  if (!found.is_numeric) return variable;
  variable.member.offset = found.offset;
  StoredArray& array = variable.array;
  array.header.type = found.type;
  array.header.boolean = found.is_boolean;
  array.header.endian = found.big_endian ? Endian::big : Endian::little;
  array.header.shape.assign(found.shape, found.shape + found.rank);
  array.key = found.key;
  array.has_checksum = found.has_checksum;
  if (found.chunk != nullptr) array.chunk.assign(found.chunk, found.chunk + found.rank);
  array.has_coding = found.locates_chunks;
  if (!array.has_coding) return variable;
  array.coding.fill.assign(found.fill, found.fill + size_of(found.type));
  for (const StoreFilter& filter : std::span(found.filters, found.filter_count)) {
    if (const auto codec = codec_of(filter)) {
      array.coding.codecs.push_back(*codec);
    } else {
      array.has_coding = false;
    }
  }
  return variable;
}

class Listing : public Call {
 public:
  const StoreVisitor visitor{
      .array =
          [](void* context, const StoreArray* array) {
            return shield(context, [&](Call& call) { static_cast<Listing&>(call).add(*array); });
          },
      .attribute =
          [](void* context, const char* name, const char* text, const long double* numbers,
             std::size_t count) {
            return shield(context, [&](Call& call) {
              static_cast<Listing&>(call).variables_.back().attributes[name] = {
                  text, {numbers, numbers + count}};
            });
          },
  };

  /// An axis may refer to a scale that is listed after it, so the names are known only now.
  std::vector<Variable> take_variables() {
    for (const auto& [variable, axis, scale] : references_) {
      if (const auto found = index_of_id_.find(scale); found != index_of_id_.end())
        variables_[variable].axes[axis].coordinate = variables_[found->second].name;
    }
    return std::move(variables_);
  }

 private:
  struct Reference {
    std::size_t variable, axis;
    std::uint64_t scale;
  };

  void add(const StoreArray& array) {
    const std::size_t index = variables_.size();
    if (index > kMostMembers) throw FileError("it has more members than the limit");
    Variable& variable = variables_.emplace_back(variable_of(array));
    if (array.id != 0) index_of_id_.emplace(array.id, index);
    if (array.axes == nullptr) return;
    for (const StoreAxis& axis : std::span(array.axes, array.rank)) {
      if (axis.scale != 0) references_.push_back({index, variable.axes.size(), axis.scale});
      variable.axes.push_back({.name = axis.label});
    }
  }

  std::vector<Variable> variables_;
  std::unordered_map<std::uint64_t, std::size_t> index_of_id_;
  std::vector<Reference> references_;
};

}  // namespace

void list_store(Library library, ContainerFile& file, MemberList& members,
                void (*convert)(std::vector<Variable>, MemberList&)) {
  Listing listing;
  try {
    StoreFile::of(library, file)->run_as(listing, &Store::list, &listing.visitor);
  } catch (const FileError&) {
    convert(listing.take_variables(), members);
    throw;
  }
  convert(listing.take_variables(), members);
}

std::unique_ptr<ByteSource> open_stored_array(Library library, ContainerFile& file,
                                              const Member& member, const ReadOptions& options) {
  const StoredArray& stored = *member.array;
  if (member.size == 0) return memory_bytes({});
  if (stored.has_checksum && !options.header_only)
    StoreFile::of(library, file)->run(&Store::verify, stored.key.c_str());
  if (member.offset != 0) return file.seekable_slice(member.offset, member.size);
  OpenArray array{StoreFile::of(library, file), member.array, file.seekable_slice()};
  if (!stored.has_coding) return in_c_order(std::make_unique<LibraryArray>(std::move(array)));
  const Shape part = chunk_to_fetch(stored);
  return in_c_order(open_chunks(stored.header, part, stored.coding,
                                std::make_unique<LocatedChunks>(std::move(array), part)));
}

}  // namespace grayhound::io::module
