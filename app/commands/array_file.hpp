#pragma once

#include <string>
#include <vector>

#include "app/options.hpp"
#include "engine/measure/result.hpp"
#include "io/array/array_header.hpp"
#include "io/file/output.hpp"

namespace grayhound::app {

/// One of the arrays that a command's results make up.
struct ArrayColumn {
  std::string name;
  /// Without a type, the cells are Numbers in the data's own units. They are written as integers if
  /// the data is of integers and none of them is NaN, and otherwise as f64.
  std::optional<DType> type;
  /// The shape of one result's cells. It follows the kept axes in the array's shape.
  io::Shape shape;
  bool has_channels_last = false;
  /// If this is not empty, the array is no result, and an .npz file gets just these values.
  std::vector<double> constants;
};

/// A cell has the type of its ArrayColumn, or is a Number.
template <class T>
void append_cell(std::string& cells, T value) {
  if constexpr (std::is_same_v<T, Number>) {
    // Two doubles hold any Number that we have, and unlike a Number they have no padding.
    const auto high = static_cast<double>(value);
    append_cell(cells, high);
    append_cell(cells, static_cast<double>(value - high));
  } else {
    cells.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
}

/// Gives a number's text. Integers keep every digit, which a double could not.
std::string text_of(Number value, bool is_integer);

/// Gives the name of a kept axis in an output. It differs from that of every other column.
std::string column_name(std::span<const KeptAxis> axes, std::size_t number);

/// Results as a .npy, .npz or TIFF file.
class ArrayFile {
 public:
  /// If it `stacks`, each sheet is one index of a new first axis. Otherwise it takes one sheet.
  ArrayFile(const std::string& path, bool stacks) : path_(path), stacks_(stacks), output_(path) {}

  /// Returns why the sheet does not fit the earlier ones, or nothing.
  std::string add(const Sheet& sheet);
  /// Gives the kinds of values on all sheets.
  [[nodiscard]] const Origin& origin() const { return all_.origin; }
  /// A stack is not written if an input has failed, because nothing would show which one it lacks.
  void commit(std::vector<ArrayColumn> columns, bool any_failed);

 private:
  using Write = std::function<void(io::Bytes)>;

  [[nodiscard]] io::Shape shape_of(std::size_t column) const;
  [[nodiscard]] DType type_of(std::size_t column) const;
  /// Gives the elements in pieces, each of which has a multiple of `run` of them.
  void read_elements(std::size_t column, DType type, std::size_t run, const Write& write) const;
  void write_npz();
  void write_tiff();

  std::string path_;
  bool stacks_;
  io::Output output_;
  std::vector<ArrayColumn> columns_;
  Sheet all_;
  std::uint64_t sheets_ = 0;
};

}  // namespace grayhound::app
