#include "engine/load/picture.hpp"

#include <sys/mman.h>

#include <array>

#include "core/orientation.hpp"
#include "cpu/tensor.hpp"
#include "engine/convert/pixel_map.hpp"
#include "engine/convert/slicing.hpp"
#include "engine/convert/survey.hpp"
#include "io/colour/source_curve.hpp"
#include "io/colour/to_srgb.hpp"
#include "io/image/picture.hpp"
#include "io/image/upright.hpp"

namespace grayhound::engine {
namespace {

/// This stands for the caller's tensor where the rules of gray ask about the output. Since it keeps
/// profiles, those rules convert only linear light and HDR.
constexpr io::Format kTensorOutput{.name = "a tensor",
                                   .holds_u8 = true,
                                   .holds_u16 = true,
                                   .holds_f32 = true,
                                   .keeps_profile = true};

/// One channel of a picture whose values are stretched to levels.
struct StretchedChannel {
  StretchedChannel(const Conversion& conversion, int channel, bool is_rgb,
                   const io::ImageInfo& stored, const Findings& found)
      : request(of_channel(conversion.request, channel, is_rgb)),
        target(choose_target(
            {request, conversion.plan, conversion.job, conversion.source_format, conversion.format},
            stored, found)),
        map(request, stored, target) {}

  static Request of_channel(Request request, int channel, bool is_rgb) {
    if (is_rgb)
      request.custom_weights =
          Weights::custom(channel == 0 ? 1 : 0, channel == 1 ? 1 : 0, channel == 2 ? 1 : 0);
    return request;
  }

  Request request;
  Target target;
  PixelMap map;
};

class PictureDecoder {
 public:
  PictureDecoder(const Request& request, const TensorFormat& tensor, const Job& job,
                 io::Input& input, Worker& worker)
      : request_(request), tensor_(tensor), job_(job), input_(input), worker_(worker) {}

  Picture decode(const Framing& framing) {
    found_.window = io::coding_of(stored_).window;
    io::require_picture(stored_);
    if (stored_.frames == 0 || stored_.pixels() == 0) throw FileError("the array is empty");
    // A pipe can be copied for a survey only while no more than its header has been read.
    if (!is_as_in_pillow()) surveyed_target();
    // This refuses a size past the limit before memory is spent. Starting may change the frame.
    whole_frame_for(framing, stored_, request_.read);
    memory_.resize(working_bytes(*reader_, stored_.width, 0));
    reader_->start();
    choose_first_step();
    const Frame frame = whole_frame_for(framing, stored_, request_.read);
    Picture picture = picture_in(frame, spec_.type, spec_.channels);
    picture.memory = allocate_pixels(picture.bytes());
    picture.pixels.data = picture.memory.get();
    fill(frame, picture.memory.get());
    reader_->finish();
    return picture;
  }

 private:
  [[nodiscard]] bool is_as_in_pillow() const {
    const bool has_window = format_.name == "DICOM" && io::coding_of(stored_).colour_bands() == 1;
    return stored_.type == DType::u8 && !stored_.is_scaled() && !has_window &&
           !request_.contrast.changes_values();
  }

  [[nodiscard]] Conversion conversion() const {
    return {*as_gray_, plan_, job_, format_, kTensorOutput};
  }

  Target surveyed_target() {
    const bool keeps_floats =
        is_float(tensor_.type) && is_float(stored_.type) && !stored_.is_scaled();
    as_gray_ = std::make_unique<Request>(request_);
    as_gray_->framing = {};
    as_gray_->alpha = alpha_;
    as_gray_->depth = tensor_.type == DType::u8 ? DType::u8 : DType::u16;
    if (keeps_floats) as_gray_->depth = DType::f32;
    if (choose_target(conversion(), stored_, found_).needs_survey &&
        !std::exchange(is_surveyed_, true))
      survey(conversion(), rereading_, worker_, memory_, found_);
    return choose_target(conversion(), stored_, found_);
  }

  void choose_first_step() {
    const int colours = std::min(io::coding_of(stored_).colour_bands(), 3);
    spec_ = {io::picture_type(stored_.type), std::min(colours, tensor_.channels)};
    if (is_as_in_pillow()) {
      if (request_.read.to_srgb && io::ToSrgb::applies(stored_, request_.read))
        tones_ = {stored_, format_, kTensorOutput, DType::u8, {.to_srgb = true}};
    } else if (const Target target = surveyed_target();
               target.route.kind == Route::Kind::picture && !request_.contrast.thresholds) {
      // Light and HDR would look wrong as they are. Other profiles count only if they are asked
      // for.
      if (is_float(stored_.type) || io::hdr_space_of(stored_.metadata) || request_.read.to_srgb)
        tones_ = target.tones;
    } else {
      spec_.type = target.route.type;
      for (int channel = 0; channel < spec_.channels; ++channel) {
        channels_.push_back(std::make_unique<StretchedChannel>(
            conversion(), channel, spec_.channels == 3, stored_, found_));
      }
    }
    tones_.start(stored_);
    const int alpha = io::coding_of(stored_).alpha != 0 ? 1 : 0;
    gray_ = {spec_.type, colours + alpha, stored_.bgr, request_.weights(), alpha_};
    items_are_gray_ = spec_.channels == 1 && channels_.empty() && !tones_.changes_picture() &&
                      reader_->make_gray(gray_.weights);
  }

