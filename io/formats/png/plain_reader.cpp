#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include <array>
#include <cstring>

#include "io/formats/png/filters.hpp"
#include "io/formats/png/parts.hpp"
#include "io/image/whole_image.hpp"

namespace grayhound::io::png {
namespace {

// ISA-L copies its 32 KiB window at every call, so each call should give much more than that.
constexpr std::size_t kInflateBytes = std::size_t{256} << 10U;
constexpr std::size_t kGatherBytes = std::size_t{256} << 10U;

/// The inflated content of a file's run of IDAT chunks, with both kinds of checksum checked.
class PixelStream {
 public:
  PixelStream(FileView file, const Header& header)
      : file_(std::move(file)), next_(header.first_data) {
    isal_inflate_init(&state_);
    state_.crc_flag = header.cgbi ? ISAL_DEFLATE : ISAL_ZLIB;
  }

  /// Returns less than `size` only at the end.
  std::size_t read(std::uint8_t* to, std::size_t size) {
    std::size_t done = 0;
    while (done < size && state_.block_state != ISAL_BLOCK_FINISH) {
      const bool starved = state_.avail_in == 0 && !feed();
      state_.next_out = to + done;
      state_.avail_out = static_cast<std::uint32_t>(std::min<std::size_t>(size - done, 1U << 30U));
      const int status = isal_inflate(&state_);
      if (status == ISAL_INCORRECT_CHECKSUM)
        throw FileError("damaged PNG: bad checksum on the pixel data");
      if (status != ISAL_DECOMP_OK) throw FileError("damaged PNG: the pixel data does not inflate");
      const auto now = static_cast<std::size_t>(state_.next_out - to);
      if (starved && now == done && state_.block_state != ISAL_BLOCK_FINISH) throw_truncated();
      done = now;
    }
    return done;
  }

 private:
  /// Joins small chunks, as many encoders write them, so that they cost one call. A large chunk is
  /// given in parts.
  bool feed() {
    gathered_.clear();
    Bytes data;
    while (data.size() < kGatherBytes && (unread_.begin < unread_.end || next_chunk())) {
      data = next_part(unread_);
      if (gathered_.empty() && data.size() == kGatherBytes) break;
      append(gathered_, data);
      data = gathered_;
    }
    state_.next_in = const_cast<std::uint8_t*>(data.data());
    state_.avail_in = static_cast<std::uint32_t>(data.size());
    return !data.empty();
  }

  Bytes next_part(PixelData& data) {
    const std::uint64_t size = std::min(data.end - data.begin, kGatherBytes);
    return file_.look(std::exchange(data.begin, data.begin + size), size, room_);
  }

  /// Checks all of the chunk before any of it is inflated.
  bool next_chunk() {
    const std::optional<PixelData> data = pixel_data_at(file_, next_);
    if (!data) return false;
    unread_ = *data;
    next_ = data->next();
    // The checksum covers the name too.
    std::uint32_t checksum = 0;
    for (PixelData rest{data->begin - 4, data->end}; rest.begin < rest.end;) {
      const Bytes part = next_part(rest);
      checksum = crc32_gzip_refl(checksum, part.data(), part.size());
    }
    if (checksum != number_at(file_.look(data->end, 4, room_), 0, 4, Endian::big))
      throw FileError("damaged PNG: bad checksum on the IDAT chunk");
    return true;
  }

  FileView file_;
  std::uint64_t next_;
  PixelData unread_;
  ByteVector room_;
  ByteVector gathered_;
  inflate_state state_;
};

class PlainReader final : public ImageReader {
 public:
  PlainReader(const FileView& file, const Header& header) : stream_(file, header) {
    info_ = header.info;
  }

  void start() override {
    const std::size_t size = info_.row_bytes();
    rows_at_once_ = std::clamp<std::size_t>(kInflateBytes / size, 1, info_.height);
    filtered_.resize(rows_at_once_ * (size + 1) + kRowSlack);
    above_.resize(size + kRowSlack);
    row_.resize(size + kRowSlack);
  }

