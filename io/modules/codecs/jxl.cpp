#include <jxl/decode.h>
#include <jxl/encode.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "core/handle.hpp"
#include "io/modules/photo_interface.hpp"

// Reads and writes JPEG XL. Failures are thrown within this file, and caught at its boundary.
// Debian's libjxl prints its own lines on standard error when it meets damage.
namespace grayhound::io::module {
namespace {

using ByteVector = std::vector<std::uint8_t>;

void check(JxlDecoderStatus status) {
  if (status == JXL_DEC_NEED_MORE_INPUT) throw std::runtime_error("the file is truncated");
  if (status != JXL_DEC_SUCCESS)
    throw std::runtime_error("damaged JPEG XL: the decoder refuses it");
}

void check(JxlEncoderStatus status, const char* cause = "cannot encode JPEG XL") {
  if (status != JXL_ENC_SUCCESS) throw std::runtime_error(cause);
}

/// The program already has the cause when one of its callbacks fails.
void require(bool succeeded) {
  if (!succeeded) throw std::bad_alloc();
}

bool guarded(const PhotoHost* host, const auto& work) try {
  work();
  return true;
} catch (const std::bad_alloc&) {
  return fail(host, "out of memory");
} catch (const std::exception& error) {
  return fail(host, error.what());
}

JxlParallelRetCode run_on_host(void* context, void* argument, JxlParallelRunInit start,
                               JxlParallelRunFunction work, std::uint32_t first,
                               std::uint32_t end) {
  const auto* const host = static_cast<const PhotoHost*>(context);
  if (const JxlParallelRetCode code = start(argument, host->slots); code != 0) return code;
  return host->run_parallel(host->host.context, first, end, argument, work) ? 0 : -1;
}

JxlPixelFormat format_of(int channels, DType type) {
  return {static_cast<std::uint32_t>(channels),
          type == DType::u8    ? JXL_TYPE_UINT8
          : type == DType::u16 ? JXL_TYPE_UINT16
                               : JXL_TYPE_FLOAT,
          JXL_NATIVE_ENDIAN, 0};
}

/// Before version 0.9, the functions for colours take a pixel format that they do not use.
template <class... Arguments>
JxlDecoderStatus ask_colour(auto function, const JxlDecoder* decoder, Arguments... arguments) {
  if constexpr (std::is_invocable_v<decltype(function), const JxlDecoder*, Arguments...>) {
    return function(decoder, arguments...);
  } else {
    return function(decoder, nullptr, arguments...);
  }
}

/// libjxl stretches samples over their type, and gives the complements of inks.
template <class T>
void restore_samples(const Header& header, const T* black, T* samples) {
  constexpr std::uint32_t kMost = sizeof(T) == 1 ? 255 : 65535;
  constexpr T kWhite = std::is_integral_v<T> ? kMost : 1;
  const std::size_t pixels = std::size_t{header.raster.width} * header.raster.height;
  const std::size_t bands = header.raster.channels;
  // From the end, because each pixel grows by a band.
  for (std::size_t i = black != nullptr ? pixels : 0; i-- > 0;) {
    const T* const from = samples + i * (bands - 1);
    const std::array<T, 5> inks{static_cast<T>(kWhite - from[0]), static_cast<T>(kWhite - from[1]),
                                static_cast<T>(kWhite - from[2]), static_cast<T>(kWhite - black[i]),
                                from[bands - 2]};
    std::copy_n(inks.begin(), bands, samples + i * bands);
  }
  if constexpr (std::is_integral_v<T>) {
    const std::uint32_t span = (1U << header.bits) - 1;
    for (std::size_t i = 0; span != kMost && i < pixels * bands; ++i)
      samples[i] = static_cast<T>((samples[i] * span + kMost / 2) / kMost);
  }
}

class Reader {
 public:
  Reader(Block file, const PhotoHost* host, int events) : host_(host), end_(file.data + file.size) {
    require(decoder_ != nullptr);
    check(JxlDecoderSubscribeEvents(get(), events | JXL_DEC_BASIC_INFO));
    check(JxlDecoderSetParallelRunner(get(), run_on_host, const_cast<PhotoHost*>(host)));
    check(JxlDecoderSetKeepOrientation(get(), JXL_TRUE));
    check(JxlDecoderSetDecompressBoxes(get(), JXL_TRUE));
    check(JxlDecoderSetInput(get(), file.data, file.size));
  }

