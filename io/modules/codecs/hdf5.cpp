// The Store for HDF5. The headers in hdf5/ list a file, and the functions here read its data sets.
#include <utility>

#include "io/modules/codecs/hdf5/lister.hpp"

namespace grayhound::io::module::hdf5 {
namespace {

/// A listing shares the file with the links that lead back into it.
using FileHandle = std::shared_ptr<File>;

File& file_of(void* handle) { return **static_cast<FileHandle*>(handle); }

Extents extents_of(const std::uint64_t* numbers, int rank) {
  Extents extents{};
  std::copy_n(numbers, rank, extents.begin());
  return extents;
}

/// A build that is thread-safe keeps this setting for each thread.
void stop_printing_errors() { check(H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr)); }

void* open(const char* path, Block memory, const Host* host) {
  FileHandle* file = nullptr;
  shielded(host, [&] {
    // Otherwise the library closes every file at exit, while other threads may be at work.
    static_cast<void>(H5dont_atexit());
    stop_printing_errors();
    file = new FileHandle(std::make_shared<File>(path, memory));
  });
  return file;
}

bool list(void* file, const StoreVisitor* visitor, const Host* host) {
  bool whole = false;
  return shielded(host,
                  [&] {
                    stop_printing_errors();
                    whole = Lister(*static_cast<FileHandle*>(file), *visitor, *host).list();
                  }) &&
         whole;
}

void require_filters(hid_t dataset) {
  const Id properties(H5Dget_create_plist(dataset));
  for (int i = 0; i < check(H5Pget_nfilters(properties)); ++i) {
    std::array<char, 64> name{};
    const H5Z_filter_t filter = check(H5Pget_filter2(properties, i, nullptr, nullptr, nullptr,
                                                     name.size(), name.data(), nullptr));
    if (H5Zfilter_avail(filter) <= 0) {
      throw std::runtime_error(
          "it needs the HDF5 filter " + std::to_string(filter) + " (" + name.data() +
          "), which is not installed; HDF5_PLUGIN_PATH says where plugins lie");
    }
  }
}

bool read_box(void* file, const char* key, StoreBox box, StoreType wanted, void* to,
              const Host* host) {
  return shielded(host, [&] {
    stop_printing_errors();
    const hid_t dataset = file_of(file).dataset(key);
    require_filters(dataset);
    const NumberType stored(dataset);
    const Id type(stored.is(wanted) ? H5Tcopy(stored.declared()) : make_type(wanted));
    const Id space(H5Dget_space(dataset));
    const Extents start = extents_of(box.start, box.rank), size = extents_of(box.size, box.rank);
    if (box.rank > 0)
      check(
          H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, size.data(), nullptr));
    const Id target(H5Screate_simple(box.rank, size.data(), nullptr));
    // The library leaves the memory of an unwritten part alone if it has no fill value.
    std::memset(to, 0, check(H5Sget_simple_extent_npoints(target)) * H5Tget_size(type));
    check(H5Dread(dataset, type, target, space, H5P_DEFAULT, to));
  });
}

bool convert(void* file, const char* key, StoreType wanted, void* elements, std::size_t count,
             const Host* host) {
  return shielded(host, [&] {
    stop_printing_errors();
    const NumberType stored(file_of(file).dataset(key));
    check(H5Tconvert(stored.id(), Id(make_type(wanted)), count, elements, nullptr, H5P_DEFAULT));
  });
}

bool locate_chunk(void* handle, const char* key, StoreBox box, ChunkPlace* place,
                  const Host* host) {
  return shielded(host, [&] {
    stop_printing_errors();
    File& file = file_of(handle);
    const hid_t dataset = file.dataset(key);
    const Extents start = extents_of(box.start, box.rank);
    hsize_t size = 0;
    herr_t status = H5Dget_chunk_storage_size(dataset, start.data(), &size);
    *place = {};
    // Only the library's words tell a chunk that was never written from an index that is damaged.
    if (status < 0 && last_error() == "chunk storage is not allocated") return;
    check(status);
    if (size == 0) return;
    if (size > file.storage.size()) throw std::runtime_error("a chunk of its data is damaged");
    void* const memory = file.unread.reserve(size);
    file.storage.noted_memory = memory;
    status = H5Dread_chunk(dataset, H5P_DEFAULT, start.data(), &place->skipped_filters, memory);
    const bool was_noted = std::exchange(file.storage.noted_memory, nullptr) == nullptr;
    check(status);
    if (!was_noted) throw std::runtime_error("this libhdf5 does not tell where a chunk lies");
    place->offset = file.storage.noted_offset;
    place->size = size;
  });
}

bool count_chunks(void* file, const char* key, std::uint64_t* count, const Host* host) {
  return shielded(host, [&] {
    stop_printing_errors();
    const hid_t dataset = file_of(file).dataset(key);
    const Id properties(H5Dget_create_plist(dataset)), space(H5Dget_space(dataset));
    hsize_t chunks = 0;
    // A large array without chunks comes here only if none of it was written.
    if (H5Pget_layout(properties) == H5D_CHUNKED) check(H5Dget_num_chunks(dataset, space, &chunks));
    *count = chunks;
  });
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const Store GRAYHOUND_MODULE_STORE{
    .open = open,
    .close = [](void* file) { delete static_cast<FileHandle*>(file); },
    .list = list,
    .read_box = read_box,
    .convert = convert,
    .locate_chunk = locate_chunk,
    .count_chunks = count_chunks,
    .verify = nullptr,
};

}  // namespace grayhound::io::module::hdf5
