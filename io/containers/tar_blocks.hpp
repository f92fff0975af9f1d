#pragma once

#include <array>

#include "io/file/input.hpp"

// What may lie where a tar's next header is due. Two blocks of zeros end an archive, but `cat` may
// have put another after them, a failed disk leaves zeros too, and a download may have stopped.
//
// All members of tars that were joined are read. Zeros that replace whole members cannot be
// detected.
namespace grayhound::io {

inline constexpr std::size_t kTarBlockBytes = 512;
using TarBlock = std::array<std::uint8_t, kTarBlockBytes>;

/// Whether the bytes begin with a header whose checksum is right.
bool is_tar_header(Bytes bytes);

/// Returns less than a block only at the end. It fetches nothing beyond the block from a file.
std::size_t read_tar_block(Input& input, TarBlock& block);

/// Reads up to the next header, and leaves that in `block`. Returns false after the last member.
/// Throws FileError if the archive is cut here, or if a member is lost.
bool find_tar_header(Input& input, TarBlock& block, bool is_first);

}  // namespace grayhound::io
