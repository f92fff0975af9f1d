#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "io/containers/container.hpp"
#include "io/text.hpp"

namespace grayhound::io {
namespace {

using Json = nlohmann::json;

std::uint64_t count_of(const Json& value) {
  if (!value.is_number_unsigned()) throw FileError("its header has a size that is no count");
  return checked_product(value.get<std::uint64_t>(), 1);
}

Member member_of(const Json& tensor, std::uint64_t data_start) {
  const Json& offsets = tensor.at("data_offsets");
  const std::uint64_t begin = count_of(offsets.at(0)), end = count_of(offsets.at(1));
  if (end < begin) throw FileError("a tensor ends before it begins");
  StoredArray array;
  ArrayHeader& header = array.header;
  for (const Json& extent : tensor.at("shape")) header.shape.push_back(count_of(extent));
  const auto name = tensor.at("dtype").get<std::string>();
  const auto type = parse_dtype(lower_case(name));
  header.type = type.value_or(DType::u8);
  header.boolean = name == "BOOL";
  if (name.starts_with("F8_")) header.minifloat = minifloat_of("f8" + lower_case(name.substr(3)));
  Member member{.kind = Member::Kind::array,
                .offset = data_start + begin,
                .size = end - begin,
                .packed_size = end - begin};
  if (!type && !header.boolean && header.minifloat == Minifloat::none) {
    member.error = fmt::format("its type, {}, is not supported", name);
  } else if (header.bytes() != member.size) {
    member.error = "its shape contradicts its size";
  }
  member.array = std::make_shared<StoredArray>(std::move(array));
  return member;
}

void list_safetensors(ContainerFile& /*file*/, Input& input, MemberList& members) try {
  const auto length = number_at<std::uint64_t>(input.peek(8), 0, 8, Endian::little);
  if (length > kMostHeaderBytes) {
    throw FileError(
        fmt::format("not a valid safetensors file: its header is longer than the limit of {} bytes",
                    with_commas(kMostHeaderBytes)));
  }
  if (input.size() && input.size() < 8 + length) throw_truncated();
  const Bytes text = slice(input.peek(8 + length), 8, length);
  const Json header = Json::parse(text.begin(), text.end());
  std::vector<std::pair<std::string, Member>> tensors;
  for (const auto& [name, tensor] : header.get_ref<const Json::object_t&>()) {
    if (name != "__metadata__") tensors.emplace_back(name, member_of(tensor, 8 + length));
  }
  std::ranges::stable_sort(tensors, {}, [](const auto& tensor) {
    return std::pair(tensor.second.offset, tensor.second.size);
  });
  std::uint64_t end = 8 + length;
  for (auto& [name, member] : tensors) {
    if (member.offset != end) throw FileError("its tensors overlap, or leave a gap");
    end += member.size;
    // Only what has come out of a decompressor is known to be whole.
    const std::uint64_t gap = end - input.position();
    if (input.skip(gap) != gap) throw_truncated();
    members.add(name, std::move(member), end);
  }
  input.skip(end - input.position());
  if (!input.peek(1).empty()) throw FileError("other bytes follow its last tensor");
} catch (const Json::exception& error) {
  throw FileError(fmt::format("not a valid safetensors file: {}", error.what()));
}

}  // namespace

extern const Container kSafetensors{
    .name = "safetensors",
    .extensions = " safetensors ",
    .holds = Container::Holds::tensors,
    .recognise = [](Bytes head) { return has_at(head, 4, std::string_view("\0\0\0\0{\"", 6)); },
    .list = list_safetensors,
};

}  // namespace grayhound::io
