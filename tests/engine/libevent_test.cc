// PollableScheduler in a libevent loop.

#include <event2/event.h>

#include "tests/support/support.h"

namespace timer_thread {
namespace {

TEST(LibeventTest, RunsTimersFromTheLoopAndFromAnotherThread) {
  for (const int mode : {0, int{EV_ET}}) {
    const auto timers = NewPollable();
    const std::unique_ptr<event_base, void (*)(event_base*)> base(event_base_new(),
                                                                  event_base_free);
    const auto run_due = [](evutil_socket_t, int16_t, void* scheduler) {
      static_cast<PollableScheduler*>(scheduler)->RunDue();
    };
    const std::unique_ptr<event, void (*)(event*)> readable(
        event_new(base.get(), timers->fd(), static_cast<int16_t>(EV_READ | EV_PERSIST | mode),
                  run_due, timers.get()),
        event_free);
    const timeval patience = {kPatience.count(), 0};
    ASSERT_EQ(event_add(readable.get(), nullptr), 0);
    ASSERT_EQ(event_base_loopexit(base.get(), &patience), 0);

    int ticks = 0;
    Latch ticked;
    timers->ScheduleEvery(1ms, [&] {
      if (++ticks < 5) return;
      timers->Cancel(timers->CurrentTimer());
      ticked.CountDown();
    });
    std::thread other([&] {
      ticked.Wait();
      timers->ScheduleAfter(1ms, [&] { event_base_loopbreak(base.get()); });
    });
    EXPECT_EQ(event_base_dispatch(base.get()), 0);
    other.join();
    EXPECT_TRUE(event_base_got_break(base.get()));
    EXPECT_EQ(ticks, 5);
  }
}

}  // namespace
}  // namespace timer_thread
