// How the model and the scenarios report a violation.

#ifndef TESTS_EXPLORE_CHECK_H_
#define TESTS_EXPLORE_CHECK_H_

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace timer_thread::explore {

// A line of source. As a default argument, Here() names the caller.
struct Site {
  static constexpr Site Here(const char* path = __builtin_FILE(), int line = __builtin_LINE()) {
    return {path, line};
  }

  const char* file() const {
    const char* slash = std::strrchr(path, '/');
    return slash != nullptr ? slash + 1 : path;
  }

  const char* path = "";
  int line = 0;
};

// Aborts, so that one signal handler prints the schedule for a failed check and for a crash.
[[noreturn]] inline void Fail(const char* what, Site site = Site::Here()) {
  std::fprintf(stderr, "FAILED: %s (%s:%d)\n", what, site.file(), site.line);
  std::abort();
}

inline void Check(bool holds, const char* otherwise, Site site = Site::Here()) {
  if (!holds) Fail(otherwise, site);
}

}  // namespace timer_thread::explore

#endif  // TESTS_EXPLORE_CHECK_H_