  std::size_t read(std::byte* to, std::size_t pixels) override {
    const std::size_t size = info_.row_bytes();
    for (std::size_t left = pixels / info_.width; left > 0;) {
      const std::size_t rows = std::min(left, rows_at_once_);
      if (stream_.read(filtered_.data(), rows * (size + 1)) != rows * (size + 1)) {
        throw FileError("damaged PNG: the pixel data is truncated");
      }
      for (std::size_t i = 0; i < rows; ++i, to += size) {
        const std::uint8_t* const stored = &filtered_[i * (size + 1)];
        unfilter(stored[0], stored + 1, above_.data(), row_.data(), size, info_.pixel_bytes());
        std::memcpy(to, row_.data(), size);
        if (info_.type == DType::u16) swap_bytes(to, 2, size / 2);
        std::swap(above_, row_);
      }
      left -= rows;
    }
    return pixels;
  }

  /// The checksum comes after any surplus data.
  void finish() override {
    while (stream_.read(filtered_.data(), filtered_.size()) > 0) {
    }
  }

 private:
  PixelStream stream_;
  std::size_t rows_at_once_ = 0;
  ByteVector filtered_;
  ByteVector above_;
  ByteVector row_;
};

class CgbiReader final : public WholeImageReader {
 public:
  CgbiReader(const FileView& file, const Header& header)
      : stream_(file, header), interlaced_(header.interlaced) {
    info_ = header.info;
    info_.held_bytes = file.held_bytes() + info_.bytes();
  }

 private:
  /// The pixels that one pass brings.
  struct Pass {
    std::uint64_t left, top, x_step, y_step;
  };

  const void* decode() override {
    constexpr std::array<Pass, 7> kAdam7{{{0, 0, 8, 8},
                                          {4, 0, 8, 8},
                                          {0, 4, 4, 8},
                                          {2, 0, 4, 4},
                                          {0, 2, 2, 4},
                                          {1, 0, 2, 2},
                                          {0, 1, 1, 2}}};
    pixels_.reserve(info_.bytes());
    if (interlaced_) {
      for (const Pass& pass : kAdam7) read_pass(pass);
    } else {
      read_pass({0, 0, 1, 1});
    }
    return pixels_.data();
  }

  void read_pass(const Pass& pass) {
    if (pass.left >= info_.width) return;
    const std::size_t step = info_.pixel_bytes();
    const std::size_t size = divide_up(info_.width - pass.left, pass.x_step) * step;
    ByteVector stored(1 + size + kRowSlack), above(size + kRowSlack), row(size + kRowSlack);
    for (std::uint64_t y = pass.top; y < info_.height; y += pass.y_step, std::swap(above, row)) {
      if (stream_.read(stored.data(), 1 + size) != 1 + size)
        throw FileError("damaged PNG: the pixel data is truncated");
      unfilter(stored[0], &stored[1], above.data(), row.data(), size, step);
      std::uint8_t* const first =
          pixels_.data<std::uint8_t>() + (y * info_.width + pass.left) * step;
      for (std::size_t at = 0; at < size; at += step) {
        std::uint8_t* const pixel = first + at * pass.x_step;
        std::copy_n(&row[at], step, pixel);
        if (step >= 3) std::swap(pixel[0], pixel[2]);
      }
    }
  }

  PixelStream stream_;
  bool interlaced_;
  Buffer pixels_;
};

}  // namespace

std::unique_ptr<ImageReader> read_cgbi(const FileView& file, const Header& header) {
  return std::make_unique<CgbiReader>(file, header);
}

std::unique_ptr<ImageReader> read_plain(const FileView& file, const Header& header) {
  return std::make_unique<PlainReader>(file, header);
}

}  // namespace grayhound::io::png
