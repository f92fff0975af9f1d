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

/// An array of a NetCDF or HDF5 file, before its attributes are applied.
struct Variable {
  std::string name;
  Member member;
  StoredArray array;
  std::map<std::string, Attribute, std::less<>> attributes;

  /// The attribute's first number, if it has one.
  [[nodiscard]] std::optional<Number> number(std::string_view attribute) const;
  [[nodiscard]] std::string text(std::string_view attribute) const;
  /// Sets the member's size and array, and hands it over.
  void add_to(MemberList& members);
};

/// Applies the CF conventions as xarray does: scale, offset, fill values and coordinates.
void list_cf_variables(std::vector<Variable> variables, MemberList& members);

/// The integer type of the same size, with or without a sign.
DType with_sign(DType type, bool is_signed);

}  // namespace grayhound::io