  Header describe() {
    for (bool has_last_frame = false;;) {
      const JxlDecoderStatus event = JxlDecoderProcessInput(get());
      if (event == JXL_DEC_BASIC_INFO) {
        read_basic_info();
        if (pixels() > host_->max_pixels) return header_;
      } else if (event == JXL_DEC_COLOR_ENCODING) {
        choose_colours();
        describe_colours();
      } else if (event == JXL_DEC_FRAME) {
        JxlFrameHeader frame{};
        check(JxlDecoderGetFrameHeader(get(), &frame));
        has_last_frame = frame.is_last != 0;
        ++header_.frames;
      } else if (event == JXL_DEC_BOX) {
        finish_box();
        start_box();
      } else if (event == JXL_DEC_BOX_NEED_MORE_OUTPUT) {
        grow_box();
      } else if (event == JXL_DEC_NEED_MORE_INPUT && has_last_frame && info_.have_container != 0 &&
                 !closed_) {
        // Another box could follow, until the decoder is told that none does.
        JxlDecoderCloseInput(get());
        closed_ = true;
      } else {
        check(event);
        finish_box();

        return header_;
      }
    }
  }

  void decode() {
    void* samples = nullptr;
    for (JxlDecoderStatus event{}; (event = JxlDecoderProcessInput(get())) != JXL_DEC_FULL_IMAGE;) {
      if (event == JXL_DEC_BASIC_INFO) {
        read_basic_info();
      } else if (event == JXL_DEC_COLOR_ENCODING) {
        choose_colours();
      } else if (event == JXL_DEC_NEED_IMAGE_OUT_BUFFER) {
        samples = set_buffers();
      } else {
        check(event == JXL_DEC_SUCCESS ? JXL_DEC_ERROR : event);
      }
    }
    require(samples != nullptr);
    // Only decoding finds the end of a codestream that has no container.
    if (info_.have_container == 0 && JxlDecoderProcessInput(get()) == JXL_DEC_SUCCESS) {
      const std::size_t unused = JxlDecoderReleaseInput(get());
      require(host_->take_part(host_->host.context, "tail", {end_ - unused, unused}));
    }
    const auto restore = [&]<class T>(T) {
      restore_samples(header_, black_.empty() ? nullptr : reinterpret_cast<const T*>(black_.data()),
                      static_cast<T*>(samples));
    };
    const DType type = header_.raster.type;
    type == DType::u8    ? restore(std::uint8_t{})
    : type == DType::u16 ? restore(std::uint16_t{})
                         : restore(0.0F);
  }

 private:
  [[nodiscard]] JxlDecoder* get() const { return decoder_.get(); }
  [[nodiscard]] std::size_t pixels() const { return std::size_t{info_.xsize} * info_.ysize; }

  void read_basic_info() {
    check(JxlDecoderGetBasicInfo(get(), &info_));
    for (std::uint32_t i = 0; i < info_.num_extra_channels; ++i) {
      JxlExtraChannelInfo channel{};
      check(JxlDecoderGetExtraChannelInfo(get(), i, &channel));
      if (channel.type == JXL_CHANNEL_BLACK && info_.num_color_channels == 3 && black_index_ < 0)
        black_index_ = static_cast<int>(i);
    }
    header_.has_alpha = info_.alpha_bits > 0;
    const std::uint32_t used = (header_.has_alpha ? 1 : 0) + (black_index_ >= 0 ? 1 : 0);
    const std::uint32_t bits = std::max(info_.bits_per_sample, info_.alpha_bits);
    const DType type = info_.exponent_bits_per_sample > 0 || info_.bits_per_sample > 16 ? DType::f32
                       : bits > 8                                                       ? DType::u16
                                                                                        : DType::u8;
    header_.raster = {info_.xsize, info_.ysize, static_cast<int>(info_.num_color_channels + used),
                      type, nullptr};
    header_.bits = static_cast<int>(std::min(bits, 16U));
    header_.premultiplied = info_.alpha_premultiplied != 0;
    header_.has_further_bands = info_.num_extra_channels > used;
    header_.lossy = info_.uses_original_profile == 0;
    header_.orientation = info_.orientation;
    header_.frames = 0;
  }

