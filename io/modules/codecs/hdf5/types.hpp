// HDF5 describes a number by its bit fields, and so has many more types than a DType can name.
#pragma once

#include <algorithm>
#include <bit>

#include "io/modules/codecs/hdf5/library.hpp"
#include "io/modules/store_interface.hpp"

namespace grayhound::io::module::hdf5 {

/// Gives a new identifier for the library's form of a type.
inline hid_t make_type(StoreType wanted) {
  const std::size_t bytes = size_of(wanted.type);
  hid_t model = is_signed_integer(wanted.type) ? H5T_STD_I64LE : H5T_STD_U64LE;
  if (is_float(wanted.type)) model = bytes == 8 ? H5T_IEEE_F64LE : H5T_IEEE_F32LE;
  const Id type(H5Tcopy(model));
  if (wanted.type == DType::bf16) check(H5Tset_fields(type, 15, 7, 8, 0, 7));
  if (wanted.type == DType::f16) {
    check(H5Tset_fields(type, 15, 10, 5, 0, 10));
    check(H5Tset_ebias(type, 15));
  }
  check(H5Tset_size(type, bytes));
  check(H5Tset_order(type, wanted.big_endian ? H5T_ORDER_BE : H5T_ORDER_LE));
  return H5Tcopy(type);
}

/// The type in which a data set stores its numbers. That of an enumeration is its integers'.
class NumberType {
 public:
  explicit NumberType(hid_t dataset)
      : declared_(H5Dget_type(dataset)),
        id_(H5Tget_class(declared_) == H5T_ENUM ? H5Tget_super(declared_) : H5Tcopy(declared_)),
        kind_(H5Tget_class(id_)) {}

  [[nodiscard]] hid_t declared() const { return declared_; }
  [[nodiscard]] hid_t id() const { return id_; }
  [[nodiscard]] std::size_t bytes() const { return H5Tget_size(id_); }

  /// PyTables stores booleans as bit fields, which h5py shows as unsigned integers.
  [[nodiscard]] bool is_numeric() const {
    return kind_ == H5T_INTEGER || kind_ == H5T_FLOAT || kind_ == H5T_BITFIELD;
  }

  /// h5py stores booleans as an enumeration.
  [[nodiscard]] bool is_boolean() const {
    if (H5Tget_class(declared_) != H5T_ENUM || bytes() != 1 || H5Tget_nmembers(declared_) != 2)
      return false;
    std::uint8_t truth = 0;
    return H5Tget_member_index(declared_, "FALSE") >= 0 &&
           H5Tenum_valueof(declared_, "TRUE", &truth) >= 0 && truth == 1;
  }

  /// Whether the stored bytes are already those of this type.
  [[nodiscard]] bool is(StoreType other) const {
    if (bytes() != size_of(other.type)) return false;
    if (kind_ != H5T_BITFIELD) return check(H5Tequal(id_, Id(make_type(other)))) > 0;
    return !is_float(other.type) && !is_signed_integer(other.type) &&
           H5Tget_precision(id_) == 8 * bytes() && other.big_endian == is_big_endian();
  }

  /// Gives a type that holds every value exactly, and throws if there is none.
  [[nodiscard]] StoreType holder() const {
    // Only damage gives such a size, and the library would then read past its buffers.
    if (bytes() > 16) refuse();
    if (kind_ == H5T_FLOAT) return float_holder();
    const bool is_signed = kind_ == H5T_INTEGER && H5Tget_sign(id_) == H5T_SGN_2;
    if (H5Tget_precision(id_) > 64) refuse();
    const int size_class = std::countr_zero(std::bit_ceil(std::min<std::size_t>(bytes(), 8)));
    const StoreType type{static_cast<DType>(2 * size_class + (is_signed ? 1 : 0)), is_big_endian()};
    if (kind_ == H5T_BITFIELD && !is(type)) refuse();
    return type;
  }

 private:
  [[noreturn]] static void refuse() {
    throw std::runtime_error(
        "its type of number is not supported; convert it to one of up to 64 bits first");
  }

  [[nodiscard]] bool is_big_endian() const { return H5Tget_order(id_) == H5T_ORDER_BE; }

  [[nodiscard]] StoreType float_holder() const {
    for (const DType type : {DType::f32, DType::f64, DType::f16, DType::bf16}) {
      if (is({type, is_big_endian()})) return {type, is_big_endian()};
    }
    std::size_t exponent_bits = 0, fraction_bits = 0;
    check(H5Tget_fields(id_, nullptr, nullptr, &exponent_bits, nullptr, &fraction_bits));
    if (exponent_bits > 11) refuse();
    const auto bias = static_cast<std::int64_t>(H5Tget_ebias(id_));
    const std::int64_t highest = (std::int64_t{1} << exponent_bits) - 2 - bias;
    const std::int64_t lowest = 1 - bias - static_cast<std::int64_t>(fraction_bits);
    if (fraction_bits <= 23 && highest <= 127 && lowest >= -149) return {DType::f32, false};
    if (fraction_bits > 52 || highest > 1023 || lowest < -1074) refuse();
    return {DType::f64, false};
  }

  Id declared_, id_;
  H5T_class_t kind_;
};

}  // namespace grayhound::io::module::hdf5
