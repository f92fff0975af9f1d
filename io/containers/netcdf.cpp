#include <fmt/core.h>

#include <array>
#include <cstring>

#include "io/containers/variables.hpp"
#include "io/text.hpp"

// The classic formats of NetCDF; version 4 is HDF5. The header is read here because netCDF-C does
// not tell where a variable lies, and gives zeros for whatever a cut file lacks.
namespace grayhound::io {
namespace {

constexpr std::uint32_t kDimensionsTag = 10, kVariablesTag = 11, kAttributesTag = 12, kCharType = 2;
// By their numbers, from 1. Characters count as bytes.
constexpr std::array kTypes{DType::i8, DType::u8,  DType::i16, DType::i32, DType::f32, DType::f64,
                            DType::u8, DType::u16, DType::u32, DType::i64, DType::u64};

std::uint64_t padded(std::uint64_t bytes) { return divide_up<std::uint64_t>(bytes, 4) * 4; }

[[noreturn]] void throw_invalid() {
  throw FileError("not a valid NetCDF file: its header is damaged");
}

class Header {
 public:
  explicit Header(Input& input) : input_(input) {
    const ByteVector magic = bytes(4);
    version_ = magic[3];
    if (!has_at(magic, 0, "CDF") || (version_ != 1 && version_ != 2 && version_ != 5))
      throw_invalid();
    records_ = number(version_ == 5 ? 8 : 4);
    if (records_ == (version_ == 5 ? ~std::uint64_t{0} : 0xffffffff))
      throw FileError("it is still being written: its number of records is not set");
  }

  std::vector<Variable> read() {
    for (std::uint64_t left = list(kDimensionsTag); left > 0; --left) {
      std::string own = name();
      dimensions_.emplace_back(std::move(own), count());
    }
    Variable global;
    read_attributes(global);
    std::vector<Variable> variables;
    for (std::uint64_t left = list(kVariablesTag); left > 0; --left)
      variables.push_back(read_variable());

    // The rows of all record variables take turns. A lone variable's are not padded.
    std::uint64_t stride = 0;
    const auto has_records = [](const Variable& variable) { return variable.array.stride != 0; };
    const bool alone = std::ranges::count_if(variables, has_records) == 1;
    for (const Variable& variable : variables)
      stride = checked_product(
          stride + (alone ? variable.array.stride : padded(variable.array.stride)), 1);
    for (Variable& variable : variables)
      variable.array.stride = has_records(variable) && !alone ? stride : 0;
    return variables;
  }

 private:
  ByteVector bytes(std::uint64_t size) {
    if (size > kMostHeaderBytes || input_.position() + size > kMostHeaderBytes)
      throw FileError(fmt::format("its header is longer than the limit of {} bytes",
                                  with_commas(kMostHeaderBytes)));
    if (input_.size() && input_.size() < input_.position() + size) throw_truncated();
    ByteVector field(size);
    input_.read_exactly(field.data(), size);
    input_.skip(padded(size) - size);
    return field;
  }

  std::uint64_t number(std::size_t size) {
    return number_at<std::uint64_t>(bytes(size), 0, size, Endian::big);
  }
  std::uint64_t count() { return checked_product(number(version_ == 5 ? 8 : 4), 1); }
  std::string name() { return std::string(as_text(bytes(count()))); }

  std::uint64_t list(std::uint32_t tag) {
    const std::uint64_t found = number(4), length = count();
    if (found != tag && (found != 0 || length != 0)) throw_invalid();
    return length;
  }

  std::uint64_t type() {
    const std::uint64_t code = number(4);
    if (code < 1 || code > kTypes.size()) throw_invalid();
    return code;
  }

