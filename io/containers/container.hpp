#pragma once

#include <span>

#include "io/containers/container_file.hpp"
#include "io/containers/member_list.hpp"
#include "io/file/output.hpp"
#include "io/read_options.hpp"

// A container holds files or arrays under names. Listing one gives a Member for each, which says
// where its data lies, so any thread or rank can open it later without the listing. The container's
// own bytes come from a ContainerFile, and may themselves be a member of an archive.
namespace grayhound::io {

/// Real files stay far below this. It keeps a damaged one from taking all memory.
inline constexpr std::uint64_t kMostHeaderBytes = 100'000'000;

/// Writes an archive from front to back.
class ArchiveWriter {
 public:
  ArchiveWriter() = default;
  ArchiveWriter(const ArchiveWriter&) = delete;
  ArchiveWriter& operator=(const ArchiveWriter&) = delete;
  virtual ~ArchiveWriter() = default;

  /// Writes of `size` bytes in all must follow.
  virtual void start(const std::string& name, std::uint64_t size, std::timespec modified) = 0;
  virtual void write(Bytes bytes) = 0;
  virtual void finish() = 0;
};

/// Everything that the rest of the program knows of a kind of container.
struct Container {
  enum class Holds : std::uint8_t {
    files,
    tensors,
    variables,  ///< Arrays of different units, which make no sense as one total.
  };

  std::string_view name;
  std::string_view extensions;  ///< Each between spaces.
  Holds holds;
  bool (*recognise)(Bytes head);
  /// `stream` stands at the file's start. The members that were whole are listed when this throws.
  void (*list)(ContainerFile&, Input& stream, MemberList&);
  /// Null where every member is a slice.
  std::unique_ptr<ByteSource> (*open)(ContainerFile&, const Member&, const ReadOptions&) = nullptr;
  std::unique_ptr<ArchiveWriter> (*write)(Output&) = nullptr;
};

/// The kinds, each of which a file in this folder defines.
std::span<const Container* const> all_containers();

/// The place of a kind in that table.
std::size_t row_of(const Container& container);

/// Null if the first bytes have no container's signature.
const Container* container_of_content(Bytes head);

/// Null if the name, with or without a compressor's suffix, has no container's extension.
const Container* container_of_name(const std::string& name);

/// By content, and failing that by name. Null for a file that has an image's or array's extension.
/// A folder is a container if it is a Zarr store.
const Container* container_of_file(const Source& source);

/// Gives the members in stored order. Their names are relative, and have no "." or empty part.
/// Throws FileError if the container is cut or damaged. The members that were whole have reached
/// the sink by then, except those that a wrong checksum covers.
///
/// A cut HDF5 file gives no members. If a file that is compressed as a whole has a wrong checksum,
/// only the members in its earlier streams count. An inner archive gives nothing if the outer one
/// is cut or has a wrong checksum within it.
void list_members(const Container& container, const Source& source, const MemberSink& sink);
/// The same for a container that is open. `holder` is as in Member.
void list_members(const Container& container, ContainerFile& file,
                  std::shared_ptr<const Source> holder, const MemberSink& sink);

}  // namespace grayhound::io
