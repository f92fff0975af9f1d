#pragma once

#include <optional>
#include <string>

#include "engine/run/outcome.hpp"
#include "io/containers/container.hpp"
#include "io/format.hpp"

namespace grayhound::engine {

/// The members of a stack are bare pixels, because the stack has one header for all.
const io::Format& stacked_format();

/// One npy file that takes the place of an archive. The pictures of its members follow each other
/// along its first axis.
class StackedOutput final : public io::ArchiveWriter {
 public:
  explicit StackedOutput(io::Output& output) : output_(output) {}

  /// Call this before each member. Throws FileError if its pictures are not like the first.
  void announce(const std::string& input, const GrayImage& image);

  void start(const std::string& name, std::uint64_t size, std::timespec modified) override;
  void write(io::Bytes bytes) override { output_.write(bytes); }
  void finish() override;

 private:
  [[nodiscard]] io::ByteVector header() const;

  io::Output& output_;
  std::optional<GrayImage> first_;
  std::string first_input_;
  std::uint64_t bytes_ = 0;
};

}  // namespace grayhound::engine
