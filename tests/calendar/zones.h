// Time zones and times from their names, for the tests of the calendar.

#ifndef TIMER_THREAD_TESTS_CALENDAR_ZONES_H_
#define TIMER_THREAD_TESTS_CALENDAR_ZONES_H_

#include "absl/time/time.h"
#include "gtest/gtest.h"

namespace timer_thread {

inline absl::TimeZone Zone(const char* name) {
  absl::TimeZone zone;
  EXPECT_TRUE(absl::LoadTimeZone(name, &zone)) << name << " is missing; install tzdata";
  return zone;
}

inline absl::Time Utc(const char* text) {
  absl::CivilSecond time;
  EXPECT_TRUE(absl::ParseLenientCivilTime(text, &time)) << text;
  return absl::FromCivil(time, absl::UTCTimeZone());
}

}  // namespace timer_thread

#endif  // TIMER_THREAD_TESTS_CALENDAR_ZONES_H_
