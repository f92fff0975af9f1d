#include "io/formats/png/ancillary.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <cctype>
#include <charconv>
#include <cmath>

#include "io/colour/profile.hpp"
#include "io/colour/spaces.hpp"
#include "io/image/embedded.hpp"
#include "io/image/exif.hpp"
#include "io/image/previews.hpp"

namespace grayhound::io::png {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kFormat = "PNG";
// The keyword, no compression, no language and no translation.
constexpr std::string_view kXmpPrefix = "XML:com.adobe.xmp\0\0\0\0\0"sv;
constexpr std::string_view kXmpKeyword = kXmpPrefix.substr(0, kXmpPrefix.find('\0'));
constexpr std::string_view kRawProfile = "Raw profile type ";
constexpr std::size_t kMostInflatedBytes = std::size_t{16} << 20U;

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

/// Empty if the data is damaged, or too large.
ByteVector inflated(Bytes packed) {
  for (std::size_t room = 1U << 16U; room <= kMostInflatedBytes; room *= 4) {
    ByteVector data(room);
    uLongf size = room;
    const int status = uncompress(data.data(), &size, packed.data(), packed.size());
    if (status == Z_BUF_ERROR) continue;
    data.resize(status == Z_OK ? size : 0);
    return data;
  }
  return {};
}

/// PNG allows a gray profile only in a gray image.
void take_profile(Bytes profile, ImageInfo& info) {
  if (info.channels < 3 || !has_at(profile, 16, "GRAY")) info.metadata.set_profile(profile);
}

/// What follows the first NUL and then `skipped` bytes.
Bytes after_nul(Bytes data, std::size_t skipped = 0) {
  const std::size_t end = std::min(as_text(data).find('\0'), data.size());
  return data.subspan(std::min(end + 1 + skipped, data.size()));
}

/// Empty unless the chunk is text.
std::string_view keyword_of(const Chunk& chunk) {
  if (!is_one_of(chunk.name, {"tEXt", "zTXt", "iTXt"})) return {};
  return as_text(chunk.data).substr(0, as_text(chunk.data).find('\0'));
}

ByteVector text_of(const Chunk& chunk) {
  Bytes text = after_nul(chunk.data);
  if (chunk.name == "zTXt") return inflated(after_nul(chunk.data, 1));
  if (chunk.name == "iTXt") {
    const bool compressed = has_at(text, 0, "\1");
    text = after_nul(after_nul(after_nul(chunk.data, 2)));
    if (compressed) return inflated(text);
  }
  return {text.begin(), text.end()};
}

/// A raw profile is its name, its length, and its bytes in hexadecimal, on lines of their own.
ByteVector raw_profile_of(const Chunk& chunk) {
  const ByteVector stored = text_of(chunk);
  const std::string_view text = as_text(stored);
  const std::size_t length = text.find_first_of("0123456789", text.find('\n', 1));
  std::string digits(text.substr(std::min(text.find('\n', length), text.size())));
  std::erase_if(digits, [](unsigned char letter) { return std::isxdigit(letter) == 0; });
  ByteVector profile(digits.size() / 2);
  for (std::size_t i = 0; i < profile.size(); ++i)
    std::from_chars(&digits[2 * i], &digits[2 * i + 2], profile[i], 16);
  return profile;
}

/// A chunk as it is to be carried over, without the previews in a raw profile or an XMP packet.
/// Nothing if it holds a colour picture that is not known to be a preview.
std::optional<ByteVector> without_previews(const Chunk& chunk) {
  const std::string_view keyword = keyword_of(chunk);
  const bool is_raw = keyword.starts_with(kRawProfile);
  ByteVector whole(chunk.whole().begin(), chunk.whole().end());
  if (!is_raw && keyword != kXmpKeyword)
    return colour_pictures_in(chunk.data).empty() ? std::optional(whole) : std::nullopt;
  const ByteVector stored = is_raw ? raw_profile_of(chunk) : text_of(chunk);
  ByteVector block = stored;
  erase_previews_by_content(block);
  if (!colour_pictures_in(block).empty()) return std::nullopt;
  if (block == stored) return whole;
  if (!is_raw)
    return make_chunk("iTXt", as_bytes(std::string(kXmpPrefix) + std::string(as_text(block))));
  constexpr std::size_t kBytesPerLine = 36;
  std::string text = fmt::format("{}{}\n{}\n{:8}", keyword, '\0',
                                 keyword.substr(kRawProfile.size()), block.size());
  for (std::size_t i = 0; i < block.size(); ++i)
    text += fmt::format("{}{:02x}", i % kBytesPerLine == 0 ? "\n" : "", block[i]);
  return make_chunk("tEXt", as_bytes(text + '\n'));
}

/// The data of the first chunk of that name that is carried over from before the pixels.
Bytes carried_data(const Metadata& metadata, std::string_view name) {
  for (const Annotation& chunk : metadata.annotations) {
    if (chunk.format == kFormat && !chunk.after_pixels && has_at(chunk.bytes, 4, name))
      return chunk_at(Bytes(chunk.bytes), 0).data;
  }
  return {};
}

/// The exponent from values to light that the data of a gAMA chunk gives, or 0.
double exponent_of(Bytes gamma) {
  const std::uint32_t inverse = gamma.size() == 4 ? number_at(gamma, 0, 4, Endian::big) : 0;
  return inverse == 0 ? 0 : 100000.0 / inverse;
}

/// A file may not have both a profile and an sRGB chunk, and cICP would overrule the profile. A
/// gamma stays if it agrees, for the viewers that know no profiles.
bool contradicts(const Chunk& chunk, const ByteVector& profile) {
  if (profile.empty()) return false;
  if (chunk.name != "gAMA") return is_one_of(chunk.name, {"sRGB", "cICP"});
  const auto curve = curve_of_profile(profile);
  return !curve || std::abs(curve->light(0.5) - std::pow(0.5, exponent_of(chunk.data))) > 0.01;
}

}  // namespace

