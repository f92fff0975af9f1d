// An entry keeps its sums in a Window, which is a tenth of the size of a Moments. Even so, an entry
// is thirty times as large as a float, and a block often has only one value for it, as with one
// time step of a map. Such values first wait in a Stash, from which dozens are added at once.
#include <algorithm>
#include <array>

#include "cpu/kernels.hpp"
#include "cpu/stash.hpp"

namespace grayhound::cpu {
namespace {

// With this many values for each entry, a block is added without waiting.
constexpr std::size_t kLeastDirectPixels = 16;
// From here on, the kernel for one contiguous run makes up for its fixed cost.
constexpr std::size_t kLeastLongRun = 4096;
// The limbs of an entry whose values span many exponents take about this much, on average.
constexpr std::size_t kLimbAllowance = 32;

/// The limbs of a Spill that are not zero. They are signed, so that a negative sum has few too.
class PackedLimbs {
 public:
  [[nodiscard]] bool empty() const { return !limbs_; }

  template <class Spilled>
  void add_to(Spilled& spill) const {
    if (!limbs_) return;
    spill.use();
    for (const Limb* limb = limbs_.get(); limb->value != 0; ++limb) {
      const int square = limb->place - Spilled::kLimbs;
      (square < 0 ? spill.limbs.sum[limb->place] : spill.limbs.squares[square]) += limb->value;
    }
  }

  /// Adds a spill, which is used up.
  template <class Spilled>
  void add(Spilled& spill) {
    if (!spill.used) return;
    add_to(spill);
    std::array<Limb, 3 * Spilled::kLimbs + 1> packed;
    std::size_t count = 0;
    int place = 0;
    using Limbs = std::span<const std::int64_t>;
    for (const Limbs limbs : {Limbs(spill.limbs.sum), Limbs(spill.limbs.squares)}) {
      std::int64_t carry = 0;
      for (const std::int64_t limb : limbs) {
        const auto value = static_cast<std::int32_t>(limb + carry);
        carry = (limb + carry - value) >> 32;
        packed[count] = {place++, value};
        count += value != 0 ? 1 : 0;
      }
    }
    packed[count++] = {};
    limbs_ = std::make_unique_for_overwrite<Limb[]>(count);
    std::copy_n(packed.begin(), count, limbs_.get());
  }

  void save(std::string& bytes) const {
    const Limb none{}, *const first = limbs_ ? limbs_.get() : &none, *last = first;
    while (last->value != 0) ++last;
    bytes.append(reinterpret_cast<const char*>(first), (last + 1 - first) * sizeof(Limb));
  }

  void load(std::string_view& bytes) {
    std::vector<Limb> all;
    do {
      read_plain(bytes, all.emplace_back());
    } while (all.back().value != 0);
    limbs_ = all.size() > 1 ? std::make_unique_for_overwrite<Limb[]>(all.size()) : nullptr;
    if (limbs_) std::ranges::copy(all, limbs_.get());
  }

  static void read_plain(std::string_view& bytes, auto& value) {
    if (bytes.size() < sizeof value) throw std::runtime_error("a table's bytes end early");
    bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
    bytes.remove_prefix(sizeof value);
  }

 private:
  struct Limb {
    std::int32_t place;  ///< The squares' limbs come after the sum's.
    std::int32_t value;  ///< It is 0 at the end of the list.
  };

  std::unique_ptr<Limb[]> limbs_;
};

template <class Value>
struct Entry {
  using Spilled = Spill<Value, true>;

  RunningSums<Value, true> sums;
  std::int64_t count = 0;
  PackedLimbs spilled;

  /// Takes up to kStripPixels values, and may overwrite them.
  void add(std::span<Value> values, AddValues<Value, true>* add_values, Spilled& spill) {
    constexpr auto kPeriod = static_cast<std::int64_t>(Window<Value, true>::kMostHeld / 2);
    if (values.empty()) return;
    const std::int64_t before = std::exchange(count, count + std::ssize(values));
    if (before / kPeriod != count / kPeriod) sums.spill_window(spill);
    add_values(values, sums, spill);
  }

  void add(std::span<Value> values, AddValues<Value, true>* add_values) {
    Spilled spill;
    add(values, add_values, spill);
    spilled.add(spill);
  }

  void merge(Entry other) {
    if (other.count == 0) return;
    if (count == 0) {
      *this = std::move(other);
      return;
    }
    Spilled spill;
    // The window is emptied, because the jump in the count may pass the point at which add() would.
    sums.spill_window(spill);
    spill.add(other.sums.window);
    other.spilled.add_to(spill);
    spilled.add(spill);
    count += other.count;
    Survey<Value>& own = sums.survey;
    const Survey<Value>& more = other.sums.survey;
    own = {own.nans + more.nans, own.positive_infinities + more.positive_infinities,
           own.negative_infinities + more.negative_infinities, std::min(own.least, more.least),
           std::max(own.greatest, more.greatest)};
  }

