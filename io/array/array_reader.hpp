#pragma once

#include <cstdint>
#include <optional>

#include "io/array/chunked.hpp"
#include "io/array/fortran_records.hpp"
#include "io/array/npy_header.hpp"
#include "io/file/input.hpp"
#include "io/read_options.hpp"
#include "io/reader.hpp"

namespace grayhound::io {

/// The elements of a .npy or NIfTI file, a raw array or a container's array, in stored order and
/// the host's byte order.
class ArrayReader final : public Reader {
 public:
  /// Reads the header, if `described`, and checks the size where it is known.
  ArrayReader(Input& input, const ReadOptions& options, bool described);

  [[nodiscard]] DType type() const { return samples_.type; }
  /// The shape is empty for raw data.
  [[nodiscard]] const ArrayHeader& header() const { return header_; }
  /// Unknown for raw data in a pipe or in Fortran records.
  [[nodiscard]] std::optional<std::uint64_t> elements() const { return elements_; }
  /// Whether read_at() works. It implies that elements() is known.
  [[nodiscard]] bool seekable() const { return input_.size() && !records_; }

  /// Null unless the array is stored in chunks, and --count leaves it whole.
  [[nodiscard]] const ChunkedArray* chunked() const;

  /// What a boolean array gives for true. The default is 1.
  void set_truth(std::uint8_t value) { truth_ = value; }

  [[nodiscard]] const Samples& samples() const override { return samples_; }
  [[nodiscard]] Geometry geometry(std::uint64_t page) const override;
  [[nodiscard]] Access access() const override;
  /// Returns less than `count` only at the end, once that has been checked.
  std::size_t read(std::byte* to, std::size_t count) override;
  void read_at(std::uint64_t first, std::byte* to, std::size_t count) const override;
  void read_box(const Box& box, std::byte* to) const override;
  Bytes mapped() override;

 private:
  void open_described(const ReadOptions& options);
  void open_raw(const ReadOptions& options);
  void look_for_records();
  void check_size(std::uint64_t bytes) const;
  /// Where `count` stored elements go, in memory that is to hold them in the read type.
  [[nodiscard]] std::byte* stored_place(std::byte* to, std::size_t count) const;

  Input& input_;
  bool is_described_;
  ArrayHeader header_;
  Samples samples_;
  std::uint64_t start_ = 0;
  std::optional<std::uint64_t> elements_;
  bool partial_ = false;  ///< --count lets data follow the elements.
  std::uint64_t taken_ = 0;
  std::uint8_t truth_ = 1;
  std::optional<FortranRecords> records_;
  /// The ways in which raw data that cannot seek may yet turn out to be Fortran records.
  std::vector<RecordChain> chains_;
};

/// Reads the header of a .npy or NIfTI file. `wanted` is as for read_npy_header().
ArrayHeader read_array_header(Input& input, std::optional<DType> wanted);

/// The type that an extension such as "f32" names.
std::optional<DType> dtype_of_extension(const std::string& path);

}  // namespace grayhound::io
