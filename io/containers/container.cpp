#include "io/containers/container.hpp"

#include <fmt/core.h>

#include <array>

#include "io/file/path.hpp"
#include "io/format.hpp"
#include "io/source.hpp"
#include "io/text.hpp"

// The table of containers. The first match wins.
#define GRAYHOUND_CONTAINERS kHdf5, kNetCdf, kFits, kZip, kTar, kSafetensors

namespace grayhound::io {

extern const Container GRAYHOUND_CONTAINERS;

std::span<const Container* const> all_containers() {
  static const auto table = [](const auto&... containers) {
    return std::array{&containers...};
  }(GRAYHOUND_CONTAINERS);
  return table;
}

const Container* container_of_name(const std::string& name) {
  const std::string word = ' ' + extension_of(inner_name(name)) + ' ';
  for (const Container* container : all_containers()) {
    if (container->extensions.find(word) != std::string_view::npos) return container;
  }
  return nullptr;
}

const Container* container_of_file(const std::string& path) {
  const Source source{path};
  if (format_of_extension(source.extension()) != nullptr) return nullptr;
  Input input = source.open({});
  const Bytes head = input.peek(kHeadBytes);
  if (format_of_content(head, {}, Match::certain) != nullptr) return nullptr;
  for (const Container* container : all_containers()) {
    if (container->recognise(head)) return container;
  }
  return container_of_name(path);
}

void list_members(const Container& container, const std::string& path, const MemberSink& sink) {
  const auto row = std::ranges::find(all_containers(), &container) - all_containers().begin();
  const auto file = ContainerFile::get(path);
  if (file->stream().peek(1).empty()) throw FileError("the file is empty");
  std::uint64_t count = 0;
  container.list(*file, [&](const std::string& name, Member member) {
    if (++count > kMostMembers)
      throw FileError(
          fmt::format("it has more than the limit of {} members", with_commas(kMostMembers)));
    std::vector<std::string> parts = split(name, '/');
    std::erase_if(parts, [](const std::string& part) { return part.empty() || part == "."; });
    member.container = static_cast<std::uint8_t>(row);
    sink(parts.empty() ? "_" : joined(parts, "/"), std::move(member));
  });
}

}  // namespace grayhound::io
