#include "engine/measure/tile.hpp"

#include <algorithm>
#include <bit>

namespace grayhound::engine {
namespace {

// With fewer waiting values than this, a second tile is likely to be quicker.
constexpr std::size_t kLeastHeld = 8;
// The memory of a small card must hold the tables of a GPU, whose entries are whole Moments.
constexpr std::uint64_t kMostGpuTableBytes = std::uint64_t{2} << 30U;
// A Selection numbers its channels with an int.
constexpr std::uint64_t kMostTileEntries = std::uint64_t{1} << 28U;
// A task or a message covers this many entries.
constexpr std::size_t kEntriesAtOnce = 65536;

/// Gives every rank the sums, in messages that MPI can count.
void add_up(Cluster* cluster, std::span<std::uint64_t> numbers) {
  constexpr std::size_t kMostAtOnce = std::size_t{1} << 22U;
  for (std::size_t first = 0; first < numbers.size() && cluster != nullptr; first += kMostAtOnce)
    cluster->add_up({reinterpret_cast<std::int64_t*>(&numbers[first]),
                     std::min(kMostAtOnce, numbers.size() - first)});
}

/// A histogram always has alpha, because another input may have it and this one is then opaque.
std::vector<std::size_t> channels_in(Origin origin, bool counts_bins) {
  if (counts_bins && origin.colours > 0) origin.colours = 4;
  if (origin.colours + origin.bands == 0) return {0};
  std::vector<std::size_t> numbers(origin.colours + origin.bands);
  for (std::size_t i = 0; i < origin.colours; ++i) numbers[i] = i;
  for (std::size_t i = 0; i < origin.bands; ++i)
    numbers[origin.colours + i] = Origin::kFirstBand + i;
  return numbers;
}

}  // namespace

TileSize Tile::size_for(const Request& request, const TableMeans& means, const Origin& origin,
                        std::uint64_t results) {
  const bool counts_bins = request.command == Command::hist;
  const std::size_t channels = channels_in(origin, counts_bins).size();
  const std::size_t count_bytes =
      counts_bins                   ? (request.bins + kOutsideSlots) * sizeof(std::uint64_t)
      : request.percentiles.empty() ? 0
                                    : Selection::channel_bytes(request.percentiles.size());
  const auto entry_bytes = [&](std::size_t held) {
    std::size_t bytes = count_bytes;
    for (std::size_t i = 0; i < kDTypes && !counts_bins; ++i) {
      if (origin.has(static_cast<DType>(i)))
        bytes += cpu::MomentTable::entry_bytes(static_cast<DType>(i), held);
    }
    return channels * bytes;
  };
  std::size_t held = cpu::MomentTable::kMostHeld;
  while (held > kLeastHeld && results > means.table_bytes / entry_bytes(held)) held -= kLeastHeld;
  std::uint64_t entries = std::min(means.table_bytes / entry_bytes(held), kMostTileEntries);
  if (means.runtime.requires_gpu()) {
    // Inputs that have tables of their own share the GPU's memory as they share the host's.
    const std::uint64_t share = std::max<std::uint64_t>(
        means.runtime.memory / std::max<std::uint64_t>(means.table_bytes, 1), 1);
    entries = std::min(
        entries,
        kMostGpuTableBytes / share / channels /
            std::max(count_bytes, counts_bins ? 1 : sizeof(Moments) * std::popcount(origin.types)));
  }
  return {std::max<std::uint64_t>(entries, 1), entry_bytes(held), held};
}

cpu::MomentTable& Tile::moments_of(Channel& channel, DType type) const {
  std::unique_ptr<cpu::MomentTable>& table = channel.moments[type];
  if (!table) table = cpu::MomentTable::make(type, entries_, held_);
  return *table;
}

Table* Tile::table_for(std::size_t number, DType type, Backend& backend) {
  const std::scoped_lock lock(mutex_);
  if (!is_first_reading() && !channels_.contains(number))
    throw FileError(std::string(kDataChanged));
  Channel& channel = channels_[number];
  if (channel.values) {
    if (readings_ > 1) return nullptr;
    if (!channel.moments.contains(type)) throw FileError(std::string(kDataChanged));
    return channel.values.get();
  }
  if (channel.selection && channel.selection->done()) return nullptr;
  TableSpec spec{entries_, type};
  if (binnings_ == nullptr && is_first_reading()) {
    cpu::MomentTable& table = moments_of(channel, type);
    if (!means_.runtime.requires_gpu()) return &table;
    spec.add_moments = [&table](std::size_t entry, const Moments& moments) {
      table.add_moments(entry, moments);
    };
  } else {
    if (channel.selection) spec.digits = channel.selection->rule();
    channel.counts.resize(entries_ * (spec.digits ? spec.digits->slots() : slots()));
    spec.counts = channel.counts;
    // One table counts blocks of every type.
    type = DType::u8;
  }
  std::unique_ptr<Table>& table = channel.open_tables[type];
  if (!table && means_.runtime.requires_gpu()) table = backend.make_table(spec);
  if (!table) table = std::make_unique<cpu::CountTable>(spec);
  return table.get();
}

void Tile::add(std::size_t channel, const Block& block, Backend& backend) {
  if (Table* const table = table_for(channel, block.type, backend))
    table->add(block, binnings_ != nullptr ? &binnings_->of(block.type) : nullptr);
}

void Tile::start_percentiles(Channel& channel, const Origin& origin, Cluster* cluster) const {
  std::vector<std::uint64_t> finite(entries_), most(divide_up(entries_, kEntriesAtOnce));
  means_.for_each(most.size(), [&](std::size_t task) {
    for (std::size_t entry = task * kEntriesAtOnce;
         entry < std::min((task + 1) * kEntriesAtOnce, entries_); ++entry) {
      for (const auto& [type, table] : channel.moments) {
        const auto [all, finite_here] = table->sizes(entry);
        finite[entry] += finite_here;
        most[task] = std::max(most[task], all);
      }
    }
  });
  const std::optional<DType> type = origin.only_type();
  const std::uint64_t values = std::ranges::max(most);
  // The values may take the memory that size_for() has set aside, and any that is left over.
  const std::uint64_t share = means_.table_bytes / entries_ / channels_.size();
  if (type && cluster == nullptr && !means_.runtime.requires_gpu() &&
      values <= cpu::ValueTable::kMostValues &&
      cpu::ValueTable::entry_bytes(*type, values) + cpu::MomentTable::entry_bytes(*type, held_) <=
          share) {
    channel.values = cpu::ValueTable::make(*type, entries_, values);
    channel.finite_values = std::move(finite);
    return;
  }
  add_up(cluster, finite);
  channel.selection.emplace(request_.percentiles, origin, std::move(finite));
}

/// Only the first rank describes the results, so only that one gets their moments.
void Tile::gather_moments(Channel& channel, const Origin& origin, Cluster& cluster) const {
  for (std::size_t i = 0; i < kDTypes; ++i) {
    if (!origin.has(static_cast<DType>(i))) continue;
    cpu::MomentTable& table = moments_of(channel, static_cast<DType>(i));
    const auto most = divide_up<std::size_t>(kEntriesAtOnce, cluster.size);
    for (std::size_t first = 0; first < entries_; first += most) {
      const std::size_t end = std::min(first + most, entries_);
      std::string own;
      for (std::size_t entry = first; entry < end && cluster.rank != 0; ++entry)
        table.save(entry, own);
      const std::vector<std::string> messages = cluster.gather(own);
      means_.for_each(messages.size(), [&](std::size_t rank) {
        std::string_view bytes = messages[rank];
        for (std::size_t entry = first; entry < end && rank != 0; ++entry)
          table.merge(entry, bytes);
      });
    }
  }
}

void Tile::end_reading(const Origin& origin, Cluster* cluster) {
  const bool was_first = readings_++ == 0;
  if (entries_ == 0) return;
  // All ranks must have the same channels.
  for (const std::size_t number : channels_in(origin, binnings_ != nullptr)) channels_[number];
  for (auto& [number, channel] : channels_) {
    for (const auto& [type, table] : channel.open_tables) table->flush();
    channel.open_tables.clear();
    if (binnings_ != nullptr) {
      channel.counts.resize(entries_ * slots());
      add_up(cluster, channel.counts);
    } else if (was_first) {
      if (!request_.percentiles.empty()) start_percentiles(channel, origin, cluster);
      if (cluster != nullptr) gather_moments(channel, origin, *cluster);
    } else if (channel.selection && !channel.selection->done()) {
      channel.counts.resize(entries_ * channel.selection->rule().slots());
      add_up(cluster, channel.counts);
      if (!channel.selection->narrow(std::exchange(channel.counts, {})))
        throw FileError(std::string(kDataChanged));
    }
  }
}

bool Tile::needs_reading() const {
  return std::ranges::any_of(channels_, [&](const auto& pair) {
    const Channel& channel = pair.second;
    return (channel.values && readings_ == 1) || (channel.selection && !channel.selection->done());
  });
}

void Tile::add_counts_to(Tally& total) const {
  if (binnings_ == nullptr) return;
  for (const auto& [number, channel] : channels_) {
    std::uint64_t* const sums = total.reserve_counts((number + 1) * slots()) + number * slots();
    for (std::size_t first = 0; first < channel.counts.size(); first += slots()) {
      for (std::size_t slot = 0; slot < slots(); ++slot) sums[slot] += channel.counts[first + slot];
    }
  }
}

Moments Tile::Entry::moments(std::size_t channel) const {
  Moments total;
  if (const auto found = tile_.channels_.find(channel); found != tile_.channels_.end()) {
    for (const auto& [type, table] : found->second.moments) table->add_to(entry_, total);
  }
  return total;
}

Summary Tile::Entry::summary(std::size_t channel) const {
  const auto found = tile_.channels_.find(channel);
  if (found == tile_.channels_.end() || found->second.moments.size() != 1)
    return Result::summary(channel);
  const auto& [type, table] = *found->second.moments.begin();
  return is_float(type) == origin.has_floats() ? table->summary(entry_) : Result::summary(channel);
}

std::vector<Number> Tile::Entry::percentiles(std::size_t channel) const {
  const std::vector<double>& percents = tile_.request_.percentiles;
  std::vector<Number> numbers(percents.size(), std::numeric_limits<Number>::quiet_NaN());
  const auto found = tile_.channels_.find(channel);
  if (found == tile_.channels_.end()) return numbers;
  const Channel& own = found->second;
  if (own.selection) return own.selection->percentiles(entry_);
  if (own.values &&
      own.values->find_percentiles(entry_, percents, numbers) != own.finite_values[entry_])
    throw FileError(std::string(kDataChanged));
  return numbers;
}

std::vector<std::uint64_t> Tile::Entry::counts() const {
  const std::size_t slots = tile_.slots();
  std::vector<std::uint64_t> all;
  for (const auto& [number, channel] : tile_.channels_) {
    all.resize((number + 1) * slots);
    std::copy_n(&channel.counts[entry_ * slots], slots, &all[number * slots]);
  }
  return all;
}

}  // namespace grayhound::engine
