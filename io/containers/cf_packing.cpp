// The attributes that say which stored numbers are missing, and what the others stand for. Where
// the NetCDF User's Guide leaves room, the rules are those of the netCDF4 package.
//
// A fill value is rounded to the stored type, so the double 1e20 marks the 32-bit float that is
// nearest to it. valid_min and valid_max count only where there is no valid_range.
#include "io/containers/cf_packing.hpp"

#include <cmath>

#include "io/text.hpp"

namespace grayhound::io {
namespace {

/// Gives 2 to the power of the type's number of bits.
Number span_of(DType type) { return std::ldexp(1.0L, 8 * static_cast<int>(size_of(type))); }

bool holds_exactly(DType type, Number number) {
  if (is_float(type)) return round_to_precision(type, static_cast<double>(number)) == number;
  const Number least = is_signed_integer(type) ? -span_of(type) / 2 : 0;
  return number == std::floor(number) && number >= least && number < least + span_of(type);
}

/// netCDF-C writes this where the program wrote nothing, or wrote a masked value. Every byte is
/// needed for data, so bytes have none.
std::optional<Number> default_fill_of(DType type) {
  switch (type) {
    case DType::i16: return -32767;
    case DType::u16: return 65535;
    case DType::i32: return -2147483647;
    case DType::u32: return 4294967295;
    case DType::i64: return -0x1p63L + 2;
    case DType::u64: return 0x1p64L - 2;
    case DType::f32:
    case DType::f64: return 0x1.ep122L;
    default: return std::nullopt;
  }
}

/// xarray writes a missing date or duration as NumPy's NaT, and declares no fill value for it.
bool may_hold_not_a_time(const Variable& variable) {
  const std::string unit = split(variable.text("units"), ' ').front();
  return variable.array.header.type == DType::i64 &&
         (unit == "days" || unit == "hours" || unit == "minutes" || unit.ends_with("seconds"));
}

/// A limit that the stored type cannot hold was mostly meant for the scaled values, and is ignored.
void take_limits(Variable& variable) {
  ArrayHeader& header = variable.array.header;
  const auto is_held = [&](Number limit) { return holds_exactly(header.type, limit); };
  const std::vector<Number>& range = variable.attributes["valid_range"].numbers;
  const bool has_range = range.size() == 2 && std::ranges::all_of(range, is_held);
  const std::optional<Number> low = has_range ? range[0] : variable.number("valid_min");
  const std::optional<Number> high = has_range ? range[1] : variable.number("valid_max");
  if (low && is_held(*low)) header.packing.valid_min = *low;
  if (high && is_held(*high)) header.packing.valid_max = *high;
}

/// NetCDF 3 has no unsigned types, so its fills and limits are stored with a sign as its data is.
void make_unsigned(Variable& variable) {
  Packing& packing = variable.array.header.packing;
  const DType type = variable.array.header.type;
  const auto convert = [type](Number& number) {
    if (number < 0 && holds_exactly(type, number)) number += span_of(type);
  };
  std::ranges::for_each(packing.fills, convert);
  convert(packing.valid_min);
  convert(packing.valid_max);
  variable.change_sign();
}

/// Gives NaN for several different numbers, since nothing says along which axis they lie.
double sole_number(Variable& variable, const char* attribute, double otherwise) {
  const std::vector<Number>& numbers = variable.attributes[attribute].numbers;
  if (numbers.empty()) return otherwise;
  const bool are_alike = std::ranges::adjacent_find(numbers, std::not_equal_to{}) == numbers.end();
  return are_alike ? static_cast<double>(numbers.front()) : std::nan("");
}

}  // namespace

void apply_cf_packing(Variable& variable) {
  const DType type = variable.array.header.type;
  Packing& packing = variable.array.header.packing;
  packing.scale = sole_number(variable, "scale_factor", 1);
  packing.offset = sole_number(variable, "add_offset", 0);
  const auto add_fill = [&](Number fill) {
    if (std::ranges::count(packing.fills, fill) == 0) packing.fills.push_back(fill);
  };
  std::ranges::for_each(variable.attributes["_FillValue"].numbers, add_fill);
  std::ranges::for_each(variable.attributes["missing_value"].numbers, add_fill);
  if (may_hold_not_a_time(variable)) add_fill(-0x1p63L);
  take_limits(variable);
  const auto default_fill = default_fill_of(type);
  if (default_fill && variable.is_netcdf && !variable.number("_FillValue")) add_fill(*default_fill);
  if (is_signed_integer(type) && lower_case(variable.text("_Unsigned")) == "true")
    make_unsigned(variable);
}

}  // namespace grayhound::io
