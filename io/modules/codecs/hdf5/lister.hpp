#pragma once

#include "io/modules/codecs/hdf5/attributes.hpp"
#include "io/modules/codecs/hdf5/dataset.hpp"
#include "io/modules/codecs/shielded.hpp"

namespace grayhound::io::module::hdf5 {

/// Describes each object once, under the first name that reaches it, and sends every later name as
/// a link to that one. Hard links go first, so that an object keeps the name of its own place.
class Lister {
 public:
  Lister(std::shared_ptr<File> file, const StoreVisitor& visitor, const Host& host)
      : links_(std::move(file)), visitor_(visitor), host_(host) {}

  bool list() {
    visit("", links_.root());
    while (sent_ && !(hard_.empty() && soft_.empty())) {
      std::deque<Link>& links = hard_.empty() ? soft_ : hard_;
      const Link link = std::move(links.front());
      links.pop_front();
      take(link);
    }
    return sent_;
  }

 private:
  static constexpr std::size_t kMostNameBytes = 4096;

  struct Link {
    std::string name;
    Place place;  ///< The last part of this path is the link, which need not be a hard one.
    bool is_hard;
  };

  void send(const StoreArray& array, const std::vector<Attribute>& attributes = {}) {
    sent_ = visitor_.array(host_.context, &array);
    for (const auto& [name, text, numbers] : attributes)
      sent_ = sent_ &&
              visitor_.attribute(host_.context, name, text.c_str(), numbers.data(), numbers.size());
  }

  /// One object that is damaged, missing, or too new for the library, does not hide the others.
  void take(const Link& link) {
    const char* const name = link.name.c_str();
    try {
      if (link.name.size() > kMostNameBytes)
        throw std::runtime_error("its path is longer than the limit of 4,096 bytes");
      if (const auto place = target_of(link)) visit(link.name, *place);
    } catch (const std::runtime_error& error) {
      send({.name = name, .is_numeric = true, .problem = error.what()});
    }
  }

  /// A link that dangles holds no numbers, so it is no error unless it is named.
  std::optional<Place> target_of(const Link& link) try {
    return link.is_hard ? link.place : links_.follow({link.place.file}, link.place.path);
  } catch (const DanglingLink& error) {
    send({.name = link.name.c_str(), .problem = error.what()});
    return std::nullopt;
  }

  void visit(const std::string& name, const Place& place) {
    const Id object(H5Oopen(place.file->id, place.path.c_str(), H5P_DEFAULT));
    const H5I_type_t kind = H5Iget_type(object);
    if (kind != H5I_GROUP && kind != H5I_DATASET) return;
    hobj_ref_t address = 0;
    check(H5Rcreate(&address, object, ".", H5R_OBJECT, -1));
    const auto [first, is_new] = names_.try_emplace({place.file->path, address}, name);
    if (!is_new) return send({.name = name.c_str(), .same_as = first->second.c_str()});
    if (kind == H5I_GROUP) return add_links_of(name, place, object);
    describe(name, place, object, address);
  }

  void add_links_of(const std::string& name, const Place& place, hid_t group) {
    // NetCDF renames a variable that has a dimension's name but is not its coordinate.
    constexpr std::string_view kRenamed = "_nc4_non_coord_";
    std::vector<Link> hard;
    auto add = [&](std::string_view own, bool is_hard) {
      const Place inner{place.file, place.path + '/' + std::string(own)};
      if (own.starts_with(kRenamed)) own.remove_prefix(kRenamed.size());
      Link link{(name.empty() ? "" : name + '/') + std::string(own), inner, is_hard};
      if (is_hard) return hard.push_back(std::move(link));
      soft_.push_back(std::move(link));
    };
    std::pair context(&add, &host_);
    const auto each = [](hid_t, const char* own, const H5L_info_t* link, void* data) -> herr_t {
      const auto& [action, host] = *static_cast<decltype(context)*>(data);
      return shielded(host, [&] { (*action)(own, link->type == H5L_TYPE_HARD); }) ? 0 : -1;
    };
    check(H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, each, &context));
    hard_.insert(hard_.begin(), hard.begin(), hard.end());
  }

  void describe(const std::string& name, const Place& place, hid_t object, hobj_ref_t address) {
    if (const NumberType type(object); !type.is_numeric()) {
      StoreArray other{.name = name.c_str(), .address = address};
      if (place.file != links_.root().file) other.file = place.file->path.c_str();
      if (check(H5Tdetect_class(type.id(), H5T_FLOAT)) > 0)
        other.problem = "its floats are parts of a compound type; export them as .npy first";
      return send(other);
    }
    const Dataset dataset(links_, sources_, place, object);
    StoreArray array = dataset.array();
    array.name = name.c_str();
    array.address = address;
    array.is_netcdf = place.file->is_netcdf;
    if (!has_attributes(object)) return send(array);
    std::vector<Attribute> attributes;
    for (const char* const attribute :
         {"_FillValue", "missing_value", "valid_range", "valid_min", "valid_max", "scale_factor",
          "add_offset", "_Unsigned", "CLASS", "NAME", "coordinates", "bounds", "climatology",
          "grid_mapping", "units", "calendar", "_Netcdf4Dimid", "_Netcdf4Coordinates"}) {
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

  Links links_;
  Dataset::Sources sources_;
  const StoreVisitor& visitor_;
  const Host& host_;
  bool sent_ = true;
  /// These wait to be followed. The first are taken depth first, and the others in turn.
  std::deque<Link> hard_, soft_;
  /// The first name of each object, by its file and its address there.
  std::map<std::pair<std::string, hobj_ref_t>, std::string> names_;
};

}  // namespace grayhound::io::module::hdf5
