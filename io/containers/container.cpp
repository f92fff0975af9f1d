#include "io/containers/container.hpp"

#include <array>
#include <exception>

#include "io/containers/zarr.hpp"
#include "io/file/path.hpp"
#include "io/format.hpp"
#include "io/source.hpp"

// The table of containers. The first match wins. HDF5 comes after the archives, because its
// signature may lie just where an archive's first member begins.
#define GRAYHOUND_CONTAINERS kTar, kZip, kNetCdf, kFits, kSafetensors, kHdf5, kZarr

namespace grayhound::io {

extern const Container GRAYHOUND_CONTAINERS;

std::span<const Container* const> all_containers() {
  static const auto table = [](const auto&... containers) {
    return std::array{&containers...};
  }(GRAYHOUND_CONTAINERS);
  return table;
}

std::size_t row_of(const Container& container) {
  return std::ranges::find(all_containers(), &container) - all_containers().begin();
}

const Container* container_of_content(Bytes head) {
  for (const Container* container : all_containers()) {
    if (container->recognise(head)) return container;
  }
  return nullptr;
}

const Container* container_of_name(const std::string& name) {
  const std::string word = ' ' + extension_of(inner_name(name)) + ' ';
  for (const Container* container : all_containers()) {
    if (container->extensions.find(word) != std::string_view::npos) return container;
  }
  return nullptr;
}

const Container* container_of_file(const Source& source) {
  if (!source.member && status_of(source.name).kind == FileStatus::Kind::folder)
    return is_zarr_folder(source.name) ? &kZarr : nullptr;
  if (format_of_extension(source.extension()) != nullptr) return nullptr;
  Input input = source.open({});
  Bytes head;
  try {
    head = input.peek(kHeadBytes);
  } catch (const StreamError&) {
    // Whoever reads the file meets the damage again, and reports it.
    return container_of_name(source.name);
  }
  if (format_of_content(head, {}, Match::certain) != nullptr) return nullptr;
  if (const Container* const recognised = container_of_content(head)) return recognised;
  return container_of_name(source.name);
}

void list_members(const Container& container, const Source& source, const MemberSink& sink) {
  // A zip's checksum covers all that an archive in it holds.
  if (source.member && source.member->crc) source.open({.raw = true}).finish();
  list_members(container, *ContainerFile::get(source),
               source.member ? std::make_shared<Source>(source) : nullptr, sink);
}

void list_members(const Container& container, ContainerFile& file,
                  std::shared_ptr<const Source> holder, const MemberSink& sink) {
  MemberList members(row_of(container), file.is_sequential(), std::move(holder));
  Input stream = file.stream();
  std::exception_ptr failure;
  try {
    try {
      if (!file.is_folder() && stream.peek(1).empty()) throw FileError("the file is empty");
      container.list(file, stream, members);
    } catch (const StreamError&) {
      throw;
    } catch (const FileError&) {
      failure = std::current_exception();
    }
    // A compressor's checksum lies at the end, which the listing need not have reached.
    if (!failure || !members.empty()) file.finish(stream);
  } catch (const StreamError& error) {
    members.account_for(error);
    failure = std::current_exception();
  }
  members.send_to(sink);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace grayhound::io
