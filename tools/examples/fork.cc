// After fork, the inherited scheduler is inert and the child makes its own. The parent's goes on.

#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <iostream>

#include "timer_thread/timer_thread.h"

// ThreadSanitizer ends a forked child that starts a thread, unless it is told otherwise.
extern "C" const char* __tsan_default_options() { return "die_after_fork=0"; }

namespace {

using namespace std::chrono_literals;
using timer_thread::CancelResult;
using timer_thread::TimerId;
using timer_thread::TimerThread;

bool Fires(timer_thread::Scheduler& timers) {
  std::promise<void> fired;
  const TimerId id = timers.ScheduleAfter(1ms, [&fired] { fired.set_value(); });
  fired.get_future().wait_for(30s);
  return id && timers.CancelAndWait(id) != CancelResult::kCancelled;
}

bool RunChild(TimerThread& inherited, TimerId parents_timer) {
  const TimerId refused = inherited.ScheduleAfter(1ms, [] {});
  std::cout << "child: " << refused.status() << std::endl;
  if (refused || inherited.Cancel(parents_timer) != CancelResult::kNotFound) return false;
  return Fires(TimerThread::Global());  // A new call starts a new thread.
}

}  // namespace

int main() {
  TimerThread& timers = TimerThread::Global();
  const TimerId pending = timers.ScheduleAfter(1h, [] {});
  if (!Fires(timers)) return 1;

  const pid_t child = fork();
  if (child == 0) _exit(RunChild(timers, pending) ? 0 : 1);

  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child || status != 0) return 1;
  return Fires(timers) && timers.Cancel(pending) == CancelResult::kCancelled ? 0 : 1;
}
