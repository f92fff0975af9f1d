#include "engine/measure/axis_reduction.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "cpu/kernels.hpp"
#include "engine/cluster/wire.hpp"
#include "io/array/array_reader.hpp"
#include "io/text.hpp"

namespace grayhound::engine {
namespace {

// One task describes results until it has covered this many slots or columns.
constexpr std::size_t kCellsPerTask = 8192;

void read_coordinate(const Job& job, std::size_t number, KeptAxis& axis) {
  const auto& member = job.source.member;
  if (!member || !member->array || number >= member->array->dimensions.size()) return;
  axis.has_labels = member->array->dimensions[number].has_labels;
  const auto& coordinate = member->array->dimensions[number].coordinate;
  if (!coordinate) return;
  io::Source source = job.source;
  source.member = coordinate;
  io::Input input = source.open({});
  io::ArrayReader array(input, {}, true);
  const std::uint64_t size = array.elements().value_or(0);
  if (size != member->array->header.shape[number]) return;
  Buffer numbers, scaled;
  if (array.read(numbers.reserve(size * size_of(array.type())), size) != size)
    io::throw_truncated();
  input.finish();
  const Decoder decoder(array.samples());
  const std::byte* const values = decoder.scale({numbers.data(), size}, scaled).data;
  axis.coordinate_type = decoder.scaled_samples().type;
  axis.units = coordinate->array->units;
  if (!coordinate->array->calendar.empty()) axis.units += ", " + coordinate->array->calendar;
  visit_dtype(axis.coordinate_type, [&]<class T>(T) {
    for (std::uint64_t place = 0; place < axis.range.count; ++place)
      axis.coordinate.push_back(widen(reinterpret_cast<const T*>(values)[axis.range.at(place)]));
  });
}

std::string file_of(const io::Source& source) {
  return source.member ? source.name.substr(0, source.container_length) : source.name;
}

std::string text_of_axes(std::span<const KeptAxis> axes) {
  std::vector<std::string> parts;
  for (const KeptAxis& axis : axes)
    parts.push_back(fmt::format("{}: {}", axis.name, axis.range.count));
  return '(' + io::joined(parts, ", ") + ')';
}

}  // namespace

class AxisReduction::TableSink final : public Sink {
 public:
  TableSink(AxisReduction& reduction, const Job& job, Worker& worker, bool& has_added)
      : reduction_(reduction),
        request_(reduction.request_),
        job_(job),
        worker_(worker),
        has_added_(has_added) {}

  Region select(const Geometry& geometry, const ValueMap& map) override {
    std::unique_lock lock(reduction_.mutex_);
    const bool is_first_reading = reduction_.first_result_ == 0 &&
                                  (!reduction_.tile_ || reduction_.tile_->is_first_reading());
    lock.unlock();
    Choice choice = reduction_.choose(job_, geometry, is_first_reading);
    lock.lock();
    if (!reduction_.plan_.is_settled) reduction_.settle(job_, geometry, map.origin(), choice);
    lock.unlock();
    reduction_.require_agreement(job_, choice, is_first_reading);
    if (!job_.is_plain_file() && !request_.percentiles.empty())
      throw cannot_read_again("--percentiles");
    std::vector<std::ptrdiff_t> strides(geometry.axes.size());
    for (std::size_t i = 0; i < choice.numbers.size(); ++i) {
      Indices& range = choice.ranges[choice.numbers[i]];
      range = {range.at(reduction_.places_.start[i]), reduction_.places_.extent[i], range.step};
      strides[choice.numbers[i]] = reduction_.entry_strides_[i];
    }
    return {geometry, choice.ranges, strides, reduction_.first_entry_};
  }

  [[nodiscard]] std::uint64_t result_bytes(const ValueMap& /*map*/) const override { return 0; }

