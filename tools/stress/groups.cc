#include "tools/stress/groups.h"

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "timer_thread/timer_group.h"
#include "tools/stress/faults.h"
#include "tools/stress/rig.h"

namespace timer_thread::stress {
namespace {

// A refused callable is destroyed inside Schedule*, whether or not its group is closed.
thread_local bool arming_in_group = false;

// What a group's callables point to. Under AddressSanitizer, a late one uses freed memory.
class Connection {
 public:
  Connection(Scheduler& scheduler, Tally& tally, Watchdog& watchdog)
      : tally_(tally), watchdog_(watchdog), group_(scheduler) {}

  // The last owner may be a callable, which has by then been counted as gone.
  ~Connection() {
    group_.reset();
    Expect(callables_ == 0, "a callable outlived its group");
    tally_.Add(kGroups);
  }

  // Some callables own their connection, and some close it.
  void Schedule(const std::shared_ptr<Connection>& self, Random& random) {
    const std::chrono::nanoseconds delay(random.Magnitude(8, 22));
    const bool periodic = random.OneIn(8);
    const bool closes = random.OneIn(64);  // That may destroy the other owners.
    const bool owns = closes || (!periodic && random.OneIn(4));
    const bool closed_before = closed_;
    ++callables_;
    arming_in_group = true;
    const TimerId id = Submit(periodic, delay, {owns ? self : nullptr, Use(this), closes});
    arming_in_group = false;
    Expect(!id || !closed_before, "a closed group accepted a timer");
    const TimerId earlier = last_.exchange(id);
    if (random.OneIn(2)) group_->Cancel(earlier);
    tally_.Add(kGroupTimers);
  }

  void CancelAll() { group_->CancelAll(); }

  void Close() {
    group_->Close();
    Expect(running_ == 0, "Close returned during a callback");
    closed_ = true;
  }

 private:
  struct EndUse {
    void operator()(Connection* connection) const {
      connection->Expect(arming_in_group || !connection->closed_, "a callable outlived Close");
      --connection->callables_;
    }
  };
  using Use = std::unique_ptr<Connection, EndUse>;

  struct GroupCallable {
    void operator()() const {
      ++use->running_;
      if (closes) use->group_->Close();
      use->Expect(!use->closed_, "a callback ran after Close");
      --use->running_;
    }

    std::shared_ptr<Connection> owner;  // First, so that it goes last.
    Use use;
    bool closes;
  };

  TimerId Submit(bool periodic, std::chrono::nanoseconds delay, GroupCallable callable) {
    if (periodic) return group_->ScheduleEvery(delay * 16, std::move(callable));
    return group_->ScheduleAfter(delay, std::move(callable));
  }

  void Expect(bool holds, const char* otherwise) {
    if (!holds) watchdog_.Fail("group", otherwise);
  }

  Tally& tally_;
  Watchdog& watchdog_;
  std::atomic<TimerId> last_{TimerId()};
  std::atomic<int> callables_{0};
  std::atomic<int> running_{0};
  std::atomic<bool> closed_{false};  // A Close from outside has returned.
  std::optional<TimerGroup> group_;
};

}  // namespace

void LoadGroups(const Flags& flags, const Setup& setup, std::chrono::duration<double> length,
                Random& random, Tally& tally, Watchdog& watchdog) {
  watchdog.Beat("loading groups");
  const Rig rig(setup, Random(random.Next()), tally, watchdog);
  std::mutex mutex;
  std::array<std::shared_ptr<Connection>, 4> connections;
  const auto open = [&] { return std::make_shared<Connection>(rig.scheduler(), tally, watchdog); };
  for (std::shared_ptr<Connection>& connection : connections) connection = open();

  const auto end = Clock::now() + length;
  const auto operate = [&](Random own) {
    do {
      std::shared_ptr<Connection>& place = connections[own.Below(connections.size())];
      const bool replaces = own.OneIn(64);
      std::unique_lock lock(mutex);
      const std::shared_ptr<Connection> connection =
          replaces ? std::exchange(place, open()) : place;
      lock.unlock();
      if (own.OneIn(replaces ? 2 : 256)) {
        connection->Close();
      } else if (own.OneIn(512)) {
        connection->CancelAll();
      } else {
        connection->Schedule(connection, own);
      }
    } while (Clock::now() < end);
  };
  std::vector<std::thread> threads;
  while (threads.size() < flags.threads) threads.emplace_back(operate, Random(random.Next()));
  if (flags.Injects(Fault::kSignals)) SignalStorm(tally);
  for (std::thread& thread : threads) thread.join();

  watchdog.Beat("destroying groups");
  connections = {};
  rig.scheduler().Stop();
}

}  // namespace timer_thread::stress
