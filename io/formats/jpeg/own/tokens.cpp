#include "io/formats/jpeg/own/tokens.hpp"

#include <algorithm>
#include <span>

namespace grayhound::io::jpeg {
namespace {

// The first patterns are for symbols on their own.
constexpr int kSizes = 12;
constexpr int kLoneEndOfBlock = 16 * kSizes, kLoneFlaw = kLoneEndOfBlock + 1;
constexpr std::uint16_t kCodeLengthBits = 31;

// A token can name no more patterns than this. Real tables need about a tenth of them.
constexpr std::size_t kMostPatterns = 65536 * kPatternUnit / sizeof(Pattern);

std::uint16_t name_of_pattern(std::size_t index) {
  return static_cast<std::uint16_t>(index * sizeof(Pattern) / kPatternUnit);
}

/// Adds a symbol that ends after `length` bits of the token. Returns false if it lies outside the
/// window.
bool extend(Pattern& pattern, Symbol symbol, int length) {
  pattern.length = static_cast<std::uint16_t>(length);
  if (symbol.advance() == Symbol::kEndOfBand) {
    pattern.advance += kBlockSize;
    pattern.mask = ~std::uint32_t{kBlockSize - 1};
    return true;
  }
  if (pattern.advance == 0) pattern.skip = symbol.advance() - 1;
  pattern.advance += symbol.advance();
  const std::size_t lane = pattern.advance - 1 - pattern.skip;
  if (lane >= Pattern::kWindow) return false;
  pattern.raise[lane] = static_cast<std::uint16_t>(1 << (length - symbol.size()));
  pattern.range[lane] = static_cast<std::uint16_t>(1 << symbol.size());
  return true;
}

Symbol search(const HuffmanTable& table, Coding coding, std::uint32_t window) {
  const std::uint32_t bits = window >> (32 - kLongestCode);
  int length = 1;
  for (int i = 1; i <= kLongestCode; ++i) length += bits >= table.limits[i] ? 1 : 0;
  if (length > kLongestCode) return {1, 0, Symbol::kInvalid};
  const int place = static_cast<int>(bits >> (kLongestCode - length)) + table.offsets[length];
  return symbol_of(length, table.values[place], coding, 0);
}

}  // namespace

TokenTables::TokenTables(const JpegIndex& index, const JpegScan& scan) {
  const std::span blocks(blocks_, scan.mcu_size);
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const JpegScan::Slot& slot = scan.slots[scan.mcu[i].slot];
    blocks[i] = {&index.tables[slot.dc_table], &index.tables[slot.ac_table]};
  }
  while (blocks.size() % period_ != 0 ||
         !std::equal(blocks.begin() + period_, blocks.end(), blocks.begin()))
    ++period_;

  patterns.reserve(1024);
  add_lone_patterns();
  // Each pair of tables has its lookups for DC, and then those for AC.
  constexpr std::uint32_t kSize = 1U << kLookupBits;
  std::uint32_t firsts[JpegScan::kMostMcuBlocks]{};
  for (std::uint32_t i = 0, used = 0; i < period_; ++i) {
    const auto same =
        static_cast<std::uint32_t>(std::ranges::find(blocks, blocks[i]) - blocks.begin());
    firsts[i] = same < i ? firsts[same] : used;
    if (same < i) continue;
    std::fill_n(lookups + used, 2 * kSize, Lookup{});
    std::fill_n(advances + used, 2 * kSize, kOverrun + 1);
    fill(used, blocks[i], Coding::dc, {}, 0);
    fill(used + kSize, blocks[i], Coding::ac_sequential, {}, 0);
    used += 2 * kSize;
  }

  for (std::uint32_t i = 0; i < period_; ++i) {
    const std::uint32_t next = (i + 1) % period_;
    const State next_block{firsts[next], next * kBlockStates - 1};
    State* const own = states + i * kBlockStates;
    for (std::uint32_t k = 0; k < kBlockSize - 1; ++k)
      own[k] = {firsts[i] + kSize, i * kBlockStates + k};
    own[kBlockSize - 1] = next_block;
    std::fill_n(own + kEndOfBlock, kBlockSize, next_block);
  }
}