  void read_attributes(Variable& variable) {
    for (std::uint64_t left = list(kAttributesTag); left > 0; --left) {
      Attribute& attribute = variable.attributes[name()];
      const std::uint64_t code = type();
      const std::size_t size = size_of(kTypes.at(code - 1));
      const ByteVector values = bytes(checked_product(count(), size));
      if (code == kCharType) attribute.text = as_text(values).substr(0, as_text(values).find('\0'));
      for (std::size_t at = 0; at < values.size() && code != kCharType; at += size) {
        visit_dtype(kTypes.at(code - 1), [&]<class T>(T) {
          const auto bits =
              static_cast<KeyOf<T>>(number_at<std::uint64_t>(values, at, size, Endian::big));
          attribute.numbers.push_back(widen(bits_as<T>(bits)));
        });
      }
    }
  }

  Variable read_variable() {
    Variable variable{name(), {.kind = Member::Kind::array}};
    variable.is_netcdf = true;
    ArrayHeader& header = variable.array.header;
    for (std::uint64_t left = count(); left > 0; --left) {
      const std::uint64_t id = count();
      if (id >= dimensions_.size()) throw_invalid();
      if (dimensions_[id].first == variable.name) variable.member.kind = Member::Kind::coordinate;
      header.shape.push_back(dimensions_[id].second);
      variable.axes.push_back({.coordinate = dimensions_[id].first});
    }
    read_attributes(variable);
    const std::uint64_t code = type();
    if (code == kCharType) variable.member.kind = Member::Kind::other;
    header.type = kTypes.at(code - 1);
    header.endian = Endian::big;
    // The stored size is redundant, and wrong for a variable of 4 GiB or more.
    number(version_ == 5 ? 8 : 4);
    variable.member.offset = number(version_ == 1 ? 4 : 8);
    if (!header.shape.empty() && header.shape[0] == 0) {
      header.shape[0] = 1;
      variable.array.stride = header.bytes();
      header.shape[0] = records_;
    }
    return variable;
  }

  Input& input_;
  int version_ = 0;
  std::uint64_t records_ = 0;
  std::vector<std::pair<std::string, std::uint64_t>> dimensions_;
};

// One read for many records pays while they lie this close.
constexpr std::uint64_t kCloseStride = 4096;

/// The same part of every record. Positions count the bytes of these rows alone.
struct RecordRows {
  std::uint64_t offset, width, stride;

  [[nodiscard]] std::uint64_t offset_of(std::uint64_t position) const {
    return offset + position / width * stride + position % width;
  }

  /// Hands `copy` the offset of each row's part, and the part of `to` that it belongs in.
  void for_each_run(std::uint64_t position, std::span<std::uint8_t> to, const auto& copy) const {
    std::uint64_t from = offset_of(position), left = width - position % width;
    while (!to.empty()) {
      const std::size_t run = std::min<std::uint64_t>(to.size(), std::exchange(left, width));
      copy(from, to.first(run));
      to = to.subspan(run);
      from += run + stride - width;
    }
  }
};

void gather_rows(const ByteSource& file, const RecordRows& rows, std::uint64_t position,
                 std::span<std::uint8_t> to) {
  constexpr std::uint64_t kWindowBytes = 1 << 18;
  ByteVector window;
  std::uint64_t window_start = 0;
  rows.for_each_run(position, to, [&](std::uint64_t from, std::span<std::uint8_t> run) {
    if (rows.stride > kCloseStride) return file.read_at(from, run.data(), run.size());
    if (from + run.size() > window_start + window.size()) {
      window_start = from;
      window.resize(std::min(kWindowBytes, rows.offset_of(position + to.size() - 1) + 1 - from));
      file.read_at(from, window.data(), window.size());
    }
    std::memcpy(run.data(), &window[from - window_start], run.size());
  });
}

/// Serves the record variables of one file whose rows are short. Each of them would need a read for
/// every record, or a pass over all the others. So one pass fetches a band, which is the same few
/// bytes of every record, and the neighbouring variables find their rows in it.
class RecordBands {
 public:
  struct Band {
    RecordRows rows;
    std::mutex mutex;
    ByteVector bytes;  ///< Empty until it is fetched.
  };

