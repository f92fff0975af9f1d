#pragma once

#include <vector>

#include "core/jpeg/huffman.hpp"
#include "io/file/file_view.hpp"

// Steps over the Huffman codes of one scan, and keeps no coefficient. It is stricter than libjpeg,
// which passes over a run that leaves its block, and it knows where each code ends.
namespace grayhound::io::jpeg {

struct ScanPlan {
  enum Process : std::uint8_t { kLossless, kSequential, kProgressive };

  struct DataUnit {
    const HuffmanTable* dc;
    const HuffmanTable* ac;
    bool operator==(const DataUnit&) const = default;
  };

  Process process = kSequential;
  /// The band, and whether an earlier scan has brought its higher bits.
  unsigned first = 0, last = 63;
  bool refines = false;
  std::vector<DataUnit> mcu;
  std::uint64_t mcus = 0;
  std::uint64_t restart_interval = 0;
  /// In a progressive scan of AC coefficients, a bit for each that is not zero, block by block.
  std::vector<std::uint64_t>* nonzero = nullptr;
};

/// Walks one entropy-coded segment, which is a restart interval or else the whole scan.
class ScanWalker {
 public:
  /// Both must outlive the walker.
  ScanWalker(FileWindow& file, const ScanPlan& plan, std::uint64_t start)
      : file_(file), plan_(plan), next_(start) {}

  /// Returns whether all the codes of the interval that begins with that MCU are there, and valid.
  bool walk_interval(std::uint64_t first_mcu);

  /// The offset of the first byte of which no bit has been taken.
  [[nodiscard]] std::uint64_t position();
  /// Whether the rest of the last byte is ones, with which the standard ends a segment.
  [[nodiscard]] bool is_padded() const;

  /// Call after the interval. Whether the bytes up to `end` seem to be more of its codes, which a
  /// decoder leaves over when damage has made it count too many blocks.
  ///
  /// In a trial on JPEGs of four Kodak photographs, this and the check for invalid codes refused
  /// 504 of 505 damaged files with spare bytes, and 13 of 1,200 whole files with random spare
  /// bytes.
  bool codes_go_on_to(std::uint64_t end);

 private:
  void fill();
  unsigned take_bits(unsigned count);
  unsigned take_symbol(const HuffmanTable& table);
  void walk_unit(const ScanPlan::DataUnit& unit, std::uint64_t& nonzero);
  void walk_sequential_ac(const HuffmanTable& table);
  void walk_first_ac(const HuffmanTable& table, std::uint64_t& nonzero);
  void walk_refined_ac(const HuffmanTable& table, std::uint64_t& nonzero);

  FileWindow& file_;
  const ScanPlan& plan_;
  std::uint64_t next_;
  std::uint64_t bits_ = 0;  ///< The next one is the highest.
  int bit_count_ = 0;       ///< Negative once more bits were taken than the segment has.
  bool at_marker_ = false;
  bool flawed_ = false;
  /// The blocks that an end-of-band code has yet to cover.
  unsigned empty_blocks_ = 0;
};

}  // namespace grayhound::io::jpeg
