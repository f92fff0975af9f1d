#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "io/bytes.hpp"

namespace grayhound::io {

/// A kind of file that we do not read, and that plainly holds no raw numbers.
struct Foreign {
  enum class Content : std::uint8_t {
    other,
    text,  ///< Bytes and words are often printable too, so this is less sure than a signature.
    compressed,  ///< The signatures are short, so raw data may have one by chance.
    members,
    numbers,  ///< Arrays in a form that we do not read, or a pointer to them.
  };

  std::string_view kind;    ///< Such as "a zip archive".
  std::string_view remedy;  ///< What the user can do with it.
  Content content = Content::other;

  bool operator==(const Foreign&) const = default;
  [[nodiscard]] bool is_text() const { return content == Content::text; }
  [[nodiscard]] bool may_hold_arrays() const { return content != Content::other && !is_text(); }
  [[nodiscard]] std::string advice() const {
    return "it is " + std::string(kind) + "; " + std::string(remedy);
  }
};

inline constexpr Foreign kPyTorchCheckpoint{
    "a PyTorch checkpoint", "save its tensors with safetensors.torch.save_file() first",
    Foreign::Content::numbers};
inline constexpr Foreign kLfsPointer{"a Git LFS pointer", "fetch the real file with git lfs pull",
                                     Foreign::Content::numbers};
inline constexpr Foreign kZarrArray{"part of a Zarr array", "name the array's folder",
                                    Foreign::Content::numbers};

/// The advice for a file of no known kind. Any header or compression would be counted as values.
inline constexpr std::string_view kRawDataHint =
    "give --dtype for raw numbers of one type, with no header and no compression";

bool is_tar(Bytes head);

std::optional<Foreign> recognise_foreign(Bytes head, std::string_view extension = {});

}  // namespace grayhound::io
