// Tones makes a gray file look like its source. From what the source says of its colours, and what
// the output can say of its own, it decides whether the values keep their tone curve and take a tag
// or a profile along, or are converted to sRGB's. A conversion has two places: picture() comes
// before the gray is taken, and gray() after it. Both run on the host, so that no bit depends on
// the device.
#pragma once

#include <memory>
#include <optional>

#include "core/buffer.hpp"
#include "io/colour/profile.hpp"
#include "io/format.hpp"

namespace grayhound::io {

class LevelMap;
class ToSrgb;

struct ToneOptions {
  bool to_srgb = false;   ///< --icc
  bool strip = false;     ///< --strip
  bool lossless = false;  ///< The values cannot be changed.
  /// The user says which values are black and white. No tone curve is then applied or passed on.
  /// Colours still go through a profile, if they are inks or `to_srgb` is set.
  bool has_own_range = false;
};

class Tones {
 public:
  /// These tones change nothing.
  Tones() = default;
  /// `type` is the output's. This is quick for a profile that the thread has just seen.
  Tones(const ImageInfo& stored, const Format& source_format, const Format& format, DType type,
        const ToneOptions& options);

  /// Whether the source says how its values look, so that no automatic range applies to them. It
  /// does not depend on the output.
  [[nodiscard]] bool is_settled() const { return is_settled_; }
  /// Whether picture() differs from to_picture().
  [[nodiscard]] bool changes_picture() const {
    return step_ == Step::profile || step_ == Step::channels;
  }
  /// Whether gray() does anything.
  [[nodiscard]] bool changes_gray() const { return step_ == Step::gray; }

  /// Gives the output the tags and the profile that describe its values, and records what it loses.
  /// Call it after --strip has had its effect.
  void describe(ImageInfo& gray) const;

  /// Call it before the two functions below. Throws FileError if a profile cannot be used.
  void start(const ImageInfo& stored);
  /// Takes the place of to_picture(), and gives the same type and channels. Thread-safe.
  const std::byte* picture(const Samples& stored, const std::byte* from, std::size_t pixels,
                           Buffer& scratch) const;
  /// Takes gray pixels of the picture's type, with alpha if `channels` is 2. Returns `from`, or
  /// else memory of `scratch`, in which `from` may lie. Thread-safe.
  const std::byte* gray(const std::byte* from, std::size_t pixels, int channels,
                        Buffer& scratch) const;

 private:
  enum class Step : std::uint8_t {
    none,
    profile,   ///< The colours go through the colour library.
    channels,  ///< The colours get sRGB's curve, or are tone-mapped.
    gray,      ///< The same is done to the gray.
  };

  /// What the output says of its curve. These defaults stand for sRGB's.
  struct Tags {
    int transfer = Metadata{}.transfer;
    ByteVector profile;
    bool keeps_chunks = false;  ///< These are the chunks in which a PNG gives its curve.
  };

  /// The constructor's arguments.
  struct Route;

  void choose_for_hdr(const Route& route, CodePoints space);
  void choose_for_curve(const Route& route);

  bool is_settled_ = false;
  Step step_ = Step::none;
  /// The source has this curve, unless these code points name PQ or HLG.
  ToneCurve curve_;
  CodePoints hdr_{};
  std::optional<Tags> tags_;  ///< Without them, the source's are kept.
  std::optional<Loss> loss_;
  std::shared_ptr<const LevelMap> levels_;
  std::shared_ptr<const ToSrgb> srgb_;
};

}  // namespace grayhound::io
