// Not public. What identifies a callable in Stats. stats/callback_name.h turns it into a name.

#ifndef TIMER_THREAD_INTERNAL_BASE_LABEL_H_
#define TIMER_THREAD_INTERNAL_BASE_LABEL_H_

#include <string_view>
#include <type_traits>

namespace timer_thread::internal {

// It points into the callable's module, so it is valid only while the callable exists.
struct Label {
  std::string_view type;
  const void* function = nullptr;  // Set instead of `type` for a function pointer.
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

// A callable that wraps another overloads this, so that it gets the name of what it wraps.
template <class F>
Label LabelOf([[maybe_unused]] const F& callable) {
  if constexpr (std::is_function_v<std::remove_pointer_t<F>>) {
    return {{}, reinterpret_cast<const void*>(callable)};
  } else {
    constexpr std::string_view kName = NameOfType<F>();
    return {kName};
  }
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_LABEL_H_
