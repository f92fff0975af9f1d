#include "io/formats/jpeg/huffman_walk.hpp"

#include <map>

#include "core/portable.hpp"
#include "io/formats/jpeg/scan_walker.hpp"
#include "io/formats/jpeg/tables.hpp"

namespace grayhound::io::jpeg {
namespace {

void require_walkable(bool condition) {
  if (!condition) throw FileError("the JPEG's codes cannot be walked");
}

/// Goes through a file's segments, and plans each scan by those before it.
class ScanPlanner {
 public:
  explicit ScanPlanner(const FileView& file) : window_(file) {}

  FileWindow& window() { return window_; }
  [[nodiscard]] bool has_only_one_scan() const { return has_only_one_scan_; }

  /// Moves `at` to the data of the next scan. Gives nothing if the picture ends first, or `end`
  /// comes. The plan is valid until the next call.
  std::optional<ScanPlan> next_scan(std::uint64_t& at, std::uint64_t end) {
    for (ByteVector room; (at = find_marker(window_, at)) + 4 <= end;) {
      const int marker = window_[at + 1];
      if (marker == kEoi) break;
      at += 2;
      if (!has_length(marker)) continue;
      const unsigned length = std::max(length_at(window_, at - 2), 2U);
      const Bytes data = window_.file().look(at + 2, length - 2, room);
      at += length;
      if (marker == kSos) return plan_scan(data);
      if (marker == kDht) read_tables(data);
      if (marker == kDri) restart_interval_ = number_at(data, 0, 2, Endian::big);
      if (marker >= kSof0 && marker <= kSof3) read_frame(marker, data);
    }
    return std::nullopt;
  }

 private:
  struct Component {
    unsigned id, h, v;
    std::vector<std::uint64_t> nonzero;
  };

  void read_frame(int marker, Bytes data) {
    process_ = marker == kSof3   ? ScanPlan::kLossless
               : marker == kSof2 ? ScanPlan::kProgressive
                                 : ScanPlan::kSequential;
    height_ = number_at(data, 1, 2, Endian::big);
    width_ = number_at(data, 3, 2, Endian::big);
    require_walkable(components_.empty());
    for (std::size_t i = 0; i < slice(data, 5, 1)[0]; ++i) {
      const Bytes fields = slice(data, 6 + 3 * i, 3);
      const Component& added =
          components_.emplace_back(Component{fields[0], fields[1] / 16U, fields[1] % 16U});
      most_h_ = std::max<std::uint64_t>(most_h_, added.h);
      most_v_ = std::max<std::uint64_t>(most_v_, added.v);
    }
  }

  void read_tables(Bytes data) {
    while (!data.empty()) {
      HuffmanTable& table = tables_[data[0]] = {};
      std::ranges::copy(slice(data, 1, kLongestCode), table.counts);
      const Bytes values = slice(data, 1 + kLongestCode, table.value_count());
      if (table.derive_bounds()) {
        std::ranges::copy(values, table.values);
      } else {
        // No code matches it then, which matters only if a scan uses it.
        table = {};
      }
      data = data.subspan(1 + kLongestCode + values.size());
    }
  }

  /// `kind` is 0 for DC and 1 for AC.
  const HuffmanTable* find_table(int kind, int number) {
    const auto found = tables_.find(16 * kind + number);
    if (found != tables_.end()) return &found->second;
    // The frames of Motion JPEG leave out the usual tables.
    require_walkable(number < 2 && process_ == ScanPlan::kSequential);
    return &typical_table(kind, number);
  }

  ScanPlan plan_scan(Bytes data) {
    const std::size_t count = slice(data, 0, 1)[0];
    const Bytes band = slice(data, 1 + 2 * count, 3);
    require_walkable(count > 0 && count <= components_.size());
    ScanPlan plan{.process = process_};
    if (process_ == ScanPlan::kProgressive) {
      plan = {process_, band[0], band[1], band[2] >= 16};
      require_walkable(plan.first <= plan.last && plan.last < 64 &&
                       (plan.first == 0 || count == 1));
    }
    const bool needs_dc = plan.first == 0 && !plan.refines;
    const bool needs_ac = plan.first > 0 || process_ == ScanPlan::kSequential;
    const std::uint64_t side = process_ == ScanPlan::kLossless ? 1 : 8;
    plan.mcus = divide_up(width_, side * most_h_) * divide_up(height_, side * most_v_);
    for (std::size_t i = 0; i < count; ++i) {
      // A scan of all the components has them in the frame's order, even if they share one name.
      const auto component = count == components_.size()
                                 ? components_.begin() + static_cast<std::ptrdiff_t>(i)
                                 : std::ranges::find(components_, data[1 + 2 * i], &Component::id);
      require_walkable(component != components_.end() && component->h * component->v > 0);
      const int tables = data[2 + 2 * i];
      plan.mcu.insert(plan.mcu.end(), count == 1 ? 1 : component->h * component->v,
                      {needs_dc ? find_table(0, tables / 16) : nullptr,
                       needs_ac ? find_table(1, tables % 16) : nullptr});
      if (count > 1) continue;
      // A component on its own is not padded to whole MCUs of the frame.
      plan.mcus = divide_up(width_ * component->h, side * most_h_) *
                  divide_up(height_ * component->v, side * most_v_);
      if (plan.first > 0) plan.nonzero = &component->nonzero;
    }
    plan.restart_interval = restart_interval_ != 0 ? restart_interval_ : plan.mcus;
    has_only_one_scan_ = process_ != ScanPlan::kProgressive && count == components_.size();
    return plan;
  }

