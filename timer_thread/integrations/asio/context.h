// Not public. Our state for one execution context. An Asio service tells it of shutdown and fork.

#ifndef TIMER_THREAD_INTEGRATIONS_ASIO_CONTEXT_H_
#define TIMER_THREAD_INTEGRATIONS_ASIO_CONTEXT_H_

#include <atomic>
#include <cassert>
#include <cstdint>
#include <memory>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/base/attributes.h"
#include "timer_thread/integrations/asio/sockets_first.h"
#include "timer_thread/internal/base/platform.h"

namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR {

class Context : public std::enable_shared_from_this<Context> {
 public:
  enum class State { kNew, kListed, kRemoved };

  // A pending sleep or timeout, or a driver. Asio's rules keep other threads out of the context
  // during OnFork and OnShutdown.
  class Member : public SocketsFirst::Waiter {
   public:
    ~Member() override { assert(state != State::kListed); }
    virtual void OnFork(bool in_child, SocketsFirst::Ref self) = 0;
    virtual void OnShutdown() {}

    std::shared_ptr<Member> owner;          // Points to this member, at least while it is listed.
    std::atomic<State> state{State::kNew};  // Written by Add and Remove, under the lock.

   private:
    friend Context;
    Member* next_ = nullptr;
    Member** link_ = nullptr;  // The pointer to this member in the list.
    // For after the shutdown: a handler that is queued on another loop calls Remove later still.
    std::shared_ptr<Context> keep_context_;
  };

  explicit Context(net::execution_context& context)
      : sockets_first(context), has_locks(HasLocks(context)) {}

  // use_service takes a mutex, so each thread remembers its last result until a service is
  // destroyed. Not inlined: a fiber could keep the address of another thread's variables.
  ABSL_ATTRIBUTE_NOINLINE static Context& Of(net::execution_context& context) {
    static thread_local std::tuple<net::execution_context*, uint64_t> key;
    static thread_local Context* last;
    const std::tuple wanted(&context, Service::destroyed.load());
    if (key != wanted) last = net::use_service<Service>(context).ours.get();
    key = wanted;
    return *last;
  }

  // False if the member has been removed already.
  bool Add(Member& member) {
    const std::lock_guard lock(mutex_);
    if (member.state == State::kRemoved) return false;
    assert(member.state == State::kNew && member.owner.get() == &member);
    member.next_ = std::exchange(first_, &member);
    member.link_ = &first_;
    if (member.next_ != nullptr) member.next_->link_ = &member.next_;
    member.state.store(State::kListed, std::memory_order_release);  // Pairs with Alarm::started.
    return true;
  }

  // Returns the member's previous state. The shutdown removes all members.
  State Remove(Member& member) {
    const std::lock_guard lock(mutex_);
    const State state = member.state;
    member.state.store(State::kRemoved, std::memory_order_release);
    if (state != State::kListed) return state;
    if (member.next_ != nullptr) member.next_->link_ = member.link_;
    *member.link_ = member.next_;
    return state;
  }

  // Calls `function` if the member is listed. A concurrent Remove waits for the call.
  template <class F>
  void IfListed(const Member& member, F function) {
    const std::lock_guard lock(mutex_);
    if (member.state == State::kListed) function();
  }

  // Calls `post` unless the context is shutting down or forking: a scheduler's thread must not
  // touch Asio's queues during the shutdown, or hold Asio's mutex across a fork. It does not block.
  // It increments `posting_` and then reads `paused_`, and Pause does the reverse, so at least one
  // of the two sees the other.
  template <class F>
  void UnlessPaused(F post) {
    ++posting_;
    if (!paused_) post();
    --posting_;
  }

  SocketsFirst sockets_first;
  const bool has_locks;  // False under ASIO_CONCURRENCY_HINT_UNSAFE.
  bool shut_down = false;

 private:
  // Each operation takes it twice, for a few stores. A mutex would double the atomic operations.
  struct SpinLock {
    void lock() {
      for (uint32_t i = 0; held.exchange(true, std::memory_order_acquire); ++i) Backoff(i);
    }
    void unlock() { held.store(false, std::memory_order_release); }
    std::atomic<bool> held{false};
  };

  class Service final : public net::execution_context::service {
   public:
    static inline net::execution_context::id id;
    static inline std::atomic<uint64_t> destroyed{0};

    // Services shut down in reverse order of creation. Making a strand first puts our shutdown,
    // which stops the posts of scheduler threads, before that of the strands that they post to.
    explicit Service(net::execution_context& context)
        : service(context), ours(std::make_shared<Context>(context)) {
      net::make_strand(ReactorExecutor{&context});
    }

    // For members that were added after `shutdown`, or if the shutdown had already begun.
    ~Service() override {
      ours->ShutDown();
      ++destroyed;
    }

    const std::shared_ptr<Context> ours;

   private:
    void shutdown() override { ours->ShutDown(); }
    void notify_fork(net::execution_context::fork_event event) override { ours->Fork(event); }
  };

  static bool HasLocks(net::execution_context& context) {
#if TIMER_THREAD_ASIO_HAS(config)
    return net::config(context).get("scheduler", "locking", true);
#else
    using Loop = net::detail::io_context_impl;  // Older versions show the hint only here.
    constexpr auto kUnsafeHint = static_cast<int>(0xA5100000);  // Its macro has two names.
    return !net::has_service<Loop>(context) ||
           net::use_service<Loop>(context).concurrency_hint() != kUnsafeHint;
#endif
  }

  void ShutDown() {
    shut_down = true;
    Pause();
    sockets_first.Close();
    for (const auto& member : Members()) {
      if (Remove(*member) == State::kListed) member->OnShutdown();
    }
  }

  void Fork(net::execution_context::fork_event event) {
    if (event == net::execution_context::fork_prepare) return Pause();
    const bool in_child = event == net::execution_context::fork_child;
    if (in_child) posting_ = 0;  // Those threads do not exist in the child.
    paused_ = false;
    for (const auto& member : Members()) member->OnFork(in_child, member);
  }

  void Pause() {
    paused_ = true;
    for (uint32_t attempt = 0; posting_ != 0; ++attempt) Backoff(attempt);
  }

  std::vector<std::shared_ptr<Member>> Members() {
    const std::lock_guard lock(mutex_);
    std::vector<std::shared_ptr<Member>> members;
    for (Member* member = first_; member; member = member->next_) {
      member->keep_context_ = shared_from_this();
      members.push_back(member->owner);
    }
    return members;
  }

  std::atomic<bool> paused_{false};
  std::atomic<uint32_t> posting_{0};

  SpinLock mutex_;  // Guards the list. No timer callback takes it.
  Member* first_ = nullptr;
};

}  // namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR

#endif  // TIMER_THREAD_INTEGRATIONS_ASIO_CONTEXT_H_
