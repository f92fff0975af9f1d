#pragma once

#include <string>

#include "core/number.hpp"
#include "io/file/input.hpp"

namespace grayhound::io {

/// The words of a Netpbm file, between white space and comments.
class HeaderText {
 public:
  explicit HeaderText(Input& input) : input_(input) {}

  static bool is_space(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }

  /// The next letter that is neither white space nor in a comment.
  char letter() {
    for (;;) {
      const char next = take();
      if (!is_space(next)) return next;
    }
  }

  /// Takes the one white space after the word too: binary data may follow at once.
  std::string word() {
    std::string text(1, letter());
    while (!(at_end_ = input_.peek(1).empty())) {
      const char next = take();
      at_line_end_ = next == '\n';
      if (is_space(next)) break;
      if (text.size() == kLongestWord)
        throw FileError("the header has a word past the limit of 64 letters");
      text += next;
    }
    return text;
  }

  /// The comments so far, each with its # and a line break.
  [[nodiscard]] const std::string& comments() const { return comments_; }

  /// The words that are left on the line of the last one, which was not its last.
  std::string rest_of_line() {
    std::string text;
    for (char next = take(); next != '\n'; next = take()) {
      if (text.size() < kLongestWord && !is_space(next)) text += next;
    }
    return text;
  }

  /// Whether a line break followed the last word.
  [[nodiscard]] bool at_line_end() const { return at_line_end_; }

  /// Whether the file ended with the last word, which may then have lost letters.
  [[nodiscard]] bool at_end() const { return at_end_; }

  template <class Number>
  Number number() {
    const std::string text = word();
    if (const auto value = parse_number<Number>(text)) return *value;
    throw FileError("'" + text + "' stands where a number should");
  }

 private:
  static constexpr std::size_t kLongestWord = 64;

  /// A comment reads as the line break that ends it.
  char take() {
    char next = 0;
    input_.read_exactly(&next, 1);
    if (next != '#') return next;
    while (next != '\n' && next != '\r') {
      comments_ += next;
      input_.read_exactly(&next, 1);
    }
    comments_ += '\n';
    return next;
  }

  Input& input_;
  bool at_end_ = false;
  bool at_line_end_ = false;
  std::string comments_;
};

}  // namespace grayhound::io
