#include <fcntl.h>
#include <hdf5.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "core/buffer.hpp"
#include "core/handle.hpp"
#include "io/modules/codecs/shielded.hpp"
#include "io/modules/store_interface.hpp"

namespace grayhound::io::module {
namespace {

using Extents = std::array<hsize_t, H5S_MAX_RANK>;

/// The deepest cause on the library's stack of errors.
std::string last_error() {
  std::array<char, 200> cause{};
  const auto keep = [](unsigned depth, const H5E_error2_t* error, void* text) {
    if (depth == 0 && error->desc != nullptr)
      std::string_view(error->desc).copy(static_cast<char*>(text), 199);
    return herr_t{0};
  };
  static_cast<void>(H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep, cause.data()));
  return cause.data();
}

template <class Status>
Status check(Status status) {
  if (status >= 0) return status;
  std::string cause = last_error();
  if (cause == "bad version number for layout message")
    cause += "; it is damaged, or needs a later libhdf5 than " H5_PACKAGE_VERSION;
  throw std::runtime_error("libhdf5 cannot read it: " + cause);
}

class Id {
 public:
  explicit Id(hid_t id) : id_(check(id)) {}
  Id(const Id&) = delete;
  Id& operator=(const Id&) = delete;
  ~Id() { H5Idec_ref(id_); }

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

/// A file's bytes, on disk or in memory, which the library reads through a driver of ours.
///
/// The driver exists to learn where a chunk lies. H5Dget_chunk_info_by_coord() walks the whole
/// index for each chunk, and H5Dread_chunk() would copy the bytes while every other thread waits.
/// So locate_chunk() starts such a read, and the driver notes its place instead of carrying it out.
class Storage {
 public:
  Storage(const char* path, Block memory) : memory_(memory.data), size_(memory.size) {
    if (memory_ != nullptr) return;
    file_.reset(std::fopen(path, "rbe"));
    struct stat status{};
    if (!file_ || ::fstat(fileno(file_.get()), &status) != 0)
      throw std::runtime_error(std::string("cannot open it: ") + std::strerror(errno));
    size_ = status.st_size;
  }

  /// Lets the properties of file access use this object.
  void attach_to(hid_t access) {
    static const H5FD_class_t driver = make_driver();
    static const hid_t id = check(H5FDregister(&driver));
    Storage* const self = this;
    check(H5Pset_driver(access, id, static_cast<const void*>(&self)));
  }

  [[nodiscard]] std::uint64_t size() const { return size_; }

  /// The next read into this memory only sets `noted_offset`.
  const void* noted_memory = nullptr;
  std::uint64_t noted_offset = 0;

 private:
  struct Opened : H5FD_t {
    Storage* storage;
    haddr_t end_of_addresses;
  };

  static Storage& of(const H5FD_t* file) { return *static_cast<const Opened*>(file)->storage; }

  static herr_t fail(const char* cause) {
    H5Epush2(H5E_DEFAULT, "", "", 0, H5E_ERR_CLS, H5E_IO, H5E_READERROR, "%s", cause);
    return -1;
  }

