#include <hdf5.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "io/modules/codecs/shielded.hpp"
#include "io/modules/store_interface.hpp"

namespace grayhound::io::module {
namespace {

using Extents = std::array<hsize_t, H5S_MAX_RANK>;

/// Throws the deepest cause on the library's stack of errors.
template <class Status>
Status check(Status status) {
  if (status >= 0) return status;
  std::array<char, 200> cause{};
  const auto keep = [](unsigned depth, const H5E_error2_t* error, void* text) {
    if (depth == 0 && error->desc != nullptr)
      std::string_view(error->desc).copy(static_cast<char*>(text), 199);
    return herr_t{0};
  };
  static_cast<void>(H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep, cause.data()));
  throw std::runtime_error(std::string("libhdf5 cannot read it: ") + cause.data());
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

struct File {
  File(const char* path, hid_t access) : id(H5Fopen(path, H5F_ACC_RDONLY, access)) {}

  /// The last few stay open.
  hid_t dataset(const char* name) {
    if (open.size() > 64) open.clear();
    if (const auto found = open.find(name); found != open.end()) return found->second;
    return open.try_emplace(name, H5Dopen2(id, name, H5P_DEFAULT)).first->second;
  }

  Id id;
  std::map<std::string, Id> open;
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
    if (layout == H5D_CHUNKED) {
      check(H5Pget_chunk(properties, array.rank, chunk.data()));
      if (std::count(chunk.begin(), chunk.begin() + array.rank, 0) > 0)
        problem = "its chunks are empty";
      take_filters(properties, array, problem);
    }
    const std::vector<std::uint64_t> extents(shape.begin(), shape.end()),
        steps(chunk.begin(), chunk.end());
    array.shape = extents.data();
    if (layout == H5D_CHUNKED) array.chunk = steps.data();
    if (!problem.empty()) array.problem = problem.c_str();
    std::vector<Attribute> attributes;
    for (const char* const attribute :
         {"_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned", "CLASS", "NAME",
          "coordinates", "bounds", "climatology", "grid_mapping"}) {
      if (check(H5Aexists(object, attribute)) > 0)
        attributes.push_back(attribute_of(object, attribute));
    }
    send(array, attributes);
  }

  static void take_filters(hid_t properties, StoreArray& array, std::string& problem) {
    unsigned options = 0;
    check(H5Pget_chunk_opts(properties, &options));
    array.filters_are_known = options == 0;
    for (int i = 0; i < check(H5Pget_nfilters(properties)); ++i) {
      std::array<char, 64> name{};
      const H5Z_filter_t filter = check(H5Pget_filter2(properties, i, nullptr, nullptr, nullptr,
                                                       name.size(), name.data(), nullptr));
      if (filter == H5Z_FILTER_SHUFFLE && i == 0) {
        array.shuffled = true;
      } else if (filter != H5Z_FILTER_DEFLATE || std::exchange(array.deflated, true)) {
        array.filters_are_known = false;
      }
      if (H5Zfilter_avail(filter) <= 0) {
        problem = "it needs the HDF5 filter " + std::to_string(filter) + " (" + name.data() +
                  "), which is not installed; HDF5_PLUGIN_PATH says where plugins lie";
      }
    }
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
    const Id access(H5Pcreate(H5P_FILE_ACCESS));
    // Cluster file systems often have no locks.
    check(H5Pset_file_locking(access, true, true));
    if (memory.data != nullptr) {
      check(H5Pset_fapl_core(access, 1 << 20, false));
      check(H5Pset_file_image(access, const_cast<std::uint8_t*>(memory.data), memory.size));
    }
    // An image in memory must not have the name of a file that exists.
    file = new File((std::string(path) + (memory.data != nullptr ? "/" : "")).c_str(), access);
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

bool read_box(void* file, const char* key, Box box, void* to, const Host* host) {
  return shielded(host, [&] {
    stop_printing_errors();
    const hid_t dataset = static_cast<File*>(file)->dataset(key);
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

std::size_t read_chunk(void* file, const char* key, Box box, void* to, std::size_t room) try {
  stop_printing_errors();
  const hid_t dataset = static_cast<File*>(file)->dataset(key);
  const Extents start = extents_of(box.start, box.rank);
  hsize_t size = 0;
  std::uint32_t skipped_filters = 0;
  check(H5Dget_chunk_storage_size(dataset, start.data(), &size));
  if (size == 0 || size > room) return 0;
  check(H5Dread_chunk(dataset, H5P_DEFAULT, start.data(), &skipped_filters, to));
  return skipped_filters == 0 ? size : 0;
} catch (const std::exception&) {
  // The chunk was never written, or read_box() will meet the same failure.
  return 0;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const Store GRAYHOUND_MODULE_STORE{
    open, [](void* file) { delete static_cast<File*>(file); }, list, read_box, read_chunk, nullptr};

}  // namespace grayhound::io::module
