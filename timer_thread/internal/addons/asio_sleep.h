// Not public. The operation behind AsyncSleepFor and AsyncSleepUntil.

#ifndef TIMER_THREAD_INTERNAL_ADDONS_ASIO_SLEEP_H_
#define TIMER_THREAD_INTERNAL_ADDONS_ASIO_SLEEP_H_

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <thread>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "timer_thread/internal/addons/asio_flavor.h"
#include "timer_thread/internal/addons/canceller.h"
#include "timer_thread/internal/addons/wake_time.h"
#include "timer_thread/scheduler.h"

namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR {

// What is the same for every type of handler.
struct PendingSleep {
  explicit PendingSleep(const Scheduler& scheduler) : canceller(scheduler) {}

  // Gives this object to the handler's executor, which may have destroyed it on return.
  virtual void Post() = 0;

  const Canceller canceller;
  TimerId timer;
  ErrorCode result = net::error::operation_aborted;

  // Guarded by the SleepService.
  bool timer_ended = false;
  bool listed = false;
  PendingSleep* previous = nullptr;
  PendingSleep* next = nullptr;

 protected:
  ~PendingSleep() = default;
};

// The sleeps whose handlers belong to one execution context. The scheduler may outlive the context,
// so the context's shutdown must take them back.
//
// A sleep is posted by whichever comes second of Started and TimerEnded: on another thread, the
// timer can end before Schedule has returned.
class SleepService final : public net::execution_context::service {
 public:
  static inline net::execution_context::id id;

  explicit SleepService(net::execution_context& context) : service(context) {}

  void Started(PendingSleep& sleep) {
    std::unique_lock lock(mutex_);
    const bool ended = sleep.timer_ended;
    if (!ended && !shut_down_) return List(sleep);
    lock.unlock();
    if (ended) return sleep.Post();
    CancelAndPost(sleep);
  }

  void TimerEnded(PendingSleep& sleep) {
    std::unique_lock lock(mutex_);
    sleep.timer_ended = true;
    if (!sleep.listed) return;
    Unlist(sleep);
    ++posts_in_progress_;
    lock.unlock();  // An executor that has shut down destroys the handler inside Post.
    sleep.Post();
    --posts_in_progress_;
  }

 private:
  // The context goes on to destroy what is posted here, without calling it.
  void shutdown() override {
    std::unique_lock lock(mutex_);
    shut_down_ = true;
    while (PendingSleep* sleep = first_) {
      Unlist(*sleep);
      lock.unlock();
      CancelAndPost(*sleep);
      lock.lock();
    }
    lock.unlock();
    while (posts_in_progress_ != 0) std::this_thread::yield();
  }

  // For a sleep that is not listed. The wait is at most for a call of TimerEnded.
  static void CancelAndPost(PendingSleep& sleep) {
    sleep.canceller.CancelAndWait(sleep.timer);
    sleep.Post();
  }

  void List(PendingSleep& sleep) {
    sleep.listed = true;
    sleep.next = std::exchange(first_, &sleep);
    if (sleep.next != nullptr) sleep.next->previous = &sleep;
  }

  void Unlist(PendingSleep& sleep) {
    sleep.listed = false;
    (sleep.previous != nullptr ? sleep.previous->next : first_) = sleep.next;
    if (sleep.next != nullptr) sleep.next->previous = sleep.previous;
  }

  std::mutex mutex_;
  PendingSleep* first_ = nullptr;
  bool shut_down_ = false;
  std::atomic<size_t> posts_in_progress_{0};
};

template <class Executor>
net::execution_context& ContextOf(const Executor& executor) {
  if constexpr (net::can_query<Executor, net::execution::context_t>::value) {
    return net::query(executor, net::execution::context);
  } else if constexpr (net::is_executor<Executor>::value) {
    return executor.context();  // The older kind, such as io_context::strand.
  } else {
    return net::query(net::system_executor(), net::execution::context);
  }
}

// What a cancellation slot holds. It does not point to the sleep, so a late signal is harmless.
struct CancelTimer {
  explicit CancelTimer(const Scheduler& scheduler) : canceller(scheduler) {}

  void operator()(net::cancellation_type type) const {
    if (type != net::cancellation_type::none) canceller.Cancel(timer);
  }

  const Canceller canceller;
  TimerId timer;
};

inline ErrorCode ErrorOfRefusal(const absl::Status& status) {
  if (absl::IsInvalidArgument(status)) return net::error::invalid_argument;
  if (absl::IsResourceExhausted(status)) return net::error::no_buffer_space;
  return net::error::operation_aborted;
}

// The handler's allocator is used only where the sleep starts and on the handler's executor, never
// on the scheduler's thread.
template <class Handler>
class SleepOperation final : public PendingSleep {
 public:
  SleepOperation(const Scheduler& scheduler, Handler&& handler)
      : PendingSleep(scheduler),
        handler_(std::move(handler)),
        work_(net::get_associated_executor(handler_, net::system_executor())),
        service_(net::use_service<SleepService>(ContextOf(work_.get_executor()))) {}

  static void Start(Scheduler& scheduler, WakeTime time, Handler handler) {
    auto slot = net::get_associated_cancellation_slot(handler);
    CancelTimer* cancel =
        slot.is_connected() ? &slot.template emplace<CancelTimer>(scheduler) : nullptr;
    SleepOperation& self = New(scheduler, std::move(handler));

    // Whether the callable runs, is cancelled, is dropped or is refused, it is destroyed once.
    self.timer =
        time.Schedule(scheduler, [sleep = std::unique_ptr<SleepOperation, EndTimer>(&self)] {
          sleep->result = ErrorCode();
        });
    if (!self.timer) self.result = ErrorOfRefusal(self.timer.status());
    if (cancel != nullptr) cancel->timer = self.timer;
    self.service_.Started(self);
  }

 private:
  using Executor = net::associated_executor_t<Handler, net::system_executor>;
  using Allocator = typename std::allocator_traits<
      net::associated_allocator_t<Handler>>::template rebind_alloc<SleepOperation>;
  using Memory = std::allocator_traits<Allocator>;

  struct EndTimer {
    void operator()(SleepOperation* self) const { self->service_.TimerEnded(*self); }
  };

  struct Deallocate {
    void operator()(SleepOperation* memory) { Memory::deallocate(allocator, memory, 1); }
    Allocator allocator;
  };

  struct Abandon {
    void operator()(SleepOperation* self) const { Delete(self); }
  };

  static SleepOperation& New(const Scheduler& scheduler, Handler&& handler) {
    Allocator allocator(net::get_associated_allocator(handler));
    std::unique_ptr<SleepOperation, Deallocate> memory(Memory::allocate(allocator, 1), {allocator});
    Memory::construct(allocator, memory.get(), scheduler, std::move(handler));
    return *memory.release();
  }

  // Returns the handler, which may own the memory and so must outlive its release.
  static Handler Delete(SleepOperation* self) {
    Allocator allocator(net::get_associated_allocator(self->handler_));
    Handler handler = std::move(self->handler_);
    Memory::destroy(allocator, self);
    Memory::deallocate(allocator, self, 1);
    return handler;
  }

  void Post() override {
    const Executor executor = work_.get_executor();  // A copy: this object may go during the call.
    net::post(executor, [self = std::unique_ptr<SleepOperation, Abandon>(this)]() mutable {
      const ErrorCode error = self->result;
      const net::executor_work_guard<Executor> work = std::move(self->work_);
      Delete(self.release())(error);
    });
  }

  Handler handler_;
  net::executor_work_guard<Executor> work_;
  SleepService& service_;
};

struct InitiateSleep {
  template <class Handler>
  void operator()(Handler&& handler, WakeTime time) const {
    SleepOperation<std::decay_t<Handler>>::Start(*scheduler, time, std::forward<Handler>(handler));
  }

  Scheduler* scheduler;
};

template <class CompletionToken>
auto AsyncSleep(Scheduler& scheduler, WakeTime time, CompletionToken& token) {
  return net::async_initiate<CompletionToken, void(ErrorCode)>(InitiateSleep{&scheduler}, token,
                                                               time);
}

}  // namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR

#endif  // TIMER_THREAD_INTERNAL_ADDONS_ASIO_SLEEP_H_
