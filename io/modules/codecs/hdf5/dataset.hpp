// Describes how a data set is stored, so that the program can read it. For a virtual data set that
// includes each of its sources. The library is not asked to read one, because it would open any
// file, give the fill value for a missing source, and lack the filters that the program has.
//
// libhdf5 1.10 takes seconds to open a virtual data set with thousands of separate blocks, unless
// it was written with h5py's libver="v110" or later.
#pragma once

#include <deque>

#include "io/modules/codecs/hdf5/links.hpp"
#include "io/modules/codecs/hdf5/selection.hpp"
#include "io/modules/codecs/hdf5/types.hpp"

namespace grayhound::io::module::hdf5 {

class Dataset {
 public:
  /// Sources go by their files, their paths in those and their depths. All data sets of a listing
  /// share them, since virtual ones may reach one source in exponentially many ways.
  using Sources = std::map<std::tuple<std::string, std::string, int>, std::unique_ptr<Dataset>>;

  /// Throws if the data set cannot be read. `depth` counts the virtual data sets above it.
  Dataset(Links& links, Sources& sources, const Place& place, hid_t object, int depth = 0)
      : sources_(sources),
        file_(place.file == links.root().file ? "" : place.file->path),
        key_(place.path) {
    const NumberType type(object);
    if (!type.is_numeric()) throw std::runtime_error("a source of it holds no numbers");
    array_.type = type.holder();
    array_.is_boolean = type.is_boolean();
    if (!type.is(array_.type)) array_.unusual_bytes = type.bytes();
    const Id properties(H5Dget_create_plist(object));
    if (check(H5Pget_external_count(properties)) > 0) {
      throw std::runtime_error(
          "its data lies in other files as raw bytes, which are not followed; name those files, "
          "with --dtype");
    }
    const H5D_layout_t layout = check(H5Pget_layout(properties));
    take_shape(object, properties, layout == H5D_VIRTUAL);
    if (layout == H5D_VIRTUAL) take_mappings(links, place, properties, depth);
    if (layout == H5D_CHUNKED) take_chunks(properties);
    if (layout == H5D_CONTIGUOUS && array_.unusual_bytes == 0 && H5Dget_storage_size(object) > 0)
      array_.offset = H5Dget_offset(object);
    take_fill(properties, type, layout == H5D_VIRTUAL);
    array_.file = file_.c_str();
    array_.key = key_.c_str();
    array_.rank = static_cast<int>(shape_.size());
    array_.shape = shape_.data();
  }
  Dataset(const Dataset&) = delete;
  Dataset& operator=(const Dataset&) = delete;
  ~Dataset() = default;

  /// It points into this object and the sources, and has no name yet.
  [[nodiscard]] const StoreArray& array() const { return array_; }

 private:
  static constexpr int kMostDepth = 8;
  static constexpr std::uint64_t kMostMappings = 1'000'000;

  void take_shape(hid_t object, hid_t properties, bool is_virtual) {
    std::size_t mappings = 0;
    if (is_virtual) check(H5Pget_virtual_count(properties, &mappings));
    // To ask a virtual data set itself would make the library look for the sources.
    const Id space(mappings > 0 ? H5Pget_virtual_vspace(properties, 0) : H5Dget_space(object));
    Extents extents{};
    int rank = check(H5Sget_simple_extent_dims(space, extents.data(), nullptr));
    if (H5Sget_simple_extent_type(space) == H5S_NULL) rank = 1;
    shape_.assign(extents.begin(), extents.begin() + rank);
  }

  void take_chunks(hid_t properties) {
    Extents extents{};
    check(H5Pget_chunk(properties, static_cast<int>(shape_.size()), extents.data()));
    chunk_.assign(extents.begin(), extents.begin() + shape_.size());
    if (std::ranges::count(chunk_, 0) > 0) throw std::runtime_error("its chunks are empty");
    filters_.resize(check(H5Pget_nfilters(properties)));
    for (unsigned i = 0; StoreFilter & filter : filters_) {
      std::size_t count = std::size(filter.parameters);
      filter.id = check(
          H5Pget_filter2(properties, i++, nullptr, &count, filter.parameters, 0, nullptr, nullptr));
    }
    unsigned options = 0;
    check(H5Pget_chunk_opts(properties, &options));
    // The one option leaves the chunks at the edges unfiltered.
    array_.locates_chunks = options == 0;
    array_.chunk = chunk_.data();
    array_.filters = filters_.data();
    array_.filter_count = static_cast<int>(filters_.size());
  }

  /// Where the library would give nothing for an unwritten chunk, h5py shows zeros.
  void take_fill(hid_t properties, const NumberType& type, bool is_virtual) {
    H5D_fill_value_t status = H5D_FILL_VALUE_UNDEFINED;
    H5D_fill_time_t time = H5D_FILL_TIME_NEVER;
    check(H5Pfill_value_defined(properties, &status));
    check(H5Pget_fill_time(properties, &time));
    if (status == H5D_FILL_VALUE_USER_DEFINED && (is_virtual || time != H5D_FILL_TIME_NEVER) &&
        type.bytes() <= sizeof array_.fill)
      check(H5Pget_fill_value(properties, type.declared(), array_.fill));
  }

