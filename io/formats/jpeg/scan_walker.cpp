#include "io/formats/jpeg/scan_walker.hpp"

#include <span>

namespace grayhound::io::jpeg {
namespace {

constexpr unsigned kSixteenZeros = 0xf0;

}  // namespace

void ScanWalker::fill() {
  const std::uint64_t size = file_.file().size();
  while (bit_count_ <= 56 && !at_marker_) {
    const std::uint64_t byte = next_ < size ? file_[next_] : 0xff;
    at_marker_ = byte == 0xff && (next_ + 1 >= size || file_[next_ + 1] != 0);
    if (at_marker_) return;
    next_ += byte == 0xff ? 2 : 1;
    bits_ |= byte << (56 - bit_count_);
    bit_count_ += 8;
  }
}

unsigned ScanWalker::take_bits(unsigned count) {
  if (count == 0) return 0;
  if (bit_count_ < kLongestCode) fill();
  const auto value = static_cast<unsigned>(bits_ >> (64 - count));
  bits_ <<= count;
  bit_count_ -= static_cast<int>(count);
  return value;
}

unsigned ScanWalker::take_symbol(const HuffmanTable& table) {
  if (bit_count_ < kLongestCode) fill();
  for (unsigned length = 1; length <= kLongestCode; ++length) {
    if (bits_ >> (64 - kLongestCode) < table.limits[length])
      return table.values[static_cast<int>(take_bits(length)) + table.offsets[length]];
  }
  flawed_ = true;
  take_bits(kLongestCode);
  return 0;
}

void ScanWalker::walk_sequential_ac(const HuffmanTable& table) {
  for (unsigned next = 1; next < 64;) {
    const unsigned symbol = take_symbol(table);
    if (symbol == 0) return;
    next += symbol / 16 + 1;
    if (next > 64 || (symbol % 16 == 0 && symbol != kSixteenZeros)) flawed_ = true;
    take_bits(symbol % 16);
  }
}

void ScanWalker::walk_first_ac(const HuffmanTable& table, std::uint64_t& nonzero) {
  for (unsigned k = plan_.first; k <= plan_.last && empty_blocks_ == 0; ++k) {
    const unsigned symbol = take_symbol(table);
    const unsigned run = symbol / 16, size = symbol % 16;
    if (size == 0 && symbol != kSixteenZeros) {
      empty_blocks_ = (1U << run) + take_bits(run);
      break;
    }
    k += run;
    take_bits(size);
    if (k > plan_.last) {
      flawed_ = true;
    } else if (size != 0) {
      nonzero |= std::uint64_t{1} << k;
    }
  }
  if (empty_blocks_ > 0) --empty_blocks_;
}

void ScanWalker::walk_refined_ac(const HuffmanTable& table, std::uint64_t& nonzero) {
  unsigned k = plan_.first;
  // A run counts only zeros. Each other coefficient on the way has one more bit.
  const auto pass_zeros = [&](unsigned run) {
    for (; k <= plan_.last; ++k) {
      if ((nonzero >> k & 1U) != 0) {
        take_bits(1);
      } else if (run-- == 0) {
        return;
      }
    }
  };
  for (; k <= plan_.last && empty_blocks_ == 0; ++k) {
    const unsigned symbol = take_symbol(table);
    const unsigned run = symbol / 16, size = symbol % 16;
    if (size == 0 && symbol != kSixteenZeros) {
      empty_blocks_ = (1U << run) + take_bits(run);
      break;
    }
    take_bits(size);
    pass_zeros(run);
    if (k > plan_.last || size > 1) {
      flawed_ = true;
    } else if (size != 0) {
      nonzero |= std::uint64_t{1} << k;
    }
  }
  if (empty_blocks_ == 0) return;
  pass_zeros(64);
  --empty_blocks_;
}

void ScanWalker::walk_unit(const ScanPlan::DataUnit& unit, std::uint64_t& nonzero) {
  if (plan_.first > 0)
    return plan_.refines ? walk_refined_ac(*unit.ac, nonzero) : walk_first_ac(*unit.ac, nonzero);
  const unsigned size = plan_.refines ? 1 : take_symbol(*unit.dc);
  if (size > 16) flawed_ = true;
  // The one difference of 16 bits needs none to tell it apart.
  take_bits(size % 16);
  if (plan_.process == ScanPlan::kSequential) walk_sequential_ac(*unit.ac);
}

bool ScanWalker::walk_interval(std::uint64_t first_mcu) {
  const std::uint64_t end = std::min(first_mcu + plan_.restart_interval, plan_.mcus);
  std::uint64_t unused = 0;
  for (std::uint64_t mcu = first_mcu; mcu < end; ++mcu) {
    for (const ScanPlan::DataUnit& unit : plan_.mcu)
      walk_unit(unit, plan_.nonzero != nullptr ? (*plan_.nonzero)[mcu] : unused);
    if (flawed_ || bit_count_ < 0) return false;
  }
  return empty_blocks_ == 0;
}

std::uint64_t ScanWalker::position() {
  std::uint64_t at = next_;
  for (int unread = bit_count_ / 8; unread > 0; --unread)
    at -= file_[at - 2] == 0xff && file_[at - 1] == 0 ? 2 : 1;
  return at;
}

bool ScanWalker::is_padded() const { return std::countl_one(bits_) >= bit_count_ % 8; }

bool ScanWalker::codes_go_on_to(std::uint64_t end) {
  // The codes of a refinement depend on the blocks that they refine, so no further ones can be
  // read. Once out of step they soon break a rule, and the walk up to here has found that. A
  // refinement of DC has bare bits and no rules, so its spare bytes always count as damage.
  if (plan_.refines) return plan_.first == 0 || !is_padded();
  // A decoder finds its place in an MCU again only by the differences between the tables.
  const bool units_differ = std::ranges::count(plan_.mcu, plan_.mcu[0]) < std::ssize(plan_.mcu);
  // Damage may reach past the last block, and Huffman codes fall back into step after it. So a flaw
  // on the way proves nothing.
  for (std::uint64_t unused = 0;; empty_blocks_ = 0) {
    for (const ScanPlan::DataUnit& unit :
         std::span(plan_.mcu).first(units_differ ? plan_.mcu.size() : 1))
      walk_unit(unit, unused);
    // The segment's last byte may be 0xff and its stuffed zero, which `end` takes for padding.
    if (bit_count_ < 0 || position() > end + 2) return false;
    if (position() >= end && is_padded()) return true;
  }
}

}  // namespace grayhound::io::jpeg
