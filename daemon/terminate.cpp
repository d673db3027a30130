// For static builds. libstdc++'s own last words name the exception's type, for which they link a demangler of 30 KB.
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <utility>

#ifdef __GLIBCXX__
// <exception> declares it, so this stops compiling if it ever moves.
void __gnu_cxx::__verbose_terminate_handler() {
  static bool entered = false;
  const char* cause = "no message";
  try {
    if (!std::exchange(entered, true) && std::current_exception()) throw;
  } catch (const std::exception& error) {
    cause = error.what();  // The handler that terminate() is in keeps it alive.
  } catch (...) {
    cause = "an exception of unknown type";
  }
  std::fprintf(stderr, "sonded: internal error: %s\n", cause);
  std::abort();
}
#endif
