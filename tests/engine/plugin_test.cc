// A plugin that holds a copy of the library, beside the host's.

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/process.h"
#include "tests/support/support.h"
#include "timer_thread/calendar.h"
#include "timer_thread/timer_group.h"

namespace timer_thread {
namespace {

class Plugin {
 public:
  Plugin() { EXPECT_NE(handle_, nullptr) << dlerror(); }
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;
  ~Plugin() { EXPECT_EQ(dlclose(handle_), 0); }

  template <class... Arguments>
  bool Call(const char* function, Arguments... arguments) const {
    return reinterpret_cast<bool (*)(Arguments...)>(dlsym(handle_, function))(arguments...);
  }

 private:
  void* const handle_ = dlopen(PLUGIN, RTLD_NOW);
};

bool PluginIsLoaded() {
  void* plugin = dlopen(PLUGIN, RTLD_NOW | RTLD_NOLOAD);
  return plugin != nullptr && dlclose(plugin) == 0;
}

TEST(PluginDeathTest, OneWithMuchThreadLocalDataLoadsAndUnloads) {
  InNewProcess([] {
    for (int round = 0; round < 3; ++round) {
      EXPECT_TRUE(Plugin().Call("FireOnOwnThread"));
      EXPECT_FALSE(PluginIsLoaded());
    }
    // The unloaded copy must have taken its fork handlers with it.
    if (fork() == 0) _exit(0);
    int status = -1;
    wait(&status);
    EXPECT_EQ(status, 0);
  });
}

TEST(PluginDeathTest, GlobalGoesOnAfterItsPluginIsClosed) {
  InNewProcess([] {
    static std::atomic<int> ticks{0};
    void (*const tick)() = [] { ++ticks; };
    EXPECT_TRUE(Plugin().Call("TickOnGlobal", tick));
    const int at_close = ticks;
    Await([&] { return ticks > at_close + 3; });
  });
}

TEST(PluginDeathTest, InAProgramGlobalLeavesNoErrorOfTheLoader) {
  InNewProcess([] {
    TimerThread::Global();
    EXPECT_STREQ(dlerror(), nullptr);
  });
}

TEST(PluginDeathTest, StatsReadNothingOfACallableAfterCancelAndWait) {
  InNewProcess([] {
    const auto timers = NewThread();
    std::atomic<bool> done{false};
    RunThreads(4, [&](int thread) {
      while (thread != 0 && !done) timers->GetStats();
      if (thread != 0) return;
      for (int round = 0; round < Scaled(400); ++round) {
        EXPECT_TRUE(Plugin().Call("TickForAWhile", static_cast<Scheduler*>(timers.get())));
      }
      done = true;
    });
    EXPECT_FALSE(PluginIsLoaded());
  });
}

TEST(PluginDeathTest, ItsCallbackOnTheHostsSchedulerKnowsItself) {
  InNewProcess([] {
    const auto timers = NewThread();
    EXPECT_TRUE(Plugin().Call("CancelFromInside", static_cast<Scheduler*>(timers.get())));
  });
}

TEST(PluginDeathTest, ItsCallbackInTheHostsCalendarKnowsItself) {
  InNewProcess([] {
    const auto timers = NewThread();
    const Plugin plugin;
    Calendar calendar(*timers);
    EXPECT_TRUE(plugin.Call("CancelEntryFromInside", &calendar));
  });
}

TEST(PluginDeathTest, ItsCallbackInTheHostsGroupKnowsItself) {
  InNewProcess([] {
    const Plugin plugin;
    const auto timers = NewThread();
    TimerGroup group(*timers);
    EXPECT_TRUE(plugin.Call("CloseGroupFromInside", &group));
  });
}

TEST(PluginDeathTest, APassThatItRunsLeavesNoneOfItsCodeBehind) {
  InNewProcess([] {
    Callback job;
    Probe probe;
    const auto timers =
        NewPollable(WithExecutor([&](Callback posted) { job = std::move(posted); }));
    timers->ScheduleAfter(0s, probe.MakeCallback());
    EXPECT_TRUE(Plugin().Call("RunOneDueTimer", timers.get()));
    job();
    EXPECT_EQ(timers->RunDue(), 0U);
    EXPECT_EQ(probe.runs, 1);
  });
}

TEST(PluginDeathTest, OneLoadedAfterAForkSeesWhatTheHostSees) {
  InNewProcess([] {
    const auto inherited = NewManual();
    InForkedChild([&] {
      const auto fresh = NewManual();
      const Plugin plugin;
      const auto cancels = [&](Scheduler& timers, TimerId id) {
        return plugin.Call("ScheduleAndCancel", &timers, id);
      };
      EXPECT_TRUE(cancels(*fresh, fresh->ScheduleAfter(1h, kNothing)));
      EXPECT_FALSE(cancels(*inherited, TimerId()));
      EXPECT_EQ(inherited->ScheduleAfter(1h, kNothing).status().code(),
                absl::StatusCode::kFailedPrecondition);
    });
  });
}

}  // namespace
}  // namespace timer_thread
