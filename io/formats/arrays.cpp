#include "io/array/array_image.hpp"
#include "io/array/nifti_header.hpp"
#include "io/array/npy_header.hpp"
#include "io/format.hpp"

// Raw data, and .npy and NIfTI, which are the same with a header.
namespace grayhound::io {
namespace {

class RawWriter : public ImageWriter {
 public:
  RawWriter(Output& output, const WriteOptions& /*options*/) : output_(output) {}

  void start(const ImageInfo& info) override { info_ = info; }

  void write(const std::byte* from, std::size_t pixels) override {
    output_.write(from, pixels * info_.pixel_bytes());
    written_ += pixels;
  }

 protected:
  Output& output_;
  ImageInfo info_;
  std::uint64_t written_ = 0;
};

class NpyWriter final : public RawWriter {
 public:
  using RawWriter::RawWriter;

  void start(const ImageInfo& info) override {
    RawWriter::start(info);
    output_.write(header(info.frames.value_or(0), info.stack));
  }

  /// A pipe's frames are counted only now.
  void finish() override {
    if (info_.frames) return;
    const std::uint64_t frames = written_ / info_.pixels();
    const ByteVector counted = header(frames, frames != 1);
    output_.write_at(0, counted.data(), counted.size());
  }

 private:
  [[nodiscard]] ByteVector header(std::uint64_t frames, bool stack) const {
    Shape shape{info_.height, info_.width};
    if (stack) shape.insert(shape.begin(), frames);
    if (info_.has_alpha()) shape.push_back(2);
    return make_npy_header(info_.type, shape);
  }
};

template <class Writer>
constexpr Format array_format(std::string_view name, std::string_view extensions,
                              Match (*recognise)(Bytes)) {
  return {
      .name = name,
      .extensions = extensions,
      .recognise = recognise,
      .read =
          [](Input& input, const ReadOptions& options) {
            return read_array_image(input, options, std::is_same_v<Writer, NpyWriter>);
          },
      .write = make_writer<Writer>,
      .holds_u8 = true,
      .holds_u16 = true,
      .holds_f32 = true,
      .alpha = AlphaSupport::on_request,
      .streams = true,
      .array = true,
      .headerless = !std::is_same_v<Writer, NpyWriter>,
  };
}

}  // namespace

extern const Format kNpy = array_format<NpyWriter>("npy", "npy", [](Bytes head) {
  return has_at(head, 0, kNpyMagic) ? Match::certain : Match::no;
});

extern const Format kArrayMember = [] {
  Format format = array_format<NpyWriter>("array", "npy", [](Bytes) { return Match::no; });
  format.write = nullptr;
  return format;
}();

extern const Format kNifti = [] {
  Format format = array_format<NpyWriter>(
      "NIfTI", "nii", [](Bytes head) { return is_nifti(head) ? Match::certain : Match::no; });
  format.write = nullptr;
  return format;
}();

extern const Format kRaw =
    array_format<RawWriter>("raw", "raw bin dat", [](Bytes) { return Match::no; });

}  // namespace grayhound::io
