#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/containers/container.hpp"

namespace grayhound::io {

/// An attribute has text or numbers.
struct Attribute {
  std::string text;
  std::vector<Number> numbers;
};

/// What a file says of an axis. Either name may be empty.
struct VariableAxis {
  std::string name;
  /// The full name of the variable that would be its coordinate, which need not exist. Its last
  /// part names an axis that has no name of its own.
  std::string coordinate;
};

/// An array of a science file, before its attributes are applied.
struct Variable {
  std::string name;
  Member member;
  StoredArray array;
  std::map<std::string, Attribute, std::less<>> attributes;
  std::vector<VariableAxis> axes;  ///< Empty, or one for each axis.
  /// If this is set, the variable is only another name for the array or the group of this name.
  std::optional<std::string> same_as;
  /// NetCDF has a default fill value, which the other formats with its attributes lack.
  bool is_netcdf = false;

  /// The attribute's first number, if it has one.
  [[nodiscard]] std::optional<Number> number(std::string_view attribute) const;
  [[nodiscard]] std::string text(std::string_view attribute) const;
  /// NetCDF 4 keeps a dimension that has no variable as an empty data set.
  [[nodiscard]] bool is_bare_dimension() const;
  /// Makes the integers those of the same size that have the other sign.
  void change_sign();
  /// Sets the member's size and array, and hands it over.
  void add_to(MemberList& members);
};

/// Applies the CF conventions: scale, offset, missing values, units and coordinates.
void list_cf_variables(std::vector<Variable> variables, MemberList& members);

}  // namespace grayhound::io
