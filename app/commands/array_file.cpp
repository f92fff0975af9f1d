#include "app/commands/array_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "io/array/npy_header.hpp"
#include "io/containers/container.hpp"
#include "io/file/path.hpp"
#include "io/text.hpp"

namespace grayhound::app {
namespace {

constexpr std::size_t kNumberBytes = 2 * sizeof(double);
// Our .npy header has room for a shape of this many characters.
constexpr std::size_t kMostShapeText = 60;

void for_each_number(std::string_view cells, const auto& visit) {
  for (std::size_t at = 0; at < cells.size(); at += kNumberBytes) {
    std::array<double, 2> parts{};
    std::memcpy(parts.data(), &cells[at], kNumberBytes);
    visit(std::isfinite(parts[0]) ? Number{parts[0]} + parts[1] : parts[0]);
  }
}

void append_element(std::string& elements, DType type, Number value) {
  if (type == DType::i64) return append_cell(elements, static_cast<std::int64_t>(value));
  if (type == DType::u64) return append_cell(elements, static_cast<std::uint64_t>(value));
  if (type == DType::f32) return append_cell(elements, static_cast<float>(value));
  append_cell(elements, static_cast<double>(value));
}

io::Shape sizes_of(std::span<const KeptAxis> axes) {
  io::Shape shape;
  for (const KeptAxis& axis : axes) shape.push_back(axis.range.count);
  return shape;
}

}  // namespace

std::string text_of(Number value, bool is_integer) {
  if (!is_integer || value != std::floor(value) || std::abs(value) >= 0x1p64L)
    return io::shortest(static_cast<double>(value));
  return (value < 0 ? "-" : "") + std::to_string(static_cast<std::uint64_t>(std::abs(value)));
}

std::string column_name(std::span<const KeptAxis> axes, std::size_t number) {
  constexpr std::string_view kTaken =
      " file channel bin low high edges count counts nan inf min max sum exact mean std absmax rms "
      "r g "
      "b a total median stddev below above otsu range ";
  const std::string& name = axes[number].name;
  const bool is_numbered = name.size() > 1 && (name[0] == 'p' || name[0] == 'c') &&
                           name.find_first_not_of("0123456789.", 1) == std::string::npos;
  if (kTaken.find(' ' + name + ' ') == std::string_view::npos && !is_numbered &&
      std::ranges::count(axes, name, &KeptAxis::name) == 1)
    return name;
  return fmt::format("{}_{}", name, number);
}

std::string ArrayFile::add(const Sheet& sheet) {
  if (sheets_++ == 0) {
    all_ = sheet;
    return {};
  }
  if (sizes_of(sheet.axes) != sizes_of(all_.axes)) {
    return fmt::format("its results have the shape {}, and cannot be stacked on those of shape {}",
                       io::to_string(sizes_of(sheet.axes)), io::to_string(sizes_of(all_.axes)));
  }
  if (!std::ranges::equal(sheet.axes, all_.axes, {}, &KeptAxis::name, &KeptAxis::name))
    return "its results have other axes than the earlier ones, and cannot be stacked on them";
  all_.origin += sheet.origin;
  for (std::size_t i = 0; i < all_.axes.size(); ++i) {
    if (all_.axes[i].coordinate != sheet.axes[i].coordinate ||
        all_.axes[i].units != sheet.axes[i].units)
      all_.axes[i].coordinate.clear();
  }
  for (std::size_t i = 0; i < sheet.columns.size(); ++i)
    sheet.columns[i].read([&](std::string_view piece) { all_.columns[i].append(piece); });
  return {};
}

io::Shape ArrayFile::shape_of(std::size_t column) const {
  io::Shape shape = sizes_of(all_.axes);
  if (stacks_) shape.insert(shape.begin(), sheets_);
  shape.insert(shape.end(), columns_[column].shape.begin(), columns_[column].shape.end());
  if (io::to_string(shape).size() > kMostShapeText)
    throw FileError("the results have too many axes");
  return shape;
}

DType ArrayFile::type_of(std::size_t column) const {
  if (const auto type = columns_[column].type) return *type;
  if (all_.origin.has_floats()) return DType::f64;
  Number least = 0, greatest = 0;
  bool has_nan = false;
  all_.columns[column].read(
      [&](std::string_view cells) {
        for_each_number(cells, [&](Number value) {
          has_nan = has_nan || std::isnan(value);
          least = std::min(least, value);
          greatest = std::max(greatest, value);
        });
      },
      kNumberBytes);
  if (has_nan && std::max(-least, greatest) <= 0x1p53L) return DType::f64;
  if (!has_nan && least >= -0x1p63L && greatest < 0x1p63L) return DType::i64;
  if (!has_nan && least >= 0 && greatest < 0x1p64L) return DType::u64;
  throw FileError(
      fmt::format("no type of array holds every {} exactly; write text, which keeps every digit",
                  columns_[column].name));
}

void ArrayFile::read_elements(std::size_t column, DType type, std::size_t run,
                              const Write& write) const {
  const io::Spool& cells = all_.columns[column];
  if (columns_[column].type)
    return cells.read([&](std::string_view piece) { write(io::as_bytes(piece)); },
                      run * size_of(type));
  cells.read(
      [&](std::string_view piece) {
        std::string elements;
        for_each_number(piece, [&](Number value) { append_element(elements, type, value); });
        write(io::as_bytes(elements));
      },
      run * kNumberBytes);
}

void ArrayFile::write_npz() {
  const auto zip = io::container_of_name("a.zip")->write(output_);
  const auto start = [&](const std::string& name, DType type, const io::Shape& shape) {
    const io::ByteVector header = io::make_npy_header(type, shape);
    // A fixed time gives the same bytes in every run.
    zip->start(name + ".npy", header.size() + io::volume_of(shape) * size_of(type), {});
    zip->write(header);
  };
  const auto write_list = [&](const std::string& name, DType type, const auto& values) {
    start(name, type, {values.size()});
    std::string elements;
    for (const Number value : values) append_element(elements, type, value);
    zip->write(io::as_bytes(elements));
  };
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    if (!columns_[i].constants.empty()) {
      write_list(columns_[i].name, DType::f64, columns_[i].constants);
      continue;
    }
    const DType type = type_of(i);
    start(columns_[i].name, type, shape_of(i));
    read_elements(i, type, 1, [&](io::Bytes bytes) { zip->write(bytes); });
  }
  for (std::size_t i = 0; i < all_.axes.size(); ++i) {
    const DType own = all_.axes[i].coordinate_type;
    const DType type = own == DType::f32 || own == DType::u64 ? own
                       : is_float(own)                        ? DType::f64
                                                              : DType::i64;
    std::string name = column_name(all_.axes, i);
    // A member's name must not lead into another folder when the file is unpacked.
    std::ranges::replace(name, '/', '_');
    if (!all_.axes[i].coordinate.empty()) write_list(name, type, all_.axes[i].coordinate);
  }
  zip->finish();
}

