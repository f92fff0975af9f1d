#include <array>
#include <set>

#include "io/colour/spaces.hpp"
#include "io/format.hpp"
#include "io/modules/module.hpp"
#include "io/text.hpp"
#include "io/trailer.hpp"

namespace grayhound::io {
namespace {

constexpr std::string_view kFormat = "EXR";

/// Takes a string and its NUL off `bytes`.
std::string_view take_name(Bytes& bytes) {
  const std::string_view name = as_text(bytes).substr(0, as_text(bytes).find('\0'));
  bytes = bytes.subspan(slice(bytes, 0, name.size() + 1).size());
  return name;
}

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

struct Channel {
  std::string name;
  DType type;
  bool subsampled;

  /// Up to and with the last dot. Empty for the main layer.
  [[nodiscard]] std::string layer() const { return name.substr(0, name.rfind('.') + 1); }
  /// R, G, B, Y or A if it is one of those, in any usual spelling. Else 0.
  [[nodiscard]] char role() const {
    const std::string last = lower_case(name.substr(layer().size()));
    const bool known = is_one_of(last, {"r", "g", "b", "a", "red", "green", "blue", "alpha"});
    return known ? static_cast<char>(last[0] - 'a' + 'A') : name == layer() + 'Y' ? 'Y' : '\0';
  }
};

/// This is the standard attribute that names the colour space, since OpenEXR 3.4.
constexpr std::string_view kColourSpace = "colorInteropID";

class ExrReader final : public WholeImageReader {
 public:
  ExrReader(Input& input, const ReadOptions& /*options*/) : file_(input.contents()) {
    constexpr std::uint32_t kDeep = 0x800, kMultiPart = 0x1000;
    const std::uint32_t flags = number_at(file_, 4, 4, Endian::little);
    if ((flags & kMultiPart) != 0) info_.pages = 2;
    if ((flags & kDeep) != 0) info_.lose(Loss::samples, "its deep samples are flattened");
    for (Bytes rest = file_.subspan(8); slice(rest, 0, 1)[0] != 0;) {
      const std::uint8_t* const start = rest.data();
      const std::string_view name = take_name(rest);
      const std::string_view type = take_name(rest);
      const Bytes value = slice(rest, 4, number_at(rest, 0, 4, Endian::little));
      rest = rest.subspan(4 + value.size());
      if (type != "preview") read_attribute(name, value, {start, rest.data()});
    }
    choose_bands();
    if (is_lossy()) info_.quality.kind = Quality::lossy;
    info_.held_bytes = module::held_while_decoding(file_, info_);
  }

 private:
  void read_attribute(std::string_view name, Bytes value, Bytes whole) {
    constexpr std::size_t kLevelMode = 8;
    if (name == "channels") return read_channels(value);
    if (name == "tiles" && slice(value, kLevelMode, 1)[0] % 16 != 0) {
      has_levels_ = true;
      info_.lose(Loss::content, "its mipmap levels are left out");
    }
    if (name == "compression") compression_ = slice(value, 0, 1)[0];
    if (name == "compression" || name == "dwaCompressionLevel")
      return append(info_.quality.exr_attributes, whole);
    // These tell how the old pixels or their colours were stored.
    if (is_one_of(name, {"lineOrder", "tiles", "type", "version", "chunkCount", "chromaticities",
                         "multiView"}))
      return;
    if (name == "dataWindow") read_window(value);
    if (name == kColourSpace) is_linear_ = as_text(value).find("lin_") != std::string_view::npos;
    const bool usual =
        is_one_of(name, {kColourSpace, "dataWindow", "displayWindow", "pixelAspectRatio",
                         "screenWindowCenter", "screenWindowWidth"});
    info_.metadata.annotate(kFormat, usual ? "" : std::string(name) + " attribute", whole);
  }

  /// Each lossy method keeps some types of sample exactly.
  [[nodiscard]] bool is_lossy() const {
    enum Compression : std::uint8_t { kPxr24 = 5, kB44, kB44a, kDwaa, kDwab };
    if (compression_ == kPxr24) return info_.type == DType::f32;
    if (compression_ == kB44 || compression_ == kB44a) return info_.type == DType::f16;
    // DWA loses only in the channels that it takes for colours.
    const bool has_colours = is_one_of(names_[0].substr(names_[0].rfind('.') + 1), {"R", "Y"});
    return (compression_ == kDwaa || compression_ == kDwab) && is_float(info_.type) && has_colours;
  }

  void read_window(Bytes box) {
    const auto extent = [&](std::size_t first) {
      return number_at(box, first + 8, 4, Endian::little) -
             number_at(box, first, 4, Endian::little) + 1;
    };
    info_.width = extent(0);
    info_.height = extent(4);
  }

  void read_channels(Bytes list) {
    constexpr std::array kTypes{DType::u32, DType::f16, DType::f32};
    constexpr std::size_t kMostChannels = 4096;
    for (std::string_view name = take_name(list); !name.empty(); name = take_name(list)) {
      const Bytes fields = slice(list, 0, 16);
      const auto field = [&](std::size_t at) { return number_at(fields, at, 4, Endian::little); };
      if (field(0) >= kTypes.size()) throw FileError("damaged EXR: a channel has no known type");
      if (channels_.size() == kMostChannels)
        throw FileError("the EXR is past the limit of 4096 channels");
      channels_.push_back({std::string(name), kTypes[field(0)], field(8) != 1 || field(12) != 1});
      list = list.subspan(fields.size());
    }
  }

