#include "core/jpeg_scan.hpp"

#include <algorithm>
#include <array>

namespace grayhound {

bool Scan::is_intact(const std::uint8_t* file, std::span<const PieceReport> reports) const {
  ScanState state{};
  std::array<std::int64_t, 3> dc{};
  std::uint64_t due = units;
  std::uint64_t found = 0;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const bool surveyed = i < reports.size() && reports[i].entry == state;
    const PieceReport report = surveyed ? reports[i] : walk_piece(codes, file, pieces[i], state);
    if (!report.valid) return false;
    for (int component = 0; component < 3; ++component) {
      if (!codes.can_hold(component, 0, dc[component] + report.least_dc[component]) ||
          !codes.can_hold(component, 0, dc[component] + report.most_dc[component])) {
        return false;
      }
      dc[component] += report.dc[component];
    }
    state = report.exit;
    found += report.units;
    if (pieces[i].end != pieces[i].interval_end) continue;
    if (state != ScanState{} || found != std::min(due, units_per_interval)) return false;
    due -= found;
    found = 0;
    dc = {};
  }
  return due == 0;
}

}  // namespace grayhound
