#pragma once

#include <dcmtk/config/osconfig.h>
// DCMTK needs its configuration first.
#include <dcmtk/dcmdata/dcerror.h>
#include <dcmtk/dcmdata/dcistrma.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

#include "io/modules/dicom_interface.hpp"

namespace grayhound::io::module {

[[noreturn]] inline void throw_cut_short() { throw std::runtime_error("the file is truncated"); }

/// Gives DCMTK the program's bytes, which need not lie in a file that has a name.
class SourceProducer final : public DcmProducer {
 public:
  explicit SourceProducer(const DicomSource& source) : source_(source) {}

  [[nodiscard]] OFBool good() const override { return !has_failed_; }
  [[nodiscard]] OFCondition status() const override {
    return has_failed_ ? EC_InvalidStream : EC_Normal;
  }
  OFBool eos() override { return avail() == 0; }
  offile_off_t avail() override { return has_failed_ ? 0 : source_.size - position_; }

  offile_off_t read(void* to, offile_off_t wanted) override {
    const std::uint64_t size = std::min(wanted, avail());
    if (size > window_.size()) {
      fetch(to, size);
    } else if (size > 0) {
      if (position_ < window_start_ || position_ + size > window_end_) {
        window_start_ = position_;
        window_end_ = std::min(position_ + window_.size(), source_.size);
        fetch(window_.data(), window_end_ - window_start_);
      }
      std::memcpy(to, &window_[position_ - window_start_], size);
    }
    return skip(size);
  }

  offile_off_t skip(offile_off_t wanted) override {
    const offile_off_t size = std::min(wanted, avail());
    position_ += size;
    return size;
  }

  void putback(offile_off_t size) override { position_ -= size; }

  [[nodiscard]] std::uint64_t position() const { return position_; }

 private:
  void fetch(void* to, std::size_t size) {
    has_failed_ = !source_.read_at(source_.host->context, position_, to, size);
  }

  const DicomSource& source_;
  std::uint64_t position_ = 0;
  bool has_failed_ = false;
  /// DCMTK reads a few bytes at a time.
  std::array<std::uint8_t, 4096> window_{};
  std::uint64_t window_start_ = 0;
  std::uint64_t window_end_ = 0;
};

class SourceStream final : public DcmInputStream {
 public:
  explicit SourceStream(const DicomSource& source)
      : DcmInputStream(&producer_), producer_(source) {}

  /// Without a factory, DCMTK never puts off reading a value.
  [[nodiscard]] DcmInputStreamFactory* newFactory() const override { return nullptr; }

  /// How far the file has been read. The inflater reads ahead.
  [[nodiscard]] std::uint64_t file_position() const { return producer_.position(); }
  [[nodiscard]] std::uint64_t position() const { return tell(); }

  void inflate_from_here() { require(installCompressionFilter(ESC_zlib).good()); }

  /// The next bytes. Those past the end are 0.
  template <std::size_t kSize>
  std::array<std::uint8_t, kSize> peek() {
    std::array<std::uint8_t, kSize> bytes{};
    mark();
    read(bytes.data(), kSize);
    putback();
    return bytes;
  }

  void read_exactly(void* to, std::uint64_t size) {
    for (std::uint64_t done = 0; done < size;) {
      const offile_off_t count = read(static_cast<std::uint8_t*>(to) + done, size - done);
      require(count > 0);
      done += count;
    }
  }

  void skip_exactly(std::uint64_t size) {
    while (size > 0) {
      const offile_off_t count = skip(size);
      require(count > 0);
      size -= count;
    }
  }

  /// Throws unless a read has succeeded.
  void require(bool succeeded) const {
    if (!good()) throw std::runtime_error("damaged DICOM: its data set cannot be inflated");
    if (!succeeded) throw_cut_short();
  }

 private:
  SourceProducer producer_;
};

}  // namespace grayhound::io::module