  void read(Chunks chunks, const ValueMap& map, const Region& region,
            std::optional<std::uint64_t> /*page_items*/) override {
    outcome.tally.origin += map.origin();
    has_added_ = true;
    const auto add_items = [&](Worker& worker, Backend& backend, Values items,
                               const io::Box& places) {
      map.for_each_plane(items, worker, backend, [&](int source, const Plane& plane) {
        Block block = region.block_of(places, map.type(), plane.values);
        block.missing = plane.marks;
        add(block, map, source, worker, backend);
        if (reduction_.tile_->is_first_reading()) survey(plane, map);
      });
    };
    region.run_blocks(worker_, std::move(chunks), add_items);
  }

 private:
  /// Adds one of the map's channels to those of the result that it feeds.
  void add(Block block, const ValueMap& map, int source, Worker& worker, Backend& backend) const {
    constexpr std::size_t kAlpha = 3;
    const std::vector<int> sources = map.sources();
    for (std::size_t channel = 0; channel < sources.size(); ++channel) {
      if (sources[channel] == source) reduction_.tile_->add(channel, block, backend);
    }
    if (reduction_.measurement_.binnings == nullptr || map.origin().colours != kAlpha ||
        source != 0)
      return;
    // In a histogram beside images that have alpha, this one is opaque.
    visit_dtype(block.type, [&]<class T>(T) {
      std::fill_n(worker.kept.reserve<T>(block.memory.size()), block.memory.size() / sizeof(T),
                  opaque_sample<T>());
    });
    block.memory = {worker.kept.data(), block.memory.size()};
    reduction_.tile_->add(kAlpha, block, backend);
  }

  /// The table is shared among the inputs, so what must be told of each is counted apart.
  void survey(const Plane& plane, const ValueMap& map) {
    const auto [data, count] = plane.values;
    Accumulator found{.count = static_cast<std::int64_t>(count - plane.missing)};
    if (request_.require_finite || request_.command == Command::sum)
      cpu::count_not_finite(map.type(), data, count, plane.marks, found);
    const std::scoped_lock lock(mutex_);
    outcome.tally.sum += found;
    if (map.declares_missing()) outcome.tally.left_out += plane.missing;
  }

