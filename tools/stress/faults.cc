#include "tools/stress/faults.h"

#include <dirent.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "timer_thread/timer_thread.h"

namespace timer_thread::stress {
namespace {

using std::chrono::microseconds;

// Not _exit, in which ThreadSanitizer waits a second for threads that a child does not have.
[[noreturn]] void ExitChild(int status) {
  syscall(SYS_exit_group, status);
  std::abort();
}

// As fork, but the child cannot outlive the calling thread.
pid_t ForkDependant() {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) ExitChild(127);
  return child;
}

// The exit status, or 128 plus the signal that killed it.
int Await(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return 127;
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

absl::Status ForkError() { return absl::ErrnoToStatus(errno, "cannot fork"); }

bool Fires(Scheduler& scheduler) {
  std::atomic<bool> fired{false};
  if (!scheduler.ScheduleAfter(microseconds(100), [&fired] { fired.store(true); })) return false;
  while (!fired.load()) std::this_thread::sleep_for(microseconds(100));
  return true;
}

constexpr std::array<const char*, 4> kChildFailures = {
    "the inherited scheduler accepted a timer", "the inherited scheduler found an old timer",
    "a new scheduler failed", "Global() refused a timer"};

// 0, or a place in kChildFailures counted from 1.
int CheckAsChild(Scheduler& inherited, TimerId old) {
  if (inherited.ScheduleAfter(microseconds(0), [] {})) return 1;
  if (inherited.RescheduleAfter(old, microseconds(0)) ||
      inherited.CancelAndWait(old) != CancelResult::kNotFound) {
    return 2;
  }
  inherited.Stop();
  // After a fork among threads, the sanitizers can neither allocate nor start a thread.
  if (kSanitized) return 0;
  const auto fresh = TimerThread::Create();
  if (!fresh.ok() || !Fires(**fresh)) return 3;
  return Fires(TimerThread::Global()) ? 0 : 4;
}

}  // namespace

absl::Status HideFromJobControl() {
  const pid_t child = ForkDependant();
  if (child < 0) return ForkError();
  if (child == 0) return absl::OkStatus();
  const int status = Await(child);
  if (status > 128) std::fprintf(stderr, "FAILED: killed by signal %d\n", status - 128);
  ExitChild(status);
}

void SignalStorm(Tally& tally) {
  struct sigaction action = {};
  action.sa_handler = [](int) {};
  sigaction(SIGUSR1, &action, nullptr);

  DIR* threads = opendir("/proc/self/task");
  if (threads == nullptr) return;
  for (int lap = 0; lap < 8; ++lap) {
    while (const dirent* entry = readdir(threads)) {
      pid_t thread = 0;
      // tgkill reaches a thread only if it belongs to the process that is named.
      if (absl::SimpleAtoi(entry->d_name, &thread) &&
          syscall(SYS_tgkill, getpid(), thread, SIGUSR1) == 0) {
        tally.Add(kSignals);
      }
    }
    rewinddir(threads);
  }
  closedir(threads);
}

absl::Status Freeze(std::chrono::nanoseconds duration) {
  const pid_t self = getpid();
  const pid_t helper = ForkDependant();
  if (helper < 0) return ForkError();
  if (helper == 0) {
    if (kill(self, SIGSTOP) != 0) ExitChild(1);
    std::this_thread::sleep_for(duration);
    ExitChild(kill(self, SIGCONT) == 0 ? 0 : 1);
  }
  return Await(helper) == 0 ? absl::OkStatus() : absl::InternalError("cannot signal this process");
}

absl::Status CheckForkedChild(Scheduler& inherited, TimerId parents_timer) {
  const pid_t child = ForkDependant();
  if (child < 0) return ForkError();
  if (child == 0) ExitChild(CheckAsChild(inherited, parents_timer));
  const auto status = static_cast<size_t>(Await(child));
  if (status == 0) return absl::OkStatus();
  return absl::InternalError(status <= kChildFailures.size()
                                 ? absl::StrCat("in a forked child, ", kChildFailures[status - 1])
                                 : absl::StrCat("a forked child ended with status ", status));
}

}  // namespace timer_thread::stress
