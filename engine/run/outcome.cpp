#include "engine/run/outcome.hpp"

#include "io/file/output.hpp"

namespace grayhound::engine {

void Sheet::append(std::span<const std::string> cells, std::uint64_t memory) {
  constexpr std::uint64_t kMegabyte = 1U << 20U;
  if (columns.size() < cells.size())
    columns.resize(cells.size(), io::Spool(std::clamp(memory / 128, kMegabyte, 256 * kMegabyte)));
  for (std::size_t i = 0; i < cells.size(); ++i) columns[i].append(cells[i]);
}

std::uint64_t Sheet::bytes() const {
  std::uint64_t total = 0;
  for (const io::Spool& column : columns) total += column.size();
  for (const KeptAxis& axis : axes) total += std::span(axis.coordinate).size_bytes();
  return total;
}

Outcome attempt(const std::function<Outcome()>& work) {
  Outcome failure;
  failure.status = Outcome::Status::failed;
  try {
    return work();
  } catch (const io::OutputError& error) {
    failure.error = error.what();
    failure.failed_output = error.path;
  } catch (const FileError& error) {
    failure.error = error.what();
  } catch (const std::bad_alloc&) {
    failure.error = "out of memory; a lower --memory or -j leaves more for each file";
  } catch (const std::length_error&) {
    failure.error = "out of memory: the file is past the limit of what can be addressed";
  }
  return failure;
}

}  // namespace grayhound::engine
