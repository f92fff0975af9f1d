#include "io/containers/zarr_metadata.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "io/text.hpp"

namespace grayhound::io {
namespace {

using ZarrJson = nlohmann::json;
using CodecKind = ChunkCodec::Kind;

constexpr std::size_t kMostZarrAxes = 64;

[[noreturn]] void throw_unsupported(std::string_view what, std::string_view name) {
  throw FileError(fmt::format("its {}, {}, is not supported", what, name));
}

[[noreturn]] void throw_bad_zarr(std::string_view field) {
  throw FileError(fmt::format("its Zarr metadata is not valid: see {}", field));
}

/// Python writes NaN and Infinity as bare words, which JSON lacks. This makes strings of them.
std::string with_words_quoted(std::string_view text) {
  std::string quoted;
  bool is_in_string = false;
  for (std::size_t size = 0; !text.empty(); text.remove_prefix(std::min(size, text.size()))) {
    size = is_in_string && text[0] == '\\' ? 2 : 1;
    if (text[0] == '"') is_in_string = !is_in_string;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!is_in_string && text.starts_with(word)) size = word.size();
    }
    if (size > 2) quoted += '"';
    quoted += text.substr(0, size);
    if (size > 2) quoted += '"';
  }
  return quoted;
}

std::optional<ZarrJson> read_json(const KeyStore& store, const std::string& key) {
  Buffer memory;
  const auto bytes = store.read(key, memory, kMostHeaderBytes);
  if (!bytes) return std::nullopt;
  return ZarrJson::parse(with_words_quoted(as_text(*bytes)));
}

/// An absent field is null.
const ZarrJson& field_of(const ZarrJson& object, const char* name) {
  static const ZarrJson null;
  const auto found = object.find(name);
  return found != object.end() ? *found : null;
}

std::string text_of(const ZarrJson& value, const char* otherwise = "") {
  return value.is_null() ? otherwise : value.get<std::string>();
}

/// Version 3 gives a type, a grid or a codec as its name, or as an object with a configuration.
std::string extension_name(const ZarrJson& value) {
  return text_of(value.is_string() ? value : value.at("name"));
}

const ZarrJson& setting_of(const ZarrJson& extension, const char* name) {
  return field_of(field_of(extension, "configuration"), name);
}

Shape extents_of(const ZarrJson& list, std::string_view name) {
  if (!list.is_array() || list.size() > kMostZarrAxes) throw_bad_zarr(name);
  Shape shape;
  for (const ZarrJson& extent : list) {
    if (!extent.is_number_unsigned()) throw_bad_zarr(name);
    shape.push_back(checked_product(extent.get<std::uint64_t>(), 1));
  }
  return shape;
}

std::optional<Number> number_of(const ZarrJson& value) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (value.is_number_unsigned()) return value.get<std::uint64_t>();
  if (value.is_number_integer()) return value.get<std::int64_t>();
  if (value.is_number()) return value.get<double>();
  const std::string text = value.is_string() ? text_of(value) : "";
  if (text == "NaN") return std::numeric_limits<Number>::quiet_NaN();
  if (text == "Infinity") return std::numeric_limits<Number>::infinity();
  if (text == "-Infinity") return -std::numeric_limits<Number>::infinity();
  if (text == "NaT") return std::numeric_limits<std::int64_t>::min();
  return std::nullopt;
}

/// In version 3, xarray writes the _FillValue of floats as a little-endian double in base64.
std::optional<Number> number_in_base64(std::string_view text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  if (text.size() != 12 || text.find_first_not_of(kDigits) != 11) return std::nullopt;
  __uint128_t bits = 0;
  for (const char digit : text.substr(0, 11)) bits = bits << 6U | kDigits.find(digit);
  return std::bit_cast<double>(__builtin_bswap64(static_cast<std::uint64_t>(bits >> 2U)));
}

void take_attributes(const ZarrJson& attributes, Variable& variable) {
  if (attributes.is_null()) return;
  for (const auto& [name, value] : attributes.get_ref<const ZarrJson::object_t&>()) {
    Attribute& attribute = variable.attributes[name];
    if (value.is_string()) attribute.text = text_of(value);
    if (value.is_boolean() && value.get<bool>()) attribute.text = "true";
    // Iterating over a single value gives that value.
    for (const ZarrJson& item : value) {
      auto number = number_of(item);
      if (!number && name == "_FillValue") number = number_in_base64(attribute.text);
      if (number) attribute.numbers.push_back(*number);
    }
  }
}