  static Entry of(Moments moments) {
    Entry entry{.count = moments.sum.count};
    entry.sums.survey = survey_of<Value>(moments);
    moments.sum.carry();
    moments.squares.carry();
    Spilled spill;
    spill.used = true;
    std::copy_n(moments.sum.limbs + Spilled::kFirstLimb, Spilled::kLimbs, spill.limbs.sum);
    std::copy_n(moments.squares.limbs + 2 * Spilled::kFirstLimb, 2 * Spilled::kLimbs,
                spill.limbs.squares);
    entry.spilled.add(spill);
    return entry;
  }
};

template <class Value>
class MomentsOf final : public MomentTable {
 public:
  MomentsOf(std::size_t entries, std::size_t held)
      : stash_(entries, held),
        width_(std::min(entries, kStripe)),
        stripes_(divide_up(entries, kStripe)) {}

  void add(const Block& block, const Binning* /*binning*/) override {
    const IndexSpace::Axis run = block.pixels.inner();
    if (run.size >= kLeastLongRun &&
        run.stride == static_cast<std::ptrdiff_t>(size_of(block.type))) {
      return for_each_stripe(block, 1, [&](std::size_t row, std::size_t column, std::size_t) {
        add_long_run(block, row, column);
      });
    }
    if (block.pixels.size() >= kLeastDirectPixels) {
      return for_each_stripe(block, kStrip,
                             [&](std::size_t row, std::size_t column, std::size_t count) {
                               add_strip(block, row, column, count);
                             });
    }
    for_each_locked_stripe(
        block, stripes_, [&](std::size_t row, std::size_t column, std::size_t count) {
          stash_.add_run(block, row, column, count,
                         [&] { empty_stash(block.entry_of(row, column), count); });
        });
  }

  void add_moments(std::size_t entry, const Moments& moments) override {
    merge(entry, Entry<Value>::of(moments));
  }

  void save(std::size_t index, std::string& bytes) const override {
    Spilled spill;
    Entry<Value> entry = whole_entry(index, spill);
    entry.spilled.add(spill);
    bytes.append(reinterpret_cast<const char*>(&entry.count), sizeof entry.count);
    if (entry.count == 0) return;
    bytes.append(reinterpret_cast<const char*>(&entry.sums), sizeof entry.sums);
    entry.spilled.save(bytes);
  }

  void merge(std::size_t index, std::string_view& bytes) override {
    Entry<Value> entry;
    PackedLimbs::read_plain(bytes, entry.count);
    if (entry.count == 0) return;
    PackedLimbs::read_plain(bytes, entry.sums);
    entry.spilled.load(bytes);
    merge(index, std::move(entry));
  }

  void add_to(std::size_t index, Moments& total) const override {
    Spilled spill;
    const Entry<Value> entry = whole_entry(index, spill);
    add_to_total(entry.sums, spill, entry.count, total);
  }

  [[nodiscard]] Summary summary(std::size_t index) const override {
    Spilled spill;
    const Entry<Value> entry = whole_entry(index, spill);
    Summary summary{};
    std::int64_t sum = 0, min = 0, max = 0;
    write_figures(
        entry.sums.window, spill, entry.sums.survey, entry.count,
        {&sum, &summary.count, &summary.nan, &summary.inf, &min, &max, &summary.mean, &summary.std},
        0);
    constexpr bool kIntegers = std::is_integral_v<Value>;
    if (kIntegers && (summary.count == 0 || sum == std::numeric_limits<std::int64_t>::min())) {
      Moments moments;
      add_to(index, moments);
      return Summary::of(moments, true);
    }
    using Extreme = std::conditional_t<std::is_unsigned_v<Value>, std::uint64_t, std::int64_t>;
    summary.sum = bits_as<std::conditional_t<kIntegers, std::int64_t, double>>(sum);
    summary.min = bits_as<std::conditional_t<kIntegers, Extreme, double>>(min);
    summary.max = bits_as<std::conditional_t<kIntegers, Extreme, double>>(max);
    return summary;
  }

