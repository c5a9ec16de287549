"""The bugs to plant in TimerGroup."""

from plant import Plant

STATE = "timer_group.cc"

PLANTS = [
    Plant("closed_group_accepts_a_timer", STATE,
          "if (closed_) return Refuse(core_, Refusal::kStopped);", ""),
    Plant("timer_releases_anothers_lock", STATE,
          "if ((next & kLocked) > (word & kLocked)) Unlock();",
          "if ((next & kLocked) != 0) Unlock();"),
    Plant("group_forgets_its_last_callable", STATE,
          "if (references == 1) {", "if (references <= 2) {"),
    Plant("close_skips_an_id_after_a_scan", STATE,
          "left = std::min(left, ids_.size());",
          "left = left == SIZE_MAX ? ids_.size() : left > ids_.size() ? 0 : left;"),
    Plant("closers_are_not_ordered", STATE,
          "if (first) RecordCloser(destroying);", ""),
    Plant("destructor_is_an_ordinary_closer", STATE,
          "RecordCloser(destroying);", "RecordCloser(false);"),
    Plant("closer_waits_for_the_destructor", STATE,
          "if (destroying) destroying_.store(true);", ""),
]