  static H5FD_class_t make_driver() {
    H5FD_class_t driver{};
#ifdef H5FD_CLASS_VERSION
    driver.version = H5FD_CLASS_VERSION;
    driver.value = 511;  // The numbers from 256 to 511 need no registration.
#endif
    driver.name = "grayhound";
    driver.maxaddr = INT64_MAX;
    driver.fc_degree = H5F_CLOSE_WEAK;
    driver.fapl_size = sizeof(void*);
    driver.open = [](const char*, unsigned, hid_t access, haddr_t) -> H5FD_t* {
      const auto* const storage = static_cast<Storage* const*>(H5Pget_driver_info(access));
      return storage != nullptr ? new (std::nothrow) Opened{{}, *storage, 0} : nullptr;
    };
    driver.close = [](H5FD_t* file) {
      delete static_cast<Opened*>(file);
      return herr_t{0};
    };
    driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) {
      return static_cast<const Opened*>(file)->end_of_addresses;
    };
    driver.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t end) {
      static_cast<Opened*>(file)->end_of_addresses = end;
      return herr_t{0};
    };
    driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) -> haddr_t { return of(file).size_; };
    driver.read = [](H5FD_t* file, H5FD_mem_t, hid_t, haddr_t offset, std::size_t size, void* to) {
      return of(file).read(offset, size, static_cast<std::uint8_t*>(to));
    };
    driver.write = [](H5FD_t*, H5FD_mem_t, hid_t, haddr_t, std::size_t, const void*) {
      return fail("the file is open only for reading");
    };
    driver.lock = [](H5FD_t* file, hbool_t) { return of(file).lock(); };
    return driver;
  }

  herr_t read(std::uint64_t offset, std::size_t size, std::uint8_t* to) {
    if (to == noted_memory) {
      noted_memory = nullptr;
      noted_offset = offset;
      return 0;
    }
    // The library reads ahead of small structures, and expects zeros past the end.
    const std::size_t stored = offset < size_ ? std::min(size, size_ - offset) : 0;
    std::memset(to + stored, 0, size - stored);
    if (memory_ != nullptr) {
      if (stored > 0) std::memcpy(to, memory_ + offset, stored);
      return 0;
    }
    for (std::size_t done = 0; done < stored;) {
      const ssize_t got = ::pread(fileno(file_.get()), to + done, stored - done, offset + done);
      if (got == 0) return fail("the file shrank while it was being read");
      if (got < 0 && errno != EINTR) return fail(std::strerror(errno));
      done += std::max<ssize_t>(got, 0);
    }
    return 0;
  }

  /// A writer holds a lock too. Other failures do no harm: cluster file systems often have no
  /// locks.
  herr_t lock() {
    if (file_ && ::flock(fileno(file_.get()), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
      return fail("another program has locked it for writing");
    return 0;
  }

  const std::uint8_t* memory_;
  std::uint64_t size_;
  Handle<std::FILE*, std::fclose> file_;
};

struct File {
  File(const char* path, Block memory) : storage(path, memory), id(open_file(path)) {}

  hid_t open_file(const char* path) {
    const Id access(H5Pcreate(H5P_FILE_ACCESS));
    storage.attach_to(access);
    // The cache counts the nodes of a chunk index by their stored size, which is a tenth of what
    // they take in memory. By default it would grow to 32 MiB of them.
    H5AC_cache_config_t cache{.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    check(H5Pget_mdc_config(access, &cache));
    cache.max_size = cache.initial_size;
    check(H5Pset_mdc_config(access, &cache));
    return check(H5Fopen(path, H5F_ACC_RDONLY, access));
  }

  /// The last few stay open.
  hid_t dataset(const char* name) {
    if (open.size() > 64) open.clear();
    if (const auto found = open.find(name); found != open.end()) return found->second;
    return open.try_emplace(name, H5Dopen2(id, name, H5P_DEFAULT)).first->second;
  }

  Storage storage;
  Id id;
  std::map<std::string, Id, std::less<>> open;
  Buffer unread;  ///< Stands ready for a chunk that is only located, and is never touched.
};

/// Nothing for numbers with unusual fields.
std::optional<DType> dtype_of(hid_t type) {
  const std::size_t size = H5Tget_size(type);
  if (H5Tget_precision(type) != 8 * size || size > 8 || !std::has_single_bit(size))
    return std::nullopt;
  if (H5Tget_class(type) == H5T_INTEGER)
    return static_cast<DType>(2 * std::countr_zero(size) +
                              (H5Tget_sign(type) == H5T_SGN_2 ? 1 : 0));
  const std::size_t bias = H5Tget_ebias(type);
  if (size == 2 && (bias == 15 || bias == 127)) return bias == 15 ? DType::f16 : DType::bf16;
  if (size == 4 && bias == 127) return DType::f32;
  return size == 8 && bias == 1023 ? std::optional(DType::f64) : std::nullopt;
}

class Lister {
 public:
  Lister(File& file, const StoreVisitor& visitor, const Host& host)
      : file_(file), visitor_(visitor), host_(host) {}

  /// The library visits each group once, and follows no soft or external link.
  bool list() {
    const auto visit = [](hid_t, const char* name, const H5L_info_t* link,
                          void* context) -> herr_t {
      auto& self = *static_cast<Lister*>(context);
      return shielded(&self.host_, [&] { self.take(name, link->type); }) && self.sent_ ? 0 : 1;
    };
    return check(H5Lvisit(file_.id, H5_INDEX_NAME, H5_ITER_INC, visit, this)) == 0;
  }

 private:
  struct Attribute {
    const char* name;
    std::string text;
    std::vector<long double> numbers;
  };

  void send(const StoreArray& array, const std::vector<Attribute>& attributes = {}) {
    sent_ = visitor_.array(host_.context, &array);
    for (const auto& [name, text, numbers] : attributes)
      sent_ = sent_ &&
              visitor_.attribute(host_.context, name, text.c_str(), numbers.data(), numbers.size());
  }

  /// One object that is damaged, or too new for the library, does not hide the others.
  void take(const char* path, H5L_type_t link) {
    try {
      describe(path, link);
    } catch (const std::runtime_error& error) {
      send({.name = path, .key = path, .is_numeric = true, .problem = error.what()});
    }
  }

  static bool is_boolean(hid_t type) {
    if (H5Tget_class(type) != H5T_ENUM || H5Tget_size(type) != 1 || H5Tget_nmembers(type) != 2)
      return false;
    std::uint8_t truth = 0;
    return H5Tget_member_index(type, "FALSE") >= 0 && H5Tenum_valueof(type, "TRUE", &truth) >= 0 &&
           truth == 1;
  }

  void describe(const char* path, H5L_type_t link) {
    // NetCDF renames a variable that has a dimension's name but is not its coordinate.
    constexpr std::string_view kRenamed = "_nc4_non_coord_";
    std::string name = path;
    if (const std::size_t at = name.find(kRenamed); at != std::string::npos)
      name.erase(at, kRenamed.size());
    StoreArray array{.name = name.c_str(), .key = path};
    if (link == H5L_TYPE_EXTERNAL) array.problem = "it is a link into another file; name that file";
    if (link != H5L_TYPE_HARD) return send(array);
    const Id object(H5Oopen(file_.id, path, H5P_DEFAULT));
    if (H5Iget_type(object) != H5I_DATASET) return;
    hobj_ref_t reference = 0;
    check(H5Rcreate(&reference, object, ".", H5R_OBJECT, -1));
    array.id = reference;
    const Id properties(H5Dget_create_plist(object)), stored(H5Dget_type(object));
    // h5py stores booleans as an enumeration.
    const Id type(H5Tget_class(stored) == H5T_ENUM ? H5Tget_super(stored) : H5Tcopy(stored));
    if (H5Tget_class(type) != H5T_INTEGER && H5Tget_class(type) != H5T_FLOAT) {
      if (check(H5Tdetect_class(type, H5T_FLOAT)) > 0)
        array.problem = "its floats are parts of a compound type; export them as .npy first";
      return send(array);
    }
    array.is_numeric = true;
    array.is_boolean = is_boolean(stored);
    const H5D_layout_t layout = check(H5Pget_layout(properties));
    // Even to ask for its shape could open the other files.
    if (layout == H5D_VIRTUAL || check(H5Pget_external_count(properties)) > 0) {
      array.problem = "its data lies in other files, which are not followed";
      return send(array);
    }
    const Id space(H5Dget_space(object));
    Extents shape{}, chunk{};
    array.rank = check(H5Sget_simple_extent_dims(space, shape.data(), nullptr));
    if (H5Sget_simple_extent_type(space) == H5S_NULL) array.rank = 1;
    const auto dtype = dtype_of(type);
    std::string problem = dtype ? "" : "its type of number is not supported";
    array.type = dtype.value_or(DType::u8);
    array.big_endian = H5Tget_order(type) == H5T_ORDER_BE;
    if (layout == H5D_CONTIGUOUS && H5Dget_storage_size(object) > 0)
      array.offset = H5Dget_offset(object);
    std::vector<StoreFilter> filters;
    if (layout == H5D_CHUNKED) {
      check(H5Pget_chunk(properties, array.rank, chunk.data()));
      if (std::count(chunk.begin(), chunk.begin() + array.rank, 0) > 0)
        problem = "its chunks are empty";
      filters = filters_of(properties);
      array.filters = filters.data();
      array.filter_count = static_cast<int>(filters.size());
      unsigned options = 0;
      check(H5Pget_chunk_opts(properties, &options));
      // The one option leaves the chunks at the edges unfiltered.
      array.locates_chunks = options == 0;
      if (dtype) take_fill(properties, stored, array);
    }
    const std::vector<std::uint64_t> extents(shape.begin(), shape.end()),
        steps(chunk.begin(), chunk.end());
    array.shape = extents.data();
    if (layout == H5D_CHUNKED) array.chunk = steps.data();
    if (!problem.empty()) array.problem = problem.c_str();
    std::vector<Attribute> attributes;
    for (const char* const attribute :
         {"_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned", "CLASS", "NAME",
          "coordinates", "bounds", "climatology", "grid_mapping", "units", "calendar",
          "_Netcdf4Dimid", "_Netcdf4Coordinates"}) {
      if (check(H5Aexists(object, attribute)) > 0)
        attributes.push_back(attribute_of(object, attribute));
    }
    const std::vector<std::string> labels = labels_of(object, array.rank);
    std::vector<StoreAxis> axes;
    for (const hobj_ref_t scale : scales_of(object, array))
      axes.push_back({labels[axes.size()].c_str(), scale});
    const auto is_described = [](const StoreAxis& axis) {
      return axis.scale != 0 || *axis.label != 0;
    };
    if (std::ranges::any_of(axes, is_described)) array.axes = axes.data();
    send(array, attributes);
  }

  static std::vector<StoreFilter> filters_of(hid_t properties) {
    std::vector<StoreFilter> filters(check(H5Pget_nfilters(properties)));
    for (unsigned i = 0; StoreFilter & filter : filters) {
      std::size_t count = std::size(filter.parameters);
      filter.id = check(
          H5Pget_filter2(properties, i++, nullptr, &count, filter.parameters, 0, nullptr, nullptr));
    }
    return filters;
  }

  /// Where the library would give nothing for an unwritten chunk, h5py shows zeros.
  static void take_fill(hid_t properties, hid_t type, StoreArray& array) {
    H5D_fill_value_t status = H5D_FILL_VALUE_UNDEFINED;
    H5D_fill_time_t time = H5D_FILL_TIME_NEVER;
    check(H5Pfill_value_defined(properties, &status));
    check(H5Pget_fill_time(properties, &time));
    if (status == H5D_FILL_VALUE_USER_DEFINED && time != H5D_FILL_TIME_NEVER &&
        H5Tget_size(type) <= sizeof array.fill)
      check(H5Pget_fill_value(properties, type, array.fill));
  }

  /// Reads an attribute that has one value of variable length for each axis, as `wanted` describes
  /// a Value, and hands each to `use`. An attribute of any other form is passed over.
  template <class Value>
  static void read_for_axes(hid_t object, const char* name, hid_t wanted, int rank,
                            const auto& use) {
    if (check(H5Aexists(object, name)) == 0) return;
    const Id attribute(H5Aopen(object, name, H5P_DEFAULT));
    const Id space(H5Aget_space(attribute));
    std::vector<Value> values(rank);
    if (rank == 0 || H5Sget_simple_extent_npoints(space) != rank ||
        H5Aread(attribute, wanted, static_cast<void*>(values.data())) < 0)
      return;
    for (int axis = 0; axis < rank; ++axis) use(axis, values[axis]);
  }

  static std::vector<std::string> labels_of(hid_t object, int rank) {
    std::vector<std::string> labels(rank);
    const Id type(H5Tcopy(H5T_C_S1));
    check(H5Tset_size(type, H5T_VARIABLE));
    read_for_axes<char*>(object, "DIMENSION_LABELS", type, rank, [&](int axis, char* label) {
      const Handle<char*, H5free_memory> owner(label);
      if (label != nullptr) labels[axis] = label;
    });
    return labels;
  }

  /// The first dimension scale of each axis, or 0. A scale is that of its own first axis.
  static std::vector<hobj_ref_t> scales_of(hid_t object, const StoreArray& array) {
    std::vector<hobj_ref_t> scales(array.rank);
    if (array.rank > 0 && check(H5Aexists(object, "CLASS")) > 0 &&
        attribute_of(object, "CLASS").text.starts_with("DIMENSION_SCALE"))
      scales[0] = array.id;
    const Id type(H5Tvlen_create(H5T_STD_REF_OBJ));
    read_for_axes<hvl_t>(object, "DIMENSION_LIST", type, array.rank, [&](int axis, hvl_t list) {
      const Handle<void*, H5free_memory> owner(list.p);
      if (list.len > 0) scales[axis] = *static_cast<hobj_ref_t*>(list.p);
    });
    return scales;
  }

  static Attribute attribute_of(hid_t object, const char* name) {
    constexpr hssize_t kMostNumbers = 1024;
    const Id attribute(H5Aopen(object, name, H5P_DEFAULT));
    const Id type(H5Aget_type(attribute)), space(H5Aget_space(attribute));
    const hssize_t count = check(H5Sget_simple_extent_npoints(space));
    const H5T_class_t kind = H5Tget_class(type);
    std::string text;
    std::vector<long double> numbers;
    if (kind == H5T_STRING && count == 1 && check(H5Tis_variable_str(type)) > 0) {
      char* letters = nullptr;
      check(H5Aread(attribute, type, static_cast<void*>(&letters)));
      const std::unique_ptr<char, herr_t (*)(void*)> owner(letters, H5free_memory);
      if (letters != nullptr) text = letters;
    } else if (kind == H5T_STRING && count == 1) {
      text.resize(H5Tget_size(type));
      check(H5Aread(attribute, type, text.data()));
    } else if ((kind == H5T_INTEGER || kind == H5T_FLOAT) && count > 0 && count <= kMostNumbers) {
      numbers.resize(count);
      check(H5Aread(attribute, H5T_NATIVE_LDOUBLE, numbers.data()));
    }
    return {name, std::move(text), std::move(numbers)};
  }

  File& file_;
  const StoreVisitor& visitor_;
  const Host& host_;
  bool sent_ = true;
};

Extents extents_of(const std::uint64_t* numbers, int rank) {
  Extents extents{};
  std::copy_n(numbers, rank, extents.begin());
  return extents;
}

/// A build that is thread-safe keeps this setting for each thread.
void stop_printing_errors() { check(H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr)); }

void* open(const char* path, Block memory, const Host* host) {
  File* file = nullptr;
  shielded(host, [&] {
    // Otherwise the library closes every file at exit, while other threads may be at work.
    static_cast<void>(H5dont_atexit());
    stop_printing_errors();
    file = new File(path, memory);
  });
  return file;
}

bool list(void* file, const StoreVisitor* visitor, const Host* host) {
  bool whole = false;
  return shielded(host,
                  [&] {
                    stop_printing_errors();
                    whole = Lister(*static_cast<File*>(file), *visitor, *host).list();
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

bool read_box(void* file, const char* key, StoreBox box, void* to, const Host* host) {
  return shielded(host, [&] {
    stop_printing_errors();
    const hid_t dataset = static_cast<File*>(file)->dataset(key);
    require_filters(dataset);
    const Id type(H5Dget_type(dataset)), space(H5Dget_space(dataset));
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

bool locate_chunk(void* handle, const char* key, StoreBox box, ChunkPlace* place,
                  const Host* host) {
  return shielded(host, [&] {
    stop_printing_errors();
    File& file = *static_cast<File*>(handle);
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
    const hid_t dataset = static_cast<File*>(file)->dataset(key);
    const Id properties(H5Dget_create_plist(dataset)), space(H5Dget_space(dataset));
    hsize_t chunks = 0;
    // A large array without chunks comes here only if none of it was written.
    if (H5Pget_layout(properties) == H5D_CHUNKED) check(H5Dget_num_chunks(dataset, space, &chunks));
    *count = chunks;
  });
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const Store GRAYHOUND_MODULE_STORE{
    open,         [](void* file) { delete static_cast<File*>(file); },
    list,         read_box,
    locate_chunk, count_chunks,
    nullptr};

}  // namespace grayhound::io::module
