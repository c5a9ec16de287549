// Not public. The mechanism under sleeps and timeouts: a timer whose end, whether it fires, is
// cancelled, is dropped or is refused, rings once on the executor of an operation.
//
//   the starter              the scheduler's thread       the operation's executor
//   Make, Arm, Started
//                            TimerEnded: posts
//                                                         Arrive: waits for Started and for the
//                                                           loop's ready sockets, then rings
//                                                         Finish, at any point after Arm
//
// An alarm has one owner, who calls Finish. That waits for a TimerEnded in progress, so the timer
// needs no reference, and the scheduler's thread never frees an alarm or takes a lock of ours.

#ifndef TIMER_THREAD_INTEGRATIONS_ASIO_ALARM_H_
#define TIMER_THREAD_INTEGRATIONS_ASIO_ALARM_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "timer_thread/integrations/asio/context.h"
#include "timer_thread/integrations/asio/flavor.h"
#include "timer_thread/integrations/asio/loops.h"
#include "timer_thread/integrations/asio/spares.h"
#include "timer_thread/internal/sleep/canceller.h"
#include "timer_thread/internal/sleep/wake_time.h"
#include "timer_thread/scheduler.h"

namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR {

// The owner of an alarm that nothing else will complete or destroy.
class Sleeper {
 public:
  // Each destroys this object.
  virtual void Wake(ErrorCode result) = 0;
  virtual void Abandon() = 0;

 protected:
  ~Sleeper() = default;
};

class Alarm final : public Context::Resident {
 private:
  struct Finisher {
    void operator()(Alarm* alarm) const { alarm->Finish(); }
  };
  struct Releaser {
    void operator()(Alarm* alarm) const { alarm->Release(); }
  };

 public:
  using Owner = std::unique_ptr<Alarm, Finisher>;
  using Ref = std::unique_ptr<Alarm, Releaser>;

  // It rings on the handler's executor, by way of `io`.
  template <class IoExecutor, class Handler>
  static Owner Make(const IoExecutor& io, const Handler& handler) {
    Owner alarm(&Spares<Alarm>::Take(ContextOf(io)));
    alarm->references_.store(1, std::memory_order_relaxed);
    if constexpr (std::is_same_v<OwnExecutor<Handler>, net::system_executor>) {
      alarm->SetRoute<DirectRoute<IoExecutor>>(io);
    } else {
      using Own = net::associated_executor_t<Handler, IoExecutor>;
      alarm->SetRoute<RouteVia<IoExecutor, Own>>(io, net::get_associated_executor(handler, io));
    }
    return alarm;
  }

  // For the starter, before Arm, while no other thread knows the alarm.
  Ref RefForStarter() {
    references_.store(2, std::memory_order_relaxed);
    return Ref(this);
  }

  TimerId Arm(Scheduler& scheduler, WakeTime time) {
    canceller_.emplace(scheduler);
    phase_.store(Phase::kArmed, std::memory_order_relaxed);  // The scheduler publishes it.
    timer_ = time.Schedule(scheduler, AsioTimer(*this));
    return timer_;
  }

  // Publishes all that the starter has written, to Arrive.
  void Started() { started_.store(true, std::memory_order_release); }

  // The ring wakes this sleeper. With none, it emits on the signal.
  void set_sleeper(Sleeper& sleeper) { sleeper_.store(&sleeper, std::memory_order_relaxed); }
  net::cancellation_slot slot() { return signal_.slot(); }

  // Until Finish, what is emitted on `slot` is emitted on the signal too.
  template <class Slot>
  void Follow(Slot slot) {
    if (slot.is_connected()) relay_ = &slot.template emplace<Relay>(*this);
  }

  // Empty until it has rung. Then no error if the time has come, or else why it never will.
  std::optional<ErrorCode> cause() const {
    if (!rang_) return std::nullopt;
    if (elapsed_) return ErrorCode();
    const absl::Status status = timer_.status();
    if (absl::IsInvalidArgument(status)) return ErrorCode(net::error::invalid_argument);
    if (absl::IsResourceExhausted(status)) return ErrorCode(net::error::no_buffer_space);
    return ErrorCode(net::error::operation_aborted);
  }

  bool context_has_shut_down() const { return context_->shut_down(); }

 private:
  friend class Spares<Alarm>;

  enum class Phase : uint8_t {
    kIdle,    // Before Arm, and after Finish.
    kArmed,   // The timer has not ended.
    kOwed,    // It has, while the context was paused.
    kPosted,  // It has, and the ring is on its way or over.
  };

  // The timer's callable. Whatever becomes of the timer, it is destroyed once.
  class AsioTimer {
   public:
    explicit AsioTimer(Alarm& alarm) : alarm_(&alarm) {}
    void operator()() { alarm_.release()->TimerEnded(/*elapsed=*/true); }

   private:
    struct End {
      void operator()(Alarm* alarm) const { alarm->TimerEnded(/*elapsed=*/false); }
    };
    std::unique_ptr<Alarm, End> alarm_;
  };

  // It lives in the caller's slot. Either it or the alarm may go first.
  class Relay {
   public:
    explicit Relay(Alarm& alarm) : alarm_(&alarm) {}
    Relay(const Relay&) = delete;
    Relay& operator=(const Relay&) = delete;
    ~Relay() {
      if (alarm_ != nullptr) alarm_->relay_ = nullptr;
    }

    void operator()(net::cancellation_type type) const {
      if (alarm_ != nullptr) alarm_->signal_.emit(type);
    }
    void Disconnect() { alarm_ = nullptr; }

   private:
    Alarm* alarm_;
  };

  struct Ignore {
    void operator()(net::cancellation_type /*type*/) const {}
  };

  struct Arrival {
    void operator()() { alarm->Arrive(); }
    Ref alarm;
  };

  // The executors. Post works on a copy, since the alarm may be freed before the post has returned.
  struct Route {
    virtual ~Route() = default;
    virtual void Post(Arrival arrival) const = 0;
    virtual Context::Action PostLater(Ref alarm) const {
      return [alarm = std::move(alarm)] { alarm->Post(); };
    }
  };

  template <class IoExecutor>
  struct DirectRoute : Route {
    explicit DirectRoute(const IoExecutor& executor) : io(executor) {}  // NOLINT(*-by-value)
    void Post(Arrival arrival) const override { net::post(IoExecutor(io), std::move(arrival)); }
    IoExecutor io;
  };

  template <class IoExecutor, class Own>
  struct RouteVia final : DirectRoute<IoExecutor> {
    RouteVia(const IoExecutor& executor, const Own& handlers)  // NOLINT(*-by-value)
        : DirectRoute<IoExecutor>(executor), own(handlers) {}
    void Post(Arrival arrival) const override {
      if constexpr (std::is_same_v<IoExecutor, Own>) {
        if (own == this->io) return DirectRoute<IoExecutor>::Post(std::move(arrival));
      }
      net::post(IoExecutor(this->io), net::bind_executor(own, std::move(arrival)));
    }
    // The operation may complete meanwhile, and a loop that has run out of work may be destroyed.
    Context::Action PostLater(Ref alarm) const override {
      return
          [work = net::executor_work_guard<Own>(own), alarm = std::move(alarm)] { alarm->Post(); };
    }
    Own own;
  };

  explicit Alarm(std::shared_ptr<Context> context) : context_(std::move(context)) {}
  ~Alarm() = default;

  template <class R, class... Executors>
  void SetRoute(const Executors&... executors) {
    constexpr bool kIsSmall = sizeof(R) <= sizeof(room_);
    if constexpr (kIsSmall && alignof(R) <= alignof(void*)) {
      route_ = ::new (static_cast<void*>(room_)) R(executors...);
      route_in_room_ = true;
    } else {
      route_ = new R(executors...);
    }
  }

  void Post() {
    ++references_;
    route_->Post({Ref(this)});
  }

  bool Advance(Phase from, Phase to) { return phase_.compare_exchange_strong(from, to); }

  void TimerEnded(bool elapsed) {
    if (phase_ == Phase::kIdle) return;  // The usual case: this is inside Finish.
    elapsed_ = elapsed;
    context_->AskToPost([this](bool may) {
      if (Advance(Phase::kArmed, may ? Phase::kPosted : Phase::kOwed) && may) Post();
    });
  }

  void Arrive() {
    if (phase_ == Phase::kIdle || context_->shut_down()) return;
    // The starter does not post instead: frozen there, it would hold a lock that the timer needs.
    if (!started_) return Post();
    // An aborted sleep races nothing, so it waits only so as not to overtake.
    const bool waits = elapsed_ || sleeper_ == nullptr || context_->io_first.busy();
    if (!std::exchange(was_held_, true) && waits) {
      ++references_;
      return context_->io_first.Hold(route_->PostLater(Ref(this)));
    }
    rang_ = true;
    if (Sleeper* sleeper = sleeper_.exchange(nullptr)) return sleeper->Wake(*cause());
    signal_.emit(net::cancellation_type::terminal);
  }

  Context::Action On(ContextEvent event) override {
    if (event == ContextEvent::kShutdown) {
      Sleeper* sleeper = sleeper_.exchange(nullptr);
      if (sleeper == nullptr) return nullptr;
      return [sleeper] { sleeper->Abandon(); };
    }
    // In a child, the timer will never end.
    const bool due =
        Advance(Phase::kOwed, Phase::kPosted) ||
        (event == ContextEvent::kForkedChild && Advance(Phase::kArmed, Phase::kPosted));
    if (!due) return nullptr;
    return [this] { Post(); };
  }

  void Finish() {
    if (relay_ != nullptr) std::exchange(relay_, nullptr)->Disconnect();
    sleeper_.store(nullptr, std::memory_order_relaxed);
    // A TimerEnded that misses this store posts, and Arrive sees it.
    phase_.store(Phase::kIdle, std::memory_order_relaxed);
    if (canceller_) canceller_->CancelAndWait(timer_);
    Release();
  }

  void Release() {
    if (references_ != 1 && --references_ != 0) return;
    // Unlike a clear, this keeps the slot's memory for the next operation.
    if (slot().has_handler()) slot().emplace<Ignore>();
    if (std::exchange(route_in_room_, false)) {
      route_->~Route();
    } else {
      delete route_;
    }
    route_ = nullptr;
    canceller_.reset();
    timer_ = TimerId();
    started_.store(false, std::memory_order_relaxed);
    elapsed_ = was_held_ = rang_ = false;
    Spares<Alarm>::Put(*this);
  }

  const std::shared_ptr<Context> context_;
  Alarm* next_spare_ = nullptr;

  std::atomic<uint32_t> references_{0};  // The owner, the starter, and a ring on its way.
  std::atomic<Phase> phase_{Phase::kIdle};
  std::atomic<bool> started_{false};
  std::atomic<Sleeper*> sleeper_{nullptr};  // Whoever takes it ends it.
  bool elapsed_ = false;                    // Set before the post.

  // Used on the operation's executor.
  bool was_held_ = false;
  bool rang_ = false;
  net::cancellation_signal signal_;
  Relay* relay_ = nullptr;

  // Set by the starter.
  std::optional<Canceller> canceller_;
  TimerId timer_;
  bool route_in_room_ = false;
  Route* route_ = nullptr;
  alignas(void*) std::byte room_[20 * sizeof(void*)];  // For two strands of any_io_executor.
};

}  // namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR

#endif  // TIMER_THREAD_INTEGRATIONS_ASIO_ALARM_H_