  const std::byte* first_step(Values items, Worker& worker) {
    const std::size_t count = items.count;
    if (!channels_.empty()) {
      std::byte* const pixels = packed_.reserve(count * spec_.pixel_bytes());
      for (int channel = 0; channel < spec_.channels; ++channel) {
        const Plane plane = channels_[channel]->map.pixels(items, worker, worker.cpu());
        pack_channel(spec_, channel, plane.values, 1, nullptr, pixels);
      }
      return pixels;
    }
    const std::byte* data = tones_.picture(stored_, items.data, count, worker.picture);
    if (spec_.channels == 1) {
      if (gray_.channels > 1 && !items_are_gray_) data = worker.cpu().gray(gray_, data, count);
      return tones_.gray(data, count, 1, worker.picture);
    }
    if (gray_.channels == 3 && !gray_.bgr) return data;
    cpu::to_rgb(gray_, data, packed_.reserve(count * spec_.pixel_bytes()), count);
    return packed_.data();
  }

  void fill(const Frame& frame, std::byte* to) {
    // Turning this many rows at a time uses whole cache lines on both sides.
    constexpr std::uint32_t kStripRows = 32;
    Resizing resizing(
        *reader_, items_are_gray_ ? 1 : stored_.pixel_bytes(), frame, spec_,
        [this](Values items, Worker& own) { return first_step(items, own); }, worker_);
    const std::uint32_t width = frame.x.padded(), height = frame.y.padded();
    const std::size_t row_bytes = width * spec_.pixel_bytes();
    Placement placement = placement_of(frame.orientation, width, height);
    Buffer strip;
    for (std::uint32_t top = 0; top < height; top += kStripRows) {
      const std::size_t rows = std::min(kStripRows, height - top);
      std::byte* const read =
          frame.orientation == 1 ? to + top * row_bytes : strip.reserve(rows * row_bytes);
      if (resizing.read(read, rows * width) < rows * width) io::throw_truncated();
      if (frame.orientation != 1)
        io::place_upright(read, spec_.pixel_bytes(), width, rows, placement, to);
    }
  }

  const Request& request_;
  const TensorFormat& tensor_;
  const Job& job_;
  io::Input& input_;
  Worker& worker_;
  Alpha alpha_ = request_.alpha.value_or(Alpha::drop);
  const io::Format& format_ = io::identify(input_, request_.read);
  Rereading rereading_{job_, request_.read, input_};
  std::unique_ptr<io::ImageReader> reader_ = open_slice(request_, format_, input_);
  const io::ImageInfo& stored_ = reader_->info();
  MemoryBudget::Lease memory_{worker_.runtime.budget};

  // These serve the sources that follow the rules of gray.
  Plan plan_;
  std::unique_ptr<Request> as_gray_;
  Findings found_;
  bool is_surveyed_ = false;
  std::vector<std::unique_ptr<StretchedChannel>> channels_;

  cpu::ResizeSpec spec_;
  io::Tones tones_;
  GraySpec gray_;
  bool items_are_gray_ = false;
  Buffer packed_;
};

}  // namespace

std::shared_ptr<std::byte> allocate_pixels(std::size_t bytes) {
  constexpr std::size_t kHugePageBytes = std::size_t{2} << 20U;
  const auto buffer = std::make_shared<Buffer>();
  std::byte* const memory = buffer->reserve(bytes);
  if (bytes >= 2 * kHugePageBytes) {
    // Filling small pages takes half as long as decoding into them. A refusal costs only that time.
    const std::size_t gap = kHugePageBytes - std::bit_cast<std::uintptr_t>(memory) % kHugePageBytes;
    static_cast<void>(::madvise(memory + gap, bytes - gap, MADV_HUGEPAGE));
  }
  return {buffer, memory};
}

Picture picture_in(const Frame& frame, DType type, int channels) {
  Picture picture{
      {nullptr, type, static_cast<std::uint8_t>(channels)}, frame.x.padded(), frame.y.padded()};
  if (is_transposed(frame.orientation)) std::swap(picture.width, picture.height);
  return picture;
}

Picture decode_picture(const Request& request, const Framing& framing, const TensorFormat& tensor,
                       const Job& job, io::Input& input, Worker& worker) {
  return PictureDecoder(request, tensor, job, input, worker).decode(framing);
}

}  // namespace grayhound::engine
