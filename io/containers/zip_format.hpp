#pragma once

#include <memory>
#include <string_view>

#include "io/containers/container.hpp"

// A zip is its members, each after a local header, then a central directory that repeats those
// headers, and last an end record that says where the directory lies (PKWARE's APPNOTE.TXT). We
// read and write these records ourselves, because members are read on many threads and in other
// processes, and neither libarchive nor libzip tells where a member's data lies.
namespace grayhound::io::zip {

inline constexpr std::string_view kLocalHeader = "PK\3\4", kDataDescriptor = "PK\7\10",
                                  kCentralHeader = "PK\1\2", kEndRecord = "PK\5\6",
                                  kEndRecord64 = "PK\6\6", kEndLocator64 = "PK\6\7";
/// The sizes of the records' fixed parts.
inline constexpr std::size_t kLocalHeaderBytes = 30, kCentralHeaderBytes = 46, kEndRecordBytes = 22,
                             kEndRecord64Bytes = 56, kEndLocator64Bytes = 20;
/// A field that is full stands for a value in the extra field with this id, or in the zip64 record.
inline constexpr std::uint64_t kFull16 = 0xffff, kFull32 = 0xffffffff, kZip64Extra = 1;
/// With this system in "version made by", the external attributes hold a file's mode.
inline constexpr unsigned kUnix = 3;

/// As Container::list, for a file that has a size.
void list(const Input& file, MemberList& members);

/// It stores its members, since images are compressed already.
std::unique_ptr<ArchiveWriter> make_writer(Output& output);

}  // namespace grayhound::io::zip
