#include "timer_thread/internal/engine/label.h"

#include <functional>
#include <string_view>

#include "timer_thread/internal/base/c_call.h"
#include "timer_thread/internal/base/erased.h"
#include "timer_thread/internal/base/symbols.h"
#include "timer_thread/options.h"

namespace timer_thread::internal {

Label Label::Of(const CallableType& type, const void* callable) {
  using Function = std::function<void()>;
  const void* code = nullptr;
  if (&type == &kCallableType<Callback>) {
    code = InvokerOf(*static_cast<const Callback*>(callable));
  } else if (kFitsInTask<Function> && &type == &kCallableType<Function>) {
    code = InvokerOf(*static_cast<const Function*>(callable));
  } else if (&type == &kCallableType<CCall>) {
    code = reinterpret_cast<const void*>(static_cast<const CCall*>(callable)->function);
  }
  return {code == nullptr ? &type : nullptr, code};
}

std::string Label::Name() const {
  if (code != nullptr) return NameOfCode(code);
  if (type == nullptr) return "";
  // Both compilers end the signature with "F = name]".
  constexpr std::string_view kBefore = "F = ";
  const std::string_view signature = type->signature();
  const size_t found = signature.find(kBefore);
  if (found == std::string_view::npos) return "";
  const size_t start = found + kBefore.size();
  return std::string(signature.substr(start, signature.rfind(']') - start));
}

}  // namespace timer_thread::internal
