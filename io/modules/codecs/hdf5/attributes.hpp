// Reads the attributes of a data set, among which are the labels and the scales of its axes.
#pragma once

#include <vector>

#include "core/handle.hpp"
#include "io/modules/codecs/hdf5/library.hpp"
#include "io/modules/store_interface.hpp"

namespace grayhound::io::module::hdf5 {

struct Attribute {
  const char* name;
  std::string text;
  std::vector<long double> numbers;
};

inline bool has_attributes(hid_t object) {
  const auto stop = [](hid_t, const char*, const H5A_info_t*, void*) { return herr_t{1}; };
  // An attribute that the library cannot decode still counts, and need not be one that we read.
  return H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, stop, nullptr) != 0;
}

inline Attribute attribute_of(hid_t object, const char* name) {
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
    const Handle<char*, H5free_memory> owner(letters);
    if (letters != nullptr) text = letters;
  } else if (kind == H5T_STRING && count == 1) {
    text.resize(H5Tget_size(type));
    check(H5Aread(attribute, type, text.data()));
  } else if ((kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM) && count > 0 &&
             count <= kMostNumbers) {
    numbers.resize(count);
    check(H5Aread(attribute, H5T_NATIVE_LDOUBLE, numbers.data()));
  }
  return {name, std::move(text), std::move(numbers)};
}

/// Reads an attribute that has one value of variable length for each axis, and hands each to `use`.
/// `is_value` says whether a type is read as a Value. An attribute of any other form is passed
/// over.
template <class Value>
void read_for_axes(hid_t object, const char* name, int rank, const auto& is_value,
                   const auto& use) {
  if (check(H5Aexists(object, name)) == 0) return;
  const Id attribute(H5Aopen(object, name, H5P_DEFAULT));
  const Id space(H5Aget_space(attribute));
  std::vector<Value> values(rank);
  if (rank == 0 || H5Sget_simple_extent_npoints(space) != rank) return;
  const Id type(H5Aget_type(attribute));
  if (!is_value(type)) return;
  // The library converts no text between ASCII and UTF-8, so the attribute's own type is asked for.
  check(H5Aread(attribute, type, static_cast<void*>(values.data())));
  for (int axis = 0; axis < rank; ++axis) use(axis, values[axis]);
}

inline std::vector<std::string> labels_of(hid_t object, int rank) {
  std::vector<std::string> labels(rank);
  const auto is_text = [](hid_t type) { return H5Tis_variable_str(type) > 0; };
  read_for_axes<char*>(object, "DIMENSION_LABELS", rank, is_text, [&](int axis, char* label) {
    const Handle<char*, H5free_memory> owner(label);
    if (label != nullptr) labels[axis] = label;
  });
  return labels;
}

/// The first dimension scale of each axis, or 0. A scale is that of its own first axis.
inline std::vector<hobj_ref_t> scales_of(hid_t object, const StoreArray& array) {
  std::vector<hobj_ref_t> scales(array.rank);
  if (array.rank > 0 && check(H5Aexists(object, "CLASS")) > 0 &&
      attribute_of(object, "CLASS").text.starts_with("DIMENSION_SCALE"))
    scales[0] = array.address;
  const auto is_list = [](hid_t type) {
    return H5Tget_class(type) == H5T_VLEN && H5Tequal(Id(H5Tget_super(type)), H5T_STD_REF_OBJ) > 0;
  };
  read_for_axes<hvl_t>(object, "DIMENSION_LIST", array.rank, is_list, [&](int axis, hvl_t list) {
    const Handle<void*, H5free_memory> owner(list.p);
    if (list.len > 0) scales[axis] = *static_cast<hobj_ref_t*>(list.p);
  });
  return scales;
}

}  // namespace grayhound::io::module::hdf5
