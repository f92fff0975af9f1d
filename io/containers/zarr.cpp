#include "io/containers/zarr.hpp"

#include <fmt/core.h>

#include <deque>
#include <set>

#include "io/containers/zarr_metadata.hpp"
#include "io/file/path.hpp"
#include "io/source.hpp"
#include "io/text.hpp"

namespace grayhound::io {
namespace {

constexpr std::size_t kMostGroupDepth = 64;
constexpr std::size_t kMostCachedShards = 4096;
constexpr std::uint64_t kMostCachedIndexBytes = std::uint64_t{16} << 20U;
constexpr std::uint64_t kIndexEntryBytes = 16;

/// Whether a name is all or a part of a chunk's key, such as "3.0", "c.3.0", "c" or "3".
bool is_chunk_name(std::string_view name) {
  return !name.empty() && name[0] != '.' &&
         name.find_first_not_of("0123456789.", name[0] == 'c' ? 1 : 0) == std::string_view::npos;
}

/// Finds the arrays of a store as variables, and tells each axis its coordinate.
class ZarrLister {
 public:
  explicit ZarrLister(ContainerFile& file)
      : store_(KeyStore::open(file.shared_from_this())), is_folder_(file.is_folder()) {}

  void list(const std::string& prefix, MemberList& members) {
    add_node(prefix, 0);
    const bool is_one_array = prefix.empty() && variables_.size() == 1 && variables_[0].name == ".";
    if (is_one_array && is_folder_) add_neighbours();
    for (Variable& variable : variables_) {
      for (VariableAxis& axis : variable.axes) axis.coordinate = coordinate_of(variable, axis.name);
      const bool is_coordinate =
          coordinates_.contains(variable.name) ||
          (variable.axes.size() == 1 && variable.axes[0].coordinate == variable.name);
      if (is_coordinate && variable.member.kind == Member::Kind::array)
        variable.member.kind = Member::Kind::coordinate;
    }
    list_cf_variables(std::move(variables_), members);
    if (is_one_array) members.keep_first_as_whole();
  }

 private:
  void add_array(const std::string& prefix, Variable variable) {
    if (variables_.size() == kMostMembers) throw FileError("it has more members than the limit");
    variable.name = prefix.empty() ? "." : prefix.substr(0, prefix.size() - 1);
    variable.array.key = prefix;
    names_.insert(variable.name);
    variables_.push_back(std::move(variable));
  }

  void add_node(const std::string& prefix, std::size_t depth) {
    auto node = read_zarr_node(*store_, prefix);
    if (!node) {
      // A copy may have left out the hidden files of version 2, and then this was an array.
      return add_array(prefix, {.member = {.kind = Member::Kind::other,
                                           .error = "it is a folder without Zarr metadata"}});
    }
    if (!node->is_group) return add_array(prefix, std::move(node->variable));
    if (depth == kMostGroupDepth) throw FileError("its groups lie deeper than the limit of 64");
    // xarray names here the coordinates that belong to no variable.
    for (const std::string& name : split(node->variable.text("coordinates"), ' ')) {
      if (!name.empty()) coordinates_.insert(prefix + name);
    }
    for (const std::string& name : store_->list(prefix)) {
      if (store_->is_folder(prefix + name)) add_node(prefix + name + '/', depth + 1);
    }
  }

  /// An array that is named by its own folder has its coordinates in the groups above it.
  void add_neighbours() {
    const std::vector<VariableAxis> axes = variables_[0].axes;
    for (std::string group = "../"; group.size() < 3 * kMostGroupDepth; group += "../") {
      const auto parent = read_zarr_node(*store_, group);
      if (!parent || !parent->is_group) return;
      for (const VariableAxis& axis : axes) {
        if (axis.name.empty() || axis.name.find('/') != std::string::npos ||
            neighbours_.contains(axis.name))
          continue;
        auto node = read_zarr_node(*store_, group + axis.name + '/');
        if (!node || node->is_group) continue;
        neighbours_[axis.name] = group + axis.name;
        add_array(group + axis.name + '/', std::move(node->variable));
      }
    }
  }

  /// A dimension's coordinate has its name, and lies in the same group or the nearest above.
  [[nodiscard]] std::string coordinate_of(const Variable& variable,
                                          const std::string& dimension) const {
    if (dimension.empty()) return "";
    if (const auto found = neighbours_.find(dimension); found != neighbours_.end())
      return found->second;
    std::string_view group = variable.name;
    for (std::size_t end = group.rfind('/'); end != std::string_view::npos;
         end = group.rfind('/')) {
      group = group.substr(0, end);
      if (std::string name = fmt::format("{}/{}", group, dimension); names_.contains(name))
        return name;
    }
    return dimension;
  }