std::uint16_t TokenTables::add(const Pattern& pattern) {
  patterns.push_back(pattern);
  return name_of_pattern(patterns.size() - 1);
}

void TokenTables::add_lone_patterns() {
  patterns.resize(kLoneFlaw + 1, {.uncounted = kCodeLengthBits});
  for (int i = 0; i < kLoneEndOfBlock; ++i)
    extend(patterns[i], Symbol(0, i % kSizes, i / kSizes + 1), i % kSizes);
  extend(patterns[kLoneEndOfBlock], Symbol(0, 0, Symbol::kEndOfBand), 0);
  // No row of MCUs has this many coefficients.
  patterns[kLoneFlaw].advance = 1U << 24U;
}

/// Goes through the symbols that can follow those of `before`. `first` is the first of the lookups
/// that begin with those.
void TokenTables::fill(std::size_t first, const BlockTables& tables, Coding coding,
                       const Pattern& before, int length_before) {
  const HuffmanTable& table = coding == Coding::dc ? *tables.dc : *tables.ac;
  const int room = kLookupBits - length_before;
  for (int code_length = 1, place = 0; code_length <= room; ++code_length) {
    const int count = 1 << (room - code_length);
    for (int i = 0; i < table.counts[code_length - 1]; ++i, ++place, first += count) {
      const Symbol symbol = symbol_of(code_length, table.values[place], coding, 0);
      const int length = length_before + symbol.length();
      Pattern pattern = before;
      if (symbol.advance() == Symbol::kInvalid || length > kMostLookupBits ||
          patterns.size() == kMostPatterns || !extend(pattern, symbol, length)) {
        continue;
      }
      // An end of block counts as a coefficient, since none may follow the block's last one.
      const bool ends = symbol.advance() == Symbol::kEndOfBand;
      const std::uint32_t advance = ends ? before.advance + 1 + kEndOfBlock : pattern.advance;
      // What follows does not depend on the additional bits.
      const bool is_last = ends || length >= kLookupBits;
      const int alike = is_last ? count : 1 << (kLookupBits - length);
      std::fill_n(lookups + first, alike, Lookup{static_cast<std::uint16_t>(length), add(pattern)});
      std::fill_n(advances + first, alike, advance);
      if (!is_last) fill(first, tables, Coding::ac_sequential, pattern, length);
      for (int done = alike; done < count; done *= 2) {
        std::copy_n(lookups + first, done, lookups + first + done);
        std::copy_n(advances + first, done, advances + first + done);
      }
    }
  }
}

Token TokenTables::step_by_symbol(const std::uint8_t* data, ScanPlace& place) const {
  const auto window = static_cast<std::uint32_t>(bits_at(data, place.position) >> 32U);
  const std::uint32_t base = states[place.state].base;
  const std::uint32_t block = (base + 1) / kBlockStates;
  const std::uint32_t k = (base + 1) % kBlockStates;
  const Symbol symbol = k == 0 ? search(*blocks_[block].dc, Coding::dc, window)
                               : search(*blocks_[block].ac, Coding::ac_sequential, window);
  place.position += symbol.length();
  const auto code_length = static_cast<std::uint16_t>(symbol.length() - symbol.size());
  if (k + symbol.advance() > kBlockSize) {
    place.state = block * kBlockStates + kEndOfBlock;
    const bool ends = symbol.advance() == Symbol::kEndOfBand;
    return {code_length, name_of_pattern(ends ? kLoneEndOfBlock : kLoneFlaw)};
  }
  place.state = base + symbol.advance();
  return {static_cast<std::uint16_t>(symbol.additional_bits(window) << (16 - symbol.size()) |
                                     code_length),
          name_of_pattern((symbol.advance() - 1) * kSizes + symbol.size())};
}

}  // namespace grayhound::io::jpeg
