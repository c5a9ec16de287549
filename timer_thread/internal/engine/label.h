// Not public. Says which callable is running, in two words that stay valid after it is destroyed.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_LABEL_H_
#define TIMER_THREAD_INTERNAL_ENGINE_LABEL_H_

#include <string>

#include "timer_thread/internal/base/callable.h"

namespace timer_thread::internal {

struct Label {
  static Label Of(const CallableType& type, const void* callable);

  // May be empty. It reads a symbol table if there is `code`.
  std::string Name() const;

  const CallableType* type = nullptr;
  const void* code = nullptr;  // Instead, if the type hides another: see erased.h.
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_LABEL_H_
