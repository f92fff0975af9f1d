// read() and Batches, on the engine's Loader.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "app/library/library.hpp"
#include "core/api.hpp"
#include "cpu/tensor.hpp"
#include "engine/load/fork_gate.hpp"
#include "engine/load/loader.hpp"
#include "io/text.hpp"

namespace grayhound::files {

using engine::Loader;

struct Batch::State {
  /// It comes first, because the pictures may lie in its memory.
  std::shared_ptr<Loader> loader;
  TensorFormat tensor;
  std::vector<engine::Picture> pictures;
};

struct BatchAccess {
  using State = Batch::State;
  static std::shared_ptr<State>& state_of(Batch& batch) { return batch.state_; }
};

namespace {

TensorFormat tensor_format_of(const ReadOptions& options) {
  TensorFormat tensor{options.type, options.rgb ? 3 : 1, options.planar};
  if (!is_float(options.type) && !is_sample_type(options.type))
    throw UsageError("grayhound: the pixels' type must be uint8, uint16 or a float");
  const auto take = [&](const std::vector<float>& given, std::span<float, 3> to) {
    if (given.empty()) return;
    if (!is_float(options.type)) throw UsageError("grayhound: mean and std need a float type");
    if (given.size() != 1 && given.size() != static_cast<std::size_t>(tensor.channels))
      throw UsageError(
          "grayhound: mean and std must each have one number, or one for each channel");
    for (std::size_t i = 0; i < to.size(); ++i) to[i] = given[i % given.size()];
  };
  take(options.mean, tensor.mean);
  take(options.std, tensor.std);
  if (std::ranges::count(tensor.std, 0) > 0) throw UsageError("grayhound: std must not be 0");
  return tensor;
}

}  // namespace

/// The options of a call, checked.
class Reading {
 public:
  explicit Reading(const ReadOptions& given)
      : options_(given),
        request_(app::library_options(engine::Command::gray, given.options, {})),
        tensor_(tensor_format_of(given)) {
    if (request_.alpha == Alpha::keep)
      throw UsageError(
          "grayhound: the pictures have no alpha, so --alpha must be drop, white or black");
    if (given.rgb && (request_.luma || request_.custom_weights))
      throw UsageError(
          "grayhound: RGB pictures have no gray, so --luma and --weights do not apply");
  }

  [[nodiscard]] engine::LoaderSetup setup(unsigned threads, bool works_ahead) const {
    return {threads, options_.gpu, options_.gpu_memory, works_ahead};
  }

  void prepare(Loader& loader) const { loader.set_request(request_, tensor_); }

  [[nodiscard]] std::vector<engine::LoadJob> jobs_of(std::span<const Source> sources) const {
    std::vector<engine::LoadJob> jobs;
    jobs.reserve(sources.size());
    for (const Source& source : sources) {
      Source::Place place = app::find_picture(source, options_);
      jobs.push_back(
          {engine::job_of(std::move(place.source)), framing_of(source), std::move(place.labels)});
      jobs.back().job.error = std::move(place.error);
    }
    return jobs;
  }

  [[nodiscard]] Batch batch_of(std::vector<engine::Loaded> all,
                               std::shared_ptr<Loader> loader) const {
    Batch batch;
    const auto state = std::make_shared<BatchAccess::State>(std::move(loader), tensor_);
    for (std::size_t place = 0; place < all.size(); ++place) {
      engine::Loaded& loaded = all[place];
      if (!loaded.error.empty()) {
        if (!options_.skips_failed) throw Error(loaded.name, loaded.error);
        batch.failures.emplace_back(loaded.name, loaded.error);
        continue;
      }
      if (!state->pictures.empty())
        require_size(loaded, batch.names.front(), state->pictures.front());
      batch.names.push_back(std::move(loaded.name));
      batch.places.push_back(place);
      if (!options_.labels.empty()) batch.labels.push_back(std::move(loaded.labels));
      batch.decoded_on_gpu += loaded.decoded_on_gpu ? 1 : 0;
      state->pictures.push_back(std::move(loaded.picture));
    }
    batch.shape = shape_of(state->pictures);
    BatchAccess::state_of(batch) = state;
    return batch;
  }

