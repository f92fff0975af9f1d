// Reduces some axes of one or more inputs, and keeps the others. The first input settles the kept
// axes. If their table would exceed its share of the memory, it is cut into tiles, and the inputs
// are read for one Tile after another. A tile's results are described as soon as it is done.
#pragma once

#include <mutex>

#include "engine/measure/reading.hpp"
#include "engine/measure/tile.hpp"

namespace grayhound::engine {

/// An input's kept axes are not those of the first.
struct AxesDisagree : FileError {
  using FileError::FileError;
};

class AxisReduction {
 public:
  AxisReduction(const Request& request, const Measurement& measurement, TableMeans means)
      : request_(request), measurement_(measurement), means_(means) {}

  /// Settles the kept axes by a job's header, and returns false if that cannot be read. Without
  /// this call, the first input that is read settles them.
  bool settle(const Job& job, const Plan& plan);
  /// Gives every rank the axes that the first has settled, and returns whether there are any. From
  /// then on, every rank must make the same calls.
  bool share_with(Cluster& cluster);
  /// Gives the memory that a tile takes.
  [[nodiscard]] std::uint64_t bytes() const { return plan_.tile_bytes; }

  /// Calls read() for every input, and gives the kinds of their values. `cause` says what makes the
  /// reading necessary, and is empty for the first.
  using ReadAll = std::function<Origin(std::string_view cause)>;

  /// `file` is for the results' keys. `total` gets the origin and the sum of all results' counts.
  Sheet run(const std::string* file, Tally& total, const ReadAll& read_all);

  /// Thread-safe. `has_added` is set before the job first changes the table. The outcome counts the
  /// values that are left out or not finite, but only in a tile's first reading.
  Outcome read(const Job& job, Worker& worker, bool& has_added);

 private:
  class TableSink;

  /// The table has the order in which the first input is stored, so that its blocks fill runs.
  struct StoredOrder {
    std::size_t kept_axis;
    bool is_reversed;
  };

  struct TablePlan {
    bool is_settled = false;
    std::string model;       ///< The name of the input that has settled it.
    std::string model_file;  ///< The file or container that holds that input.
    std::vector<KeptAxis> axes;
    std::vector<StoredOrder> order;  ///< The slowest axis comes first.
    /// A tile has one index of the first few axes, a run of the next, and all of the others.
    io::Shape tile_shape;
    std::size_t held = 1;
    std::uint64_t tile_bytes = 0;

    void fields(auto& archive) {
      archive(is_settled, model, model_file, axes, order, tile_shape, held, tile_bytes);
    }
  };

  /// The part of an input that the request takes.
  struct Choice {
    std::vector<Indices> ranges;
    std::vector<std::size_t> numbers;  ///< Of the kept axes, among all the input's.
    std::vector<KeptAxis> axes;
  };

  [[nodiscard]] Choice choose(const Job& job, const Geometry& geometry,
                              bool with_coordinates) const;
  void settle(const Job& job, const Geometry& geometry, const Origin& origin, const Choice& choice);
  void require_agreement(const Job& job, const Choice& choice, bool with_coordinates) const;
  /// Makes the tile that begins at these places of the kept axes.
  void start_tile(io::Shape start);
  bool start_next_tile();
  void describe_tile(const std::string* file, Sheet& sheet);

  const Request& request_;
  const Measurement& measurement_;
  TableMeans means_;
  Cluster* cluster_ = nullptr;
  std::mutex mutex_;
  TablePlan plan_;

  // These describe the current tile.
  std::unique_ptr<Tile> tile_;
  io::Box places_;
  std::vector<std::ptrdiff_t> entry_strides_;
  std::ptrdiff_t first_entry_ = 0;
  std::uint64_t first_result_ = 0;
};

}  // namespace grayhound::engine