  /// libjxl cannot take a lossy image back to its embedded profile, and would give linear light.
  /// It is asked for sRGB instead, or for PQ if the image is as bright as HDR.
  void choose_colours() {
    constexpr float kLeastHdrPeak = 1000;
    JxlColorEncoding colours{};
    if (!header_.lossy ||
        ask_colour(JxlDecoderGetColorAsEncodedProfile, get(), JXL_COLOR_PROFILE_TARGET_ORIGINAL,
                   &colours) == JXL_DEC_SUCCESS)
      return;
    JxlColorEncodingSetToSRGB(&colours, info_.num_color_channels == 1 ? JXL_TRUE : JXL_FALSE);
    if (info_.intensity_target >= kLeastHdrPeak)
      colours.transfer_function = JXL_TRANSFER_FUNCTION_PQ;
    check(JxlDecoderSetPreferredColorProfile(get(), &colours));
  }

  void describe_colours() {
    constexpr JxlColorProfileTarget kPixels = JXL_COLOR_PROFILE_TARGET_DATA;
    JxlColorEncoding colours{};
    if (ask_colour(JxlDecoderGetColorAsEncodedProfile, get(), kPixels, &colours) ==
            JXL_DEC_SUCCESS &&
        colours.transfer_function != JXL_TRANSFER_FUNCTION_GAMMA) {
      // JPEG XL numbers its curves and primaries as H.273 does.
      header_.cicp.transfer = colours.transfer_function;
      const bool is_plain =
          colours.color_space == JXL_COLOR_SPACE_GRAY ||
          (colours.white_point == JXL_WHITE_POINT_D65 && colours.primaries == JXL_PRIMARIES_SRGB);
      header_.cicp.primaries = is_plain ? JXL_PRIMARIES_SRGB : colours.primaries;
      if (is_plain) return;
    }
    std::size_t size = 0;
    if (ask_colour(JxlDecoderGetICCProfileSize, get(), kPixels, &size) != JXL_DEC_SUCCESS) return;
    ByteVector profile(size);
    check(ask_colour(JxlDecoderGetColorAsICCProfile, get(), kPixels, profile.data(), size));
    require(host_->take_part(host_->host.context, "prof", {profile.data(), size}));
  }

  void* set_buffers() {
    const Raster& raster = header_.raster;
    void* const samples = host_->host.allocate(host_->host.context, &raster);
    require(samples != nullptr);
    const std::size_t band_bytes = pixels() * size_of(raster.type);
    const JxlPixelFormat format =
        format_of(raster.channels - (black_index_ >= 0 ? 1 : 0), raster.type);
    check(JxlDecoderSetImageOutBuffer(get(), &format, samples, band_bytes * format.num_channels));
    if (black_index_ >= 0) {
      black_.resize(band_bytes);
      check(
          JxlDecoderSetExtraChannelBuffer(get(), &format, black_.data(), band_bytes, black_index_));
    }
    return samples;
  }

  void start_box() {
    check(JxlDecoderGetBoxType(get(), box_type_.data(), JXL_TRUE));
    const std::string_view type(box_type_.data(), box_type_.size());
    if (type != "Exif" && type != "xml ")
      return require(host_->take_part(host_->host.context, box_type_.data(), {}));
    box_.resize(std::size_t{1} << 16U);
    check(JxlDecoderSetBoxBuffer(get(), box_.data(), box_.size()));
  }

  void grow_box() {
    constexpr std::size_t kMostBytes = std::size_t{64} << 20U;
    const std::size_t used = box_.size() - JxlDecoderReleaseBoxBuffer(get());
    if (box_.size() >= kMostBytes)
      throw std::runtime_error("its metadata is past the limit of 64 MiB");
    box_.resize(2 * box_.size());
    check(JxlDecoderSetBoxBuffer(get(), &box_[used], box_.size() - used));
  }

