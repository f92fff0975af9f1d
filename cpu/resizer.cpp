#include "cpu/resizer.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>
#include <vector>

#include "core/buffer.hpp"
#include "core/error.hpp"
#include "core/levels.hpp"
#include "core/ordered_key.hpp"
#include "cpu/resample.hpp"

// A resizer is a chain of steps, each of which asks the one before it for rows. Both passes use the
// kernel that adds whole rows: the horizontal one transposes a block of rows before and after.
namespace grayhound::cpu {
namespace {

/// Writes the row of this number. The numbers rise, and count from the first row that is used.
template <class T>
using RowStep = std::function<void(std::uint32_t row, T* to)>;

template <class T>
using TapsOf = std::shared_ptr<const Taps<std::conditional_t<sizeof(T) == 1, WeightPair, double>>>;

/// An odd number of cache lines keeps the rows of a column from evicting each other.
template <class T>
std::size_t pitch_for(std::size_t samples) {
  return (divide_up(samples * sizeof(T), kRowSlack) | 1U) * kRowSlack / sizeof(T);
}

/// Rows that the kernels may overrun. Doubles start as zeros, because stale bits may be subnormal
/// numbers, whose arithmetic is very slow.
template <class T>
class RowBuffer {
 public:
  RowBuffer(std::size_t rows, std::size_t row_pitch) : pitch(row_pitch) {
    const std::size_t bytes = rows * pitch * sizeof(T) + kRowSlack;
    memory_.reserve(bytes);
    if constexpr (sizeof(T) > 1) std::memset(memory_.data(), 0, bytes);
  }

  T* operator[](std::size_t row) const { return memory_.data<T>() + row * pitch; }

  const std::size_t pitch;

 private:
  Buffer memory_;
};

template <class T>
class HorizontalPass {
 public:
  HorizontalPass(TapsOf<T> taps, std::size_t channels, std::uint32_t rows, RowStep<T> before)
      : taps_(std::move(taps)), channels_(channels), rows_(rows), before_(std::move(before)) {}

  void write(std::uint32_t row, T* to) {
    if (row >= end_) filter_block(row);
    std::memcpy(to, block_[row - begin_], out_samples_ * sizeof(T));
  }

 private:
  void filter_block(std::uint32_t first) {
    begin_ = first;
    end_ = static_cast<std::uint32_t>(std::min<std::size_t>(first + block_rows_, rows_));
    for (std::uint32_t row = begin_; row < end_; ++row) before_(row, block_[row - begin_]);
    transpose(block_[0], block_.pitch, end_ - begin_, in_samples_, columns_[0], block_rows_);
    const std::size_t pixel = channels_ * block_rows_;
    for (std::size_t i = 0; i < taps_->windows.size(); ++i) {
      const TapWindow window = taps_->windows[i];
      weigh_rows(columns_[0] + (window.first - taps_->begin()) * pixel, pixel, window.count,
                 &taps_->weights[i * taps_->stride], filtered_[0] + i * pixel, pixel);
    }
    transpose(filtered_[0], block_rows_, out_samples_, end_ - begin_, block_[0], block_.pitch);
  }

  TapsOf<T> taps_;
  std::size_t channels_;
  std::uint32_t rows_;
  RowStep<T> before_;
  std::size_t block_rows_ = sizeof(T) == 1 ? rows_per_block() : 8;
  std::size_t in_samples_ = (taps_->end() - taps_->begin()) * channels_;
  std::size_t out_samples_ = taps_->windows.size() * channels_;
  RowBuffer<T> block_{block_rows_, pitch_for<T>(std::max(in_samples_, out_samples_))};
  // A transposition goes on to the end of its last tile, and a pair of taps to its second pixel.
  RowBuffer<T> columns_{in_samples_ + channels_ + 16, block_rows_};
  RowBuffer<T> filtered_{out_samples_ + 16, block_rows_};
  std::uint32_t begin_ = 0, end_ = 0;
};

template <class T>
class VerticalPass {
 public:
  VerticalPass(TapsOf<T> taps, std::size_t samples, RowStep<T> before)
      : taps_(std::move(taps)), samples_(samples), before_(std::move(before)) {}

  void write(std::uint32_t row, T* to) {
    const TapWindow window = taps_->windows[row];
    const std::uint32_t first = window.first - taps_->begin();
    if (first + window.count - begin_ > capacity_) {
      end_ = std::max(end_, first);
      if (end_ > first)
        std::memmove(held_[0], held_[first - begin_], (end_ - first) * held_.pitch * sizeof(T));
      begin_ = first;
    }
    for (end_ = std::max(end_, first); end_ < first + window.count; ++end_)
      before_(end_, held_[end_ - begin_]);
    weigh_rows(held_[first - begin_], held_.pitch, window.count,
               &taps_->weights[std::size_t{row} * taps_->stride], to, samples_);
  }

