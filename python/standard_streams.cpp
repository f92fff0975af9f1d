// Distributions compile their static codecs for programs, which hold their own copy of each
// variable of the C library. A shared object has no such copy, so the linker refuses the codecs'
// use of the standard streams. With --wrap, they use these copies instead.
#include <cstdio>

extern "C" {
extern std::FILE* __real_stdin;
extern std::FILE* __real_stdout;
extern std::FILE* __real_stderr;
[[gnu::visibility("hidden")]] std::FILE* __wrap_stdin = __real_stdin;
[[gnu::visibility("hidden")]] std::FILE* __wrap_stdout = __real_stdout;
[[gnu::visibility("hidden")]] std::FILE* __wrap_stderr = __real_stderr;
}
