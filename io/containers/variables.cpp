#include "io/containers/variables.hpp"

#include <cmath>
#include <set>

#include "io/text.hpp"

namespace grayhound::io {
namespace {

void apply_packing(Variable& variable) {
  ArrayHeader& header = variable.array.header;
  header.scale = static_cast<double>(variable.number("scale_factor").value_or(1));
  header.offset = static_cast<double>(variable.number("add_offset").value_or(0));
  for (const char* const name : {"_FillValue", "missing_value"}) {
    for (const Number fill : variable.attributes[name].numbers) header.fills.push_back(fill);
  }
  // NetCDF 3 has no unsigned types.
  if (lower_case(variable.text("_Unsigned")) != "true" || !is_signed_integer(header.type)) return;
  header.type = with_sign(header.type, false);
  for (Number& fill : header.fills)
    fill += fill < 0 ? std::ldexp(1.0L, 8 * static_cast<int>(size_of(header.type))) : 0;
}

}  // namespace

DType with_sign(DType type, bool is_signed) {
  return static_cast<DType>(static_cast<int>(type) / 2 * 2 + (is_signed ? 1 : 0));
}

std::optional<Number> Variable::number(std::string_view attribute) const {
  const auto found = attributes.find(attribute);
  if (found == attributes.end() || found->second.numbers.empty()) return std::nullopt;
  return found->second.numbers.front();
}

std::string Variable::text(std::string_view attribute) const {
  const auto found = attributes.find(attribute);
  return found != attributes.end() ? found->second.text : "";
}

void Variable::add_to(MemberList& members) {
  if (member.kind != Member::Kind::other) {
    member.size = array.header.bytes();
    member.array = std::make_shared<StoredArray>(std::move(array));
  }
  members.add(name, std::move(member));
}

void list_cf_variables(std::vector<Variable> variables, MemberList& members) {
  std::set<std::string> coordinates;
  for (const Variable& variable : variables) {
    const std::string group = variable.name.substr(0, variable.name.rfind('/') + 1);
    for (const char* const attribute : {"coordinates", "bounds", "climatology", "grid_mapping"}) {
      for (const std::string& name : split(variable.text(attribute), ' '))
        coordinates.insert(name.starts_with('/') ? name.substr(1) : group + name);
    }
  }
  for (Variable& variable : variables) {
    // NetCDF 4 keeps a dimension that has no variable as an empty data set.
    if (variable.text("NAME").starts_with("This is a netCDF dimension but not")) continue;
    if (variable.member.kind == Member::Kind::array &&
        (coordinates.contains(variable.name) || variable.text("CLASS") == "DIMENSION_SCALE")) {
      variable.member.kind = Member::Kind::coordinate;
    }
    apply_packing(variable);
    variable.add_to(members);
  }
}

}  // namespace grayhound::io
