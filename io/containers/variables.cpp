#include "io/containers/variables.hpp"

#include <set>

#include "io/containers/cf_packing.hpp"
#include "io/text.hpp"

namespace grayhound::io {
namespace {

/// A coordinate as others refer to it. It has no dimensions, so that it never refers to itself.
std::shared_ptr<const Member> coordinate_of(const Variable& variable, const MemberList& members) {
  const auto member = std::make_shared<Member>(variable.member);
  const auto array = std::make_shared<StoredArray>(variable.array);
  array->dimensions.clear();
  members.place(*member);
  member->size = array->header.bytes();
  member->array = array;
  return member;
}

/// HDF5 attaches no scales to a scale. So where a variable has its first dimension's name, NetCDF 4
/// gives the other dimensions by number.
void name_axes_of_scales(std::vector<Variable>& variables) {
  std::map<Number, std::string> dimensions;
  for (const Variable& variable : variables) {
    const auto id = variable.number("_Netcdf4Dimid");
    if (id && variable.text("CLASS") == "DIMENSION_SCALE") dimensions[*id] = variable.name;
  }
  for (Variable& variable : variables) {
    const auto ids = variable.attributes.find("_Netcdf4Coordinates");
    if (ids == variable.attributes.end() || ids->second.numbers.size() != variable.axes.size())
      continue;
    for (std::size_t axis = 0; axis < variable.axes.size(); ++axis) {
      std::string& path = variable.axes[axis].coordinate;
      if (path.empty()) path = dimensions[ids->second.numbers[axis]];
    }
  }
}

/// In NetCDF 4 an unlimited dimension is as long as its longest variable. The others keep their own
/// extent in HDF5, and have the fill value beyond it, as in any chunk that was not written.
void extend_along_unlimited_dimensions(std::vector<Variable>& variables) {
  std::map<std::string_view, std::uint64_t> lengths;
  const auto for_each_axis = [&](const auto& use) {
    for (Variable& variable : variables) {
      if (!variable.is_netcdf || variable.array.chunk.empty()) continue;
      for (std::size_t axis = 0; axis < variable.axes.size(); ++axis) {
        const std::string& dimension = variable.axes[axis].coordinate;
        if (!dimension.empty()) use(lengths[dimension], variable.array, axis);
      }
    }
  };
  for_each_axis([](std::uint64_t& length, const StoredArray& array, std::size_t axis) {
    length = std::max(length, array.header.shape[axis]);
  });
  for_each_axis([](std::uint64_t length, StoredArray& array, std::size_t axis) {
    // The library reads nothing beyond the extent, and a variable without a fill has zeros there.
    const auto is_set = [](auto byte) { return byte != decltype(byte){}; };
    if (array.has_coding && std::ranges::any_of(array.coding.fill, is_set))
      array.header.shape[axis] = length;
  });
}

void describe_axes(std::vector<Variable>& variables, const MemberList& members) {
  struct Vector {
    const Variable* variable;
    std::shared_ptr<const Member> coordinate;
  };
  std::map<std::string_view, Vector> vectors;
  std::set<std::string_view> labels;
  for (const Variable& variable : variables) {
    if (variable.member.kind == Member::Kind::other) labels.insert(variable.name);
    if (variable.member.kind != Member::Kind::other && variable.array.header.shape.size() == 1)
      vectors[variable.name] = {&variable};
  }
  for (Variable& variable : variables) {
    for (std::size_t axis = 0; axis < variable.axes.size(); ++axis) {
      const auto& [name, path] = variable.axes[axis];
      Dimension& dimension = variable.array.dimensions.emplace_back();
      variable.array.header.axis_names.push_back(name.empty() ? path.substr(path.rfind('/') + 1)
                                                              : name);
      dimension.has_labels = labels.contains(path);
      const auto found = vectors.find(path);
      if (found == vectors.end()) continue;
      auto& [vector, coordinate] = found->second;
      // A variable may have one dimension's name and lie along another.
      const bool lies_along = vector->axes.empty() || vector->axes[0].coordinate == path;
      if (!lies_along || vector->array.header.shape[0] != variable.array.header.shape[axis])
        continue;
      if (!coordinate) coordinate = coordinate_of(*vector, members);
      dimension.coordinate = coordinate;
    }
  }
}

}  // namespace

std::optional<Number> Variable::number(std::string_view attribute) const {
  const auto found = attributes.find(attribute);
  if (found == attributes.end() || found->second.numbers.empty()) return std::nullopt;
  return found->second.numbers.front();
}

std::string Variable::text(std::string_view attribute) const {
  const auto found = attributes.find(attribute);
  return found != attributes.end() ? found->second.text : "";
}

bool Variable::is_bare_dimension() const {
  return text("NAME").starts_with("This is a netCDF dimension but not");
}

void Variable::change_sign() {
  array.stored_type = array.header.type;
  array.header.type = static_cast<DType>(static_cast<unsigned>(array.header.type) ^ 1U);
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
  name_axes_of_scales(variables);
  extend_along_unlimited_dimensions(variables);
  std::erase_if(variables, std::mem_fn(&Variable::is_bare_dimension));
  for (Variable& variable : variables) {
    if (variable.member.kind == Member::Kind::array &&
        (coordinates.contains(variable.name) || variable.text("CLASS") == "DIMENSION_SCALE")) {
      variable.member.kind = Member::Kind::coordinate;
    }
    apply_cf_packing(variable);
    variable.array.units = variable.text("units");
    variable.array.calendar = variable.text("calendar");
  }
  describe_axes(variables, members);
  for (Variable& variable : variables) variable.add_to(members);
}

}  // namespace grayhound::io
