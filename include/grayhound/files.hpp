// Reads image files into tensors, and measures files, in any format that the command line reads.
// These calls are in a library of their own, grayhound::files, because they need the codecs.
//
// The pixels of an 8-bit picture are Pillow's, on the CPU and on a GPU. The exceptions are lossy
// AVIF and HEIC, TIFF in Lab or YCbCr, and the gray, which is OpenCV's unless the option "luma" is
// "pillow". docs/loading.md has the details.
//
// Nothing here installs a signal handler, changes the environment or prints.
//
// A bad file throws files::Error. Bad arguments throw std::invalid_argument, and failures of the
// GPU std::runtime_error. Of an Execution, the calls use the threads, the stream and the poll.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "grayhound/array.hpp"

namespace grayhound::files {

// NOLINTBEGIN(readability-redundant-member-init): with `{}`, omitting a member gives no warning.

struct Error : std::runtime_error {
  Error(std::string file, std::string reason)
      : std::runtime_error(file.empty() ? reason : file + ": " + reason),
        name(std::move(file)),
        cause(std::move(reason)) {}

  std::string name;  ///< It is empty if the cause is no single file's.
  std::string cause;
};

/// The edges of a part of the upright picture, as fractions of its width and its height.
struct Box {
  double left = 0, top = 0, right = 1, bottom = 1;
};

struct Source {
  /// Takes the path of a file, a folder or a container, or that of a member such as "a.tar/1.jpg".
  Source(std::string path) : name(std::move(path)) {}
  Source(const char* path) : name(path) {}
  /// Takes the contents of a file, and what to call it.
  Source(std::string label, std::vector<std::uint8_t> bytes)
      : name(std::move(label)),
        contents(std::make_shared<const std::vector<std::uint8_t>>(std::move(bytes))) {}

  std::string name;
  std::shared_ptr<const std::vector<std::uint8_t>> contents;
  /// These two act before the resize, in this order. The measures ignore them.
  std::optional<Box> box;
  bool flip = false;

  /// list_images() keeps here where a member lies, so that nothing is searched twice.
  struct Place;
  std::shared_ptr<const Place> place;
};

/// Options of the command line, without their dashes: {{"resize", "256"}, {"icc", ""}}.
using Options = std::vector<std::pair<std::string, std::string>>;

struct ReadOptions {
  bool rgb = false;  ///< Otherwise the pictures are gray.
  /// These may be resize, crop, filter, resize-order, luma, weights, alpha, icc, slice, select,
  /// containers, max-pixels, and those of gray for contrast and for arrays.
  Options options{};
  /// This is u8, u16 or a float type. Floats run from 0 to 1, as in torchvision's to_tensor().
  DType type = DType::u8;
  /// Each picture has the shape (C,H,W). Otherwise it has (H,W,3), or (H,W) if it is gray.
  bool planar = false;
  /// For floats. Each is empty, or has one number, or one for each channel.
  std::vector<float> mean{}, std{};
  /// This is the CUDA device that gets the pixels, and decodes most JPEGs, PNGs and TIFFs.
  std::optional<int> gpu{};
  /// Only a batch that is itself larger takes more of the GPU's memory than this.
  std::size_t gpu_memory = std::size_t{896} << 20U;
  /// A bad file is left out of its batch, and does not throw.
  bool skips_failed = false;
  /// With "cls" here, a.jpg comes with the bytes of a.cls from the same folder or archive.
  std::vector<std::string> labels{};
};

// NOLINTEND(readability-redundant-member-init)

/// Replaces each folder and container by its images, in the order of the command line. A source
/// that cannot be opened stays, and fails when it is read.
[[nodiscard]] std::vector<Source> list_images(std::span<const Source> sources,
                                              const ReadOptions& options = {});

/// Pictures of one size that have been decoded, and wait to be written to an array.
class Batch {
 public:
  /// This is the shape of that array. Its first axis has the pictures.
  std::vector<std::int64_t> shape;
  /// These give each picture's source, and that source's place among those of the batch.
  std::vector<std::string> names;
  std::vector<std::size_t> places;
  /// Each picture has an entry for each of the options' labels, which is empty if it is absent.
  std::vector<std::vector<std::optional<std::vector<std::uint8_t>>>> labels;
  std::vector<Error> failures;
  std::size_t decoded_on_gpu = 0;

  /// Writes the pixels, and lets go of them. `out` must have the options' type and device, and this
  /// shape; a single picture needs no first axis. On a GPU it queues a kernel, and does not wait.
  void write(const MutableArrayView& out, const Execution& execution = {});

  /// Gives the elements in host memory, in place of write(). It can often spare a copy.
  [[nodiscard]] std::shared_ptr<void> take_elements();

 private:
  friend struct BatchAccess;
  struct State;
  std::shared_ptr<State> state_;
};

/// Reads one picture of each source, with all cores. Any thread may call it.
[[nodiscard]] Batch read(std::span<const Source> sources, const ReadOptions& options = {},
                         const Execution& execution = {});

/// Ends the threads that read() keeps for its next call, and frees their memory on any GPU.
void release_idle_loaders();

/// Reads batches on threads of its own, ahead of the caller, and gives them in order. It cannot be
/// used in the child of a fork().
class Batches {
 public:
  /// Starts without batches. 0 threads means one for each core.
  explicit Batches(const ReadOptions& options, unsigned threads = 0);
  /// Starts with all the images of these sources.
  Batches(std::span<const Source> sources, std::size_t batch_size, const ReadOptions& options = {},
          unsigned threads = 0);
  Batches(const Batches&) = delete;
  Batches& operator=(const Batches&) = delete;
  ~Batches();

  /// Queues a batch, with one picture for each source.
  void add(std::span<const Source> batch);
  [[nodiscard]] std::size_t queued() const;
  /// Whether a further batch in the queue would keep the threads or the GPU busier.
  [[nodiscard]] bool is_hungry() const;
  /// Gives nothing if the queue is empty. After an Error, it goes on with the next batch.
  std::optional<Batch> next(const Execution& execution = {});
  /// Ends the work, and returns when the threads have. Any thread may call it.
  void stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Gives the JSON object of `grayhound info --json` for each file or member of the sources.
[[nodiscard]] std::vector<std::string> info(std::span<const Source> sources,
                                            const Options& options = {},
                                            const Execution& execution = {});

/// The results of a measure, in C order. Their axes are the files under per-file, the pages under
/// per-page, the axes that are kept, the channels under channels, and last any bins.
template <class Value>
struct Results {
  std::vector<std::int64_t> shape;
  std::vector<Value> values;
  std::vector<std::string> files, channels;  ///< These name the places along those two axes.
  std::vector<std::string> notes;
  /// Without these files, the results are whole.
  std::vector<Error> failures;
  bool has_floats = false;
  /// This is set if the bins were fitted to the values.
  std::optional<std::pair<double, double>> range;
};

// Each takes the options of its command that do not concern printing, and "skip-failed". They work
// on the CPU unless "device" is given.

[[nodiscard]] Results<std::int64_t> histogram(std::span<const Source> sources,
                                              const Options& options = {},
                                              const Execution& execution = {});
[[nodiscard]] Results<ExactSum> sum(std::span<const Source> sources, const Options& options = {},
                                    const Execution& execution = {});
[[nodiscard]] Results<Stats> stats(std::span<const Source> sources, const Options& options = {},
                                   const Execution& execution = {});

}  // namespace grayhound::files