 private:
  [[nodiscard]] Framing framing_of(const Source& source) const {
    Framing framing = request_.framing;
    framing.flip = source.flip;
    if (!source.box) return framing;
    const auto [left, top, right, bottom] = *source.box;
    const bool is_inside =
        0 <= left && left < right && right <= 1 && 0 <= top && top < bottom && bottom <= 1;
    if (!is_inside) {
      throw UsageError(fmt::format(
          "grayhound: the box of {} must be (left, top, right, bottom), as fractions from 0 to 1",
          source.name));
    }
    framing.box = {left, top, right, bottom};
    return framing;
  }

  static void require_size(const engine::Loaded& loaded, const std::string& first_name,
                           const engine::Picture& first) {
    const engine::Picture& own = loaded.picture;
    if (own.width == first.width && own.height == first.height) return;
    throw UsageError(fmt::format(
        "grayhound: a batch needs pictures of one size, but {} has {}x{} pixels and {} has {}x{}; "
        "give both sides to --resize, or give --crop",
        first_name, first.width, first.height, loaded.name, own.width, own.height));
  }

  /// A batch in which every file has failed has the size that the options promise, if they do.
  [[nodiscard]] std::vector<std::int64_t> shape_of(
      std::span<const engine::Picture> pictures) const {
    const Framing& framing = request_.framing;
    std::vector<std::int64_t> shape{static_cast<std::int64_t>(pictures.size()), framing.height,
                                    framing.width};
    if (framing.crop_width != 0) shape = {shape[0], framing.crop_height, framing.crop_width};
    if (!pictures.empty()) shape = {shape[0], pictures[0].height, pictures[0].width};
    if (tensor_.is_planar) {
      shape.insert(shape.begin() + 1, tensor_.channels);
    } else if (tensor_.channels > 1) {
      shape.push_back(tensor_.channels);
    }
    return shape;
  }

  ReadOptions options_;
  engine::Request request_;
  TensorFormat tensor_;
};

namespace {

/// Keeps the loaders of finished read() calls, whose threads and GPU memory take far longer to get
/// than a file takes to read.
class IdleLoaders {
 public:
  /// The loader comes back when the result is released, if `is_sound` has been set by then.
  static std::shared_ptr<Loader> borrow(const engine::LoaderSetup& setup,
                                        const std::shared_ptr<bool>& is_sound) {
    std::unique_ptr<Loader> loader = take(setup);
    if (!loader) loader = std::make_unique<Loader>(setup);
    return {loader.release(),
            [is_sound, generation = engine::ForkGate::generation()](Loader* lent) {
              if (generation != engine::ForkGate::generation()) return;
              std::unique_ptr<Loader> owner(lent);
              if (*is_sound) keep(std::move(owner));
            }};
  }

  static void release() {
    std::vector<std::unique_ptr<Loader>> ending;
    const engine::ForkGate gate;
    IdleLoaders& idle = current();
    const std::scoped_lock lock(idle.mutex_);
    ending.swap(idle.loaders_);
  }

 private:
  /// A program that reads on many threads at once still holds only one loader's memory of each GPU.
  static constexpr std::size_t kMostForCpu = 64;

  /// They are never destroyed. At exit a call may still be using them, and after a fork() their
  /// threads are gone. Call this inside a gate.
  static IdleLoaders& current() {
    static std::mutex mutex;
    static IdleLoaders* loaders = nullptr;
    const std::scoped_lock lock(mutex);
    if (loaders == nullptr || loaders->generation_ != engine::ForkGate::generation())
      loaders = new IdleLoaders;
    return *loaders;
  }

