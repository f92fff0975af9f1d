#include "io/source.hpp"

#include "io/containers/container.hpp"
#include "io/file/path.hpp"
#include "io/format.hpp"

namespace grayhound::io {
namespace {

Input open_member(const Source& source, const ReadOptions& options) {
  const Member& member = *source.member;
  if (!member.error.empty()) throw FileError(member.error);
  auto bytes = ContainerFile::get(source.container())->open(member, options);
  std::shared_ptr<const ArrayHeader> header;
  if (member.array) header = {member.array, &member.array->header};
  return {source.name, std::move(bytes), false, std::move(header)};
}

}  // namespace

Source Source::container() const {
  return member->holder ? *member->holder : Source{name.substr(0, container_length)};
}

std::string Source::extension() const {
  return member && member->array ? std::string() : extension_of(inner_name(name));
}

const Format* Source::presumed_format(const ReadOptions& options) const {
  if (member && member->array) return &kArrayMember;
  const Format* const named = format_of_extension(extension());
  return options.says_raw() && named != &kNpy ? &kRaw : named;
}

bool Source::can_be_split() const {
  if (!member) return !compression_of_name(name);
  return !member->crc && !(member->array && member->array->has_checksum) && !member->is_sequential;
}

Input Source::open(const ReadOptions& options) const {
  if (options.decoded != nullptr) return {name, *options.decoded};
  Input input = member     ? open_member(*this, options)
                : contents ? Input(name, Bytes(*contents))
                           : Input(name);
  if (options.raw || input.array_header() != nullptr) return input;
  // Raw data can begin like anything, so there the name must agree.
  const bool may_be_raw = options.says_raw() || options.selects_elements() ||
                          format_of_extension(extension_of(name)) == &kRaw;
  if (may_be_raw && !compression_of_name(name)) return input;
  const auto compression = compression_of_content(input.peek(kHeadBytes));
  if (!compression) return input;
  const bool is_stream = input.is_stream();
  return {inner_name(name), decompress(*compression, std::move(input), options.inflaters),
          is_stream};
}

}  // namespace grayhound::io