  AxisReduction& reduction_;
  const Request& request_;
  const Job& job_;
  Worker& worker_;
  bool& has_added_;
  std::mutex mutex_;
};

AxisReduction::Choice AxisReduction::choose(const Job& job, const Geometry& geometry,
                                            bool with_coordinates) const {
  Choice choice{request_.slice.ranges(geometry.axes)};
  // As in NumPy, numbers count the axes that the slice has left.
  std::vector<Axis> left, dropped;
  for (std::size_t i = 0; i < geometry.axes.size(); ++i)
    (choice.ranges[i].is_dropped ? dropped : left).push_back(geometry.axes[i]);
  std::vector<bool> is_reduced(left.size(), request_.axes.empty());
  for (const std::string& name : request_.axes) {
    if (std::ranges::count(dropped, name, &Axis::name) > 0) continue;
    const std::size_t number = find_axis(left, name);
    if (is_reduced[number]) throw FileError(fmt::format("--axis names axis {} twice", name));
    is_reduced[number] = true;
  }
  for (std::size_t i = 0, number = 0; i < geometry.axes.size(); ++i) {
    const Indices& range = choice.ranges[i];
    const bool is_page = request_.per_page && i == 0;
    const bool is_kept = !range.is_dropped && !is_reduced[number++];
    if (is_page && !is_kept && !range.is_dropped && !request_.axes.empty())
      throw FileError("--per-page keeps the first axis, which --axis reduces");
    if (!is_page && !is_kept) continue;
    const Axis& axis = geometry.axes[i];
    KeptAxis kept{is_page             ? "page"
                  : axis.name.empty() ? fmt::format("axis{}", number - 1)
                                      : axis.name,
                  range};
    if (axis.size == kEndless) {
      throw FileError(fmt::format(
          "a stream does not tell its length, so {} cannot be kept; save it to a file first",
          kept.name));
    }
    if (with_coordinates && !is_page && !request_.arrays_are_images())
      read_coordinate(job, i, kept);
    choice.numbers.push_back(i);
    choice.axes.push_back(std::move(kept));
  }
  return choice;
}

void AxisReduction::require_agreement(const Job& job, const Choice& choice,
                                      bool with_coordinates) const {
  const bool is_model = job.source.name == plan_.model;
  const auto refuse = [&](const std::string& difference) {
    throw AxesDisagree(difference + (is_model ? "; --slice page=N takes one page"
                                              : "; --per-file gives each input its own results"));
  };
  const auto same_size = [](const KeptAxis& own, const KeptAxis& other) {
    return own.name == other.name && own.range.count == other.range.count;
  };
  if (!std::ranges::equal(choice.axes, plan_.axes, same_size)) {
    refuse(fmt::format("its kept axes {} differ from {} in {}", text_of_axes(choice.axes),
                       text_of_axes(plan_.axes), is_model ? "an earlier page" : plan_.model));
  }
  const auto same_value = [](Number own, Number other) {
    return own == other || (std::isnan(own) && std::isnan(other));
  };
  for (std::size_t i = 0; i < plan_.axes.size() && with_coordinates; ++i) {
    const KeptAxis &own = choice.axes[i], &other = plan_.axes[i];
    // Variables of one file share their dimensions.
    if ((own.has_labels || other.has_labels) && file_of(job.source) != plan_.model_file)
      refuse(fmt::format("its coordinate {} is text, which cannot be compared with that of {}",
                         own.name, plan_.model));
    // Without coordinates, a slice that counts from the end may take other indices of each input.
    if (own.units != other.units ||
        !std::ranges::equal(own.coordinate, other.coordinate, same_value) ||
        (own.coordinate.empty() && own.range.count > 0 && own.range.first != other.range.first))
      refuse(fmt::format("its coordinate {} differs from that of {}", own.name, plan_.model));
  }
}

bool AxisReduction::settle(const Job& job, const Plan& plan) try {
  read_headers(request_, job, [&](const Geometry& geometry, const ValueMap& map) {
    const Choice choice = choose(job, geometry, true);
    settle(job, geometry, map.origin(), choice);
    // Each further type or channel adds a table. Only a large table is worth a look at all headers.
    if (plan_.tile_bytes > means_.table_bytes / 64)
      settle(job, geometry, map.origin() += announced_origin(request_, plan), choice);
    return false;
  });
  return plan_.is_settled;
} catch (const FileError&) {
  return false;
}

void AxisReduction::settle(const Job& job, const Geometry& geometry, const Origin& origin,
                           const Choice& choice) {
  TablePlan plan{true, job.source.name, file_of(job.source), choice.axes};
  for (const Geometry::StoredAxis& stored : geometry.stored) {
    const auto kept = std::ranges::find(choice.numbers, stored.axis);
    if (kept == choice.numbers.end()) continue;
    plan.order.push_back({static_cast<std::size_t>(kept - choice.numbers.begin()),
                          stored.is_reversed != (choice.ranges[stored.axis].step < 0)});
  }
  for (const KeptAxis& axis : plan.axes) plan.tile_shape.push_back(axis.range.count);
  const TileSize size = Tile::size_for(request_, means_, origin, io::volume_of(plan.tile_shape));
  std::uint64_t room = size.entries;
  for (std::size_t i = plan.axes.size(); i-- > 0;) {
    const std::uint64_t count = std::max<std::uint64_t>(plan.axes[i].range.count, 1);
    // Tiles of equal size take no more readings than full ones and a rest, but less memory.
    plan.tile_shape[i] = divide_up(count, divide_up(count, std::max<std::uint64_t>(room, 1)));
    room /= count;
  }
  plan.held = size.held;
  plan.tile_bytes = io::volume_of(plan.tile_shape) * size.entry_bytes;
  plan_ = std::move(plan);
  start_tile(io::Shape(plan_.axes.size()));
}

bool AxisReduction::share_with(Cluster& cluster) {
  wire::Writer writer;
  writer(plan_);
  cluster.broadcast(writer.bytes);
  wire::Reader{writer.bytes}(plan_);
  if (!plan_.is_settled) return false;
  cluster_ = &cluster;
  start_tile(io::Shape(plan_.axes.size()));
  return true;
}

void AxisReduction::start_tile(io::Shape start) {
  places_ = {std::move(start), plan_.tile_shape};
  for (std::size_t i = 0; i < plan_.axes.size(); ++i)
    places_.extent[i] = std::min(places_.extent[i], plan_.axes[i].range.count - places_.start[i]);
  entry_strides_.assign(plan_.axes.size(), 0);
  first_entry_ = 0;
  std::ptrdiff_t entries = 1;
  for (std::size_t i = plan_.order.size(); i-- > 0;) {
    const auto [axis, is_reversed] = plan_.order[i];
    const auto size = static_cast<std::ptrdiff_t>(places_.extent[axis]);
    entry_strides_[axis] = is_reversed ? -entries : entries;
    if (is_reversed) first_entry_ += (size - 1) * entries;
    entries *= size;
  }
  // The old tile's memory is freed first.
  tile_.reset();
  tile_ = std::make_unique<Tile>(request_, measurement_.binnings, means_, entries, plan_.held);
}

bool AxisReduction::start_next_tile() {
  if (io::volume_of(places_.extent) == 0) return false;
  first_result_ += io::volume_of(places_.extent);
  io::Shape start = places_.start;
  for (std::size_t i = start.size(); i-- > 0; start[i] = 0) {
    start[i] += places_.extent[i];
    if (start[i] == plan_.axes[i].range.count) continue;
    start_tile(std::move(start));
    return true;
  }
  return false;
}

void AxisReduction::describe_tile(const std::string* file, Sheet& sheet) {
  const std::uint64_t results = io::volume_of(places_.extent);
  if (results == 0) return;
  IndexSpace entries;
  for (std::size_t i = 0; i < plan_.axes.size(); ++i)
    entries.append({places_.extent[i], entry_strides_[i]});
  const auto per_task =
      divide_up<std::size_t>(kCellsPerTask, measurement_.binnings != nullptr ? request_.bins : 8);
  // A few tasks for each thread keep all of them busy, and little text in memory.
  const std::size_t per_round = per_task * 4 * means_.runtime.threads;
  for (std::uint64_t first = 0; first < results; first += per_round) {
    const std::uint64_t end = std::min(first + per_round, results);
    std::vector<Cells> parts(divide_up(end - first, per_task));
    means_.for_each(parts.size(), [&](std::size_t task) {
      const std::uint64_t start = first + task * per_task;
      for (std::uint64_t i = start; i < std::min(start + per_task, end); ++i) {
        measurement_.describe(
            {file, plan_.axes, first_result_ + i},
            Tile::Entry(*tile_, first_entry_ + entries.offset_of(i), sheet.origin), parts[task]);
      }
    });
    for (const Cells& cells : parts) sheet.append(cells, means_.runtime.memory);
  }
}

Sheet AxisReduction::run(const std::string* file, Tally& total, const ReadAll& read_all) {
  Sheet sheet{.is_filled = true};
  std::string_view cause;
  do {
    const Origin origin = read_all(cause);
    sheet.origin += origin;
    if (!plan_.is_settled) return sheet;
    tile_->end_reading(origin, cluster_);
    while (tile_->needs_reading()) {
      read_all("--percentiles");
      tile_->end_reading(origin, cluster_);
    }
    tile_->add_counts_to(total);
    if (cluster_ == nullptr || cluster_->rank == 0) describe_tile(file, sheet);
    cause = "a table that is larger than --memory allows";
  } while (start_next_tile());
  sheet.axes = plan_.axes;
  total.origin += sheet.origin;
  return sheet;
}

Outcome AxisReduction::read(const Job& job, Worker& worker, bool& has_added) {
  TableSink sink(*this, job, worker, has_added);
  return read_input(request_, job, worker, sink);
}

}  // namespace grayhound::engine