  /// Null if the variable's rows are too long, too close or too many to gain from this.
  std::shared_ptr<const Band> around(const ByteSource& file, const Member& member) {
    constexpr std::uint64_t kMostBandBytes = std::uint64_t{8} << 20U;
    const std::uint64_t records = member.array->header.shape[0], row = member.size / records;
    const std::uint64_t stride = member.array->stride;
    const std::uint64_t step = std::min(kMostBandBytes / records, stride - row);
    if (row > kCloseStride || stride < 32 * row || step < 2 * row) return nullptr;
    // Bands begin at fixed places, so that the order in which threads ask does not multiply them.
    const std::uint64_t offset = member.offset / step * step;
    const std::uint64_t width =
        std::min(step + row, file.size().value_or(0) - offset - (records - 1) * stride);
    const std::shared_ptr<Band> band = find_or_add({offset, width, stride}, member.offset, row);
    // Threads that wait here hold their band, even if faster ones move on to the next two.
    const std::scoped_lock lock(band->mutex);
    if (band->bytes.empty()) {
      ByteVector bytes(records * band->rows.width);
      gather_rows(file, band->rows, 0, bytes);
      band->bytes = std::move(bytes);
    }
    return band;
  }

 private:
  /// A band that holds the row at `offset`. A new one gets the `rows` given.
  std::shared_ptr<Band> find_or_add(const RecordRows& rows, std::uint64_t offset,
                                    std::uint64_t row) {
    const std::scoped_lock lock(mutex_);
    for (const auto& band : bands_) {
      if (band && band->rows.offset <= offset &&
          offset + row <= band->rows.offset + band->rows.width)
        return band;
    }
    // The band before stays, because threads finish its variables at different times.
    bands_[1] = std::exchange(bands_[0], std::make_shared<Band>());
    bands_[0]->rows = rows;
    return bands_[0];
  }

  std::mutex mutex_;
  std::array<std::shared_ptr<Band>, 2> bands_;
};

/// One variable's rows, from among those of the others.
class RecordBytes final : public ByteSource {
 public:
  RecordBytes(ContainerFile& file, const Member& member)
      : member_(member),
        rows_{member.offset, member.size / member.array->header.shape[0], member.array->stride},
        file_(file.seekable_slice()),
        bands_(std::static_pointer_cast<RecordBands>(
            file.handle([] { return std::make_shared<RecordBands>(); }))) {
    const std::uint64_t span =
        checked_product(member.size / rows_.width - 1, rows_.stride) + rows_.width;
    if (const auto size = file_->size().value_or(0);
        size < member.offset || size - member.offset < span)
      throw_truncated();
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return member_.size; }

  void read_at(std::uint64_t offset, void* to, std::size_t size) const override {
    const std::span target(static_cast<std::uint8_t*>(to), size);
    // A small slice is not worth a pass over all the records.
    const bool is_small = size < std::min<std::uint64_t>(member_.size, 16384);
    const auto band = is_small ? nullptr : bands_->around(*file_, member_);
    if (!band) return gather_rows(*file_, rows_, offset, target);
    const RecordRows rows{rows_.offset - band->rows.offset, rows_.width, band->rows.width};
    rows.for_each_run(offset, target, [&](std::uint64_t from, std::span<std::uint8_t> run) {
      std::memcpy(run.data(), &band->bytes[from], run.size());
    });
  }

 private:
  Member member_;
  RecordRows rows_;
  std::unique_ptr<ByteSource> file_;
  std::shared_ptr<RecordBands> bands_;
};

}  // namespace

extern const Container kNetCdf{
    .name = "NetCDF",
    .extensions = " nc cdf ",
    .holds = Container::Holds::variables,
    .recognise =
        [](Bytes head) {
          return has_at(head, 0, "CDF\1") || has_at(head, 0, "CDF\2") || has_at(head, 0, "CDF\5");
        },
    .list = [](ContainerFile&, Input& stream,
               MemberList& members) { list_cf_variables(Header(stream).read(), members); },
    .open = [](ContainerFile& file, const Member& member,
               const ReadOptions&) -> std::unique_ptr<ByteSource> {
      if (member.size == 0) return memory_bytes({});
      if (member.array->stride == 0) return file.slice(member.offset, member.size);
      return std::make_unique<RecordBytes>(file, member);
    },
};

}  // namespace grayhound::io
