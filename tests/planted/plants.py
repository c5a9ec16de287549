"""The bugs that `run` plants. Each replaces text that occurs exactly once."""

from typing import NamedTuple


class Plant(NamedTuple):
    name: str
    file: str  # Under timer_thread/.
    old: str
    new: str
    check: str = "explorer"  # The one that must catch it.


ENGINE = "internal/engine/"
STORE = "internal/store/"

PLANTS = [
    # Lost wake-ups.
    Plant("ring_skips_the_wake", ENGINE + "futex_bell.h", "FutexWakeOne(&word_);", ""),
    Plant("sleep_erases_a_ring", ENGINE + "futex_bell.h",
          "word_.compare_exchange_strong(expected, asleep)",
          "(word_.store(expected = asleep), true)"),
    Plant("no_last_look_before_sleep", ENGINE + "wakeup.cc",
          "if (earliest >= time) return;", "return;"),
    Plant("drain_misses_a_new_block", ENGINE + "wakeup.cc",
          "std::min(pool_.block_count(), start + kBlocksPerSegment)",
          "std::min(end_block, start + kBlocksPerSegment - 1)"),
    Plant("shortcut_ignores_the_block", ENGINE + "wakeup.h",
          "ABSL_PREDICT_TRUE(block.mark->load() <= deadline) &&", ""),
    Plant("usual_move_is_not_announced", ENGINE + "admission.cc",
          "admission::CoverAndUnlock(core, deadline, keep_alive, block, BitsOf(id));",
          "keep_alive.Unlock();"),
    Plant("unlock_overlooks_a_waiter", "internal/base/mutex.h",
          "if (word_.exchange(kUnlocked) == kContended)", "word_.store(kUnlocked);\nif (false)"),
    Plant("rearm_does_not_ring", ENGINE + "runner.cc", "core.wakeup.Ring();", "{}"),
    Plant("watchers_are_not_woken", ENGINE + "ending.cc",
          "core.watched_releases.fetch_add(1);", ""),

    # Only a frozen thread shows these.
    Plant("producer_trusts_a_frozen_waker", ENGINE + "wakeup.cc",
          "Lower(alarm_.wanted, deadline);  ",
          "if (Lower(alarm_.wanted, deadline) <= deadline) return false;", "frozen"),
    Plant("ringer_trusts_a_frozen_ringer", ENGINE + "futex_bell.h",
          "StateOf(word_.load()) != kRung", "StateOf(word_.load()) < kRinging", "frozen"),
    Plant("cancel_waits_for_a_move", STORE + "task.h",
          "      if (task_state::Phase(state) == task_state::kArmed) {",
          "if (task_state::Has(state, task_state::kMoving)) {\n"
          "  Backoff(0);\n  state = state_.load();\n  continue;\n}\n"
          "if (task_state::Phase(state) == task_state::kArmed) {", "frozen"),
    Plant("growth_waits_for_the_slabs_maker", STORE + "pool.cc",
          "  slab_count_.compare_exchange_strong(number, number + 1);",
          "if (growth.slab) slab_count_.store(number + 1); else Backoff(0);", "frozen"),
    Plant("timerfd_has_two_setters", ENGINE + "timerfd_bell.cc",
          "if (has_setter_.exchange(true)) return Override(kLongAgo);", "", "frozen"),
    Plant("slow_setter_undoes_a_nearer_time", ENGINE + "timerfd_bell.cc",
          "StoreSeconds(setting_.it_value.tv_sec, -1);", "", "frozen"),

    # Stale ids, entries and jobs.
    Plant("cancel_ignores_the_generation", STORE + "task.h",
          "while (task_state::Names(id, state) && task_state::IsLive(state))",
          "while (task_state::IsLive(state))"),
    Plant("move_ignores_the_generation", STORE + "task.cc",
          "if (!Names(id, state) || !IsLive(state) || Has(state, kLast)) return MoveResult",
          "if (!IsLive(state) || Has(state, kLast)) return MoveResult"),
    Plant("usual_move_ignores_the_generation", STORE + "task.h",
          "!task_state::Names(id, state) || !task_state::AwaitsEntry(state)",
          "(void(id), !task_state::AwaitsEntry(state))"),
    Plant("usual_move_undoes_a_cancel", STORE + "task.h",
          "!state_.compare_exchange_strong(moving, moved)", "(state_.store(moved), false)"),
    Plant("job_ignores_the_version", STORE + "task.h",
          "task_state::IsQueued(state) &&\n           task_state::Version(state) == claim.version",
          "task_state::Phase(state) == task_state::kArmed"),
    Plant("deadline_is_read_before_the_swap", STORE + "task.h",
          "if (!state_.compare_exchange_strong(state, queued))",
          "const Nanos seen = DeadlineIn(state);\n"
          "if (state_.compare_exchange_strong(state, queued))\n"
          "  return queue::Entry{seen, task_state::Ticket(queued, index_)};\nelse"),
    Plant("task_is_reused_during_a_move", STORE + "task.cc",
          "if (Has(state, kMoving)) released |= kMoving | kWithheld;", ""),
    Plant("cancelled_run_is_not_the_last", STORE + "task.h",
          "state | task_state::kLast | cause", "state | cause"),
    Plant("move_to_the_past_loses_its_job", STORE + "task.cc",
          "stays_queued = deadline <= now;", "stays_queued = false;"),

    # Giving memory back.
    Plant("revived_block_forgets_its_ids", STORE + "pool.cc",
          ".store(highest[i]);", ".store(first_generation_);"),
    Plant("census_misses_a_release", STORE + "census.cc",
          "if (!pool.ledger(slab).IsCurrent(reading)) continue;", ""),

    # Weakened memory orders.
    Plant("arm_is_only_a_release", STORE + "task.h",
          "state_.store(generation | flags);",
          "state_.store(generation | flags, std::memory_order_release);"),
    Plant("usual_arm_is_only_a_release", STORE + "task.h",
          "(generation, generation | flags);",
          "(generation, generation | flags, std::memory_order_release,\n"
          "std::memory_order_relaxed);"),
    Plant("drain_only_acquires", STORE + "task.h",
          "const uint64_t state = state_.load();\n    return task_state::AwaitsEntry",
          "const uint64_t state = state_.load(std::memory_order_acquire);\n"
          "return task_state::AwaitsEntry"),
    Plant("mark_is_read_relaxed", ENGINE + "wakeup.h",
          "block.mark->load()", "block.mark->load(std::memory_order_relaxed)"),
    Plant("release_is_relaxed", STORE + "task.h",
          "kOneGeneration,\n                 std::memory_order_release",
          "kOneGeneration, std::memory_order_relaxed"),
    Plant("cancels_release_is_relaxed", STORE + "task.h",
          "store(next, std::memory_order_release)", "store(next, std::memory_order_relaxed)"),
    Plant("reuse_does_not_acquire", STORE + "block.h",
          ".load() & 1", ".load(std::memory_order_relaxed) & 1"),

    # Stop and destruction.
    Plant("stop_does_not_await_producers", ENGINE + "ending.cc",
          "core.buckets.AwaitHolders();", ""),
    Plant("stop_does_not_ring", ENGINE + "wakeup.cc", "bell_->Dismiss(alarm_);", ""),
    Plant("stop_does_not_await_the_pass", ENGINE + "ending.cc",
          "core.in_pass(); ++attempt", "false; ++attempt"),
    Plant("ring_holds_no_reference", ENGINE + "admission.cc",
          "if (to_ring != nullptr) to_ring->wakeup.Ring();",
          "if (to_ring != nullptr) {\n"
          "  const_cast<CoreRef&>(to_ring).reset();\n  core.wakeup.Ring();\n}"),
    Plant("shortcut_outlives_stop", ENGINE + "core.h", "fast_path_key_.store(kNoKey);", ""),
    Plant("starting_over_holds_no_reference", ENGINE + "admission.cc",
          "const CoreRef keep_alive = core.Ref();\n  Task task", "Task task"),

    # Order and limits.
    Plant("overdue_timers_get_one_look", ENGINE + "dispatcher.cc",
          "latest_due_ == kNan ? Stage::kRunDue : Stage::kDrainEarlier", "Stage::kRunDue"),
    Plant("quota_is_checked_then_taken", ENGINE + "quota.cc",
          "if (!word.compare_exchange_strong(seen, seen - 1)) continue;", "word.store(seen - 1);"),
    Plant("fresh_cancel_keeps_its_place", STORE + "task.h",
          "end(kCounted, Left::kPlaceAndCallable)", "end(kCounted, Left::kCallable)"),
    Plant("fresh_cancel_trusts_its_load", STORE + "task.h",
          "state_.compare_exchange_strong(armed, ended)", "(state_.store(armed = ended), true)"),
    Plant("counting_passes_over_free_tasks", STORE + "task.cc",
          "Phase(state) <= kArmed &&", "Phase(state) == kArmed &&"),
    Plant("counting_includes_a_run", STORE + "task.cc",
          "Phase(state) <= kArmed && !Has(state, kCounted)) {\n"
          "    if (state_.compare_exchange_strong(state, state | kCounted)) "
          "return Phase(state) == kArmed;",
          "Phase(state) <= kRunning && !Has(state, kCounted)) {\n"
          "if (state_.compare_exchange_strong(state, state | kCounted)) return IsLive(state);"),
    Plant("counting_stops_on_an_old_size", ENGINE + "counting.cc",
          "kStages - 1 : 1;", "kStages - 1 : stage == kOn ? 2 : 1;"),
    Plant("drain_gives_way_to_counting", STORE + "task.h",
          "(state, queued)) continue;", "(state, queued)) break;"),
    Plant("dropped_queue_loses_its_timers", ENGINE + "dispatcher.cc",
          "block.task(i).Unqueue();", ""),

    # IdleTracker.
    Plant("expiry_overwrites_a_touch", "internal/addons/idle_wheel.cc",
          "slot.state.compare_exchange_strong(state, expired)", "slot.state.exchange(expired)"),
    Plant("epoch_is_dated_before_it_ends", "idle_tracker.cc",
          "const bool epoch_ended = wheel_.EndEpoch();\n    const Nanos now = Now();",
          "const Nanos now = Now();\nconst bool epoch_ended = wheel_.EndEpoch();"),

    # Out of the explorer's sight: below the seam, or in large queues.
    Plant("futex_wakes_nobody", "internal/base/futex_linux.cc",
          "FUTEX_WAKE_PRIVATE, INT_MAX", "FUTEX_WAKE, INT_MAX", "stress"),
    Plant("heap_pops_early", "internal/queue/heap_queue.cc",
          "range == ranges_.end() ? now :", "range == ranges_.end() ? now + 500'000 :", "stress"),

    # Races on the library's own plain data.
    Plant("bucket_is_visited_unlocked", STORE + "bucket.h",
          "if (TryLock()) {\n      visit();\n      Unlock();\n    }", "visit();", "tsan"),
    Plant("bucket_unlock_is_relaxed", STORE + "bucket.h",
          "false, std::memory_order_release", "false, std::memory_order_relaxed", "tsan"),
]
