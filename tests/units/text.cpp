#include "io/text.hpp"

#include "core/accumulator.hpp"
#include "tests/support/catch.hpp"

namespace grayhound::io {
namespace {

TEST_CASE("numbers have the fewest digits, plain from 1e-4 to below 1e16", "[units]") {
  CHECK(shortest(100000.0) == "100000");
  CHECK(shortest(-0.0) == "0");
  CHECK(shortest(1e-4) == "0.0001");
  CHECK(shortest(-9.5e-5) == "-9.5e-05");
  CHECK(shortest(9999999999999998.0) == "9999999999999998");
  CHECK(shortest(1e16) == "1e+16");
  CHECK(shortest(3355443.25) == "3355443.25");
  CHECK(shortest(5e-324) == "5e-324");
  CHECK(shortest(0.1F) == "0.1");
}

TEST_CASE("an accumulator prints every digit, and divides exactly", "[units]") {
  Accumulator sum;
  sum.add(-3, 64);
  sum.add(1, -10);
  CHECK(sum.to_decimal() == "-55340232221128654847.9990234375");
  Accumulator third;
  third.add(1, 0);
  third.count = 3;
  CHECK(third.mean() == 1.0 / 3);
}

TEST_CASE("names stay text", "[units]") {
  CHECK(csv_name("plain é.png") == "plain é.png");
  CHECK(csv_name("a,\"b\"\n") == "\"a,\"\"b\"\"\n\"");
  CHECK(csv_name("=cmd()") == "./=cmd()");
  CHECK(json_string("\"\\\n\xff") == R"("\"\\\u000a\\xff")");
  CHECK(xml_text("<a&\1>") == "&#60;a&#38;\\x01&#62;");
  CHECK(printable("\33[2J\n\xc2\x9b") == R"(\x1b[2J\n\xc2\x9b)");
  // Overlong, a surrogate, and cut short.
  CHECK(printable("\xc0\xaf\xed\xa0\x80\xe2\x82") == R"(\xc0\xaf\xed\xa0\x80\xe2\x82)");
}

}  // namespace
}  // namespace grayhound::io