  static std::string name_of(auto function, hid_t properties, std::size_t mapping) {
    std::string name(check(function(properties, mapping, nullptr, 0)), '\0');
    check(function(properties, mapping, name.data(), name.size() + 1));
    return name;
  }

  /// The names of a series of sources have "%b" for the number of the block, and "%%" for "%".
  static std::string name_of_block(const std::string& pattern, std::uint64_t block) {
    std::string name;
    for (std::size_t at = 0; at < pattern.size(); ++at) {
      const bool is_escape = pattern[at] == '%' && at + 1 < pattern.size();
      if (is_escape) ++at;
      name += is_escape && pattern[at] == 'b' ? std::to_string(block) : pattern.substr(at, 1);
    }
    return name;
  }

  void take_mappings(Links& links, const Place& place, hid_t properties, int depth) {
    if (depth == kMostDepth)
      throw std::runtime_error("its virtual data sets form a loop, or a chain of over 8");
    std::size_t count = 0;
    check(H5Pget_virtual_count(properties, &count));
    std::optional<std::size_t> unlimited;
    for (std::size_t i = 0; i < count; ++i) {
      const std::string file = name_of(H5Pget_virtual_filename, properties, i);
      const std::string path = name_of(H5Pget_virtual_dsetname, properties, i);
      const Id to(H5Pget_virtual_vspace(properties, i));
      if (H5Sget_select_type(to) == H5S_SEL_NONE) continue;
      const Id from(H5Pget_virtual_srcspace(properties, i));
      const bool is_series = name_of_block(file + path, 0) != name_of_block(file + path, 1);
      for (std::uint64_t block = 0; block == 0 || is_series; ++block) {
        // A series ends where two sources in a row are absent. One alone is a gap, and an error.
        if (block > 0 && !has_source(links, place, file, path, block) &&
            !has_source(links, place, file, path, block + 1))
          break;
        const Place source = find_source(links, place, file, path, block);
        Selection targets(to, shape_);
        if (targets.unlimited_axis()) unlimited = targets.unlimited_axis();
        if (is_series && targets.unlimited_axis()) targets.keep_block(block);
        add_mapping(describe_source(links, source, depth), from, std::move(targets));
      }
    }
    fit_shape(unlimited);
    array_.is_virtual = true;
    array_.mappings = mappings_.data();
    array_.mapping_count = mappings_.size();
  }

  static Place find_source(Links& links, const Place& place, const std::string& file,
                           const std::string& path, std::uint64_t block) {
    const Place root =
        file == "." ? Place{place.file} : links.root_of(*place.file, name_of_block(file, block));
    return links.follow(root, name_of_block(path, block));
  }

  static bool has_source(Links& links, const Place& place, const std::string& file,
                         const std::string& path, std::uint64_t block) try {
    if (file != "." && !Links::has_file(*place.file, name_of_block(file, block))) return false;
    find_source(links, place, file, path, block);
    return true;
  } catch (const DanglingLink&) {
    return false;
  }

  const Dataset& describe_source(Links& links, const Place& place, int depth) {
    std::unique_ptr<Dataset>& source = sources_[{place.file->path, place.path, depth}];
    if (!source) {
      const Id object(H5Dopen2(place.file->id, place.path.c_str(), H5P_DEFAULT));
      source = std::make_unique<Dataset>(links, sources_, place, object, depth + 1);
    }
    return *source;
  }

  void add_mapping(const Dataset& source, hid_t space, Selection targets) {
    all_mappings_ += 1 + source.all_mappings_;
    if (all_mappings_ > kMostMappings)
      throw std::runtime_error("it has more than the limit of 1,000,000 mappings");
    Selection taken(space, source.shape_);
    if (taken.unlimited_axis() && targets.unlimited_axis())
      targets.end_after(taken.end_within(source.shape_));
    bool fits = taken.elements() == targets.elements();
    for (std::size_t axis = 0; axis < source.shape_.size(); ++axis)
      fits = fits && taken.end_of(axis) <= source.shape_[axis];
    if (!fits) {
      throw std::runtime_error("its source " + source.key_.substr(1) +
                               (source.file_.empty() ? "" : " in " + source.file_) +
                               " has another shape than it expects");
    }
    if (targets.elements() == 0) return;
    const auto& [from, to] = selections_.emplace_back(std::move(taken), std::move(targets));
    mappings_.push_back({&source.array_, from.axes(), to.axes()});
  }

  /// An unlimited axis reaches as far as the sources do today, whatever extent was stored.
  void fit_shape(std::optional<std::size_t> unlimited) {
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      long double end = 0;
      for (const auto& [from, to] : selections_) end = std::max(end, to.end_of(axis));
      if (axis == unlimited && end < 0x1p63L) shape_[axis] = static_cast<std::uint64_t>(end);
      if (end > shape_[axis]) throw std::runtime_error("a mapping of it lies outside its shape");
    }
  }

  Sources& sources_;
  StoreArray array_{.is_numeric = true};
  std::string file_, key_;
  std::vector<std::uint64_t> shape_, chunk_;
  std::vector<StoreFilter> filters_;

  std::deque<std::pair<Selection, Selection>> selections_;
  std::vector<StoreMapping> mappings_;
  std::uint64_t all_mappings_ = 0;  ///< This counts those of virtual sources too, at each use.
};

}  // namespace grayhound::io::module::hdf5
