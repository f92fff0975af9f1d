#include "io/array/pickled_text.hpp"

#include <algorithm>
#include <array>

// The pickle describes the array's shape and type, then fills one list with the elements, and then
// builds the array. The names of the instructions are those of Python's pickletools.
namespace grayhound::io {
namespace {

enum PicklePart : std::uint8_t { kDescription = 1, kElements = 2, kEnding = 4, kAnyPart = 7 };

struct PickleInstruction {
  char code;
  unsigned parts;  ///< Where it may stand.
  std::size_t argument_bytes = 0;
  bool argument_is_length = false;
};

constexpr char kGlobal = 'c', kEmptyList = ']', kTuple = 't', kStop = '.';

constexpr std::array kPickleInstructions = std::to_array<PickleInstruction>({
    {'\x95', kAnyPart, 8},                        // FRAME
    {'\x94', kAnyPart},                           // MEMOIZE
    {'q', kAnyPart, 1},                           // BINPUT
    {'r', kAnyPart, 4},                           // LONG_BINPUT
    {'h', kDescription | kElements, 1},           // BINGET
    {'j', kDescription | kElements, 4},           // LONG_BINGET
    {'\x8c', kDescription | kElements, 1, true},  // SHORT_BINUNICODE
    {'X', kDescription | kElements, 4, true},     // BINUNICODE
    {'C', kDescription | kElements, 1, true},     // SHORT_BINBYTES
    {'B', kDescription | kElements, 4, true},     // BINBYTES
    {'N', kDescription | kElements},              // NONE
    {'(', kDescription | kElements},              // MARK
    {kTuple, kDescription | kElements},
    {'a', kElements},               // APPEND
    {'e', kElements},               // APPENDS
    {'b', kDescription | kEnding},  // BUILD
    {kStop, kEnding},
    {kGlobal, kDescription},
    {kEmptyList, kDescription},
    {'\x80', kDescription, 1},  // PROTO
    {'\x93', kDescription},     // STACK_GLOBAL
    {'K', kDescription, 1},     // BININT1
    {'M', kDescription, 2},     // BININT2
    {'J', kDescription, 4},     // BININT
    {')', kDescription},        // EMPTY_TUPLE
    {'\x85', kDescription},     // TUPLE1
    {'\x86', kDescription},     // TUPLE2
    {'\x87', kDescription},     // TUPLE3
    {'\x88', kDescription},     // NEWTRUE
    {'\x89', kDescription},     // NEWFALSE
    {'R', kDescription},        // REDUCE
});

}  // namespace

bool is_pickled_text(Bytes pickle) {
  const std::string_view text = as_text(pickle);
  PicklePart part = kDescription;
  for (std::size_t at = 0; at < text.size();) {
    const char code = text[at++];
    const auto* const found =
        std::ranges::find(kPickleInstructions, code, &PickleInstruction::code);
    if (found == kPickleInstructions.end() || (found->parts & part) == 0 ||
        found->argument_bytes > text.size() - at) {
      return false;
    }
    if (code == kStop) return true;
    if (code == kEmptyList) part = kElements;
    if (code == kTuple && part == kElements) part = kEnding;
    // The module and the name of a global each take a line.
    for (int line = 0; code == kGlobal && line < 2; ++line)
      at = std::min(text.find('\n', at), text.size()) + 1;
    if (found->argument_is_length)
      at += number_at(pickle, at, found->argument_bytes, Endian::little);
    at += found->argument_bytes;
  }
  return false;
}

}  // namespace grayhound::io
