// Not public. What we keep for each execution context, so as to hear of its shutdown and of a fork.

#ifndef TIMER_THREAD_INTEGRATIONS_ASIO_CONTEXT_H_
#define TIMER_THREAD_INTEGRATIONS_ASIO_CONTEXT_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "timer_thread/integrations/asio/flavor.h"
#include "timer_thread/integrations/asio/io_first.h"
#include "timer_thread/internal/base/platform.h"

namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR {

enum class ContextEvent { kForkedParent, kForkedChild, kShutdown };

// Outlives its execution context for as long as anything refers to it.
class Context {
 public:
  using Action = absl::AnyInvocable<void()>;

  class Resident {
   public:
    // Called under the list's mutex, while Asio's rules keep other threads out of the context.
    // Returns what to do after the unlock, if anything.
    virtual Action On(ContextEvent event) = 0;

   protected:
    ~Resident() = default;

   private:
    friend Context;
    Resident* previous_ = nullptr;
    Resident* next_ = nullptr;
  };

  explicit Context(net::execution_context& context) : io_first(context), context_(&context) {}

  static std::shared_ptr<Context> Of(net::execution_context& context) {
    return net::use_service<Service>(context).ours;
  }

  bool shut_down() const { return shut_down_; }
  bool Serves(const net::execution_context* context) const {
    return context == context_ && !shut_down_;
  }

  // The list changes only as a resident is allocated or freed, and not on the scheduler's thread.
  void Add(Resident& resident) {
    const std::lock_guard lock(mutex_);
    resident.next_ = std::exchange(first_, &resident);
    if (resident.next_ != nullptr) resident.next_->previous_ = &resident;
  }

  // Fails only if it may not wait.
  bool Remove(Resident& resident, bool may_wait) {
    const auto lock =
        may_wait ? std::unique_lock(mutex_) : std::unique_lock(mutex_, std::try_to_lock);
    if (!lock) return false;
    (resident.previous_ != nullptr ? resident.previous_->next_ : first_) = resident.next_;
    if (resident.next_ != nullptr) resident.next_->previous_ = resident.previous_;
    return true;
  }

  // A scheduler's thread must not post during the shutdown, nor hold a lock of Asio's across a
  // fork. Calls `post` with whether it may. It counts itself and then looks at the flag, and Pause
  // sets the flag and then looks at the count, so one sees the other.
  template <class Post>
  void AskToPost(Post post) {
    ++posting_;
    post(!paused_);
    --posting_;
  }

  IoFirst<Action> io_first;

 private:
  class Service final : public net::execution_context::service {
   public:
    static inline net::execution_context::id id;

    explicit Service(net::execution_context& context)
        : service(context), ours(std::make_shared<Context>(context)) {}

    // One that is first used during the shutdown is not told of it.
    ~Service() override { ours->ShutDown(); }

    const std::shared_ptr<Context> ours;

   private:
    void shutdown() override { ours->ShutDown(); }
    void notify_fork(net::execution_context::fork_event event) override { ours->Fork(event); }
  };

  void ShutDown() {
    if (shut_down_.exchange(true)) return;
    Pause(true);
    io_first.Close();
    Tell(ContextEvent::kShutdown);
  }

  void Fork(net::execution_context::fork_event event) {
    const bool child = event == net::execution_context::fork_child;
    if (child) posting_ = 0;  // Those threads are gone.
    Pause(event == net::execution_context::fork_prepare);
    if (!paused_) Tell(child ? ContextEvent::kForkedChild : ContextEvent::kForkedParent);
  }

  // Returns once each AskToPost that saw the old value is over.
  void Pause(bool paused) {
    paused_ = paused;
    for (uint32_t attempt = 0; posting_ != 0; ++attempt) Backoff(attempt);
  }

  void Tell(ContextEvent event) {
    std::vector<Action> actions;
    std::unique_lock lock(mutex_);
    for (Resident* resident = first_; resident != nullptr; resident = resident->next_) {
      if (Action action = resident->On(event)) actions.push_back(std::move(action));
    }
    lock.unlock();
    for (Action& action : actions) action();
  }

  const net::execution_context* const context_;
  std::atomic<bool> shut_down_{false};
  std::atomic<bool> paused_{false};
  std::atomic<uint32_t> posting_{0};

  std::mutex mutex_;
  Resident* first_ = nullptr;
};

}  // namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR

#endif  // TIMER_THREAD_INTEGRATIONS_ASIO_CONTEXT_H_