/// Takes a type as NumPy writes it, such as "<f4". Returns false if it is none of our numbers.
bool take_numpy_type(std::string_view name, ArrayHeader& header) {
  if (name.size() < 3 || std::string_view("<>|").find(name[0]) == std::string_view::npos)
    return false;
  header.endian = name[0] == '>' ? Endian::big : Endian::little;
  header.boolean = name.substr(1) == "b1";
  const bool is_time = name.substr(1, 2) == "M8" || name.substr(1, 2) == "m8";
  const char kind = is_time ? 'i' : header.boolean ? 'u' : name[1];
  if (!is_time && name.size() != 3) return false;
  const auto type = parse_dtype(fmt::format("{}{}", kind, 8 * (name[2] - '0')));
  header.type = type.value_or(DType::u8);
  return type.has_value();
}

/// Times stay numbers, and NaT is missing.
void mark_as_time(std::string units, Variable& variable) {
  variable.array.header.type = DType::i64;
  variable.attributes["units"].text = std::move(units);
  variable.array.header.packing.fills.push_back(std::numeric_limits<std::int64_t>::min());
}

/// Text is passed over. So are complex numbers and records, but those fail --require-finite.
void pass_over_type(const std::string& name, bool is_text, Variable& variable) {
  variable.member.kind = Member::Kind::other;
  if (!is_text) variable.member.error = fmt::format("its type, {}, is not supported", name);
}

/// The bits of the 16-bit float that has this value. The positive ones rise with their bits.
template <class Float>
std::uint64_t bits_of_short_float(double value, std::uint16_t infinity) {
  if (std::isnan(value)) return 0x7fff;
  std::uint16_t bits = 0;
  while (bits < infinity && widen(Float{bits}) < std::abs(value)) ++bits;
  return bits | (std::signbit(value) ? 0x8000U : 0U);
}

std::uint64_t bits_of_fill(const ZarrJson& fill, DType type) {
  if (const std::string text = fill.is_string() ? text_of(fill) : ""; text.starts_with("0x")) {
    std::uint64_t bits = 0;
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data() + 2, end, bits, 16);
    if (stop != end || error != std::errc()) throw_bad_zarr("fill_value");
    return bits;
  }
  const auto number = number_of(fill);
  if (!number) throw_bad_zarr("fill_value");
  const double rounded = round_to_precision(type, static_cast<double>(*number));
  if (type == DType::f16) return bits_of_short_float<Half>(rounded, 0x7c00);
  if (type == DType::bf16) return bits_of_short_float<BFloat>(rounded, 0x7f80);
  if (type == DType::f32) return std::bit_cast<std::uint32_t>(static_cast<float>(rounded));
  if (type == DType::f64) return std::bit_cast<std::uint64_t>(rounded);
  const Number span = std::ldexp(1.0L, 8 * static_cast<int>(size_of(type)));
  const Number least = is_signed_integer(type) ? -span / 2 : 0;
  if (*number != std::floor(*number) || *number < least || *number >= least + span)
    throw_bad_zarr("fill_value");
  return static_cast<std::uint64_t>(*number < 0 ? *number + span : *number);
}

void take_fill(const ZarrJson& fill, StoredArray& array) {
  const DType type = array.header.type;
  if (!fill.is_null())
    append_number(array.coding.fill, bits_of_fill(fill, type), size_of(type), array.header.endian);
}

void take_dimensions(const ZarrJson& names, Variable& variable) {
  if (!names.is_array() || names.size() != variable.array.header.shape.size()) return;
  for (const ZarrJson& name : names) variable.axes.push_back({.name = text_of(name)});
}

