// Turns what a module says of a container's arrays into Variables.
#include <map>

#include "io/modules/store.hpp"
#include "io/modules/store_file.hpp"

namespace grayhound::io::module {
namespace {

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

std::vector<AxisIndices> grid_of(const StoreIndices* axes, int rank) {
  std::vector<AxisIndices> grid;
  for (const auto& [start, stride, block, size, listed] : std::span(axes, rank))
    grid.push_back({start, stride, block, size, listed ? Shape(listed, listed + size) : Shape()});
  return grid;
}

/// The sources of virtual arrays, which a module keeps at one address for a whole listing.
using Sources = std::map<const StoreArray*, std::shared_ptr<const StoredArray>>;

StoredArray stored_array_of(const StoreArray& found, Sources& sources) {
  StoredArray array{.key = found.key,
                    .file = found.file,
                    .address = found.address,
                    .unusual_bytes = found.unusual_bytes,
                    .has_checksum = found.has_checksum,
                    .is_virtual = found.is_virtual};
  array.header.type = found.type.type;
  array.header.boolean = found.is_boolean;
  array.header.endian = found.type.big_endian ? Endian::big : Endian::little;
  array.header.shape.assign(found.shape, found.shape + found.rank);
  if (found.chunk != nullptr) array.chunk.assign(found.chunk, found.chunk + found.rank);
  array.coding.fill.assign(std::begin(found.fill), std::end(found.fill));
  // Our own reader of chunks needs elements that have the size of one of our types.
  array.has_coding =
      found.locates_chunks && std::popcount(found.unusual_bytes) <= 1 && found.unusual_bytes <= 8;
  for (const StoreFilter& filter : std::span(found.filters, found.filter_count)) {
    if (const auto codec = codec_of(filter)) {
      array.coding.codecs.push_back(*codec);
    } else {
      array.has_coding = false;
    }
  }
  for (const auto& [source, from, to] : std::span(found.mappings, found.mapping_count)) {
    std::shared_ptr<const StoredArray>& stored = sources[source];
    if (!stored) stored = std::make_shared<StoredArray>(stored_array_of(*source, sources));
    array.mappings.push_back({stored, grid_of(from, source->rank), grid_of(to, found.rank)});
  }
  return array;
}

Variable variable_of(const StoreArray& found, Sources& sources) {
  Variable variable{found.name,
                    {.kind = found.is_numeric ? Member::Kind::array : Member::Kind::other}};
  if (found.same_as != nullptr) variable.same_as = found.same_as;
  if (found.problem != nullptr) variable.member.error = found.problem;
  variable.member.offset = found.offset;
  variable.array = stored_array_of(found, sources);
  variable.is_netcdf = found.is_netcdf;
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
      const auto found = index_of_address_.find({variables_[variable].array.file, scale});
      if (found != index_of_address_.end())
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
    Variable& variable = variables_.emplace_back(variable_of(array, sources_));
    if (array.address != 0) index_of_address_.try_emplace({array.file, array.address}, index);
    if (array.axes == nullptr) return;
    for (const StoreAxis& axis : std::span(array.axes, array.rank)) {
      if (axis.scale != 0) references_.push_back({index, variable.axes.size(), axis.scale});
      variable.axes.push_back({.name = axis.label});
    }
  }

  std::vector<Variable> variables_;
  std::map<std::pair<std::string, std::uint64_t>, std::size_t> index_of_address_;
  std::vector<Reference> references_;
  Sources sources_;
};

}  // namespace

void list_store(Library library, ContainerFile& file,
                const std::function<void(std::vector<Variable>)>& take) {
  Listing listing;
  try {
    StoreFile::of(library, file)->run_as(listing, &Store::list, &listing.visitor);
  } catch (const FileError&) {
    take(listing.take_variables());
    throw;
  }
  take(listing.take_variables());
}

}  // namespace grayhound::io::module
