#pragma once

#include <variant>

#include "engine/plan/plan.hpp"
#include "io/array/array_header.hpp"

namespace grayhound::engine {

struct ArrayDescription {
  io::ArrayHeader header;
  bool has_shape;
  std::optional<std::uint64_t> elements;
  std::string units, calendar;
  io::Shape chunk;  ///< Empty unless it is stored in chunks.
};

/// What an input's header says.
struct Description {
  std::string_view format;  ///< For a container's array, the container's name.
  std::variant<ArrayDescription, io::ImageInfo> content;
  std::vector<std::string> notes;
};

/// Throws FileError.
Description describe(const Request& request, const Job& job, io::Input& input);

}  // namespace grayhound::engine