  [[nodiscard]] const Channel* find(const std::string& layer, char role) const {
    const auto found = std::ranges::find_if(channels_, [&](const Channel& channel) {
      return channel.role() == role && channel.layer() == layer;
    });
    return found == channels_.end() ? nullptr : &*found;
  }

  /// The main layer if it has colours, or else the only one that has.
  [[nodiscard]] std::optional<std::string> picture_layer() const {
    std::set<std::string> layers;
    for (const Channel& channel : channels_) {
      // In a named layer, Y is also the second axis of a vector.
      const bool luminance = channel.role() == 'Y' && channel.layer().empty();
      if (luminance || std::string_view("RGB").find(channel.role()) != std::string_view::npos)
        layers.insert(channel.layer());
    }
    if (layers.size() != 1 && !layers.contains("")) return std::nullopt;
    return *layers.begin();
  }

  /// Puts the colours first, then alpha, and then every other channel.
  void choose_bands() {
    if (channels_.empty()) throw FileError("damaged EXR: it has no channels");
    info_.stored_channels = static_cast<int>(channels_.size());
    SampleCoding coding{.premultiplied = true, .stretches = false};
    const auto found_layer = picture_layer();
    const std::string layer = found_layer.value_or(channels_.back().layer());
    const Channel* const alpha = channels_.size() > 1 ? find(layer, 'A') : nullptr;
    const bool has_rgb = find(layer, 'R') || find(layer, 'G') || find(layer, 'B');
    const bool chroma =
        !has_rgb && layer.empty() && std::ranges::count(channels_, "RY", &Channel::name) > 0;
    if (channels_.size() == (alpha != nullptr ? 2U : 1U)) {
      names_ = {channels_[alpha == channels_.data() ? 1 : 0].name};
    } else if (!found_layer) {
      coding.refusal = "its channels do not say which of them is the picture";
    } else if (has_rgb || chroma) {
      coding.model = SampleCoding::Model::rgb;
      // The library fills a missing colour with zeros.
      for (const char role : {'R', 'G', 'B'})
        names_.push_back(find(layer, role) != nullptr ? find(layer, role)->name : layer + role);
    } else {
      names_ = {"Y"};
    }
    if (alpha != nullptr && !names_.empty()) {
      coding.alpha = static_cast<int>(names_.size());
      names_.push_back(alpha->name);
    }
    add_other_bands(chroma);
    info_.coding = coding;
    // Other channels, such as depths and identifiers, are no light.
    if (found_layer && is_linear_ && is_float(info_.type))
      info_.metadata.transfer = kLinearTransfer;
  }

  void add_other_bands(bool chroma) {
    std::set<DType> types;
    for (const Channel& channel : channels_) {
      types.insert(channel.type);
      if (std::ranges::count(names_, channel.name) > 0) continue;
      if (!chroma && !channel.subsampled) {
        names_.push_back(channel.name);
      } else if (!chroma || !is_one_of(channel.name, {"Y", "RY", "BY"})) {
        info_.lose(Loss::samples, "its subsampled channels, or those beside them, are left out");
      }
    }
    if (names_.empty()) throw FileError("an EXR of only subsampled channels is not supported");
    info_.channels = static_cast<int>(names_.size());
    info_.type = chroma ? DType::f16 : types.size() == 1 ? *types.begin() : DType::f32;
  }

  const void* decode() override {
    decoded_ = module::decode(module::Library::openexr, file_, info_, names_);
    if (info_.pages == 1 && !has_levels_) lose_trailer(file_.subspan(decoded_.end), info_);
    return decoded_.samples.data();
  }

  Bytes file_;
  std::vector<Channel> channels_;
  std::vector<std::string> names_;  ///< Of the bands.
  int compression_ = 0;
  bool has_levels_ = false;
  bool is_linear_ = true;
  module::Decoded decoded_;
};

/// An EXR holds linear light unless it says otherwise, and a picture's levels are no such light.
void name_colour_space(const ImageInfo& stored, ImageInfo& gray) {
  using namespace std::string_view_literals;
  if (stored.metadata.transfer == kLinearTransfer && !gray.packings.empty()) return;
  std::erase_if(gray.metadata.annotations, [](const Annotation& part) {
    return part.format == kFormat && has_at(part.bytes, 0, kColourSpace);
  });
  ByteVector attribute;
  append(attribute, as_bytes(kColourSpace));
  append(attribute, as_bytes("\0string\0\7\0\0\0unknown"sv));
  gray.metadata.annotate(kFormat, "", attribute);
}

}  // namespace

extern const Format kExr{
    .name = kFormat,
    .extensions = "exr",
    .recognise = [](Bytes head) { return has_at(head, 0, "v/1\1\2") ? Match::certain : Match::no; },
    .read = make_reader<ExrReader>,
    .write =
        [](Output& output, const WriteOptions&) {
          return module::write(module::Library::openexr, kFormat, output);
        },
    .holds_f32 = true,
    .correct_metadata = name_colour_space,
    .held_bytes_per_pixel = 12,
};

}  // namespace grayhound::io