  static std::unique_ptr<Loader> take(const engine::LoaderSetup& setup) {
    const engine::ForkGate gate;
    IdleLoaders& idle = current();
    const std::scoped_lock lock(idle.mutex_);
    const auto found = std::ranges::find(idle.loaders_, setup, &Loader::setup);
    if (found == idle.loaders_.end()) return nullptr;
    std::unique_ptr<Loader> loader = std::move(*found);
    idle.loaders_.erase(found);
    return loader;
  }

  static void keep(std::unique_ptr<Loader> loader) {
    const engine::ForkGate gate;
    IdleLoaders& idle = current();
    const std::scoped_lock lock(idle.mutex_);
    const std::optional<int> gpu = loader->setup().gpu;
    const auto is_alike = [&](const auto& other) { return other->setup().gpu == gpu; };
    const auto alike = static_cast<std::size_t>(std::ranges::count_if(idle.loaders_, is_alike));
    idle.loaders_.push_back(std::move(loader));
    if (alike < (gpu ? 1 : kMostForCpu)) return;
    // The oldest is destroyed once the lock has been released.
    const auto oldest = std::ranges::find_if(idle.loaders_, is_alike);
    loader = std::move(*oldest);
    idle.loaders_.erase(oldest);
  }

  std::uint64_t generation_ = engine::ForkGate::generation();
  std::mutex mutex_;
  std::vector<std::unique_ptr<Loader>> loaders_;
};

std::shared_ptr<BatchAccess::State> unwritten(Batch& batch) {
  auto& state = BatchAccess::state_of(batch);
  if (!state) throw UsageError("grayhound: the pixels of a batch can be taken only once");
  return state;
}

}  // namespace

void Batch::write(const MutableArrayView& out, const Execution& execution) {
  const DefaultFloatMode mode;
  const auto state = unwritten(*this);
  const bool lacks_first_axis = shape[0] == 1 && out.shape.size() + 1 == shape.size();
  const std::span wanted = std::span(shape).subspan(lacks_first_axis ? 1 : 0);
  if (out.type != state->tensor.type || out.boolean || !std::ranges::equal(out.shape, wanted)) {
    throw UsageError(fmt::format("grayhound: the output must be {} of the shape ({})",
                                 name_of(state->tensor.type), io::joined(wanted, ", ")));
  }
  if (out.gpu != state->loader->setup().gpu)
    throw UsageError("grayhound: the output must be on the device that the pictures were read for");
  auto stride = static_cast<std::int64_t>(size_of(out.type));
  for (std::size_t axis = out.strides.size(); axis-- > 0 && shape[0] > 0;
       stride *= out.shape.at(axis)) {
    if (out.shape.at(axis) > 1 && out.strides[axis] != stride)
      throw UsageError("grayhound: the output must be contiguous in C order");
  }
  if (shape[0] > 0 &&
      (out.data == nullptr || std::bit_cast<std::uintptr_t>(out.data) % size_of(out.type) != 0))
    throw UsageError("grayhound: the output is null, or is not aligned to its type");
  state_.reset();
  state->loader->write_tensor(std::move(state->pictures), state->tensor, out.data,
                              execution.stream);
}

std::shared_ptr<void> Batch::take_elements() {
  const auto state = unwritten(*this);
  if (state->loader->setup().gpu)
    throw UsageError("grayhound: the pictures are on a GPU; call write()");
  if (state->pictures.size() == 1 && cpu::is_tensor(state->pictures[0].pixels, state->tensor)) {
    state_.reset();
    return state->pictures[0].memory;
  }
  std::size_t bytes = size_of(state->tensor.type);
  for (const std::int64_t size : shape) bytes *= size;
  const std::shared_ptr<std::byte> elements = engine::allocate_pixels(bytes);
  write({elements.get(), state->tensor.type, shape});
  return elements;
}

Batch read(std::span<const Source> sources, const ReadOptions& options,
           const Execution& execution) {
  // The threads that are started here take this mode over.
  const DefaultFloatMode mode;
  const Reading reading(options);
  std::vector<engine::LoadJob> jobs = reading.jobs_of(sources);
  const auto is_sound = std::make_shared<bool>(false);
  const auto loader = IdleLoaders::borrow(reading.setup(execution.threads, false), is_sound);
  reading.prepare(*loader);
  loader->add(std::move(jobs));
  std::vector<engine::Loaded> all = loader->take(sources.size(), execution.poll);
  *is_sound = true;
  return reading.batch_of(std::move(all), loader);
}

void release_idle_loaders() { IdleLoaders::release(); }

struct Batches::State {
  struct Queued {
    std::size_t pictures, bytes;
  };