  FileWindow window_;
  ScanPlan::Process process_ = ScanPlan::kSequential;
  std::uint64_t width_ = 0, height_ = 0;
  std::uint64_t most_h_ = 1, most_v_ = 1;
  std::vector<Component> components_;
  std::map<int, HuffmanTable> tables_;
  std::uint64_t restart_interval_ = 0;
  bool has_only_one_scan_ = false;
};

struct WalkedScan {
  SpareBytes spare = SpareBytes::none;
  /// Whether any were found before a restart marker.
  bool spare_inside = false;
  /// These two describe the end of the last block.
  std::uint64_t end = 0;
  bool is_padded = false;
};

/// The picture's bytes end at `limit`. Without one, what follows the last block is not examined.
/// Throws FileError if a code is invalid or missing.
WalkedScan walk_scan(FileWindow& file, const ScanPlan& plan, std::uint64_t start,
                     std::optional<std::uint64_t> limit) {
  if (plan.nonzero != nullptr) plan.nonzero->resize(plan.mcus);
  WalkedScan scan{.end = start};
  for (std::uint64_t mcu = 0; mcu < plan.mcus; mcu += plan.restart_interval) {
    if (mcu > 0) {
      require_walkable(file[start + 1] == kRst0 + (mcu / plan.restart_interval - 1) % 8);
      start += 2;
      scan.spare_inside = scan.spare != SpareBytes::none;
    }
    ScanWalker walker(file, plan, start);
    require_walkable(walker.walk_interval(mcu));
    scan.end = walker.position();
    scan.is_padded = walker.is_padded();
    if (!limit && mcu + plan.restart_interval >= plan.mcus) break;
    start = find_marker(file, scan.end);
    std::uint64_t spare_end = std::min(start, limit.value_or(start));
    while (spare_end > scan.end && (file[spare_end - 1] == 0 || file[spare_end - 1] == 0xff))
      --spare_end;
    if (spare_end <= scan.end) continue;
    scan.spare = std::max(scan.spare,
                          walker.codes_go_on_to(spare_end) ? SpareBytes::codes : SpareBytes::junk);
  }
  return scan;
}

}  // namespace

bool can_walk_scan(const FileView& file) try {
  ScanPlanner planner(file);
  std::uint64_t at = 2;
  return planner.next_scan(at, file.size()) && planner.has_only_one_scan();
} catch (const FileError&) {
  return false;
}

std::optional<std::uint64_t> end_of_whole_scan(const FileView& file, bool any_padding) try {
  ScanPlanner planner(file);
  std::uint64_t at = 2;
  const auto plan = planner.next_scan(at, file.size());
  if (!plan || !planner.has_only_one_scan()) return std::nullopt;
  const WalkedScan scan = walk_scan(planner.window(), *plan, at, std::nullopt);
  if (scan.spare_inside || (!scan.is_padded && !any_padding)) return std::nullopt;
  return scan.end;
} catch (const FileError&) {
  return std::nullopt;
}

SpareBytes find_spare_bytes(const FileView& file, std::uint64_t end) try {
  ScanPlanner planner(file);
  std::uint64_t at = 2;
  std::optional<SpareBytes> worst;
  // Junk often passes for the short codes of a progressive scan. A refinement is the better test,
  // because it can be walked only if the earlier scans of its band were right. These are the
  // coefficients of each component that wait for that test.
  std::map<const std::vector<std::uint64_t>*, std::uint64_t> doubted;
  while (const auto plan = planner.next_scan(at, end)) {
    WalkedScan scan = walk_scan(planner.window(), *plan, at, end);
    if (plan->first > 0) {
      const std::uint64_t band =
          (~std::uint64_t{0} << plan->first) & (~std::uint64_t{0} >> (63 - plan->last));
      if (plan->refines) {
        doubted[plan->nonzero] &= ~band;
      } else if (scan.spare == SpareBytes::codes) {
        doubted[plan->nonzero] |= band;
        scan.spare = SpareBytes::junk;
      }
    }
    worst = std::max(worst.value_or(SpareBytes::none), scan.spare);
    at = scan.end;
  }
  if (std::ranges::any_of(doubted, [](const auto& each) { return each.second != 0; }))
    return SpareBytes::codes;
  return worst.value_or(SpareBytes::unknown);
} catch (const FileError&) {
  return SpareBytes::unknown;
}

}  // namespace grayhound::io::jpeg
