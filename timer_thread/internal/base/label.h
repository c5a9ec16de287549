// Not public. What a callable is called in Stats and by the slow-run hook.

#ifndef TIMER_THREAD_INTERNAL_BASE_LABEL_H_
#define TIMER_THREAD_INTERNAL_BASE_LABEL_H_

#include <string_view>
#include <type_traits>

#include "timer_thread/internal/base/c_call.h"

namespace timer_thread::internal {

// It points into the callable's module, so it is valid only while the callable exists.
struct Label {
  std::string_view type;
  const void* function = nullptr;  // Instead, for a plain function.
};

template <class F>
constexpr const char* SignatureOf() {
  return __PRETTY_FUNCTION__;
}

template <class F>
constexpr std::string_view NameOfType() {
  // Both compilers end the signature with "F = name]".
  constexpr std::string_view kSignature = SignatureOf<F>();
  constexpr size_t kStart = kSignature.find("F = ") + 4;
  return kSignature.substr(kStart, kSignature.size() - 1 - kStart);
}

template <class F>
Label LabelOf([[maybe_unused]] const F& callable) {
  if constexpr (std::is_function_v<std::remove_pointer_t<F>>) {
    return {{}, reinterpret_cast<const void*>(callable)};
  } else if constexpr (std::is_same_v<F, CCall>) {
    return LabelOf(callable.function);
  } else {
    constexpr std::string_view kName = NameOfType<F>();
    return {kName};
  }
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_LABEL_H_