bool AncillaryReader::take_text(const Chunk& chunk) {
  const std::string_view keyword = keyword_of(chunk);
  if (keyword == kXmpKeyword && info_.metadata.xmp.empty()) {
    info_.metadata.xmp = text_of(chunk);
    return !info_.metadata.xmp.empty();
  }
  if (keyword.starts_with("exif:")) {
    exif_texts_.push_back({kFormat, "text", {chunk.whole().begin(), chunk.whole().end()}});
    return true;
  }
  if (!keyword.starts_with(kRawProfile)) return false;
  const std::string_view kind = keyword.substr(kRawProfile.size());
  if (kind == "icc" || kind == "icm") {
    take_profile(raw_profile_of(chunk), info_);
    return true;
  }
  if ((kind == "exif" || kind == "APP1") && text_exif_.empty()) {
    Metadata found;
    found.set_exif(raw_profile_of(chunk));
    text_exif_ = std::move(found.exif);
    return !text_exif_.empty();
  }
  if (kind != "xmp" || !text_xmp_.empty()) return false;
  text_xmp_ = raw_profile_of(chunk);
  return !text_xmp_.empty();
}

bool AncillaryReader::take(const Chunk& chunk) {
  const auto& [name, data, end] = chunk;
  Metadata& metadata = info_.metadata;
  if (name == "pHYs" && data.size() == 9) {
    const std::uint32_t x = number_at(data, 0, 4, Endian::big);
    const std::uint32_t y = number_at(data, 4, 4, Endian::big);
    if (data[8] == 1) {
      metadata.set_pixels_per_metre(x, y);
    } else {
      metadata.set_aspect(x, y);
    }
  } else if (name == "eXIf") {
    if (!metadata.exif.empty() || !metadata.set_exif(data))
      info_.lose(Loss::metadata, "a second or unreadable eXIf chunk is left out");
  } else if (name == "orNT" && data.size() == 1 && data[0] <= 8) {
    // ImageMagick's own copy of the orientation, where 0 is unknown.
    if (data[0] > 0) orientation_ = data[0];
  } else if (name == "iCCP") {
    take_profile(inflated(after_nul(data, 1)), info_);
  } else if (is_one_of(name, {"tEXt", "zTXt", "iTXt"})) {
    return take_text(chunk);
  } else {
    // These describe the colours. Apple's iDOT describes the old pixel data, and prVW is Fireworks'
    // preview.
    return is_one_of(name,
                     {"cHRM", "sBIT", "bKGD", "hIST", "sPLT", "mDCV", "mDCv", "iDOT", "prVW"});
  }
  return true;
}

