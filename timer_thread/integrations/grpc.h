// GrpcEventEngine: gRPC's call deadlines, keep-alives and back-offs on a TimerThread.
//
//   SetDefaultEventEngine(timer_thread::GrpcEventEngine::Create().value());  // First in main.
//   ...
//   grpc_event_engine::experimental::ShutdownDefaultEventEngine();           // Last.
//
// It implements RunAfter and Cancel, and forwards everything else to an inner engine, whose threads
// also run the callbacks. The inner engine still times its own TCP connects and DNS queries. The
// contract is that of gRPC's event_engine.h. Link timer_thread::grpc; see docs/grpc.md.
//
// gRPC cannot handle a refused timer. So the inner engine gets any timer that the scheduler
// refuses: at max_pending, when there is no memory, and in a forked child.
//
// A forked child can neither run nor cancel a timer that was pending on the TimerThread. gRPC's
// fork support promises both. So if GRPC_ENABLE_FORK_SUPPORT is true in the environment, the inner
// engine gets all of gRPC's timers.

#ifndef TIMER_THREAD_INTEGRATIONS_GRPC_H_
#define TIMER_THREAD_INTEGRATIONS_GRPC_H_

#if __has_include(<grpcpp/version_info.h>)
#include <grpcpp/version_info.h>
#endif
#if GRPC_CPP_VERSION_MAJOR * 1000 + GRPC_CPP_VERSION_MINOR < 1073
#error "timer_thread/integrations/grpc.h needs gRPC 1.73 or later"
#endif

#include <grpc/event_engine/event_engine.h>
#include <grpc/grpc.h>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/string_view.h"
#include "timer_thread/integrations/grpc/fork_lock.h"
#include "timer_thread/integrations/grpc/job_queue.h"
#include "timer_thread/internal/base/fork.h"
#include "timer_thread/timer_thread.h"  // IWYU pragma: export

namespace timer_thread {

class GrpcEventEngine final : public grpc_event_engine::experimental::EventEngine {
 public:
  // The errors are those of TimerThread::Create, and options.executor must be empty. With
  // thread_options.spare_threads, a spare hands due timers to the inner engine while the timer
  // thread is descheduled.
  //
  // If `inner` is null, this calls gRPC's CreateEventEngine. So a factory that is given to
  // SetEventEngineFactory must pass an `inner`, or it would call itself. Create that engine after
  // grpc_init, or gRPC's fork support will not know of it.
  static absl::StatusOr<std::shared_ptr<GrpcEventEngine>> Create(
      SchedulerOptions options = {}, ThreadOptions thread_options = {},
      std::shared_ptr<EventEngine> inner = nullptr) {
    if (options.executor) {
      return absl::InvalidArgumentError("executor must be empty: gRPC's threads run the callbacks");
    }
    if (inner == nullptr) inner = CreateInner();
    // Weak, because the scheduler may outlive this object.
    options.executor = [weak = std::weak_ptr(inner),
                        queue = std::make_shared<internal::JobQueue>()](Callback job) {
      if (const std::shared_ptr<EventEngine> pool = weak.lock()) {
        // Run takes the pool's locks. Before a fork gRPC stops its own timer thread, but not ours.
        internal::ForkLock::Run([&] { pool->Run(queue->Add(std::move(job))); });
      }
    };
    auto timers = TimerThread::Create(std::move(options), std::move(thread_options));
    if (!timers.ok()) return timers.status();
    return std::shared_ptr<GrpcEventEngine>(
        new GrpcEventEngine(std::move(inner), *std::move(timers)));
  }

  ~GrpcEventEngine() override {
    timers_->Stop();
    // A forked child leaks the inner engine, whose destructor would wait for the parent's threads.
    if (fork_.forked()) static_cast<void>(new std::shared_ptr<EventEngine>(inner_));
  }

  // For the program's own timers. gRPC's threads run their callbacks too. Do not Stop it.
  Scheduler& scheduler() { return *timers_; }

  // The same scheduler, as a reference that may be kept. ShutdownDefaultEventEngine waits for every
  // reference to the engine, but not for this one. Once the engine is destroyed the scheduler is
  // stopped, and GetStats still works.
  std::shared_ptr<Scheduler> shared_scheduler() { return timers_; }

  // Stats::refused counts the timers that the scheduler refused, and the inner engine got.
  Stats GetStats() const { return timers_->GetStats(); }

  // If `when` is zero or negative, the inner engine gets the closure.
  TaskHandle RunAfter(Duration when, absl::AnyInvocable<void()> closure) override {
    const std::optional<TaskHandle> handle = TrySchedule(when, closure);
    return handle ? *handle : inner_->RunAfter(when, std::move(closure));
  }

  TaskHandle RunAfter(Duration when, Closure* closure) override {
    const std::optional<TaskHandle> handle = TrySchedule(when, [closure] { closure->Run(); });
    return handle ? *handle : inner_->RunAfter(when, closure);
  }

  // Never waits for a callback. It also succeeds for a due timer that is waiting for a thread.
  bool Cancel(TaskHandle handle) override {
    if (handle.keys[0] != tag()) return inner_->Cancel(handle);
    const TimerId id = TimerId::FromValue(static_cast<uint64_t>(handle.keys[1]));
    return timers_->Cancel(id) == CancelResult::kCancelled;
  }

  // These forward to the inner engine.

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

  // Takes `callback` only if the timer is accepted.
  template <class F>
  std::optional<TaskHandle> TrySchedule(Duration when, F&& callback) {
    if (when <= Duration::zero() || fork_support_) return std::nullopt;
    const TimerId id = internal::SchedulerAccess::TrySchedule(scheduler(), callback, Delay(when));
    if (!id) return std::nullopt;
    return TaskHandle{{tag(), static_cast<intptr_t>(id.value())}};
  }

  GrpcEventEngine(std::shared_ptr<EventEngine> inner, std::unique_ptr<TimerThread> timers)
      : inner_(std::move(inner)), timers_(std::move(timers)) {}

  // An engine that is made before the first grpc_init is not registered for fork.
  static std::shared_ptr<EventEngine> CreateInner() {
    grpc_init();
    const absl::Cleanup release = [] { grpc_shutdown(); };
    return grpc_event_engine::experimental::CreateEventEngine();
  }

  // It reads the environment, because gRPC's public headers offer no way to ask.
  static bool ForkSupportIsOn() {
    const char* text = std::getenv("GRPC_ENABLE_FORK_SUPPORT");
    bool on = false;
    return text != nullptr && absl::SimpleAtob(text, &on) && on;
  }

  // keys[0] of our handles. gRPC's own engines put the address of a task there, so none is equal.
  intptr_t tag() const { return reinterpret_cast<intptr_t>(this); }

  const std::shared_ptr<EventEngine> inner_;
  const std::shared_ptr<TimerThread> timers_;
  const bool fork_support_ = ForkSupportIsOn();
  const internal::ForkDetector fork_;
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_INTEGRATIONS_GRPC_H_
