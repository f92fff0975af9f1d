// {fmt}'s compiled part, built here once. Header-only in every file, it would double the build
// time; as a shared library, it would bring a shared C++ runtime into every start.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace {

// All that <fmt/core.h> calls. Taking the addresses makes the compiler emit them.
[[gnu::used]] std::string (*const kFormat)(fmt::string_view, fmt::format_args) = fmt::vformat;
[[gnu::used]] const auto kAssertion = fmt::detail::assert_fail;

}  // namespace
