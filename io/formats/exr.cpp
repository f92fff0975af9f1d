#include "io/format.hpp"
#include "io/formats/opencv/opencv.hpp"
#include "io/image/samples.hpp"

namespace grayhound::io {
namespace {

/// Takes a string and its NUL off `bytes`.
std::string_view take_name(Bytes& bytes) {
  const std::string_view name = as_text(bytes).substr(0, as_text(bytes).find('\0'));
  bytes = bytes.subspan(slice(bytes, 0, name.size() + 1).size());
  return name;
}

class ExrReader final : public opencv::Reader {
 public:
  ExrReader(Input& input, const ReadOptions& /*options*/) : Reader(input) {
    info_.type = DType::f32;
    constexpr std::uint32_t kMultiPart = 0x1000;
    if ((number_at(file_, 4, 4, Endian::little) & kMultiPart) != 0) info_.pages = 2;
    Bytes rest = file_.subspan(8);
    for (std::string_view name = take_name(rest); !name.empty(); name = take_name(rest)) {
      take_name(rest);
      const Bytes value = slice(rest, 4, number_at(rest, 0, 4, Endian::little));
      rest = rest.subspan(4 + value.size());
      if (name == "dataWindow") read_window(value);
      if (name == "channels") read_channels(value);
    }
    estimate_memory();
  }

 private:
  void read_window(Bytes box) {
    const auto extent = [&](std::size_t first) {
      return number_at(box, first + 8, 4, Endian::little) -
             number_at(box, first, 4, Endian::little) + 1;
    };
    info_.width = extent(0);
    info_.height = extent(4);
  }

  void read_channels(Bytes list) {
    bool colour = false;
    bool alpha = false;
    for (std::string_view name = take_name(list); !name.empty(); name = take_name(list)) {
      list = list.subspan(slice(list, 0, 16).size());
      if (name == "R" || name == "G" || name == "B" || name == "RY" || name == "BY") {
        colour = true;
      } else if (name == "A") {
        alpha = true;
      } else if (name != "Y") {
        info_.loss = "channels that are neither colour nor alpha are left out";
      }
    }
    info_.channels = (colour ? 3 : 1) + (alpha ? 1 : 0);
  }

  const void* decode() override {
    Reader::decode();
    if (info_.has_alpha() && info_.type == DType::f32)
      unpremultiply(pixels_.data<float>(), info_.pixels(), info_.channels);
    return pixels_.data();
  }
};

}  // namespace

extern const Format kExr{
    .name = "EXR",
    .extensions = "exr",
    .recognise = [](Bytes head) { return has_at(head, 0, "v/1\1\2") ? Match::certain : Match::no; },
    .read = make_reader<ExrReader>,
    .write = [](Output& output, const WriteOptions&) { return opencv::write(output, ".exr"); },
    .holds_f32 = true,
    .held_bytes_per_pixel = 12,
};

}  // namespace grayhound::io