  std::unique_ptr<KeyStore> store_;
  bool is_folder_;
  std::vector<Variable> variables_;
  std::set<std::string> names_, coordinates_;
  std::map<std::string, std::string> neighbours_;
};

class ZarrChunks final : public ChunkSource {
 public:
  ZarrChunks(std::unique_ptr<KeyStore> store, std::string prefix, const ZarrNode& node)
      : store_(std::move(store)),
        prefix_(std::move(prefix)),
        rank_(node.variable.array.chunk.size()),
        separator_(node.separator),
        key_begins_with_c_(node.key_begins_with_c),
        shards_(node.shards),
        most_bytes_(ChunkDecoder::most_stored_bytes(
            ArrayHeader{.type = node.variable.array.header.type, .shape = node.variable.array.chunk}
                .bytes())) {}

  std::optional<StoredChunk> fetch(const Shape& index, Buffer& memory) const override {
    const auto bytes = shards_ ? read_from_shard(*shards_, index, memory)
                               : store_->read(key_of(index), memory, most_bytes_);
    if (!bytes) return std::nullopt;
    return StoredChunk{*bytes};
  }

  [[nodiscard]] bool has_written(std::uint64_t chunks) const override {
    const std::uint64_t wanted = divide_up(chunks, shards_ ? shards_->count : 1);
    const std::size_t folders =
        std::ranges::count(key_of(Shape(rank_)).substr(prefix_.size()), '/');
    return count_files(prefix_, wanted, folders) >= wanted;
  }

 private:
  struct Shard {
    std::mutex mutex;
    bool is_loaded = false;
    /// Empty if the shard was never written.
    ByteVector index;
    std::optional<Region> region;
  };

  [[nodiscard]] std::string key_of(const Shape& index) const {
    const std::string numbers = joined(index, {&separator_, 1});
    if (index.empty()) return prefix_ + (key_begins_with_c_ ? 'c' : '0');
    return key_begins_with_c_ ? prefix_ + 'c' + separator_ + numbers : prefix_ + numbers;
  }

  /// Counts the chunks' files that lie this many `folders` down, until it has found `most`.
  [[nodiscard]] std::uint64_t count_files(const std::string& prefix, std::uint64_t most,
                                          std::size_t folders) const {
    std::uint64_t count = 0;
    for (const std::string& name : store_->list(prefix)) {
      if (count >= most) break;
      if (is_chunk_name(name))
        count += folders == 0 ? 1 : count_files(prefix + name + '/', most - count, folders - 1);
    }
    return count;
  }

  /// The latest shards' indices are kept, since each serves many chunks.
  std::shared_ptr<Shard> cached_shard(const ZarrShards& shards, const std::string& key) const {
    const std::size_t most = std::clamp<std::uint64_t>(
        kMostCachedIndexBytes / kIndexEntryBytes / shards.count, 4, kMostCachedShards);
    const std::scoped_lock lock(mutex_);
    const auto [place, is_new] = cache_.try_emplace(key);
    if (!is_new) return place->second;
    place->second = std::make_shared<Shard>();
    cached_keys_.push_back(key);
    if (cached_keys_.size() > most) {
      cache_.erase(cached_keys_.front());
      cached_keys_.pop_front();
    }
    return place->second;
  }

  void load(const ZarrShards& shards, const std::string& key, Shard& shard) const {
    const std::scoped_lock lock(shard.mutex);
    if (shard.is_loaded) return;
    if (const auto region = store_->find(key)) {
      const std::uint64_t size = checked_product(shards.count, kIndexEntryBytes);
      const std::uint64_t stored = size + 4 * shards.index_checksums.size();
      if (stored > region->size) throw FileError(fmt::format("the shard {} is cut", key));
      shard.index.resize(stored);
      region->bytes()->read_at(shards.index_is_first ? 0 : region->size - stored,
                               shard.index.data(), stored);
      try {
        ChunkDecoder().decode(shards.index_checksums, 0, shard.index, size);
      } catch (const FileError&) {
        throw FileError(
            fmt::format("the shard {} is cut or damaged: its index has a wrong checksum", key));
      }
      if (!store_->opens_files()) shard.region = region;
    }
    shard.is_loaded = true;
  }