/// Adds a codec of numcodecs, or one of version 3 that has the same name and bytes.
void add_codec(const std::string& name, const ZarrJson& settings, std::vector<ChunkCodec>& codecs) {
  constexpr auto kKinds = std::to_array<std::pair<std::string_view, CodecKind>>({
      {"blosc", CodecKind::blosc},
      {"bz2", CodecKind::bzip2},
      {"crc32c", CodecKind::crc32c},
      {"delta", CodecKind::delta},
      {"fletcher32", CodecKind::fletcher32},
      {"gzip", CodecKind::gzip},
      {"lz4", CodecKind::numcodecs_lz4},
      {"lzma", CodecKind::lzma},
      {"shuffle", CodecKind::shuffle},
      {"zlib", CodecKind::zlib},
      {"zstd", CodecKind::zstd},
  });
  const std::string type = text_of(field_of(settings, "dtype"));
  if (text_of(field_of(settings, "astype"), type.c_str()) != type)
    throw_unsupported("codec", name + " with another stored type");
  // These only drop digits when a chunk is written.
  if (name == "bitround" || name == "quantize") return;
  const auto* const known =
      std::ranges::find_if(kKinds, [&](const auto& row) { return row.first == name; });
  if (known == kKinds.end()) throw_unsupported("codec", name);
  ChunkCodec codec{.kind = known->second};
  if (codec.kind == CodecKind::shuffle) {
    const auto size = number_of(field_of(settings, "elementsize")).value_or(4);
    if (std::isnan(size) || size < 0 || size > 1024) throw_bad_zarr("elementsize");
    codec.element_bytes = std::max(static_cast<std::uint32_t>(size), 1U);
  } else if (codec.kind == CodecKind::delta) {
    ArrayHeader element;
    if (!take_numpy_type(type, element) || element.boolean || element.type == DType::f16)
      throw_unsupported("codec", "delta of " + type);
    codec.type = element.type;
    codec.endian = element.endian;
  } else if (codec.kind == CodecKind::lzma && number_of(field_of(settings, "format")) == 3) {
    throw_unsupported("codec", "lzma in its raw format");
  } else if (text_of(field_of(settings, "location"), "end") != "end") {
    throw_unsupported("codec", name + " at the start");
  }
  codecs.push_back(codec);
}

char separator_of(const ZarrJson& value, const char* otherwise) {
  const std::string text = text_of(value, otherwise);
  if (text != "." && text != "/") throw_unsupported("separator", text);
  return text[0];
}

void take_chunk_shape(const ZarrJson& list, StoredArray& array) {
  array.chunk = extents_of(list, "the chunks' shape");
  if (array.chunk.size() != array.header.shape.size() ||
      (array.header.elements() > 0 && std::ranges::count(array.chunk, 0) > 0))
    throw_bad_zarr("the chunks' shape");
}

/// Returns false if the array holds no numbers that we read.
bool take_version_2_type(const ZarrJson& metadata, Variable& variable) {
  const ZarrJson& type = metadata.at("dtype");
  const std::string name = type.is_string() ? text_of(type) : "a record";
  const char kind = type.is_string() && name.size() > 1 ? name[1] : 'V';
  if (name == "bfloat16") {
    variable.array.header.type = DType::bf16;
    return true;
  }
  if (take_numpy_type(name, variable.array.header)) {
    if (kind == 'M' || kind == 'm') mark_as_time(name.substr(1), variable);
    return true;
  }
  if (std::string_view("SUOVc").find(kind) == std::string_view::npos)
    throw_unsupported("type", name);
  bool is_text = kind == 'S' || kind == 'U';
  for (const ZarrJson& filter : field_of(metadata, "filters")) {
    const std::string id = text_of(filter.at("id"));
    if (id == "vlen-utf8" || id == "vlen-bytes") is_text = true;
  }
  pass_over_type(name, is_text, variable);
  return false;
}

void take_version_2(const ZarrJson& metadata, const ZarrJson& attributes, ZarrNode& node) {
  Variable& variable = node.variable;
  StoredArray& array = variable.array;
  array.header.shape = extents_of(metadata.at("shape"), "shape");
  take_attributes(attributes, variable);
  const ZarrJson& dimensions = field_of(attributes, "_ARRAY_DIMENSIONS");
  take_dimensions(dimensions, variable);
  if (!take_version_2_type(metadata, variable)) return;
  take_chunk_shape(metadata.at("chunks"), array);
  node.separator = separator_of(field_of(metadata, "dimension_separator"), ".");
  const std::string order = text_of(metadata.at("order"));
  if (order != "C" && order != "F") throw_bad_zarr("order");
  for (std::size_t axis = array.chunk.size(); order == "F" && axis-- > 0;)
    array.coding.axis_order.push_back(axis);
  for (const ZarrJson& filter : field_of(metadata, "filters"))
    add_codec(text_of(filter.at("id")), filter, array.coding.codecs);
  if (const ZarrJson& compressor = metadata.at("compressor"); !compressor.is_null())
    add_codec(text_of(compressor.at("id")), compressor, array.coding.codecs);
  const ZarrJson& fill = field_of(metadata, "fill_value");
  take_fill(fill, array);
  // In this version, xarray keeps _FillValue as the array's own fill value.
  if (const auto missing = number_of(fill); missing && !dimensions.is_null())
    variable.attributes["_FillValue"].numbers = {*missing};
}

