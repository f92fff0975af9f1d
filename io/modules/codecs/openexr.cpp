#include <IexBaseExc.h>
#include <ImfChannelList.h>
#include <ImfFloatAttribute.h>
#include <ImfFrameBuffer.h>
#include <ImfHeader.h>
#include <ImfIO.h>
#include <ImfInputFile.h>
#include <ImfOutputFile.h>
#include <ImfRgbaFile.h>
#include <ImfVersion.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "io/modules/interface.hpp"

// Zeros are valid inside a block whose compression has no checksum, such as PIZ, so that damage
// goes unseen.
namespace grayhound::io::module {
namespace {

class MemoryStream final : public Imf::IStream {
 public:
  explicit MemoryStream(Block file) : IStream(""), file_(file) {}

  bool read(char* to, int size) override {
    if (size < 0 || position_ > file_.size ||
        file_.size - position_ < static_cast<unsigned>(size)) {
      ran_out = true;
      throw Iex::InputExc("the file is truncated");
    }
    std::memcpy(to, file_.data + position_, size);
    position_ += size;
    furthest = std::max(furthest, position_);
    return position_ < file_.size;
  }
  std::uint64_t tellg() override { return position_; }
  void seekg(std::uint64_t position) override { position_ = position; }

  std::uint64_t furthest = 0;
  bool ran_out = false;

 private:
  Block file_;
  std::uint64_t position_ = 0;
};

class HostStream final : public Imf::OStream {
 public:
  explicit HostStream(const Host& host) : OStream(""), host_(host) {}

  void write(const char* from, int size) override {
    if (!host_.write_at(host_.context, position_, from, size)) throw Iex::IoExc("cannot write");
    position_ += size;
  }
  std::uint64_t tellp() override { return position_; }
  void seekp(std::uint64_t position) override { position_ = position; }

 private:
  const Host& host_;
  std::uint64_t position_ = 0;
};

Imf::FrameBuffer frame_buffer_of(const Raster& raster, const void* samples,
                                 const Imath::Box2i& window) {
  const Imf::PixelType type = raster.type == DType::f16   ? Imf::HALF
                              : raster.type == DType::u32 ? Imf::UINT
                                                          : Imf::FLOAT;
  const std::size_t size = size_of(raster.type);
  Imf::FrameBuffer frame;
  for (int i = 0; i < raster.channels; ++i) {
    frame.insert(raster.names[i],
                 Imf::Slice::Make(type, static_cast<const char*>(samples) + i * size, window,
                                  size * raster.channels, size * raster.channels * raster.width));
  }
  return frame;
}

/// Only the RGBA interface turns luminance and subsampled chroma into colours.
void read_chroma(MemoryStream& stream, const Raster& raster, void* samples) {
  stream.seekg(0);
  Imf::RgbaInputFile file(stream);
  const Imath::Box2i window = file.dataWindow();
  std::vector<Imf::Rgba> row(raster.width);
  file.setFrameBuffer(row.data() - window.min.x, 1, 0);
  auto* to = static_cast<half*>(samples);
  for (std::uint32_t y = 0; y < raster.height; ++y) {
    file.readPixels(window.min.y + static_cast<int>(y));
    for (const Imf::Rgba& pixel : row) {
      const half bands[]{pixel.r, pixel.g, pixel.b, pixel.a};
      to = std::copy_n(bands, std::min(raster.channels, 4), to);
    }
  }
}

std::size_t decode(Block bytes, const Raster* expected, const Host* host) {
  MemoryStream stream(bytes);
  try {
    Imf::InputFile file(stream);
    const Imath::Box2i window = file.header().dataWindow();
    Raster raster = *expected;
    raster.width = window.size().x + 1;
    raster.height = window.size().y + 1;
    void* const samples = host->allocate(host->context, &raster);
    if (samples == nullptr) return 0;
    const Imf::ChannelList& channels = file.header().channels();
    if (channels.findChannel("RY") != nullptr && channels.findChannel(raster.names[0]) == nullptr) {
      read_chroma(stream, raster, samples);
    } else {
      file.setFrameBuffer(frame_buffer_of(raster, samples, window));
      file.readPixels(window.min.y, window.max.y);
    }
    return stream.furthest;
  } catch (const std::bad_alloc&) {
    host->fail(host->context, "out of memory");
  } catch (const std::exception& error) {
    // The library begins with a sentence about the file's name, which it does not know.
    const std::string text = error.what();
    const std::size_t name = text.rfind("\"\". ");
    const std::string cause = name == std::string::npos ? text : text.substr(name + 4);
    host->fail(host->context, stream.ran_out ? "the file is truncated"
                                             : ("damaged or unsupported EXR: " + cause).c_str());
  }
  return 0;
}

bool encode(const Raster* raster, const void* samples, Block annotations,
            std::uint64_t /*lossy_bytes*/, const Host* host) try {
  Imf::Header header(static_cast<int>(raster->width), static_cast<int>(raster->height));
  // An empty name ends a list of attributes.
  std::vector<std::uint8_t> attributes(annotations.data, annotations.data + annotations.size);
  attributes.push_back(0);
  MemoryStream list({attributes.data(), attributes.size()});
  int version = Imf::EXR_VERSION | Imf::LONG_NAMES_FLAG;
  header.readFrom(list, version);
  // The compressor takes its level from insert(), and not from an attribute that was read.
  constexpr const char* kLevel = "dwaCompressionLevel";
  if (const auto* const level = header.findTypedAttribute<Imf::FloatAttribute>(kLevel))
    header.insert(kLevel, Imf::FloatAttribute(level->value()));

  const char* const name = "Y";
  Raster named = *raster;
  named.names = &name;
  // B44 compresses nothing but halves.
  std::vector<half> halves;
  if (header.compression() == Imf::B44_COMPRESSION ||
      header.compression() == Imf::B44A_COMPRESSION) {
    const auto* const floats = static_cast<const float*>(samples);
    halves.assign(floats, floats + std::size_t{raster->width} * raster->height);
    samples = halves.data();
    named.type = DType::f16;
  }
  header.channels().insert(name, Imf::Channel(halves.empty() ? Imf::FLOAT : Imf::HALF));
  HostStream stream(*host);
  Imf::OutputFile file(stream, header);
  file.setFrameBuffer(frame_buffer_of(named, samples, header.dataWindow()));
  file.writePixels(static_cast<int>(raster->height));
  return true;
} catch (const std::exception& error) {
  host->fail(host->context, (std::string("cannot encode EXR: ") + error.what()).c_str());
  return false;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const Codec GRAYHOUND_MODULE_CODEC{decode, encode};

}  // namespace grayhound::io::module
