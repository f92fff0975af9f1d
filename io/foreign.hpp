#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/bytes.hpp"

namespace grayhound::io {

/// A kind of file that we do not read, and that plainly holds no raw numbers.
struct Foreign {
  std::string_view kind;    ///< Such as "a zip archive".
  std::string_view remedy;  ///< What the user can do with it.

  /// Bytes and words are often printable too, so this is less sure than a signature.
  [[nodiscard]] bool is_text() const { return kind == "text"; }
  [[nodiscard]] std::string advice() const {
    return "it is " + std::string(kind) + "; " + std::string(remedy);
  }
};

bool is_tar(Bytes head);

std::optional<Foreign> recognise_foreign(Bytes head, std::string_view extension = {});

}  // namespace grayhound::io