/// Follows the codecs of version 3 in the writer's order, and into a shard.
class CodecChain {
 public:
  explicit CodecChain(ZarrNode& node)
      : node_(node), array_(node.variable.array), order_(array_.coding.axis_order) {
    order_.resize(array_.chunk.size());
    std::iota(order_.begin(), order_.end(), 0);
  }

  void take(const ZarrJson& codecs) {
    const ZarrJson* inner = nullptr;
    bool has_bytes = false;
    for (const ZarrJson& codec : codecs) {
      const std::string name = extension_name(codec);
      if (inner != nullptr) throw_unsupported("codec", name + " of a whole shard");
      const bool takes_array = name == "transpose" || name == "bytes" || name == "sharding_indexed";
      if (takes_array && has_bytes) throw_bad_zarr("codecs");
      // What a filter such as delta makes of a chunk depends on how that lay in the writer's
      // memory.
      const bool reorders = name == "transpose" || name == "sharding_indexed";
      if (reorders && !array_.coding.codecs.empty())
        throw_unsupported("codec", name + " after a filter");
      if (name == "transpose") {
        transpose(setting_of(codec, "order"));
      } else if (name == "bytes") {
        array_.header.endian = endian_of(codec);
        has_bytes = true;
      } else if (name == "sharding_indexed") {
        take_shards(codec);
        inner = &codec.at("configuration").at("codecs");
      } else {
        const std::size_t prefix = name.starts_with("numcodecs.") ? name.find('.') + 1 : 0;
        add_codec(name.substr(prefix), field_of(codec, "configuration"), array_.coding.codecs);
      }
    }
    if (inner != nullptr) return take(*inner);
    if (!has_bytes) throw_bad_zarr("codecs");
    for (ChunkCodec& codec : array_.coding.codecs) {
      if (codec.kind != CodecKind::delta) continue;
      if (!std::ranges::is_sorted(order_)) throw_unsupported("codec", "delta after transpose");
      codec.endian = array_.header.endian;
    }
  }

 private:
  static Endian endian_of(const ZarrJson& codec) {
    const std::string name = text_of(setting_of(codec, "endian"), "little");
    if (name != "little" && name != "big") throw_bad_zarr("endian");
    return name == "big" ? Endian::big : Endian::little;
  }

  void transpose(const ZarrJson& list) {
    const Shape axes = extents_of(list, "transpose");
    if (!std::ranges::is_permutation(axes, order_)) throw_bad_zarr("transpose");
    const std::vector<std::uint32_t> before = order_;
    for (std::size_t place = 0; place < axes.size(); ++place) order_[place] = before[axes[place]];
  }

  /// The inner chunks become the array's chunks. Their shape and their index have the axes in the
  /// order that any earlier transpose has left.
  void take_shards(const ZarrJson& codec) {
    if (node_.shards) throw_unsupported("codec", "sharding_indexed inside a shard");
    ZarrShards& shards = node_.shards.emplace();
    const Shape inner = extents_of(setting_of(codec, "chunk_shape"), "chunk_shape");
    if (inner.size() != order_.size()) throw_bad_zarr("chunk_shape");
    shards.chunks.resize(inner.size());
    shards.strides.resize(inner.size());
    for (std::size_t place = inner.size(); place-- > 0;) {
      const std::size_t axis = order_[place];
      if (inner[place] == 0 || array_.chunk[axis] % inner[place] != 0)
        throw_bad_zarr("chunk_shape");
      shards.chunks[axis] = std::exchange(array_.chunk[axis], inner[place]) / inner[place];
      shards.strides[axis] = shards.count;
      shards.count = checked_product(shards.count, shards.chunks[axis]);
    }
    const std::string location = text_of(setting_of(codec, "index_location"), "end");
    if (location != "start" && location != "end") throw_bad_zarr("index_location");
    shards.index_is_first = location == "start";
    for (const ZarrJson& step : codec.at("configuration").at("index_codecs")) {
      const std::string name = extension_name(step);
      if (name == "bytes") {
        shards.index_endian = endian_of(step);
      } else if (name == "crc32c") {
        shards.index_checksums.push_back({.kind = CodecKind::crc32c});
      } else {
        throw_unsupported("codec", name + " of a shard's index");
      }
    }
  }

  ZarrNode& node_;
  StoredArray& array_;
  std::vector<std::uint32_t>& order_;
};