 private:
  TapsOf<T> taps_;
  std::size_t samples_;
  RowStep<T> before_;
  /// The more room there is beyond one window, the more rarely rows are moved.
  std::size_t capacity_ = std::min<std::size_t>(
      2 * std::size_t{std::ranges::max(taps_->windows, {}, &TapWindow::count).count} + 16,
      taps_->end() - taps_->begin());
  RowBuffer<T> held_{capacity_ + 1, pitch_for<T>(samples_)};
  std::uint32_t begin_ = 0, end_ = 0;
};

template <class T, class Pass>
RowStep<T> step_of(std::shared_ptr<Pass> pass) {
  return [pass = std::move(pass)](std::uint32_t row, T* to) { pass->write(row, to); };
}

/// Takes bytes to the passes and back, with Pillow's rounding of premultiplied alpha.
class ByteSamples {
 public:
  using Sample = std::uint8_t;

  static TapsOf<Sample> taps(const FrameAxis& axis, Filter filter) {
    return byte_taps(axis, filter);
  }

  ByteSamples(const ResizeSpec& spec, bool weighs_by_alpha)
      : channels_(spec.channels), weighs_by_alpha_(weighs_by_alpha) {}

  void load(const std::byte* from, std::size_t pixels, Sample* to) const {
    std::memcpy(to, from, pixels * channels_);
    for_each_colour(to, pixels,
                    [](Sample colour, Sample alpha) { return flatten(colour, alpha, false); });
  }

  void round(Sample* /*samples*/, std::size_t /*count*/) const {}

  void store(Sample* from, std::size_t pixels, std::byte* to) const {
    for_each_colour(from, pixels, [](Sample colour, Sample alpha) {
      return alpha == 0 ? colour : static_cast<Sample>(std::min(255 * colour / alpha, 255));
    });
    std::memcpy(to, from, pixels * channels_);
  }

 private:
  void for_each_colour(Sample* pixel, std::size_t pixels, const auto& change) const {
    for (std::size_t i = 0; i < pixels && weighs_by_alpha_; ++i, pixel += channels_) {
      for (std::size_t c = 0; c + 1 < channels_; ++c)
        pixel[c] = change(pixel[c], pixel[channels_ - 1]);
    }
  }

  std::size_t channels_;
  bool weighs_by_alpha_;
};

/// Takes samples of any type to the passes and back. A missing one is NaN meanwhile.
class RealSamples {
 public:
  using Sample = double;

  static TapsOf<Sample> taps(const FrameAxis& axis, Filter filter) {
    return std::make_shared<Taps<double>>(real_taps(axis, filter));
  }

  RealSamples(const ResizeSpec& spec, bool weighs_by_alpha)
      : spec_(spec), channels_(spec.channels), weighs_by_alpha_(weighs_by_alpha) {}

  void load(const std::byte* from, std::size_t pixels, double* to) const {
    visit_dtype(spec_.type, [&]<class T>(T) {
      const auto* const samples = reinterpret_cast<const T*>(from);
      if (!spec_.has_marks)
        return void(std::transform(samples, samples + pixels * channels_, to, exact_double<T>));
      for (std::size_t i = 0; i < pixels; ++i) {
        const T* const pixel = samples + 2 * i * channels_;
        for (std::size_t c = 0; c < channels_; ++c) {
          const bool is_missing = bits_as<KeyOf<T>>(pixel[channels_ + c]) != 0;
          to[i * channels_ + c] = is_missing ? kMissing : exact_double(pixel[c]);
        }
      }
    });
    for (std::size_t i = 0; i < pixels && weighs_by_alpha_; ++i, to += channels_) {
      for (std::size_t c = 0; c + 1 < channels_; ++c) to[c] *= to[channels_ - 1];
    }
  }

  /// As in Pillow, the result of the first pass has the type of the samples.
  void round(double* samples, std::size_t count) const {
    if (weighs_by_alpha_) return;
    visit_dtype(spec_.type, [&]<class T>(T) {
      for (double& value : std::span(samples, count)) {
        if (!std::isnan(value)) value = static_cast<double>(widen(rounded<T>(value)));
      }
    });
  }

  void store(double* from, std::size_t pixels, std::byte* to) const {
    for (std::size_t i = 0; i < pixels && weighs_by_alpha_; ++i) {
      double* const pixel = from + i * channels_;
      const double alpha = pixel[channels_ - 1];
      for (std::size_t c = 0; c + 1 < channels_; ++c)
        pixel[c] = alpha > 0 ? pixel[c] / alpha : pixel[c] * 0;
    }
    visit_dtype(spec_.type, [&]<class T>(T) {
      T* const samples = reinterpret_cast<T*>(to);
      if (!spec_.has_marks)
        return void(std::transform(from, from + pixels * channels_, samples, rounded<T>));
      for (std::size_t i = 0; i < pixels; ++i) {
        T* const pixel = samples + 2 * i * channels_;
        for (std::size_t c = 0; c < channels_; ++c) {
          const double value = from[i * channels_ + c];
          pixel[c] = rounded<T>(value);
          pixel[channels_ + c] = bits_as<T>(static_cast<KeyOf<T>>(std::isnan(value)));
        }
      }
    });
  }

 private:
  static constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();
  static constexpr double kLargestExact = 0x1p53;