void AncillaryReader::read(const Chunk& chunk, bool after_pixels) {
  if (take(chunk)) return;
  const std::string_view name = chunk.name;
  const bool is_tone = is_one_of(name, {"gAMA", "sRGB", "cICP", "cLLI", "cLLi"});
  const bool is_placed = is_one_of(name, {"sCAL", "oFFs", "sTER"});
  // A small last letter says that a chunk stays true whatever is done to the pixels.
  const bool safe_to_copy = std::islower(static_cast<unsigned char>(name[3])) != 0;
  const bool stays_true = is_tone || is_placed || safe_to_copy || name == "tIME";
  std::optional<ByteVector> carried = stays_true ? without_previews(chunk) : std::nullopt;
  if (!carried) {
    info_.lose(Loss::metadata, fmt::format("its {} chunk is left out", name));
    return;
  }
  if (is_placed) info_.metadata.pins_orientation = true;
  const std::string label = is_tone                ? ""
                            : name.ends_with("Xt") ? "text"
                                                   : fmt::format("{} chunk", name);
  info_.metadata.annotations.push_back({kFormat, label, std::move(*carried), after_pixels});
}

/// PNG ranks its chunks: cICP, then iCCP, then sRGB, and then gAMA.
void AncillaryReader::find_transfer() {
  Metadata& metadata = info_.metadata;
  if (const Bytes code_points = carried_data(metadata, "cICP"); code_points.size() == 4) {
    metadata.primaries = code_points[0];
    metadata.transfer = code_points[1];
    // The profile of such a picture is only a stand-in, for viewers that do not know the chunk.
    if (is_hdr(metadata.transfer) || metadata.transfer == kLinearTransfer) {
      metadata.colour_profile.clear();
      metadata.gray_profile.clear();
    }
  } else if (metadata.colour_profile.empty() && metadata.gray_profile.empty() &&
             carried_data(metadata, "sRGB").empty() &&
             exponent_of(carried_data(metadata, "gAMA")) == 1) {
    metadata.transfer = kLinearTransfer;
  }
}

void AncillaryReader::finish() {
  Metadata& metadata = info_.metadata;
  find_transfer();
  if (metadata.exif.empty()) metadata.set_exif(text_exif_);
  if (metadata.xmp.empty()) metadata.xmp = text_xmp_;
  if ((!text_exif_.empty() && text_exif_ != metadata.exif) ||
      (!text_xmp_.empty() && text_xmp_ != metadata.xmp))
    info_.lose(Loss::metadata, "a second EXIF or XMP block, kept as text, is left out");
  // Beside EXIF, these are ImageMagick's copies of its tags, which would go stale.
  if (metadata.exif.empty())
    std::ranges::move(exif_texts_, std::back_inserter(metadata.annotations));
  metadata.find_orientation();
  if (orientation_ && !orientation_of(Exif(metadata.exif).main())) {
    metadata.orientation = *orientation_;
    // Nothing else would record an orientation that is not applied.
    metadata.pins_orientation = false;
  }
}

ByteVector carried_chunks(const Metadata& metadata, bool after_pixels) {
  ByteVector chunks;
  for (const Annotation& chunk : metadata.annotations) {
    if (chunk.format == kFormat && chunk.after_pixels == after_pixels &&
        !contradicts(chunk_at(Bytes(chunk.bytes), 0), metadata.gray_profile))
      append(chunks, chunk.bytes);
  }
  return chunks;
}

void write_metadata(Output& output, const Metadata& metadata) {
  ByteVector data;
  if (!metadata.gray_profile.empty()) {
    append(data, as_bytes("gray\0\0"sv));
    const std::size_t start = data.size();
    uLongf size = compressBound(metadata.gray_profile.size());
    data.resize(start + size);
    if (compress(&data[start], &size, metadata.gray_profile.data(), metadata.gray_profile.size()) !=
        Z_OK) {
      throw std::bad_alloc();
    }
    write_chunk(output, "iCCP", Bytes(data).first(start + size));
  }
  if (metadata.dpi || metadata.aspect) {
    const Resolution ratio = whole_ratio(metadata.aspect.value_or(Resolution{1, 1}), 1e6);
    data.clear();
    append_number(data, metadata.dpi ? metadata.dpi->x_per_metre() : std::lround(ratio.x), 4,
                  Endian::big);
    append_number(data, metadata.dpi ? metadata.dpi->y_per_metre() : std::lround(ratio.y), 4,
                  Endian::big);
    data.push_back(metadata.dpi ? 1 : 0);
    write_chunk(output, "pHYs", data);
  }
  if (!metadata.exif.empty()) write_chunk(output, "eXIf", metadata.exif);
  if (!metadata.xmp.empty()) {
    data.assign(kXmpPrefix.begin(), kXmpPrefix.end());
    append(data, metadata.xmp);
    write_chunk(output, "iTXt", data);
  }
  output.write(carried_chunks(metadata, false));
}

}  // namespace grayhound::io::png
