#include "io/array/array_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "io/array/nifti_header.hpp"
#include "io/file/path.hpp"
#include "io/text.hpp"

namespace grayhound::io {
namespace {

[[noreturn]] void refuse_records(const RecordChain& chain) {
  throw FileError(fmt::format(
      "it consists of Fortran records, whose markers are not data; use --fortran{}, or --raw if "
      "every byte is data",
      chain.endian() == Endian::big ? " --endian big" : ""));
}

bool is_npy(Input& input) { return has_at(input.peek(kNpyMagic.size()), 0, kNpyMagic); }

}  // namespace

ArrayHeader read_array_header(Input& input, std::optional<DType> wanted) {
  return is_npy(input) ? read_npy_header(input, wanted) : read_nifti_header(input);
}

std::optional<DType> dtype_of_extension(const std::string& path) {
  return parse_dtype(extension_of(path));
}

ArrayReader::ArrayReader(Input& input, const ReadOptions& options, bool described)
    : input_(input), is_described_(described), partial_(options.count.has_value()) {
  if (described) {
    open_described(options);
  } else {
    open_raw(options);
  }
  samples_ = {.type = header_.read_type(), .packings = {header_.packing}};
  start_ = input_.position();
  if (options.count) {
    if (elements_ && options.count > elements_) {
      throw FileError(fmt::format("--count is {}, but the array has {}", *options.count,
                                  counted(*elements_, "element")));
    }
    elements_ = options.count;
  }
  if (elements_) checked_product(*elements_, size_of(header_.type));
  if (const auto size = input_.size(); size && !records_) {
    check_size(*size - start_);
    elements_ = elements_.value_or((*size - start_) / size_of(header_.type));
  }
}

void ArrayReader::open_described(const ReadOptions& options) {
  const ArrayHeader* const given = input_.array_header();
  std::string_view kind = "container";
  if (given == nullptr) kind = is_npy(input_) ? ".npy" : "NIfTI";
  if (options.offset != 0 || options.fortran)
    throw FileError(
        fmt::format("a {} file describes itself; --offset and --fortran need --raw", kind));
  header_ = given != nullptr ? *given : read_array_header(input_, options.dtype);
  if (options.dtype && options.dtype != header_.type) {
    throw FileError(fmt::format("--dtype {} contradicts the {} header, which says {}",
                                name_of(*options.dtype), kind, header_.stored_name()));
  }
  if (options.endian && options.endian != header_.endian && size_of(header_.type) > 1)
    throw FileError(fmt::format("--endian contradicts the {} header", kind));
  elements_ = header_.elements();
}

void ArrayReader::open_raw(const ReadOptions& options) {
  header_.type =
      options.dtype.value_or(dtype_of_extension(input_.path()).value_or(options.default_dtype));
  header_.endian = options.endian.value_or(Endian::little);
  if (const std::uint64_t skipped = input_.skip(options.offset); skipped != options.offset) {
    throw FileError(fmt::format("--offset {} lies past the end, at {}", options.offset,
                                counted(skipped, "byte")));
  }
  if (options.fortran) records_.emplace(input_, header_.endian, size_of(header_.type));
  if (!options.fortran && !options.raw && options.offset == 0) look_for_records();
}

void ArrayReader::look_for_records() {
  constexpr std::size_t kStartBytes = 4096;
  const Bytes start = input_.peek(kStartBytes);
  for (const std::size_t width : {4, 8}) {
    // Data of one value also reads as records, if that value is a multiple of its size.
    if (start.size() <= width ||
        std::ranges::equal(start.subspan(width), start.first(start.size() - width)))
      continue;
    for (const Endian endian : {Endian::little, Endian::big}) {
      RecordChain chain(endian, width);
      if (!input_.size()) {
        chains_.push_back(chain);
      } else if (chain.frames(input_)) {
        refuse_records(chain);
      }
    }
  }
}

void ArrayReader::check_size(std::uint64_t bytes) const {
  const std::uint64_t whole = bytes / size_of(header_.type);
  if (elements_ && whole < *elements_) {
    throw FileError(fmt::format("the file is truncated: it has {} of the {} that {}", whole,
                                counted(*elements_, "element"),
                                partial_ ? "--count asks for" : "its header promises"));
  }
  const std::uint64_t over = bytes - elements_.value_or(whole) * size_of(header_.type);
  if (over != 0 && !partial_) {
    throw FileError(fmt::format("{} left over after the last whole {} element{}",
                                counted(over, "byte"), name_of(type()),
                                elements_ ? "" : "; check --dtype and --offset"));
  }
}

std::byte* ArrayReader::stored_place(std::byte* to, std::size_t count) const {
  return to + count * (size_of(type()) - size_of(header_.type));
}

const ChunkedArray* ArrayReader::chunked() const {
  const bool is_whole = elements_ == header_.elements() && !header_.shape.empty();
  return is_whole ? input_.source().chunked() : nullptr;
}

Geometry ArrayReader::geometry(std::uint64_t /*page*/) const {
  const Shape& shape = header_.shape;
  Geometry geometry;
  // Raw data has one axis, and so has an array of which --count takes only a part.
  if (!is_described_ || elements_ != header_.elements()) {
    geometry = {.axes = {{"", elements_.value_or(kEndless)}},
                .stored = {{0, elements_.value_or(kEndless)}},
                .is_flattened = shape.size() > 1};
  } else {
    geometry.axes = header_.axes();
    for (std::size_t i = 0; i < shape.size(); ++i) geometry.stored.push_back({i, shape[i]});
    if (header_.fortran_order) std::ranges::reverse(geometry.stored);
  }
  if (shape.empty()) return geometry;
  geometry.page_items = volume_of(std::span(shape).subspan(1));
  geometry.has_scattered_pages =
      (header_.fortran_order && geometry.page_items > 1 && shape[0] > 1) || chunked() != nullptr;
  return geometry;
}

Access ArrayReader::access() const {
  // A stream is read to its end, where its length is checked.
  if (!seekable()) return {};
  const ChunkedArray* const chunks = chunked();
  return {.items = elements_,
          .is_random = true,
          .held_bytes = chunks != nullptr ? chunks->working_bytes() : 0,
          .chunked = chunks,
          .has_plain_chunks = chunks != nullptr && header_.is_read_as_stored()};
}

std::size_t ArrayReader::read(std::byte* to, std::size_t count) {
  const std::size_t size = size_of(header_.type);
  if (elements_) count = std::min<std::uint64_t>(count, *elements_ - taken_);
  const std::size_t got = records_ ? records_->read(to, count * size)
                                   : input_.read(stored_place(to, count), count * size);
  for (RecordChain& chain : chains_) {
    chain.follow({reinterpret_cast<const std::uint8_t*>(to), got});
    if (got < count * size && chain.is_whole()) refuse_records(chain);
  }
  if (got < count * size) check_size(taken_ * size + got);
  taken_ += got / size;
  if (taken_ == elements_ && !partial_) {
    check_size(taken_ * size + input_.skip(std::numeric_limits<std::uint64_t>::max()));
  }
  decode_elements(header_, to, got / size, truth_);
  return got / size;
}

void ArrayReader::read_at(std::uint64_t first, std::byte* to, std::size_t count) const {
  const std::size_t size = size_of(header_.type);
  input_.read_at(start_ + first * size, stored_place(to, count), count * size);
  decode_elements(header_, to, count, truth_);
}

void ArrayReader::read_box(const Box& box, std::byte* to) const {
  input_.source().chunked()->read_box(box, stored_place(to, box.elements()));
  decode_elements(header_, to, box.elements(), truth_);
}

Bytes ArrayReader::mapped() {
  const std::size_t size = size_of(header_.type);
  if (!seekable() || !header_.is_read_as_stored() || input_.mapping() == nullptr) return {};
  const Bytes bytes = input_.mapping()->bytes().subspan(start_, elements_.value_or(0) * size);
  return std::bit_cast<std::uintptr_t>(bytes.data()) % size == 0 ? bytes : Bytes{};
}

}  // namespace grayhound::io
