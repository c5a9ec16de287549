// A nightly job in New York, across the night on which 02:30 does not exist.

#include "timer_thread/calendar.h"

#include <chrono>
#include <iostream>

#include "absl/time/time.h"
#include "timer_thread/manual_scheduler.h"

using timer_thread::Calendar;
using timer_thread::Recurrence;

int main() {
  const auto timers = timer_thread::ManualScheduler::Create().value();
  absl::TimeZone zone;
  if (!absl::LoadTimeZone("America/New_York", &zone)) {
    std::cerr << "America/New_York is missing; install tzdata\n";
    return 1;
  }

  // A server leaves the second argument out, and gets the system's clock.
  const absl::Time start = absl::FromCivil(absl::CivilDay(2026, 3, 8), zone);
  Calendar calendar(*timers, start);

  absl::Time ran;
  const Recurrence nightly = Recurrence::Daily({2, 30}, zone).value();
  const auto job = [&] { ran = calendar.CurrentOccurrence().value(); };
  const Calendar::Id id = calendar.ScheduleEvery(nightly, job).value();
  timers->Advance(std::chrono::hours(3));
  std::cout << absl::FormatTime(ran, zone) << "\n";                    // 2026-03-08T03:00:00-04:00
  std::cout << absl::FormatTime(*calendar.NextRun(id), zone) << "\n";  // 2026-03-09T02:30:00-04:00

  return ran == start + absl::Hours(2) ? 0 : 1;
}
