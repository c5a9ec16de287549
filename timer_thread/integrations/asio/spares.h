// Not public. Each thread keeps a few objects that it has finished with, still on their context's
// list. So an operation that follows another takes no lock, allocates nothing and looks up no
// service.

#ifndef TIMER_THREAD_INTEGRATIONS_ASIO_SPARES_H_
#define TIMER_THREAD_INTEGRATIONS_ASIO_SPARES_H_

#include <cstddef>
#include <utility>

#include "absl/base/attributes.h"
#include "timer_thread/integrations/asio/context.h"
#include "timer_thread/integrations/asio/flavor.h"

namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR {

// T is a Context::Resident with the members `context_` and `next_spare_`. Neither call is inlined:
// a fiber could keep the address of another thread's spares.
template <class T>
class Spares {
 public:
  ABSL_ATTRIBUTE_NOINLINE static T& Take(net::execution_context& context) {
    Stack& stack = stack_;
    for (T** link = &stack.top; *link != nullptr; link = &(*link)->next_spare_) {
      T& spare = **link;
      const bool fits = spare.context_->Serves(&context);
      // On a miss the oldest goes, or those of another context could fill the stack for good.
      if (!fits && (spare.next_spare_ != nullptr || stack.size < kMost / 2)) continue;
      *link = spare.next_spare_;
      --stack.size;
      if (fits) return spare;
      Delete(spare, /*may_wait=*/true);
      break;
    }
    T& fresh = *new T(Context::Of(context));
    fresh.context_->Add(fresh);
    return fresh;
  }

  // Does not wait for a thread that is in Take.
  ABSL_ATTRIBUTE_NOINLINE static void Put(T& spare) {
    Stack& stack = stack_;
    if ((stack.size >= kMost || stack.closed) && Delete(spare, /*may_wait=*/stack.closed)) return;
    static thread_local const AtThreadExit at_exit;
    spare.next_spare_ = std::exchange(stack.top, &spare);
    ++stack.size;
  }

 private:
  static constexpr size_t kMost = 32;

  // Trivial, so that the destructors of other objects can still use it as the thread ends.
  struct Stack {
    T* top;
    size_t size;
    bool closed;
  };

  struct AtThreadExit {
    ~AtThreadExit() {
      stack_.closed = true;
      while (stack_.top != nullptr) {
        Delete(*std::exchange(stack_.top, stack_.top->next_spare_), /*may_wait=*/true);
      }
    }
  };

  static bool Delete(T& spare, bool may_wait) {
    if (!spare.context_->Remove(spare, may_wait)) return false;
    delete &spare;
    return true;
  }

  static inline thread_local Stack stack_ = {};
};

}  // namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR

#endif  // TIMER_THREAD_INTEGRATIONS_ASIO_SPARES_H_
