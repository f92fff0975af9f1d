#include "io/colour/profile.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>

namespace grayhound::io {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kProfileHeaderBytes = 128, kTagEntryBytes = 12;

std::uint32_t word_at(Bytes bytes, std::size_t offset, std::size_t size = 4) {
  return number_at(bytes, offset, size, Endian::big);
}

/// An s15Fixed16Number.
double fixed_at(Bytes bytes, std::size_t offset) {
  return static_cast<std::int32_t>(word_at(bytes, offset)) / 65536.0;
}

/// Empty if the profile has no such tag.
Bytes tag_of(Bytes profile, std::string_view name) {
  const Bytes table = slice(profile, kProfileHeaderBytes + 4,
                            word_at(profile, kProfileHeaderBytes) * kTagEntryBytes);
  for (std::size_t at = 0; at < table.size(); at += kTagEntryBytes) {
    if (has_at(table, at, name))
      return slice(profile, word_at(table, at + 4), word_at(table, at + 8));
  }
  return {};
}

/// Throws FileError if the tag is absent or damaged.
ToneCurve read_curve(Bytes tag) {
  constexpr std::size_t kData = 12;
  if (has_at(tag, 0, "para")) {
    const auto at = [&](std::size_t i) { return fixed_at(tag, kData + 4 * i); };
    switch (word_at(tag, 8, 2)) {
      case 0: return {at(0)};
      case 1: return {at(0), at(1), at(2)};
      case 2: return {.gamma = at(0), .a = at(1), .b = at(2), .e = at(3)};
      case 3: return {at(0), at(1), at(2), at(3), at(4)};
      case 4: return {at(0), at(1), at(2), at(3), at(4), at(5), at(6)};
      default: break;
    }
  }
  if (!has_at(tag, 0, "curv")) throw FileError("the profile lacks a curve");
  const std::size_t count = word_at(tag, 8);
  if (count == 0) return {};
  if (count == 1) return {word_at(tag, kData, 2) / 256.0};
  ToneCurve curve;
  for (std::size_t i = 0; i < count; ++i)
    curve.table.push_back(word_at(tag, kData + 2 * i, 2) / 65535.0);
  return curve;
}

ToneCurve gray_curve(Bytes profile) {
  ToneCurve curve = read_curve(tag_of(profile, "kTRC"));
  if (!has_at(profile, 20, "Lab ")) return curve;
  // The curve of such a profile gives CIE lightness.
  const ToneCurve lightness{3, 1 / 1.16, 0.16 / 1.16, 2700.0 / 24389, 0.08};
  return ToneCurve::sampled([&](double value) { return lightness.light(curve.light(value)); });
}

ToneCurve neutral_curve(Bytes profile) {
  ToneCurve green = read_curve(tag_of(profile, "gTRC"));
  const ToneCurve red = read_curve(tag_of(profile, "rTRC"));
  const ToneCurve blue = read_curve(tag_of(profile, "bTRC"));
  if (red == green && blue == green) return green;
  const double of_red = fixed_at(tag_of(profile, "rXYZ"), 12);
  const double of_blue = fixed_at(tag_of(profile, "bXYZ"), 12);
  return ToneCurve::sampled([&](double value) {
    const double light = of_red * red.light(value) + (1 - of_red - of_blue) * green.light(value) +
                         of_blue * blue.light(value);
    return std::clamp(light, 0.0, 1.0);
  });
}

void append_word(ByteVector& bytes, std::uint64_t value, std::size_t size = 4) {
  append_number(bytes, value, size, Endian::big);
}

ByteVector make_tag(std::string_view type, Bytes data) {
  ByteVector tag;
  append(tag, as_bytes(type));
  append_word(tag, 0);
  append(tag, data);
  return tag;
}

ByteVector description_tag(const std::string& name) {
  // A NUL ends the name, and empty names in Unicode and in Macintosh script follow it.
  constexpr std::size_t kZeros = 1 + 8 + 70;
  ByteVector data;
  append_word(data, name.size() + 1);
  for (const char letter : name + std::string(kZeros, '\0')) data.push_back(letter);
  return make_tag("desc", data);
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
    if (!read_curve(tag_of(profile, letter + "TRC")).is_srgb()) return false;
  }
  return true;
} catch (const FileError&) {
  return false;
}

std::optional<ToneCurve> curve_of_profile(Bytes profile) try {
  return has_at(profile, 16, "GRAY") ? gray_curve(profile) : neutral_curve(profile);
} catch (const FileError&) {
  return std::nullopt;
}

std::optional<CodePoints> code_points_of(Bytes profile) try {
  const Bytes tag = profile.empty() ? Bytes{} : tag_of(profile, "cicp");
  if (tag.size() < 12) return std::nullopt;
  return CodePoints{tag[8], tag[9]};
} catch (const FileError&) {
  return std::nullopt;
}

ByteVector make_gray_profile(const ToneCurve& curve) {
  constexpr std::string_view kD50 = "\0\0\xf6\xd6\0\1\0\0\0\0\xd3\x2d"sv;
  const bool is_gamma = curve == ToneCurve{curve.gamma} && curve.gamma > 0.1 && curve.gamma < 10;
  ByteVector points;
  if (is_gamma) {
    append_word(points, 1);
    append_word(points, std::lround(curve.gamma * 256), 2);
  } else {
    const ToneCurve even = ToneCurve::sampled([&](double value) { return curve.light(value); });
    append_word(points, even.table.size());
    for (const double light : even.table) append_word(points, std::lround(light * 65535), 2);
  }
  const std::string name =
      is_gamma ? fmt::format("Gray, gamma {:.3g}", curve.gamma) : "Gray, with its source's curve";
  const std::array<std::pair<std::string_view, ByteVector>, 4> tags{
      {{"desc", description_tag(name)},
       {"cprt", make_tag("text", as_bytes("No copyright\0"sv))},
       {"wtpt", make_tag("XYZ ", as_bytes(kD50))},
       {"kTRC", make_tag("curv", points)}}};

  const std::size_t start = kProfileHeaderBytes + 4 + tags.size() * kTagEntryBytes;
  ByteVector table, data;
  append_word(table, tags.size());
  for (const auto& [signature, tag] : tags) {
    append(table, as_bytes(signature));
    append_word(table, start + data.size());
    append_word(table, tag.size());
    append(data, tag);
    data.resize((data.size() + 3) / 4 * 4);
  }
  // The date, and every other field that is skipped here, stays zero.
  ByteVector profile;
  append_word(profile, start + data.size());
  for (const auto& [offset, field] :
       {std::pair{8, "\2\x10\0\0mntrGRAYXYZ "sv}, {36, "acsp"}, {68, kD50}}) {
    profile.resize(offset);
    append(profile, as_bytes(field));
  }
  profile.resize(kProfileHeaderBytes);
  append(profile, table);
  append(profile, data);
  return profile;
}

}  // namespace grayhound::io
