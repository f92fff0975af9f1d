#include "io/formats/jpeg/reader.hpp"

#include "io/formats/jpeg/codec.hpp"
#include "io/formats/jpeg/index.hpp"
#include "io/formats/jpeg/jpeg.hpp"
#include "io/formats/jpeg/own/frame_decoder.hpp"
#include "io/formats/jpeg/trailer.hpp"
#include "io/image/levels.hpp"
#include "io/large_buffer.hpp"

// libjpeg reads every header. Our own decoder then gives the pixels for as long as it finds no
// flaw. Otherwise libjpeg decodes the file from its start, and so gives every verdict on damage.
namespace grayhound::io::jpeg {
namespace {

// Our own decoder holds the whole file, and libjpeg only a part. So libjpeg streams the files of
// over 64 MiB.
constexpr std::uint64_t kMostHeldBytes = std::uint64_t{64} << 20U;

class JpegReader final : public ImageReader {
 public:
  JpegReader(Input& input, const ReadOptions& options, bool luma_only)
      : input_(input), file_(input), libjpeg_(file_), in_place_(options.in_place) {
    info_ = libjpeg_.info();
    if (libjpeg_->out_color_space == JCS_CMYK &&
        has_at(info_.metadata.colour_profile, 16, "CMYK")) {
      info_.channels = 4;
      info_.coding = {.model = SampleCoding::Model::cmyk};
    }
    if (luma_only) {
      info_.channels = 1;
      libjpeg_->out_color_space = JCS_GRAYSCALE;
    } else if (file_.size() <= kMostHeldBytes && info_.pixels() >= least_own_pixels) {
      kernels_ = find_kernels();
    }
    if (kernels_ != nullptr)
      info_.held_bytes += file_.size() + FrameDecoder::shared_bytes(info_.width, info_.height);
  }

  void start() override {
    if (kernels_ != nullptr) start_own();
    if (!own_) hand_over();
  }

  bool make_gray(const Weights& weights) override {
    if (!own_ || !own_->make_gray(weights)) return false;
    weights_ = weights;
    return true;
  }

  std::size_t read(std::byte* to, std::size_t pixels) override {
    auto* out = reinterpret_cast<std::uint8_t*>(to);
    std::size_t rows = pixels / info_.width;
    if (own_) {
      const std::size_t done = read_own(out, rows);
      own_rows_ += done;
      if (done == rows) return pixels;
      hand_over();
      out += done * (weights_ ? info_.width : info_.row_bytes());
      rows -= done;
    }
    if (weights_) {
      read_gray(*weights_, out, rows);
    } else if (libjpeg_->out_color_space == JCS_CMYK) {
      read_inks(out, rows);
    } else {
      decode(out, rows, info_.row_bytes());
    }
    return pixels;
  }

  void finish() override {
    if (own_ && own_rows_ == info_.height) return read_trailer(file_, end_, info_);
    if (own_) hand_over();
    libjpeg_.finish(info_, in_place_);
  }

 private:
  /// Under a limit on the address space, libjpeg may manage where our own decoder cannot. So this
  /// function and the next take a lack of memory for a doubt.
  void start_own() {
    try {
      const std::size_t size = file_.size();
      auto* const data = data_.reserve<std::uint8_t>(size + kDataPadding);
      input_.read_at(0, data, size);
      std::fill_n(data + size, kDataPadding, 0);
      auto picture = index_picture(libjpeg_, {data, size}, data);
      if (!picture) return;
      end_ = picture->end;
      own_ = std::make_unique<FrameDecoder>(*kernels_, std::move(picture->index), data);
    } catch (const std::bad_alloc&) {
      own_.reset();
    }
  }

  std::size_t read_own(std::uint8_t* to, std::size_t rows) try {
    return own_->read(to, rows);
  } catch (const std::bad_alloc&) {
    return 0;
  }

  /// Starts libjpeg, and brings it to the first row that has not been given.
  void hand_over() {
    own_.reset();
    data_ = {};
    libjpeg_.run(jpeg_start_decompress);
    if (own_rows_ == 0) return;
    scratch_.resize(info_.row_bytes());
    decode(scratch_.data(), own_rows_, 0);
  }

  void decode(std::uint8_t* to, std::size_t count, std::size_t pitch) {
    libjpeg_.run([&](j_decompress_ptr state) {
      std::array<JSAMPROW, 16> rows{};
      for (std::size_t done = 0; done < count;) {
        const std::size_t wanted = std::min(count - done, rows.size());
        for (std::size_t i = 0; i < wanted; ++i) rows[i] = to + (done + i) * pitch;
        done += jpeg_read_scanlines(state, rows.data(), static_cast<JDIMENSION>(wanted));
      }
    });
  }

  /// Goes on with the gray that our own decoder has begun.
  void read_gray(const Weights& weights, std::uint8_t* to, std::size_t rows) {
    scratch_.resize(rows * info_.row_bytes());
    decode(scratch_.data(), rows, info_.row_bytes());
    for (std::size_t i = 0; i < scratch_.size(); i += 3)
      *to++ =
          luma<Formula::convex>(scratch_[i], scratch_[i + 1], scratch_[i + 2], weights, nullptr);
  }

  void read_inks(std::uint8_t* to, std::size_t rows) {
    scratch_.resize(rows * info_.width * 4);
    decode(scratch_.data(), rows, info_.width * 4);
    // Photoshop stores the complements of the inks, and every other writer has followed it.
    if (info_.coding) {
      std::ranges::transform(scratch_, to, [](std::uint8_t no_ink) { return 255 - no_ink; });
      return;
    }
    for (std::size_t i = 0; i < scratch_.size(); i += 4) {
      for (std::size_t ink = 0; ink < 3; ++ink)
        *to++ = ink_to_light(scratch_[i + ink], scratch_[i + 3]);
    }
  }

  const Input& input_;
  FileView file_;
  Decompressor libjpeg_;
  bool in_place_;
  ByteVector scratch_;
  std::optional<Weights> weights_;

  const Kernels* kernels_ = nullptr;
  LargeBuffer data_;
  std::unique_ptr<FrameDecoder> own_;
  std::uint64_t own_rows_ = 0;
  std::uint64_t end_ = 0;  ///< The offset of what follows the end marker.
};

}  // namespace

std::unique_ptr<ImageReader> open_reader(Input& input, const ReadOptions& options) {
  return std::make_unique<JpegReader>(input, options, false);
}

std::unique_ptr<ImageReader> read_luma(Input& input) {
  return std::make_unique<JpegReader>(input, ReadOptions{}, true);
}

}  // namespace grayhound::io::jpeg
