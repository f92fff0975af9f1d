#include "gpu/jpeg/scan_check.hpp"

#include <algorithm>

namespace grayhound::gpu {
namespace {

// Growing a buffer waits for the whole GPU, so they start at sizes that most runs never outgrow.
constexpr std::size_t kLeastTableBytes = std::size_t{1} << 20U;
constexpr std::size_t kLeastFileBytes = std::size_t{16} << 20U;

}  // namespace

std::vector<bool> ScanChecker::check(std::span<const JpegTask> tasks, const Stream& stream) {
  std::size_t pieces = 0;
  for (const JpegTask& task : tasks) pieces += task.scan->pieces.size();
  // The files, their pieces and the reports follow each other, in the same way on both sides.
  const std::size_t pieces_at = tasks.size() * sizeof(SurveyedFile);
  const std::size_t reports_at = pieces_at + pieces * sizeof(ScanPiece);
  const std::size_t room = std::max(reports_at + pieces * sizeof(PieceReport), kLeastTableBytes);
  std::byte* const host = host_.reserve(room);
  std::byte* const device = device_.reserve(room);
  const auto files = std::span(host_.data<SurveyedFile>(), tasks.size());

  const std::uint8_t* const start = tasks.front().file.data();
  std::size_t first = 0;
  std::size_t most = 0;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    const Scan& scan = *tasks[i].scan;
    files[i] = {scan.codes, static_cast<std::size_t>(tasks[i].file.data() - start), first,
                scan.pieces.size()};
    std::ranges::copy(scan.pieces, reinterpret_cast<ScanPiece*>(host + pieces_at) + first);
    first += scan.pieces.size();
    most = std::max(most, scan.pieces.size());
  }
  const std::size_t size = files.back().offset + tasks.back().file.size();
  stream.copy(bytes_.reserve(std::max(size, kLeastFileBytes)), start, size);
  stream.copy(device, host, reports_at);
  launch_survey(device_.data<SurveyedFile>(), static_cast<unsigned>(tasks.size()), most,
                bytes_.data<std::uint8_t>(), reinterpret_cast<ScanPiece*>(device + pieces_at),
                reinterpret_cast<PieceReport*>(device + reports_at), stream.get());
  stream.copy(host + reports_at, device + reports_at, pieces * sizeof(PieceReport));
  stream.wait();

  const std::span reports(reinterpret_cast<const PieceReport*>(host + reports_at), pieces);
  std::vector<bool> intact(tasks.size());
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    intact[i] = tasks[i].scan->is_intact(tasks[i].file.data(),
                                         reports.subspan(files[i].first_piece, files[i].pieces));
  }
  return intact;
}

}  // namespace grayhound::gpu