  [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> sizes(std::size_t index) const override {
    Spilled spill;
    const Entry<Value> entry = whole_entry(index, spill);
    return {entry.count, entry.count - entry.sums.survey.not_finite()};
  }

 private:
  using Spilled = Spill<Value, true>;
  using StripBuffer = std::array<Value, kStrip * kStripStride>;

  struct Stripe {
    std::mutex mutex;
    /// These are made at the first need. The mean of a few images needs only the stash.
    std::vector<Entry<Value>> entries;
  };

  /// Call with the stripe's mutex held.
  Entry<Value>* entries_of(Stripe& stripe) const {
    stripe.entries.resize(width_);
    return stripe.entries.data();
  }

  void merge(std::size_t index, Entry<Value> entry) {
    Stripe& stripe = stripes_[index / kStripe];
    const std::scoped_lock lock(stripe.mutex);
    entries_of(stripe)[index % kStripe].merge(std::move(entry));
  }

  /// Gives a copy of an entry with its waiting values added, and its limbs in `spill`.
  Entry<Value> whole_entry(std::size_t index, Spilled& spill) const {
    const Stripe& stripe = stripes_[index / kStripe];
    Entry<Value> entry;
    if (!stripe.entries.empty()) {
      const Entry<Value>& stored = stripe.entries[index % kStripe];
      entry = {stored.sums, stored.count};
      stored.spilled.add_to(spill);
    }
    std::array<Value, kMostHeld> waiting;
    entry.add(stash_.copy(index, waiting.data()), add_values_, spill);
    return entry;
  }

  void add_long_run(const Block& block, std::size_t row, std::size_t column) {
    thread_local Buffer buffer;
    const std::span values = values_of_entry(block, block.offset_of(row, column), buffer);
    Moments moments;
    cpu::add_moments({block.type}, values.data(), values.size() / size_of(block.type), moments);
    add_moments(block.entry_of(row, column), moments);
  }

  /// Removes the missing values among those that an entry has from `first` on.
  static std::span<Value> present_values(const Block& block, std::ptrdiff_t start,
                                         std::size_t first, std::span<Value> values) {
    if (block.missing == nullptr) return values;
    const int shift = std::countr_zero(size_of(block.type));
    const std::ptrdiff_t step = block.pixels.inner().stride >> shift;
    std::size_t kept = 0;
    block.pixels.for_each_run(first, first + values.size(),
                              [&](std::ptrdiff_t offset, std::size_t pixel, std::size_t count) {
                                const std::uint8_t* const missing =
                                    block.missing + ((start + offset) >> shift);
                                std::size_t next = kept;
                                for (std::size_t i = 0; i < count; ++i) {
                                  values[next] = values[pixel - first + i];
                                  next += 1 - missing[static_cast<std::ptrdiff_t>(i) * step];
                                }
                                kept = next;
                              });
    return values.first(kept);
  }

  /// The entries leave the table meanwhile, so that no lock is held. A thread that wants the same
  /// ones finds them empty, and whichever of the two comes back later merges.
  void add_strip(const Block& block, std::size_t row, std::size_t column, std::size_t count) {
    const std::size_t first = block.entry_of(row, column), pixels = block.pixels.size();
    const std::ptrdiff_t offset = block.offset_of(row, column);
    Stripe& stripe = stripes_[first / kStripe];
    std::array<Entry<Value>, kStrip> own;
    std::array<const std::byte*, kStrip> starts{};
    std::unique_lock lock(stripe.mutex);
    Entry<Value>* const shared = entries_of(stripe) + first % kStripe;
    for (std::size_t i = 0; i < count; ++i) {
      own[i] = std::exchange(shared[i], {});
      starts[i] =
          block.memory.data() + offset + static_cast<std::ptrdiff_t>(i) * block.columns.stride;
    }
    lock.unlock();
    alignas(64) StripBuffer buffer;
    for (std::size_t pixel = 0; pixel < pixels; pixel += kStripPixels) {
      const std::size_t end = std::min(pixel + kStripPixels, pixels);
      visit_stored<Value>(block.type, [&]<class T>(T) {
        copy_strip<T>(block.pixels, std::span(starts).first(count), pixel, end, buffer.data());
      });
      for (std::size_t i = 0; i < count; ++i) {
        own[i].add(present_values(block, starts[i] - block.memory.data(), pixel,
                                  {&buffer[i * kStripStride], end - pixel}),
                   add_values_);
      }
    }
    lock.lock();
    for (std::size_t i = 0; i < count; ++i) shared[i].merge(std::move(own[i]));
  }

  /// Call with the mutex of these entries' stripe held.
  void empty_stash(std::size_t first, std::size_t count) {
    Entry<Value>* const entries = entries_of(stripes_[first / kStripe]) + first % kStripe;
    alignas(64) StripBuffer buffer;
    for (std::size_t done = 0; done < count; done += kStrip) {
      const std::size_t lanes = std::min(kStrip, count - done);
      stash_.copy_strip(first + done, lanes, buffer.data());
      for (std::size_t i = 0; i < lanes; ++i)
        entries[done + i].add({&buffer[i * kStripStride], stash_.take_size(first + done + i)},
                              add_values_);
    }
  }

  Stash<Value> stash_;
  std::size_t width_;
  std::vector<Stripe> stripes_;
  AddValues<Value, true>* add_values_ = value_adder<Value, true>();
};

}  // namespace

std::size_t MomentTable::entry_bytes(DType type, std::size_t held) {
  return visit_addend(type, []<class Value>(Value) { return sizeof(Entry<Value>); }) +
         ValueTable::entry_bytes(type, held) + (is_float(type) ? kLimbAllowance : 0);
}

std::unique_ptr<MomentTable> MomentTable::make(DType type, std::size_t entries, std::size_t held) {
  return visit_addend(type, [&]<class Value>(Value) -> std::unique_ptr<MomentTable> {
    return std::make_unique<MomentsOf<Value>>(entries, held);
  });
}

}  // namespace grayhound::cpu
