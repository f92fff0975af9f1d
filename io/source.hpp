#pragma once

#include <memory>
#include <string>

#include "io/containers/member.hpp"
#include "io/format.hpp"

namespace grayhound::io {

/// Something to read: a file, a pipe, a member of a container, or bytes in memory.
struct Source {
  /// What the user sees, and can give as an input. A member's begins with its container's path.
  std::string name;
  std::shared_ptr<const Member> member;
  std::size_t container_length = 0;  ///< Of that path.
  /// If this is set, it holds the file, and the name only says what to call that.
  std::shared_ptr<const ByteVector> contents;

  /// For a member: the file or the member that it lies in.
  [[nodiscard]] Source container() const;
  /// What the name says of the data inside any compression. In lower case.
  [[nodiscard]] std::string extension() const;
  /// The format that the name and the options suggest, without opening it. May be null.
  [[nodiscard]] const Format* presumed_format(const ReadOptions& options) const;
  /// Whether a part costs only its own bytes, so that processes can share the whole.
  [[nodiscard]] bool can_be_split() const;
  /// Gives the data, decompressed unless the options say that it is raw. Throws FileError.
  [[nodiscard]] Input open(const ReadOptions& options) const;

  /// Lists the fields that the ranks of a cluster send each other.
  void fields(auto& archive) { archive(name, member, container_length); }
};

}  // namespace grayhound::io