  std::optional<Bytes> read_from_shard(const ZarrShards& shards, Shape index,
                                       Buffer& memory) const {
    constexpr std::uint64_t kAbsent = ~std::uint64_t{0};
    std::uint64_t entry = 0;
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      entry += index[axis] % shards.chunks[axis] * shards.strides[axis] * kIndexEntryBytes;
      index[axis] /= shards.chunks[axis];
    }
    const std::string key = key_of(index);
    const std::shared_ptr<Shard> shard = cached_shard(shards, key);
    load(shards, key, *shard);
    if (shard->index.empty()) return std::nullopt;
    const auto offset = number_at<std::uint64_t>(shard->index, entry, 8, shards.index_endian);
    const auto size = number_at<std::uint64_t>(shard->index, entry + 8, 8, shards.index_endian);
    if (offset == kAbsent && size == kAbsent) return std::nullopt;
    const auto region = shard->region ? shard->region : store_->find(key);
    if (!region || size > most_bytes_ || offset > region->size || size > region->size - offset)
      throw FileError(fmt::format("the shard {} is cut or damaged", key));
    auto* const bytes = memory.reserve<std::uint8_t>(size);
    region->bytes()->read_at(offset, bytes, size);
    return Bytes(bytes, size);
  }

  std::unique_ptr<KeyStore> store_;
  std::string prefix_;
  std::size_t rank_;
  char separator_;
  bool key_begins_with_c_;
  std::optional<ZarrShards> shards_;
  std::uint64_t most_bytes_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::shared_ptr<Shard>> cache_;
  mutable std::deque<std::string> cached_keys_;
};

/// The metadata is read again, so that a Member needs no fields for Zarr alone.
std::unique_ptr<ByteSource> open_zarr(ContainerFile& file, const Member& member,
                                      const ReadOptions& /*options*/) {
  const StoredArray& array = *member.array;
  if (member.size == 0) return memory_bytes({});
  auto store = KeyStore::open(file.shared_from_this());
  const auto node = read_zarr_node(*store, array.key);
  if (node && !node->variable.member.error.empty()) throw FileError(node->variable.member.error);
  if (!node || node->is_group || node->variable.array.chunk != array.chunk)
    throw FileError("the store changed while it was being read");
  return in_c_order(open_chunks(array.header, array.chunk, array.coding,
                                std::make_unique<ZarrChunks>(std::move(store), array.key, *node)));
}

bool has_file(const std::string& folder, const std::string& name) {
  return status_of(join_path(folder, name)).kind == FileStatus::Kind::file;
}

}  // namespace

bool is_zarr_metadata(std::string_view file_name) {
  return file_name == "zarr.json" || file_name == ".zarray" || file_name == ".zgroup";
}

bool is_zarr_folder(const std::string& path) {
  return has_file(path, "zarr.json") || has_file(path, ".zarray") || has_file(path, ".zgroup");
}

bool is_zarr_group(const std::string& path) try {
  const auto node = read_zarr_node(*KeyStore::open(ContainerFile::get(Source{path})), "");
  return node && node->is_group;
} catch (const FileError&) {
  // Whoever opens the store meets the same error.
  return false;
}

bool is_zarr_part(std::string_view file_name) {
  return is_chunk_name(file_name) || file_name == "zarr.json" || file_name.starts_with(".z");
}

bool is_in_zarr_array(const std::string& path) {
  const std::string name = file_name_of(path);
  if (name == "zarr.json") return true;
  if (!is_chunk_name(name)) return false;
  return is_zarr_folder(folder_of(path)) || is_in_zarr_array(folder_of(path));
}

void list_zarr_in_archive(const Source& archive, const std::string& prefix,
                          const MemberSink& sink) {
  const auto file = ContainerFile::get(archive);
  MemberList members(row_of(kZarr), file->is_sequential(),
                     archive.member ? std::make_shared<Source>(archive) : nullptr);
  ZarrLister(*file).list(prefix, members);
  members.send_to(sink);
}

extern const Container kZarr{
    .name = "Zarr",
    .extensions = "",
    .holds = Container::Holds::variables,
    .recognise = [](Bytes) { return false; },
    .list = [](ContainerFile& file, Input&,
               MemberList& members) { ZarrLister(file).list("", members); },
    .open = open_zarr,
};

}  // namespace grayhound::io
