#include "io/colour/spaces.hpp"

#include <array>
#include <cmath>

namespace grayhound::io {
namespace {

using namespace std::string_view_literals;

std::uint32_t word_at(Bytes bytes, std::size_t offset, std::size_t size = 4) {
  return number_at(bytes, offset, size, Endian::big);
}

/// An s15Fixed16Number.
double fixed_at(Bytes bytes, std::size_t offset) {
  return static_cast<std::int32_t>(word_at(bytes, offset)) / 65536.0;
}

/// Empty if the profile has no such tag.
Bytes tag_of(Bytes profile, std::string_view name) {
  constexpr std::size_t kTable = 128, kEntryBytes = 12;
  const Bytes table = slice(profile, kTable + 4, word_at(profile, kTable) * kEntryBytes);
  for (std::size_t at = 0; at < table.size(); at += kEntryBytes) {
    if (has_at(table, at, name))
      return slice(profile, word_at(table, at + 4), word_at(table, at + 8));
  }
  return {};
}

double srgb_light(double value) {
  return value <= 0.04045 ? value / 12.92 : std::pow((value + 0.055) / 1.055, 2.4);
}

/// Negative for a kind of curve that cannot be sRGB's.
double light_of(Bytes curve, double value) {
  constexpr std::size_t kData = 12;
  if (has_at(curve, 0, "para")) {
    if (word_at(curve, 8, 2) < 3) return -1;
    const auto parameter = [&](std::size_t i) { return fixed_at(curve, kData + 4 * i); };
    return value < parameter(4) ? parameter(3) * value
                                : std::pow(parameter(1) * value + parameter(2), parameter(0));
  }
  if (!has_at(curve, 0, "curv") || word_at(curve, 8) < 2) return -1;
  const double place = value * (word_at(curve, 8) - 1);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(word_at(curve, kData + 2 * below, 2), word_at(curve, kData + 2 * below + 2, 2),
                   place - static_cast<double>(below)) /
         65535;
}

bool is_srgb_curve(Bytes curve) {
  return std::ranges::all_of(std::array{0.03, 0.1, 0.25, 0.5, 0.75, 0.95}, [&](double value) {
    // About half a level of 8 bits either way.
    const double light = light_of(curve, value);
    return light >= srgb_light(value - 0.002) && light <= srgb_light(value + 0.002);
  });
}

struct Primaries {
  int code;
  std::array<double, 8> xy;  ///< Red, green, blue and white.
};

constexpr std::array kPrimaries{
    Primaries{1, {0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 0.3127, 0.329}},
    Primaries{4, {0.67, 0.33, 0.21, 0.71, 0.14, 0.08, 0.31, 0.316}},
    Primaries{5, {0.64, 0.33, 0.29, 0.6, 0.15, 0.06, 0.3127, 0.329}},
    Primaries{6, {0.63, 0.34, 0.31, 0.595, 0.155, 0.07, 0.3127, 0.329}},
    Primaries{7, {0.63, 0.34, 0.31, 0.595, 0.155, 0.07, 0.3127, 0.329}},
    Primaries{8, {0.681, 0.319, 0.243, 0.692, 0.145, 0.049, 0.31, 0.316}},
    Primaries{9, {0.708, 0.292, 0.17, 0.797, 0.131, 0.046, 0.3127, 0.329}},
    Primaries{11, {0.68, 0.32, 0.265, 0.69, 0.15, 0.06, 0.314, 0.351}},
    Primaries{12, {0.68, 0.32, 0.265, 0.69, 0.15, 0.06, 0.3127, 0.329}},
    Primaries{22, {0.63, 0.34, 0.295, 0.605, 0.155, 0.077, 0.3127, 0.329}},
};

bool is_unspecified(int code) { return code == 0 || code == 2; }

std::optional<std::array<double, 5>> curve_of(int transfer) {
  switch (is_unspecified(transfer) ? 13 : transfer) {
    case 1:
    case 6:
    case 11:
    case 12:
    case 14:
    case 15: return {{1 / 0.45, 1 / 1.099, 0.099 / 1.099, 1 / 4.5, 0.081}};
    case 4: return {{2.2, 1, 0, 0, 0}};
    case 5: return {{2.8, 1, 0, 0, 0}};
    case 7: return {{1 / 0.45, 1 / 1.1115, 0.1115 / 1.1115, 1 / 4.0, 0.0913}};
    case 8: return {{1, 1, 0, 1, 0}};
    case 13: return {{2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045}};
    case 17: return {{2.6, 1, 0, 0, 0}};
    default: return std::nullopt;
  }
}

}  // namespace

bool is_srgb(Bytes profile) try {
  // The colorants of sRGB, adapted to D50.
  constexpr std::array<std::array<double, 3>, 3> kColorants{
      {{0.4361, 0.2225, 0.0139}, {0.3851, 0.7169, 0.0971}, {0.1431, 0.0606, 0.7141}}};
  if (tag_of(profile, "rXYZ").empty()) {
    // A profile of tables has only its name to go by, in ASCII or UTF-16.
    const std::string_view name = as_text(tag_of(profile, "desc"));
    return has_at(profile, 16, "RGB ") && (name.find("sRGB") != std::string_view::npos ||
                                           name.find("s\0R\0G\0B"sv) != std::string_view::npos);
  }
  for (std::size_t i = 0; i < 3; ++i) {
    const std::string letter(1, "rgb"[i]);
    const Bytes colorant = tag_of(profile, letter + "XYZ");
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (std::abs(fixed_at(colorant, 8 + 4 * axis) - kColorants[i][axis]) > 0.001) return false;
    }
    if (!is_srgb_curve(tag_of(profile, letter + "TRC"))) return false;
  }
  return true;
} catch (const FileError&) {
  return false;
}

bool is_srgb(int primaries, int transfer) {
  return (primaries == 1 || is_unspecified(primaries)) &&
         (transfer == 13 || is_unspecified(transfer));
}

std::optional<module::RgbSpace> space_of(int primaries, int transfer) {
  const auto* const found =
      std::ranges::find(kPrimaries, is_unspecified(primaries) ? 1 : primaries, &Primaries::code);
  const auto curve = curve_of(transfer);
  if (found == kPrimaries.end() || !curve) return std::nullopt;
  const auto& [red_x, red_y, green_x, green_y, blue_x, blue_y, white_x, white_y] = found->xy;
  const auto& [gamma, a, b, c, d] = *curve;
  return {{red_x, red_y, green_x, green_y, blue_x, blue_y, white_x, white_y, gamma, a, b, c, d}};
}

}  // namespace grayhound::io