void ArrayFile::write_tiff() {
  const io::Shape whole = shape_of(0);
  io::Shape shape = whole;
  io::ImageInfo image{{.type = type_of(0)}};
  if (columns_[0].has_channels_last) {
    image.channels = static_cast<int>(shape.back());
    shape.pop_back();
  }
  if (shape.size() > 3 || io::volume_of(whole) == 0) {
    throw FileError(fmt::format("a TIFF cannot hold results of the shape {}; write .npy",
                                io::to_string(whole)));
  }
  shape.insert(shape.begin(), 3 - shape.size(), 1);
  image.frames = shape[0];
  image.height = shape[1];
  image.width = shape[2];
  const auto writer = io::kTiff.write(output_, {});
  writer->start(image);
  read_elements(0, image.type, image.width * image.channels, [&](io::Bytes rows) {
    writer->write(reinterpret_cast<const std::byte*>(rows.data()),
                  rows.size() / image.pixel_bytes());
  });
  writer->finish();
}

void ArrayFile::commit(std::vector<ArrayColumn> columns, bool any_failed) try {
  columns_ = std::move(columns);
  if (stacks_ && any_failed)
    throw FileError("not written, because it would lack the results of an input");
  if (sheets_ == 0 || (all_.columns.empty() && all_.axes.empty()))
    throw FileError("not written, because no input gives the results a shape");
  all_.columns.resize(columns_.size());
  const std::string extension = io::extension_of(path_);
  if (extension == "npz") {
    write_npz();
  } else if (extension == "npy") {
    const DType type = type_of(0);
    output_.write(io::make_npy_header(type, shape_of(0)));
    read_elements(0, type, 1, [&](io::Bytes bytes) { output_.write(bytes); });
  } else {
    write_tiff();
  }
  output_.commit();
} catch (const io::OutputError&) {
  throw;
} catch (const FileError& error) {
  throw io::OutputError(path_, error.what());
}

}  // namespace grayhound::app
