"""The bugs that `run` plants."""

import group_plants
import idle_plants
from plant import Plant

ENGINE = "internal/engine/"
STORE = "internal/store/"

PLANTS = [
    # Lost wake-ups.
    Plant("wake_skips_the_system_call", ENGINE + "futex_waker.h", "FutexWakeOne(&word_);", ""),
    Plant("sleep_erases_a_wake", ENGINE + "futex_waker.h",
          "word_.compare_exchange_strong(expected, asleep)",
          "(word_.store(expected = asleep), true)"),
    Plant("old_sleep_filters_new_wakes", ENGINE + "futex_waker.h",
          "wake_for_before_.store(kNever);", ""),
    Plant("next_pass_overlooks_the_marks", ENGINE + "wakeup.cc",
          "? kLongAgo : EarliestMark());", "? kLongAgo : kNever);"),
    Plant("drain_misses_a_new_block", ENGINE + "wakeup.cc",
          "std::min(pool_.block_count(), start + kBlocksPerSegment)",
          "std::min(end_block, start + kBlocksPerSegment - 1)"),
    Plant("segment_is_not_marked", ENGINE + "wakeup.h",
          "block.segment->mark.LowerTo(deadline);",
          "if (for_backlog) block.segment->mark.LowerTo(deadline);"),
    Plant("move_does_not_wake", ENGINE + "admission.cc",
          "BlockOf(task), when.deadline)) wake.Request(core);",
          "BlockOf(task), when.deadline)) {}"),
    Plant("unlock_overlooks_a_waiter", "internal/base/mutex.h",
          "if (word_.exchange(kUnlocked) == kContended)", "word_.store(kUnlocked);\nif (false)"),
    Plant("rearm_does_not_wake", ENGINE + "runner.cc", "core.wakeup.Wake();", "{}"),
    Plant("waiters_are_not_woken", ENGINE + "ending.cc",
          "core.awaited_releases.fetch_add(1);", ""),
    Plant("timerfd_undoes_a_wake", ENGINE + "timerfd_waker.cc", "set == time) return;",
          "set == time || true) return;"),
    Plant("slow_wake_covers_a_later_setting", ENGINE + "timerfd_waker.cc",
          "woken_after_.store(settings);",
          "woken_after_.store(std::max(settings, settings_.load()));"),
    Plant("long_sleep_ignores_deadlines", ENGINE + "thread_loop.cc",
          "{needed_at, next,", "{needed_at, now < pause_until_ ? kLongAgo : next,"),
    Plant("pause_forgets_a_wake", ENGINE + "thread_loop.cc", "    next = wakeup.NextPass();\n", ""),
    Plant("pause_outlasts_stop", ENGINE + "thread_loop.cc", "!core_.closed() && ", ""),
    Plant("pause_costs_a_tick", ENGINE + "thread_loop.cc", "core_.paused_until.store(now);", ""),
    Plant("growth_requests_no_pass", ENGINE + "admission.cc",
          "needs_trim && core", "false && core"),

    # Spare threads.
    Plant("producer_forgets_the_standby", ENGINE + "thread_team.cc",
          "  wakers_[Standby()].Wake();\n", "", "frozen"),
    Plant("producer_trusts_the_timer_thread", ENGINE + "thread_team.cc",
          " || wakers_[Standby()].NeedsWake(deadline);", ";"),
    Plant("pass_wakes_no_standby", ENGINE + "thread_team.cc", "{Standby(), 0U}", "{0U}"),
    Plant("hung_spare_stays_on_standby", ENGINE + "thread_team.cc",
          "idle_spares_.fetch_and(~BitOf(thread))", "idle_spares_.load()"),
    Plant("spare_reads_before_it_prepares", ENGINE + "thread_team.cc",
          "    Nanos now = MonotonicNow();\n    // The wait",
          "waker.PrepareToWait();\nif (core.closed()) return;\n"
          "Nanos now = MonotonicNow();\n// The wait"),
    Plant("stop_forgets_the_spares", ENGINE + "thread_team.cc", "thread <= spares_", "thread < 1"),
    Plant("two_threads_share_a_pass", ENGINE + "core.h",
          "return (drivers_.fetch_or(kPassLock) & kPassLock) == 0;",
          "return (drivers_.load() & kPassLock) == 0 && (drivers_.fetch_or(kPassLock), true);"),

    # Only a frozen thread shows these.
    Plant("producer_trusts_a_frozen_marker", ENGINE + "wakeup.h",
          "block.segment->mark.LowerTo(deadline);",
          "if (block.segment->mark.LowerTo(deadline) <= deadline) return for_backlog;", "frozen"),
    Plant("waker_trusts_a_frozen_waker", ENGINE + "futex_waker.h",
          "StateOf(word_.load()) != kAwake", "StateOf(word_.load()) < kWaking", "frozen"),
    Plant("cancel_waits_for_a_move", STORE + "task.cc",
          "    if (Phase(state) == kArmed) {\n      if (Swap(state, WithPhase(state, kEnding)))",
          "if (Has(state, kMoving)) {\n  Backoff(0);\n  state = state_.load();\n"
          "} else if (Phase(state) == kArmed) {\nif (Swap(state, WithPhase(state, kEnding)))",
          "frozen"),
    Plant("producer_waits_for_its_bucket", STORE + "buckets.cc",
          "(IndexFor(hash, count_) + step) % count_", "IndexFor(hash, count_)", "frozen"),
    Plant("wake_counts_before_it_is_made", ENGINE + "timerfd_waker.cc",
          "SetTimerfd(kLongAgo);\n  woken_after_.store(settings);",
          "woken_after_.store(settings);\nSetTimerfd(kLongAgo);", "frozen"),

    # Stale ids, entries and jobs.
    Plant("cancel_ignores_the_generation", STORE + "task.cc",
          "Names(id, state) && IsLive(state);)", "(void(id), IsLive(state));)"),
    Plant("trivial_cancel_ignores_generation", STORE + "task.h",
          "return task_state::Names(id, state) &&", "return (void(id), true) &&"),
    Plant("move_ignores_the_generation", STORE + "task.cc",
          "return Names(id, state) && IsLive(state) &&", "return (void(id), IsLive(state)) &&"),
    Plant("job_ignores_the_version", STORE + "task.cc",
          "Has(state, kQueued) && Version(state) == claim.version", "Phase(state) == kArmed"),
    Plant("deadline_is_read_before_the_swap", STORE + "task.cc",
          "if (Swap(state, queued)) return queue::Entry{DeadlineIn(queued),",
          "const Nanos seen = DeadlineIn(state);\n"
          "if (Swap(state, queued)) return queue::Entry{seen,"),
    Plant("task_is_reused_during_a_move", STORE + "task_state.h",
          "(state & (kPhaseMask | kMoving)) == kFree", "Phase(state) == kFree"),
    Plant("cancelled_run_is_not_the_last", STORE + "task.cc",
          "state | kLast | cause", "state + (cause & 0)"),
    Plant("move_to_the_past_loses_its_job", STORE + "task.cc",
          "stays_queued = when.deadline <= now;", "stays_queued = false;"),
    Plant("rearm_overrules_a_move", STORE + "task.cc", "if (!Has(state, kMovedInRun)) {", "{"),

    # The ownership of slabs.
    Plant("steal_ignores_the_lock", STORE + "slab.h", "uint32_t seen = version();",
          "uint32_t seen = header().lock.load();"),
    Plant("owner_locks_without_a_swap", STORE + "slab.h",
          "return header().lock.compare_exchange_strong(version, version | kLocked);",
          "return header().lock.load() == version &&\n"
          "(header().lock.store(version | kLocked), true);"),
    Plant("slab_is_listed_twice", STORE + "central_free_list.cc",
          " && !slab.header().listed.exchange(true)) Push(number);",
          ") slab.header().listed.store(true), Push(number);"),
    Plant("unlocked_slab_keeps_its_free_tasks", STORE + "bucket.cc",
          "  free_tasks_ = 0;\n"
          "  if (has_locked_slab()) Slab(std::exchange(current_, {})).Unlock();",
          "if (has_locked_slab()) Slab(free_tasks_ ? current_ : std::exchange(current_, {}))"
          ".Unlock();"),

    # Giving memory back.
    Plant("committed_block_forgets_its_ids", STORE + "pool.cc",
          "block.states()[i].load() >> kIndexBits", "uint64_t{0}"),
    Plant("trim_trusts_its_first_look", STORE + "pool.cc",
          "if (block.FreeTasks() != kAllTasks) return;", ""),

    # Weakened memory orders.
    Plant("arm_is_only_a_release", STORE + "task.h",
          "state_.store(state | task_state::kArmed);",
          "state_.store(state | task_state::kArmed, std::memory_order_release);"),
    Plant("drain_only_acquires", STORE + "task.h",
          "const uint64_t state = state_.load();\n    return task_state::AwaitsEntry",
          "const uint64_t state = state_.load(std::memory_order_acquire);\n"
          "return task_state::AwaitsEntry"),
    Plant("mark_is_read_relaxed", STORE + "segment.h",
          "word_.load() ^", "word_.load(std::memory_order_relaxed) ^"),
    Plant("release_is_relaxed", STORE + "task.cc",
          "Vacated(state), std::memory_order_release", "Vacated(state), std::memory_order_relaxed"),
    Plant("reuse_does_not_acquire", STORE + "block.h",
          "- i].load()", "- i].load(std::memory_order_relaxed)"),

    # Stop and destruction.
    Plant("stop_does_not_await_producers", ENGINE + "ending.cc",
          "core.buckets.AwaitHolders();", ""),
    Plant("stop_does_not_wake", ENGINE + "wakeup.cc", "waker_->ShutDown();", ""),
    Plant("stop_does_not_await_the_pass", ENGINE + "ending.cc", "core.AwaitDrivers();", ""),
    Plant("wake_holds_no_reference", ENGINE + "admission.cc",
          "core_->wakeup.Wake();", "{\n  Core& core = *core_;\n  core_.reset();\n"
          "  core.wakeup.Wake();\n}"),
    Plant("destructor_waits_for_itself", ENGINE + "ending.cc",
          "const DestructorFrame frame(core, id);", "static_cast<void>(id);"),
    Plant("cancel_outlives_its_core", ENGINE + "ending.cc",
          "->keep_alive = Ref(core);", "->keep_alive.reset();"),

    # Order and limits.
    Plant("overdue_timers_get_one_scan", ENGINE + "drainer.cc",
          "? Scan::kSecond : Scan::kDone", "? Scan::kDone : Scan::kDone"),
    Plant("quota_is_checked_then_taken", ENGINE + "quota.cc",
          "if (!word.compare_exchange_strong(seen, seen - 1)) continue;", "word.store(seen - 1);"),
    Plant("trivial_cancel_keeps_its_permit", ENGINE + "ending.cc", "!core.quota.limited() && ", ""),
    Plant("trivial_cancel_trusts_its_load", STORE + "task.h",
          "Swap(state, task_state::Vacated(state));",
          "(state_.store(task_state::Vacated(state)), true);"),
    Plant("unarmed_timer_counts_as_cancelled", STORE + "bucket.h",
          "return mutex_.load() / kOneTimer;", "return taken_.load();"),
    Plant("dropped_queue_loses_its_timers", ENGINE + "drainer.cc",
          "block.task(i).Unqueue();", "{}"),

    *idle_plants.PLANTS,
    *group_plants.PLANTS,

    # Out of the explorer's sight: below the platform layer, or in large queues.
    Plant("futex_wakes_nobody", "internal/base/futex.cc",
          "FutexWake(word, INT_MAX);", "syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);", "stress"),
    Plant("heap_pops_early", "internal/queue/heap_queue.cc",
          "range == ranges_.end() ? now :", "range == ranges_.end() ? now + 500'000 :", "stress"),

    # Races on the library's own plain data.
    Plant("bucket_unlock_is_relaxed", STORE + "bucket.h",
          "kOneTimer, std::memory_order_release", "kOneTimer, std::memory_order_relaxed", "tsan"),
]
