// What hist, sum and stats hand to their caller. A Result is the measure of some values, and its
// Key says which those are. The caller describes each Result as text or as cells of arrays, on any
// thread, and the engine puts the descriptions in order on a Sheet.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/selection.hpp"
#include "core/table.hpp"
#include "engine/run/outcome.hpp"

namespace grayhound::engine {

struct Key {
  /// The name of the input, or null for the total of all inputs.
  const std::string* file = nullptr;
  std::span<const KeptAxis> axes;
  /// The number of the result, in the C order of those axes.
  std::uint64_t number = 0;

  /// Gives the result's place along each axis.
  [[nodiscard]] std::vector<std::uint64_t> places() const;
};

/// Channels are numbered as Origin says. Without --channels, there is only channel 0.
class Result {
 public:
  explicit Result(const Origin& kinds) : origin(kinds) {}
  Result(const Result&) = delete;
  Result& operator=(const Result&) = delete;
  virtual ~Result() = default;

  /// For sum, only the sum of the moments is certain to be filled in.
  [[nodiscard]] virtual Moments moments(std::size_t channel) const = 0;
  [[nodiscard]] virtual Summary summary(std::size_t channel) const {
    return Summary::of(moments(channel), !origin.has_floats());
  }
  /// Gives NaN for a channel that has no finite values.
  [[nodiscard]] virtual std::vector<Number> percentiles(std::size_t channel) const = 0;
  /// Gives the slots of one channel after another. Any that are left off at the end are 0.
  [[nodiscard]] virtual std::vector<std::uint64_t> counts() const = 0;

  const Origin& origin;
};

class TallyResult final : public Result {
 public:
  /// The selection must be done.
  explicit TallyResult(const Tally& tally, const Selection* selection = nullptr)
      : Result(tally.origin), tally_(tally), selection_(selection) {}

  [[nodiscard]] Moments moments(std::size_t channel) const override;
  [[nodiscard]] std::vector<Number> percentiles(std::size_t channel) const override;
  [[nodiscard]] std::vector<std::uint64_t> counts() const override { return tally_.counts; }

 private:
  const Tally& tally_;
  const Selection* selection_;
};

/// The bytes of each column of a Sheet, for one or more results.
using Cells = std::vector<std::string>;

/// Appends a result's description to the cells, and may add columns to them.
using Describe = std::function<void(const Key&, const Result&, Cells&)>;

}  // namespace grayhound::engine
