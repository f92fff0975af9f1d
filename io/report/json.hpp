#pragma once

#include <concepts>
#include <string>

#include "io/text.hpp"

namespace grayhound::io {

/// Builds one JSON object, with its keys in the order given.
class JsonObject {
 public:
  /// `value` is JSON already.
  JsonObject& raw(std::string_view key, std::string_view value) {
    text_ += text_.empty() ? "{" : ",";
    text_ += json_string(key) + ':';
    text_ += value;
    return *this;
  }

  JsonObject& text(std::string_view key, std::string_view value) {
    return raw(key, json_string(value));
  }

  JsonObject& integer(std::string_view key, std::integral auto value) {
    return raw(key, std::to_string(value));
  }

  /// `digits` may also be "nan", "inf" or "-inf", which JSON can hold only as strings.
  JsonObject& number(std::string_view key, std::string_view digits) {
    return digits.ends_with("nan") || digits.ends_with("inf") ? text(key, digits)
                                                              : raw(key, digits);
  }

  [[nodiscard]] std::string str() const { return (text_.empty() ? "{" : text_) + '}'; }
  [[nodiscard]] std::string line() const { return str() + '\n'; }

 private:
  std::string text_;
};

}  // namespace grayhound::io
