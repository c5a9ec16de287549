// GrpcEventEngine: gRPC's deadlines, keep-alives and back-offs on a TimerThread.
//
//   SetDefaultEventEngine(timer_thread::GrpcEventEngine::Create().value());  // First in main.
//   ...
//   grpc_event_engine::experimental::ShutdownDefaultEventEngine();           // Last.
//
// It keeps the timers, and forwards all else to an inner engine, whose threads run the callbacks.
// The contract is that of gRPC's event_engine.h. Link timer_thread::grpc; see docs/grpc.md.
//
// gRPC cannot handle a refused timer, so none is refused: at max_pending, at the scheduler's own
// limits and in a forked child, the inner engine gets it. A forked child neither runs nor can
// cancel the timers that were pending at the fork.

#ifndef TIMER_THREAD_INTEGRATIONS_GRPC_H_
#define TIMER_THREAD_INTEGRATIONS_GRPC_H_

#if !__has_include(<grpc/event_engine/extensible.h>)
#error "timer_thread/integrations/grpc.h needs gRPC 1.73 or later"
#endif

#include <grpc/event_engine/event_engine.h>

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "timer_thread/internal/addons/job_line.h"
#include "timer_thread/timer_thread.h"  // IWYU pragma: export

namespace timer_thread {

class GrpcEventEngine final : public grpc_event_engine::experimental::EventEngine {
 public:
  // The errors are those of TimerThread::Create, and options.executor must be empty. With no
  // `inner` it calls gRPC's CreateEventEngine, so a factory that is set for that must pass one.
  static absl::StatusOr<std::shared_ptr<GrpcEventEngine>> Create(
      SchedulerOptions options = {}, ThreadOptions thread_options = {},
      std::shared_ptr<EventEngine> inner = nullptr) {
    if (options.executor) {
      return absl::InvalidArgumentError("executor must be empty: gRPC's threads run the callbacks");
    }
    if (inner == nullptr) inner = grpc_event_engine::experimental::CreateEventEngine();
    // An owner, because the timer thread outlives this object when a callback destroys it.
    options.executor = [inner, line = std::make_shared<internal::JobLine>()](Callback job) {
      inner->Run(line->Add(std::move(job)));
    };
    auto timers = TimerThread::Create(std::move(options), std::move(thread_options));
    if (!timers.ok()) return timers.status();
    return std::shared_ptr<GrpcEventEngine>(
        new GrpcEventEngine(std::move(inner), *std::move(timers)));
  }

  // Stats::refused counts the timers that the inner engine got in our place.
  Stats GetStats() const { return timers_->GetStats(); }

  // With no delay there is nothing to time, and the inner engine gets the closure.
  TaskHandle RunAfter(Duration when, absl::AnyInvocable<void()> closure) override {
    if (when > Duration::zero()) {
      if (const TimerId id = Returnable::Schedule(*timers_, when, closure)) {
        return {{tag(), static_cast<intptr_t>(id.value())}};
      }
    }
    return inner_->RunAfter(when, std::move(closure));
  }

  TaskHandle RunAfter(Duration when, Closure* closure) override {
    if (when > Duration::zero()) {
      if (const TimerId id = timers_->ScheduleAfter(when, [closure] { closure->Run(); })) {
        return {{tag(), static_cast<intptr_t>(id.value())}};
      }
    }
    return inner_->RunAfter(when, closure);
  }

  // It never waits for a callback, and still wins while a due one waits for a thread.
  bool Cancel(TaskHandle handle) override {
    if (handle.keys[0] != tag()) return inner_->Cancel(handle);
    const TimerId id = TimerId::FromValue(static_cast<uint64_t>(handle.keys[1]));
    return timers_->Cancel(id) == CancelResult::kCancelled;
  }

  // The rest is the inner engine's.

  void Run(Closure* closure) override { inner_->Run(closure); }
  void Run(absl::AnyInvocable<void()> closure) override { inner_->Run(std::move(closure)); }
  bool IsWorkerThread() override { return inner_->IsWorkerThread(); }
  void* QueryExtension(absl::string_view id) override { return inner_->QueryExtension(id); }

  absl::StatusOr<std::unique_ptr<Listener>> CreateListener(
      Listener::AcceptCallback on_accept, absl::AnyInvocable<void(absl::Status)> on_shutdown,
      const grpc_event_engine::experimental::EndpointConfig& config,
      std::unique_ptr<grpc_event_engine::experimental::MemoryAllocatorFactory> allocators)
      override {
    return inner_->CreateListener(std::move(on_accept), std::move(on_shutdown), config,
                                  std::move(allocators));
  }

  ConnectionHandle Connect(OnConnectCallback on_connect, const ResolvedAddress& address,
                           const grpc_event_engine::experimental::EndpointConfig& config,
                           grpc_event_engine::experimental::MemoryAllocator allocator,
                           Duration timeout) override {
    return inner_->Connect(std::move(on_connect), address, config, std::move(allocator), timeout);
  }

  bool CancelConnect(ConnectionHandle handle) override { return inner_->CancelConnect(handle); }

  absl::StatusOr<std::unique_ptr<DNSResolver>> GetDNSResolver(
      const DNSResolver::ResolverOptions& options) override {
    return inner_->GetDNSResolver(options);
  }

 private:
  static_assert(sizeof(intptr_t) >= sizeof(uint64_t),
                "GrpcEventEngine needs a 64-bit target, where a TimerId fits in half a TaskHandle");

  // A closure that a refusal gives back, where the scheduler would destroy it. The place to put it
  // is thread-local: a pointer here would make this too large to store without an allocation.
  class Returnable {
   public:
    // Takes `closure` only if the timer is accepted.
    static TimerId Schedule(Scheduler& timers, Delay delay, Callback& closure) {
      return_to_ = &closure;
      const absl::Cleanup forget = [] { return_to_ = nullptr; };
      return timers.ScheduleAfter(delay, Returnable(std::move(closure)));
    }

    Returnable(Returnable&& other) noexcept : closure_(std::move(other.closure_)) {
      other.closure_ = nullptr;
    }

    ~Returnable() {
      if (closure_ != nullptr && return_to_ != nullptr) *return_to_ = std::move(closure_);
    }

    void operator()() { closure_(); }

   private:
    explicit Returnable(Callback&& closure) : closure_(std::move(closure)) {}

    static inline thread_local Callback* return_to_ = nullptr;

    Callback closure_;
  };

  GrpcEventEngine(std::shared_ptr<EventEngine> inner, std::unique_ptr<TimerThread> timers)
      : inner_(std::move(inner)), timers_(std::move(timers)) {}

  // The first key of our handles. In those of gRPC's engines it is the address of a task.
  intptr_t tag() const { return reinterpret_cast<intptr_t>(this); }

  const std::shared_ptr<EventEngine> inner_;
  const std::unique_ptr<TimerThread> timers_;  // Last, so that it stops before the threads do.
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_INTEGRATIONS_GRPC_H_
