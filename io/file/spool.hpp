#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "io/file/descriptor.hpp"

namespace grayhound::io {

/// Bytes that wait until it is certain that they are wanted. Past a limit they move to a nameless
/// file in the folder that TMPDIR names. Failures throw OutputError.
class Spool {
 public:
  explicit Spool(std::size_t most_held = std::size_t{1} << 20U) : most_held_(most_held) {}

  void append(std::string_view bytes);
  [[nodiscard]] std::uint64_t size() const { return filed_ + held_.size(); }
  /// Gives all the bytes in pieces, each of which has a multiple of `unit` bytes if the whole has.
  void read(const std::function<void(std::string_view)>& take, std::size_t unit = 1) const;

  /// The ranks of a cluster send each other the bytes.
  void fields(auto& archive) {
    std::string all;
    read([&](std::string_view piece) { all += piece; });
    archive(all);
    if (size() == 0) append(all);
  }

 private:
  std::size_t most_held_;
  /// The file has the first `filed_` bytes. Copies share it, so only one of them may go on growing.
  std::shared_ptr<Descriptor> file_;
  std::uint64_t filed_ = 0;
  std::string held_;
};

}  // namespace grayhound::io
