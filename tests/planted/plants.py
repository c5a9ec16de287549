"""The bugs that `run` plants. Each replaces text that occurs exactly once."""

from typing import NamedTuple


class Plant(NamedTuple):
    name: str
    file: str  # Under timer_thread/.
    old: str
    new: str
    check: str = "explorer"  # The one that must catch it.


PLANTS = [
    # Lost wake-ups.
    Plant("notify_skips_the_wake", "internal/engine/futex_alarm.h",
          "exchange(kNotified) == kAsleep", "exchange(kNotified) == kQuiet"),
    Plant("sleep_erases_a_notify", "internal/engine/futex_alarm.h",
          "word_.compare_exchange_strong(expected, kAsleep)",
          "(word_.store(expected = kAsleep), true)"),
    Plant("no_last_look_before_sleep", "internal/engine/dispatcher.cc",
          "alarm.LowerTo(pool_.EarliestMark());", ""),
    Plant("drain_misses_a_new_block", "internal/store/pool.cc",
          "std::min(block_count() - first,", "std::min(end - first,"),
    Plant("shortcut_ignores_the_block", "internal/store/block.h",
          "(mark->load() <= time)", "(true)"),
    Plant("unlock_overlooks_the_driver", "internal/base/mutex.h",
          "if (word_.exchange(kUnlocked) == kContended)",
          "if (UnlockIfUncontended()) return;\nword_.store(kUnlocked);"),
    Plant("rearm_does_not_notify", "internal/engine/core.cc",
          "if (Announce(index, deadline)) alarm_->Notify();",
          "Announce(index, deadline);"),
    Plant("watchers_are_not_woken", "internal/engine/core.cc",
          "watched_releases_.fetch_add(1);", ""),
    Plant("timerfd_is_set_unlocked", "internal/engine/timerfd_alarm.cc",
          "const MutexLock lock(mutex_);\n  if (closed_) return;",
          "if (closed_) return;"),

    # Stale ids, entries and jobs.
    Plant("cancel_ignores_the_generation", "internal/store/task.h",
          "!Names(id, state) || !IsLive(state)", "!IsLive(state)"),
    Plant("move_ignores_the_generation", "internal/store/task.h",
          "Names(id, s) && IsLive(s)", "IsLive(s)"),
    Plant("ticket_is_not_read_again", "internal/store/task.h",
          "if (state == kNotLocked || ticket_.load() == ticket) return state;",
          "return state;"),
    Plant("deadline_is_read_before_the_swap", "internal/store/task.h",
          "if (!state_.compare_exchange_strong(state, state | kQueued))",
          "const Nanos seen = deadline_.load();\n"
          "if (state_.compare_exchange_strong(state, state | kQueued))\n"
          "  return queue::Entry{seen, ticket};\nelse"),
    Plant("cancel_ignores_the_lock", "internal/store/task.h",
          "return CancelResult::kNotFound;\n"
          "      if ((state & kLocked) != 0) {",
          "return CancelResult::kNotFound;\nif (false) {"),
    Plant("cancelled_run_is_not_the_last", "internal/store/task.h",
          "flags = kLast | (ender", "flags = (ender"),

    # Weakened memory orders.
    Plant("arm_is_only_a_release", "internal/store/task.h",
          "state_.store(generation | kArmed |",
          "Unlock(generation | kArmed |"),
    Plant("move_is_only_a_release", "internal/store/task.h",
          "state_.store(state & ~kQueued);   ", "Unlock(state & ~kQueued);"),
    Plant("release_is_relaxed", "internal/store/task.h",
          "kIndexMask + 1,\n                 std::memory_order_release",
          "kIndexMask + 1, std::memory_order_relaxed"),
    Plant("unlock_is_relaxed", "internal/store/task.h",
          "state_.store(state, std::memory_order_release)",
          "state_.store(state, std::memory_order_relaxed)"),
    Plant("reuse_does_not_acquire", "internal/store/task.h",
          "state_.load() & 1", "state_.load(std::memory_order_relaxed) & 1"),

    # Stop and destruction.
    Plant("stop_does_not_await_producers", "internal/engine/core.cc",
          "buckets_.AwaitHolders();", ""),
    Plant("stop_does_not_notify", "internal/engine/core.cc",
          "alarm_->Set(Alarm::kAwake);\n  alarm_->Notify();",
          "alarm_->Set(Alarm::kAwake);"),
    Plant("stop_does_not_await_the_pass", "internal/engine/core.cc",
          "in_pass_.load(); ++attempt", "false; ++attempt"),
    Plant("notify_holds_no_reference", "internal/engine/core.cc",
          "if (to_notify != nullptr) alarm_->Notify();",
          "if (to_notify != nullptr) {\n"
          "  const_cast<CoreRef&>(to_notify).reset();\n"
          "  alarm_->Notify();\n}"),
    Plant("shortcut_outlives_stop", "internal/engine/core.cc",
          "shortcuts_in_.store(kNoShortcuts);", ""),

    # Order and limits.
    Plant("overdue_timers_get_one_look", "internal/engine/dispatcher.cc",
          "if (latest == kNan) return;", "return;"),
    Plant("quota_is_checked_then_taken", "internal/engine/core.cc",
          "pending_.compare_exchange_strong(pending, pending + 1)",
          "pending_.fetch_add(1), true"),
    Plant("dropped_queue_loses_its_timers", "internal/engine/dispatcher.cc",
          "task.Dequeue();", ""),

    # IdleTracker.
    Plant("expiry_overwrites_a_touch", "internal/addons/idle_wheel.h",
          "!slot.state.compare_exchange_strong(state, Pack(",
          "!slot.state.exchange(Pack("),
    Plant("epoch_is_dated_before_it_ends", "idle_tracker.cc",
          "if (!wheel_.EndEpoch()) return;\n    const Nanos ended = Now();",
          "const Nanos ended = Now();\nif (!wheel_.EndEpoch()) return;"),

    # Out of the explorer's sight: below the seam, or in large queues.
    Plant("futex_wakes_nobody", "internal/base/futex_linux.cc",
          "FUTEX_WAKE_PRIVATE, INT_MAX", "FUTEX_WAKE, INT_MAX", "stress"),
    Plant("heap_pops_early", "internal/queue/heap_queue.cc",
          "range == ranges_.end() ? now :",
          "range == ranges_.end() ? now + 500'000 :", "stress"),

    # Races on the library's own plain data.
    Plant("drops_are_counted_unlocked", "internal/engine/recorder.cc",
          "const MutexLock lock(mutex_);\n  ++stats_.dropped;",
          "++stats_.dropped;", "tsan"),
    Plant("bucket_unlock_is_relaxed", "internal/base/mutex.h",
          "kUnlocked, std::memory_order_release",
          "kUnlocked, std::memory_order_relaxed", "tsan"),
]
