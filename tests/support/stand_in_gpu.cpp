#include <atomic>
#include <cstdlib>
#include <vector>

#include "core/orientation.hpp"
#include "cpu/backend.hpp"
#include "gpu/gpu.hpp"
#include "io/format.hpp"
#include "io/formats/jpeg/codec.hpp"

// gpu/gpu.hpp on the CPU. Its JPEG path gives libjpeg's raw planes to the arithmetic that the real
// kernel uses. STAND_IN_FAILS_AT=N makes the Nth call, and all after it, run out of memory.
// STAND_IN_LACKS_JPEG gives it no decoder, and STAND_IN_MISREADS_CHROMA or _GRAY a wrong one.
namespace grayhound::gpu {
namespace {

void maybe_fail() {
  static std::atomic<long> calls = 0;
  const char* const limit = std::getenv("STAND_IN_FAILS_AT");
  if (limit != nullptr && ++calls >= std::strtol(limit, nullptr, 10))
    throw DeviceError("cannot allocate GPU memory: out of memory");
}

class StandInBackend final : public Backend {
 public:
  [[nodiscard]] bool reads_in_place() const override { return false; }
  // Odd, to show that no result depends on where chunks end.
  [[nodiscard]] std::size_t chunk_bytes() const override { return 70001; }
  std::byte* staging(std::size_t bytes) override { return maybe_fail(), cpu_->staging(bytes); }
  const std::byte* gray(const GraySpec& spec, const std::byte* data, std::size_t pixels) override {
    return cpu_->gray(spec, data, pixels);
  }
  void count(const Binning& binning, int channels, const std::byte* data,
             std::size_t pixels) override {
    cpu_->count(binning, channels, data, pixels);
  }
  void sum(const SumSpec& spec, const std::byte* data, std::size_t elements) override {
    cpu_->sum(spec, data, elements);
  }
  Tally collect() override { return cpu_->collect(); }

 private:
  std::unique_ptr<Backend> cpu_ = cpu::make_backend();
};

using Planes = std::array<io::ByteVector, 3>;

Planes decode_planes(const JpegTask& task, int pitch) {
  Planes planes;
  for (auto& plane : planes)
    plane.resize(static_cast<std::size_t>(pitch) * (task.layout.height + 16));
  io::jpeg::Decompressor(task.file).run([&](j_decompress_ptr state) {
    state->raw_data_out = TRUE;
    jpeg_start_decompress(state);
    for (std::size_t band = 0; state->output_scanline < state->output_height; ++band) {
      JSAMPROW rows[3][16];
      JSAMPARRAY bands[3] = {rows[0], rows[1], rows[2]};
      for (int i = 0; i < state->num_components; ++i) {
        const int height = 8 * state->comp_info[i].v_samp_factor;
        for (int row = 0; row < height; ++row)
          rows[i][row] = &planes[i][(band * height + row) * pitch];
      }
      jpeg_read_raw_data(state, bands, 8 * state->max_v_samp_factor);
    }
  });
  return planes;
}

bool is_intact(const JpegTask& task) {
  std::vector<PieceReport> reports;
  reports.reserve(task.scan->pieces.size());
  for (const ScanPiece& piece : task.scan->pieces)
    reports.push_back(survey_piece(task.scan->codes, task.file.data(), &piece));
  return task.scan->is_intact(task.file.data(), reports);
}

class StandInLane final : public JpegLane {
 public:
  explicit StandInLane(const JpegRequest& request) : request_(request) {}

  std::uint8_t* staging(std::size_t bytes) override { return files_.resize(bytes), files_.data(); }

  void decode(std::span<JpegTask> tasks) override {
    maybe_fail();
    tasks_ = tasks;
    grays_.clear();
    // Like the hardware, it has no way to report damage: it should never be given any.
    try {
      for (JpegTask& task : tasks)
        grays_.push_back(is_intact(task) ? fuse(task) : io::ByteVector{});
    } catch (const FileError&) {
      std::abort();
    }
  }

  std::span<const std::uint8_t> pixels(std::size_t task) override {
    return maybe_fail(), grays_[task];
  }

  std::span<const std::uint8_t> encode(std::size_t task, int quality) override {
    io::ImageInfo info;
    info.width = tasks_[task].layout.width;
    info.height = tasks_[task].layout.height;
    if (is_transposed(tasks_[task].orientation)) std::swap(info.width, info.height);
    io::Output output("/dev/null");
    const auto writer = io::kJpeg.write(output, {.quality = quality});
    writer->start(info);
    writer->write(reinterpret_cast<const std::byte*>(grays_[task].data()), info.pixels());
    writer->finish();
    encoded_.resize(output.size());
    output.read_at(0, encoded_.data(), encoded_.size());
    return encoded_;
  }

 private:
  io::ByteVector fuse(JpegTask& task) const {
    const JpegLayout& layout = task.layout;
    const int pitch = layout.width + 16;
    Planes planes = decode_planes(task, pitch);
    if (std::getenv(layout.colour ? "STAND_IN_MISREADS_CHROMA" : "STAND_IN_MISREADS_GRAY") !=
        nullptr) {
      for (std::uint8_t& sample : planes[layout.colour ? 2 : 0]) sample ^= 1U;
    }
    const Placement to = placement_of(task.orientation, layout.width, layout.height);
    io::ByteVector gray(layout.pixels());
    const std::uint32_t* const table = srgb::table(DType::u8).data();
    visit_formula(request_.weights.formula, [&](auto formula) {
      for (int y = 0; y < layout.height; ++y) {
        for (int x = 0; x < layout.width; ++x) {
          const JpegPixel pixel = jpeg_pixel<formula.value>(
              layout, {planes[0].data(), pitch}, {planes[1].data(), pitch},
              {planes[2].data(), pitch}, x, y, request_.weights, table);
          gray[to.origin + x * to.x_step + y * to.y_step] = pixel.gray;
          for (int i = 0; i < request_.counted_channels; ++i)
            ++task.counts[i * 256 + (request_.counted_channels == 1 ? pixel.gray : pixel.rgb[i])];
        }
      }
    });
    task.decoded = true;
    return gray;
  }

  JpegRequest request_;
  io::ByteVector files_;
  std::span<JpegTask> tasks_;
  std::vector<io::ByteVector> grays_;
  io::ByteVector encoded_;
};

class StandInEngine final : public JpegEngine {
 public:
  explicit StandInEngine(const JpegRequest& request) : request_(request) {}
  std::unique_ptr<JpegLane> make_lane() override {
    return maybe_fail(), std::make_unique<StandInLane>(request_);
  }
  void expand() override {}

 private:
  JpegRequest request_;
};

}  // namespace

bool is_built() { return true; }

bool may_be_present() { return true; }

std::vector<DeviceInfo> list_devices() { return {{"stand-in", 9, 0, 0}}; }

std::string start(int /*device*/) { return maybe_fail(), "stand-in"; }

std::unique_ptr<Backend> make_backend(int /*device*/) {
  return maybe_fail(), std::make_unique<StandInBackend>();
}

std::unique_ptr<JpegEngine> make_jpeg_engine(int /*device*/, const JpegRequest& request) {
  if (std::getenv("STAND_IN_LACKS_JPEG") != nullptr)
    throw NoJpegEngine("there is no hardware decoder");
  return std::make_unique<StandInEngine>(request);
}

}  // namespace grayhound::gpu
