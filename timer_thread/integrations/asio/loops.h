// Not public. Finds the I/O executor of a sleep or a timeout for which none was named.

#ifndef TIMER_THREAD_INTEGRATIONS_ASIO_LOOPS_H_
#define TIMER_THREAD_INTEGRATIONS_ASIO_LOOPS_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <type_traits>

#include "timer_thread/integrations/asio/flavor.h"
#include "timer_thread/scheduler.h"

namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR {

// While it exists, Of(scheduler) is the loop. Code takes a plain Scheduler&, so the type cannot
// tell. Entries are reused and never freed, so that a look-up needs no lock.
class KnownLoop {
 public:
  KnownLoop(const Scheduler& scheduler, net::io_context& loop) : entry_(Claim(scheduler)) {
    entry_.loop = &loop;
  }
  KnownLoop(const KnownLoop&) = delete;
  KnownLoop& operator=(const KnownLoop&) = delete;
  ~KnownLoop() { entry_.scheduler = nullptr; }

  static net::io_context* Of(const Scheduler& scheduler) {
    for (const Entry* entry = ChainOf(scheduler); entry != nullptr; entry = entry->next) {
      if (entry->scheduler == &scheduler) return entry->loop;
    }
    return nullptr;
  }

 private:
  struct Entry {
    std::atomic<const Scheduler*> scheduler;
    net::io_context* loop;
    Entry* next;
  };

  static std::atomic<Entry*>& ChainOf(const Scheduler& scheduler) {
    static std::array<std::atomic<Entry*>, 61> chains{};
    return chains[reinterpret_cast<uintptr_t>(&scheduler) % chains.size()];
  }

  static Entry& Claim(const Scheduler& scheduler) {
    std::atomic<Entry*>& chain = ChainOf(scheduler);
    for (Entry* entry = chain; entry != nullptr; entry = entry->next) {
      const Scheduler* none = nullptr;
      if (entry->scheduler.compare_exchange_strong(none, &scheduler)) return *entry;
    }
    auto* entry = new Entry{&scheduler, nullptr, chain};
    while (!chain.compare_exchange_weak(entry->next, entry)) {
    }
    return *entry;
  }

  Entry& entry_;
};

template <class Executor>
net::execution_context& ContextOf(const Executor& executor) {
  if constexpr (net::can_query<Executor, net::execution::context_t>::value) {
    return net::query(executor, net::execution::context);
  } else {
    return executor.context();  // The older kind, such as io_context::strand.
  }
}

// Whether work can be posted to it. system_executor stands for "no executor".
template <class Executor>
inline constexpr bool kIsIoExecutor =
    !std::is_same_v<Executor, net::system_executor> &&
    (net::is_executor<Executor>::value ||
     (net::can_query<Executor, net::execution::context_t>::value &&
      net::can_require<Executor, net::execution::blocking_t::never_t>::value));

template <class Handler>
using OwnExecutor = net::associated_executor_t<Handler, net::system_executor>;

template <class Executor, class = void>
inline constexpr bool kHidesItsTarget = false;
template <class Executor>
inline constexpr bool kHidesItsTarget<
    Executor, std::void_t<decltype(std::declval<const Executor&>().template target<int>())>> = true;

// The executor of an any_completion_handler takes no posts, but what it wraps may.
template <class... Targets, class Executor>
net::any_io_executor Unwrap(const Executor& executor) {
  net::any_io_executor found;
  const auto take = [&](const auto* target) {
    if (target != nullptr) found = *target;
  };
  (take(executor.template target<Targets>()), ...);
  return found;
}

[[noreturn]] inline void RefuseWithoutExecutor() {
  constexpr const char* kWhy =
      "timer_thread: a sleep or timeout has no executor to complete on; name one, bind the handler "
      "to one, or use the scheduler of an AsioDriver";
#ifdef __cpp_exceptions
  throw SystemError(net::error::invalid_argument, kWhy);
#else
  std::fprintf(stderr, "%s\n", kWhy);
  std::abort();
#endif
}

// Calls `use` with the executor of `loop`, or else with the handler's.
template <class Handler, class Use>
void WithFallbackExecutor(net::io_context* loop, const Handler& handler, Use use) {
  using Loop = net::io_context::executor_type;
  using Own = OwnExecutor<Handler>;
  if (loop != nullptr) return use(loop->get_executor());
  if constexpr (kIsIoExecutor<Own>) {
    return use(Own(net::get_associated_executor(handler, net::system_executor())));
  } else if constexpr (kHidesItsTarget<Own>) {
    const net::any_io_executor target =
        Unwrap<Loop, net::any_io_executor, net::strand<Loop>, net::strand<net::any_io_executor>>(
            net::get_associated_executor(handler, net::system_executor()));
    if (target) return use(target);
  }
  RefuseWithoutExecutor();
}

}  // namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR

#endif  // TIMER_THREAD_INTEGRATIONS_ASIO_LOOPS_H_