/// Returns false if the array holds no numbers that we read.
bool take_version_3_type(const ZarrJson& type, Variable& variable) {
  const std::string name = extension_name(type);
  const auto is_among = [&](std::string_view names) {
    return names.find(' ' + name + ' ') != std::string_view::npos;
  };
  const bool is_text =
      is_among(" string bytes fixed_length_utf32 null_terminated_bytes variable_length_bytes ");
  if (is_text || is_among(" complex64 complex128 struct structured raw_bytes ")) {
    pass_over_type(name, is_text, variable);
    return false;
  }
  if (is_among(" numpy.datetime64 numpy.timedelta64 ")) {
    const auto factor = number_of(setting_of(type, "scale_factor")).value_or(1);
    mark_as_time(fmt::format("{}8[{}{}]", name == "numpy.datetime64" ? 'M' : 'm',
                             factor == 1 ? "" : shortest(static_cast<double>(factor)),
                             text_of(setting_of(type, "unit"))),
                 variable);
    return true;
  }
  variable.array.header.boolean = name == "bool";
  const auto parsed = parse_dtype(name == "bool" ? "u8" : name);
  if (!parsed) throw_unsupported("type", name);
  variable.array.header.type = *parsed;
  return true;
}

/// The specification lets a reader ignore a field that it does not know only if the field says so.
void require_known_fields(const ZarrJson& metadata) {
  constexpr std::string_view kKnown =
      " zarr_format node_type shape data_type chunk_grid chunk_key_encoding fill_value codecs "
      "attributes storage_transformers dimension_names consolidated_metadata ";
  for (const auto& [name, value] : metadata.get_ref<const ZarrJson::object_t&>()) {
    if (kKnown.find(' ' + name + ' ') == std::string_view::npos &&
        number_of(field_of(value, "must_understand")) != 0)
      throw_unsupported("field of metadata", name);
  }
  for (const ZarrJson& transformer : field_of(metadata, "storage_transformers"))
    throw_unsupported("storage transformer", extension_name(transformer));
}

void take_version_3(const ZarrJson& metadata, ZarrNode& node) {
  Variable& variable = node.variable;
  StoredArray& array = variable.array;
  if (number_of(metadata.at("zarr_format")) != 3) throw_bad_zarr("zarr_format");
  require_known_fields(metadata);
  take_attributes(field_of(metadata, "attributes"), variable);
  node.is_group = text_of(metadata.at("node_type")) == "group";
  if (node.is_group) return;
  array.header.shape = extents_of(metadata.at("shape"), "shape");
  take_dimensions(field_of(metadata, "dimension_names"), variable);
  if (!take_version_3_type(metadata.at("data_type"), variable)) return;
  const ZarrJson& grid = metadata.at("chunk_grid");
  if (extension_name(grid) != "regular") throw_unsupported("chunk grid", extension_name(grid));
  take_chunk_shape(setting_of(grid, "chunk_shape"), array);
  const ZarrJson& keys = metadata.at("chunk_key_encoding");
  node.key_begins_with_c = extension_name(keys) == "default";
  if (!node.key_begins_with_c && extension_name(keys) != "v2")
    throw_unsupported("chunk key encoding", extension_name(keys));
  node.separator = separator_of(setting_of(keys, "separator"), node.key_begins_with_c ? "/" : ".");
  CodecChain(node).take(metadata.at("codecs"));
  take_fill(metadata.at("fill_value"), array);
}

/// Returns false if there is no node.
bool take_node(const KeyStore& store, const std::string& prefix, ZarrNode& node) try {
  if (const auto metadata = read_json(store, prefix + "zarr.json")) {
    take_version_3(*metadata, node);
    return true;
  }
  const auto metadata = read_json(store, prefix + ".zarray");
  node.is_group = !metadata && read_json(store, prefix + ".zgroup");
  if (!metadata && !node.is_group) return false;
  const ZarrJson attributes = read_json(store, prefix + ".zattrs").value_or(nullptr);
  if (metadata) {
    take_version_2(*metadata, attributes, node);
  } else {
    take_attributes(attributes, node.variable);
  }
  return true;
} catch (const ZarrJson::exception& error) {
  throw FileError(fmt::format("its Zarr metadata is not valid: {}", error.what()));
}

}  // namespace

std::optional<ZarrNode> read_zarr_node(const KeyStore& store, const std::string& prefix) {
  ZarrNode node{.variable = {.member = {.kind = Member::Kind::array}}};
  try {
    if (!take_node(store, prefix, node)) return std::nullopt;
    node.variable.member.size = node.variable.array.header.bytes();
    return node;
  } catch (const FileError& error) {
    return ZarrNode{.variable = {.member = {.kind = Member::Kind::array, .error = error.what()}}};
  }
}

}  // namespace grayhound::io