  template <class T>
  static double exact_double(T sample) {
    const auto value = static_cast<double>(widen(sample));
    if (std::is_integral_v<T> && sizeof(T) == 8 && std::abs(value) >= kLargestExact)
      throw FileError("its integers have more than 53 bits, and cannot be resized or cropped");
    return value;
  }

  /// A filter overshoots at edges, so integers are clamped. Their halves round away from zero.
  template <class T>
  static T rounded(double value) {
    if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      const double least = std::max(static_cast<double>(Limits::min()), -2 * kLargestExact);
      const double most = std::min(static_cast<double>(Limits::max()), 2 * kLargestExact);
      if (std::isnan(value)) return 0;
      if (std::abs(value) < kLargestExact / 2) value += std::copysign(0.5, value);
      return static_cast<T>(std::clamp(value, least, most));
    } else if constexpr (std::is_same_v<T, double>) {
      return std::isnan(value) ? kMissing : value;
    } else {
      return narrow<T>(canonical(static_cast<float>(value)));
    }
  }

  ResizeSpec spec_;
  std::size_t channels_;
  bool weighs_by_alpha_;
};

template <class Samples>
class ResizerOf final : public Resizer {
 public:
  ResizerOf(const Frame& frame, const ResizeSpec& spec, Source source)
      : frame_(frame),
        spec_(spec),
        samples_(spec, spec.has_alpha && frame.filter != Filter::nearest &&
                           (frame.x.scales() || frame.y.scales())),
        source_(std::move(source)) {
    const std::size_t channels = spec.channels;
    const TapsOf<T> x = Samples::taps(frame.x, frame.filter),
                    y = Samples::taps(frame.y, frame.filter);
    std::uint32_t columns = x->end() - x->begin(), rows = y->end() - y->begin();
    step_ = [this, columns, left = frame.x.first + x->begin(), top = frame.y.first + y->begin()](
                std::uint32_t row, T* to) {
      samples_.load(source_(top + row) + left * spec_.pixel_bytes(), columns, to);
    };
    for (const bool is_first : {true, false}) {
      const bool is_vertical = is_first == frame.has_y_first;
      if (is_vertical && frame.y.scales()) {
        step_ = step_of<T>(std::make_shared<VerticalPass<T>>(y, columns * channels, step_));
        rows = frame.y.count;
      } else if (!is_vertical && frame.x.scales()) {
        step_ = step_of<T>(std::make_shared<HorizontalPass<T>>(x, channels, rows, step_));
        columns = frame.x.count;
      }
      if (!is_first || !frame.x.scales() || !frame.y.scales()) continue;
      step_ = [this, count = columns * channels, pass = step_](std::uint32_t row, T* to) {
        pass(row, to);
        samples_.round(to, count);
      };
    }
    row_.resize(pitch_for<T>(frame.x.count * channels));
  }

  void read_row(std::byte* to) override {
    const FrameAxis& x = frame_.x;
    // The padding above wraps around to a large number.
    const std::uint32_t row = next_row_++ - frame_.y.padding_before;
    if (row >= frame_.y.count) return pad(to, x.padded());
    step_(row, row_.data());
    pad(to, x.padding_before);
    to += x.padding_before * spec_.pixel_bytes();
    samples_.store(row_.data(), x.count, to);
    pad(to + x.count * spec_.pixel_bytes(), x.padding_after);
  }

 private:
  using T = Samples::Sample;

  /// Where values can be missing, a zero would pass for one.
  void pad(std::byte* to, std::size_t pixels) const {
    const std::size_t size = spec_.pixel_bytes();
    std::memset(to, 0, pixels * size);
    for (std::size_t i = 0; i < pixels && spec_.has_marks; ++i)
      std::memset(to + i * size + size / 2, 1, size / 2);
  }

  Frame frame_;
  ResizeSpec spec_;
  Samples samples_;
  Source source_;
  RowStep<T> step_;
  std::vector<T> row_;
  std::uint32_t next_row_ = 0;
};

bool has_plain_bytes(const ResizeSpec& spec) { return spec.type == DType::u8 && !spec.has_marks; }

}  // namespace

std::unique_ptr<Resizer> Resizer::make(const Frame& frame, const ResizeSpec& spec, Source source) {
  if (has_plain_bytes(spec))
    return std::make_unique<ResizerOf<ByteSamples>>(frame, spec, std::move(source));
  return std::make_unique<ResizerOf<RealSamples>>(frame, spec, std::move(source));
}

std::uint64_t Resizer::held_bytes(const Frame& frame, const ResizeSpec& spec) {
  constexpr std::uint64_t kBlockBytes = 3 * kRowSlack;
  const std::uint64_t sample = has_plain_bytes(spec) ? 1 : sizeof(double);
  const std::uint64_t held_rows =
      std::min<std::uint64_t>(2ULL * most_taps(frame.y, frame.filter) + 16, frame.y.size);
  const std::uint64_t held_width = frame.has_y_first ? frame.x.size : frame.x.count;
  return spec.channels *
         (kBlockBytes * std::max(frame.x.size, frame.x.count) + sample * held_rows * held_width);
}

}  // namespace grayhound::cpu