  State(const ReadOptions& options, unsigned threads) : reading(options) {
    const DefaultFloatMode mode;
    // The child of a fork() has none of the loader's threads, and so must not try to end them.
    const auto end = [generation = generation](Loader* made) {
      if (generation == engine::ForkGate::generation()) delete made;
    };
    loader = {new Loader(reading.setup(threads, true)), end};
    reading.prepare(*loader);
  }

  [[nodiscard]] bool is_own() const { return generation == engine::ForkGate::generation(); }

  void require_own() const {
    if (is_own()) return;
    throw std::runtime_error(
        "grayhound: these batches were started before a fork(); start new ones in this process");
  }

  std::uint64_t generation = engine::ForkGate::generation();
  Reading reading;
  std::shared_ptr<Loader> loader;
  std::deque<Queued> queue;
  Queued total{};
};

Batches::Batches(const ReadOptions& options, unsigned threads)
    : state_(std::make_unique<State>(options, threads)) {}

Batches::Batches(std::span<const Source> sources, std::size_t batch_size,
                 const ReadOptions& options, unsigned threads)
    : Batches(options, threads) {
  if (batch_size == 0) throw UsageError("grayhound: the size of a batch must be at least 1");
  const std::vector<Source> images = list_images(sources, options);
  for (std::size_t first = 0; first < images.size(); first += batch_size)
    add(std::span(images).subspan(first, std::min(batch_size, images.size() - first)));
}

Batches::~Batches() { stop(); }

void Batches::stop() {
  if (state_->is_own()) state_->loader->stop();
}

void Batches::add(std::span<const Source> batch) {
  state_->require_own();
  state_->loader->add(state_->reading.jobs_of(batch));
  State::Queued queued{batch.size(), 0};
  for (const Source& source : batch) queued.bytes += source.contents ? source.contents->size() : 0;
  state_->queue.push_back(queued);
  state_->total.pictures += queued.pictures;
  state_->total.bytes += queued.bytes;
}

std::size_t Batches::queued() const { return state_->queue.size(); }

bool Batches::is_hungry() const {
  // A GPU decodes about this many small files in the time that the slowest of them takes.
  constexpr std::size_t kPicturesForGpu = 3072;
  constexpr std::size_t kPicturesForThread = 8;
  constexpr std::size_t kMostSourceBytes = std::size_t{256} << 20U;
  const Loader& loader = *state_->loader;
  const std::size_t enough =
      loader.setup().gpu ? kPicturesForGpu : kPicturesForThread * loader.threads();
  return state_->queue.size() < 2 ||
         (state_->total.pictures < enough + state_->queue.front().pictures &&
          state_->total.bytes < kMostSourceBytes);
}

std::optional<Batch> Batches::next(const Execution& execution) {
  state_->require_own();
  if (state_->queue.empty()) return std::nullopt;
  const State::Queued queued = state_->queue.front();
  std::vector<engine::Loaded> all = state_->loader->take(queued.pictures, execution.poll);
  state_->queue.pop_front();
  state_->total.pictures -= queued.pictures;
  state_->total.bytes -= queued.bytes;
  return state_->reading.batch_of(std::move(all), state_->loader);
}

}  // namespace grayhound::files

void grayhound::app::check_read_options(const files::ReadOptions& options) {
  static_cast<void>(files::Reading(options));
}
