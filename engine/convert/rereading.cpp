#include "engine/convert/rereading.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace grayhound::engine {
namespace {

class CopiedBytes final : public io::ByteSource {
 public:
  CopiedBytes(const io::Input& copy, io::Bytes head) : copy_(copy), head_(head) {}

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return copy_.size(); }

  void read_at(std::uint64_t offset, void* to, std::size_t size) const override {
    copy_.read_at(offset, to, size);
    if (offset < head_.size()) {
      std::copy_n(head_.data() + offset, std::min(size, head_.size() - offset),
                  static_cast<std::uint8_t*>(to));
    }
  }

 private:
  const io::Input& copy_;
  io::Bytes head_;
};

}  // namespace

Rereading::Rereading(const Job& job, const io::ReadOptions& options, io::Input& input)
    : job_(job),
      options_(options),
      input_(input),
      needs_copy_(
          !job.is_plain_file() || input.is_stream() ||
          (job.source.member && job.source.member->is_sequential && !job.source.member->array)) {
  if (needs_copy_) io::append(head_, input.peek(io::kHeadBytes));
}

io::Input Rereading::open() {
  if (!needs_copy_) return job_.source.open(options_);
  try {
    input_.make_seekable();
  } catch (const FileError& error) {
    throw FileError(
        fmt::format("it must be read twice, unless --range LO:HI is given: {}", error.what()));
  }
  return {input_.path(), std::make_unique<CopiedBytes>(input_, head_), input_.is_stream()};
}

}  // namespace grayhound::engine