  void finish_box() {
    if (box_.empty()) return;
    const std::size_t used = box_.size() - JxlDecoderReleaseBoxBuffer(get());
    require(host_->take_part(host_->host.context, box_type_.data(), {box_.data(), used}));
    box_.clear();
  }

  const PhotoHost* host_;
  const std::uint8_t* end_;
  Handle<JxlDecoder*, JxlDecoderDestroy> decoder_{JxlDecoderCreate(nullptr)};
  bool closed_ = false;
  JxlBasicInfo info_{};
  Header header_;
  int black_index_ = -1;
  ByteVector black_;
  std::array<char, 4> box_type_{};
  ByteVector box_;
};

bool describe(Block file, Header* header, const PhotoHost* host) {
  return guarded(host, [&] {
    *header = Reader(file, host, JXL_DEC_COLOR_ENCODING | JXL_DEC_FRAME | JXL_DEC_BOX).describe();
  });
}

bool decode(Block file, const PhotoHost* host) {
  return guarded(host,
                 [&] { Reader(file, host, JXL_DEC_COLOR_ENCODING | JXL_DEC_FULL_IMAGE).decode(); });
}

/// The scale of cjxl's --quality.
float distance_of(int quality) {
  return static_cast<float>(quality >= 30 ? 0.1 + (100 - quality) * 0.09
                                          : 53.0 / 3000 * quality * quality - 1.15 * quality + 25);
}

void set_header(JxlEncoder* encoder, const Encoding& image) {
  const Raster& raster = image.raster;
  JxlBasicInfo info{};
  JxlEncoderInitBasicInfo(&info);
  info.xsize = raster.width;
  info.ysize = raster.height;
  info.num_color_channels = 1;
  info.bits_per_sample = 8 * size_of(raster.type);
  info.exponent_bits_per_sample = raster.type == DType::f32 ? 8 : 0;
  // In XYB, the values would come back as linear light and not in the profile's terms.
  info.uses_original_profile =
      image.quality == 100 || image.profile.size > 0 ? JXL_TRUE : JXL_FALSE;
  if (raster.channels == 2) {
    info.num_extra_channels = 1;
    info.alpha_bits = info.bits_per_sample;
    info.alpha_exponent_bits = info.exponent_bits_per_sample;
  }
  // Viewers take the peak in cd/m² from here, and libjxl would give that of an ordinary display.
  if (image.transfer == JXL_TRANSFER_FUNCTION_PQ) info.intensity_target = 10000;
  if (image.transfer == JXL_TRANSFER_FUNCTION_HLG) info.intensity_target = 1000;
  check(JxlEncoderSetBasicInfo(encoder, &info));
  if (image.profile.size > 0) {
    return check(JxlEncoderSetICCProfile(encoder, image.profile.data, image.profile.size),
                 "JPEG XL cannot hold its damaged gray profile; --strip drops it");
  }
  JxlColorEncoding colours{};
  JxlColorEncodingSetToSRGB(&colours, JXL_TRUE);
  for (const JxlTransferFunction known :
       {JXL_TRANSFER_FUNCTION_709, JXL_TRANSFER_FUNCTION_LINEAR, JXL_TRANSFER_FUNCTION_PQ,
        JXL_TRANSFER_FUNCTION_DCI, JXL_TRANSFER_FUNCTION_HLG}) {
    if (image.transfer == known) colours.transfer_function = known;
  }
  check(JxlEncoderSetColorEncoding(encoder, &colours));
}

void add_metadata(JxlEncoder* encoder, const Encoding& image) {
  if (image.exif.size + image.xmp.size > 0) check(JxlEncoderUseBoxes(encoder));
  if (image.exif.size > 0) {
    // The box begins with the offset of the TIFF header.
    ByteVector box(4 + image.exif.size);
    std::copy_n(image.exif.data, image.exif.size, &box[4]);
    check(JxlEncoderAddBox(encoder, "Exif", box.data(), box.size(), JXL_FALSE));
  }
  if (image.xmp.size > 0)
    check(JxlEncoderAddBox(encoder, "xml ", image.xmp.data, image.xmp.size, JXL_FALSE));
}

void add_pixels(JxlEncoder* encoder, const Encoding& image) {
  JxlEncoderFrameSettings* const settings = JxlEncoderFrameSettingsCreate(encoder, nullptr);
  require(settings != nullptr);
  // The default effort of 7 takes many times as long, for a few per cent.
  check(JxlEncoderFrameSettingsSetOption(settings, JXL_ENC_FRAME_SETTING_EFFORT, 3));
  check(image.quality == 100 ? JxlEncoderSetFrameLossless(settings, JXL_TRUE)
                             : JxlEncoderSetFrameDistance(settings, distance_of(image.quality)));
  const Raster& raster = image.raster;
  const JxlPixelFormat format = format_of(raster.channels, raster.type);
  check(JxlEncoderAddImageFrame(
      settings, &format, image.samples,
      std::size_t{raster.width} * raster.height * raster.channels * size_of(raster.type)));
}

/// libjxl 0.7 can write other values than it was given, where floats of both signs lie far apart.
void require_same_floats(const Encoding& image, const ByteVector& file) {
  const Raster& raster = image.raster;
  const JxlPixelFormat format = format_of(raster.channels, raster.type);
  const Handle<JxlDecoder*, JxlDecoderDestroy> decoder(JxlDecoderCreate(nullptr));
  require(decoder != nullptr);
  check(JxlDecoderSubscribeEvents(decoder.get(), JXL_DEC_FULL_IMAGE));
  check(JxlDecoderSetKeepOrientation(decoder.get(), JXL_TRUE));
  check(JxlDecoderSetInput(decoder.get(), file.data(), file.size()));
  std::vector<float> decoded(std::size_t{raster.width} * raster.height * raster.channels);
  const bool is_decoded =
      JxlDecoderProcessInput(decoder.get()) == JXL_DEC_NEED_IMAGE_OUT_BUFFER &&
      JxlDecoderSetImageOutBuffer(decoder.get(), &format, decoded.data(),
                                  decoded.size() * sizeof(float)) == JXL_DEC_SUCCESS &&
      JxlDecoderProcessInput(decoder.get()) == JXL_DEC_FULL_IMAGE;
  const auto is_same = [](float own, float given) {
    return own == given || (std::isnan(own) && std::isnan(given));
  };
  if (!is_decoded || !std::equal(decoded.begin(), decoded.end(),
                                 static_cast<const float*>(image.samples), is_same))
    throw std::runtime_error("this libjxl does not keep these floats; write a TIFF or npy");
}

bool encode(const Encoding* image, const PhotoHost* host) {
  return guarded(host, [&] {
    const Handle<JxlEncoder*, JxlEncoderDestroy> encoder(JxlEncoderCreate(nullptr));
    require(encoder != nullptr);
    check(JxlEncoderSetParallelRunner(encoder.get(), run_on_host, const_cast<PhotoHost*>(host)));
    set_header(encoder.get(), *image);
    add_metadata(encoder.get(), *image);
    add_pixels(encoder.get(), *image);
    JxlEncoderCloseInput(encoder.get());
    ByteVector buffer(std::size_t{1} << 20U);
    const bool is_checked = image->quality == 100 && image->raster.type == DType::f32;
    ByteVector file;
    std::uint64_t written = 0;
    for (JxlEncoderStatus status = JXL_ENC_NEED_MORE_OUTPUT; status != JXL_ENC_SUCCESS;) {
      std::uint8_t* next = buffer.data();
      std::size_t room = buffer.size();
      status = JxlEncoderProcessOutput(encoder.get(), &next, &room);
      if (status != JXL_ENC_NEED_MORE_OUTPUT) check(status);
      require(
          host->host.write_at(host->host.context, written, buffer.data(), buffer.size() - room));
      written += buffer.size() - room;
      if (is_checked) file.insert(file.end(), buffer.data(), next);
    }
    if (is_checked) require_same_floats(*image, file);
  });
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const PhotoCodec GRAYHOUND_MODULE_PHOTO_CODEC{
    describe, decode, encode};

}  // namespace grayhound::io::module
