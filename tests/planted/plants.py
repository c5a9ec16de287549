"""The bugs that `run` plants."""

import group_plants
import idle_plants
from plant import Plant

ENGINE = "internal/engine/"
STORE = "internal/store/"

PLANTS = [
    # Lost wake-ups.
    Plant("ring_skips_the_wake", ENGINE + "futex_waker.h", "FutexWakeOne(&word_);", ""),
    Plant("sleep_erases_a_ring", ENGINE + "futex_waker.h",
          "word_.compare_exchange_strong(expected, asleep)",
          "(word_.store(expected = asleep), true)"),
    Plant("next_pass_overlooks_the_marks", ENGINE + "wakeup.cc",
          "summoned() ? kLongAgo : EarliestMark());",
          "summoned() ? kLongAgo : kNever);"),
    Plant("drain_misses_a_new_block", ENGINE + "wakeup.cc",
          "std::min(pool_.block_count(), start + kBlocksPerSegment)",
          "std::min(end_block, start + kBlocksPerSegment - 1)"),
    Plant("segment_is_not_marked", ENGINE + "wakeup.h", "Lower(block.segment->mark, deadline);",
          "if (summons) Lower(block.segment->mark, deadline);"),
    Plant("move_does_not_ring", ENGINE + "admission.cc",
          "BlockOf(task), when.deadline)) ring.Request(core);",
          "BlockOf(task), when.deadline)) {}"),
    Plant("unlock_overlooks_a_waiter", "internal/base/mutex.h",
          "if (word_.exchange(kUnlocked) == kContended)", "word_.store(kUnlocked);\nif (false)"),
    Plant("rearm_does_not_ring", ENGINE + "runner.cc", "core.wakeup.Ring();", "{}"),
    Plant("watchers_are_not_woken", ENGINE + "ending.cc",
          "core.awaited_releases.fetch_add(1);", ""),
    Plant("timerfd_undoes_a_ring", ENGINE + "timerfd_waker.cc", "set == time) return;",
          "set == time || true) return;"),
    Plant("slow_ring_covers_a_later_setting", ENGINE + "timerfd_waker.cc",
          "rung_after_.store(settings);",
          "rung_after_.store(std::max(settings, settings_.load()));"),
    Plant("long_sleep_is_hushed", ENGINE + "thread_loop.cc",
          "if (rests) wakeup.Hush();",
          "if (now < rest_until) wakeup.Hush();"),
    Plant("rest_forgets_a_ring", ENGINE + "thread_loop.cc",
          "    next = wakeup.NextPass();\n  } while", "} while"),
    Plant("rest_outlasts_stop", ENGINE + "thread_loop.cc",
          " || core.closed()) return;", ") return;"),
    Plant("growth_summons_nobody", ENGINE + "admission.cc", "needs_trim && core", "false && core"),

    # Only a frozen thread shows these.
    Plant("producer_trusts_a_frozen_marker", ENGINE + "wakeup.h",
          "Lower(block.segment->mark, deadline);",
          "if (Lower(block.segment->mark, deadline) <= deadline) return summons;", "frozen"),
    Plant("ringer_trusts_a_frozen_ringer", ENGINE + "futex_waker.h",
          "StateOf(word_.load()) != kRung", "StateOf(word_.load()) < kRinging", "frozen"),
    Plant("cancel_waits_for_a_move", STORE + "task.cc",
          "    if (Phase(state) == kArmed) {\n      if (Swap(state, WithPhase(state, kEnding)))",
          "if (Has(state, kMoving)) {\n  Backoff(0);\n  state = state_.load();\n"
          "} else if (Phase(state) == kArmed) {\nif (Swap(state, WithPhase(state, kEnding)))",
          "frozen"),
    Plant("producer_waits_for_its_bucket", STORE + "buckets.cc",
          "(IndexFor(hash, count_) + step) % count_", "IndexFor(hash, count_)", "frozen"),
    Plant("ring_counts_before_it_is_made", ENGINE + "timerfd_waker.cc",
          "SetTimerfd(kLongAgo);\n  rung_after_.store(settings);",
          "rung_after_.store(settings);\nSetTimerfd(kLongAgo);", "frozen"),

    # Stale ids, entries and jobs.
    Plant("cancel_ignores_the_generation", STORE + "task.cc",
          "Names(id, state) && IsLive(state);)", "(void(id), IsLive(state));)"),
    Plant("plain_cancel_ignores_generation", STORE + "task.h",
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
          "  free_tasks_ = 0;\n  if (has_locked_slab()) Slab(std::exchange(current_, {})).Unlock();",
          "if (has_locked_slab()) Slab(free_tasks_ ? current_ : std::exchange(current_, {}))"
          ".Unlock();"),

    # Giving memory back.
    Plant("committed_block_forgets_its_ids", STORE + "pool.cc",
          "slab.next_generation = std::max(slab.next_generation, generation);", ""),
    Plant("census_misses_a_decommit", "internal/stats/census.cc",
          "if (!(slab.header().commits.load() == commits)) continue;", ""),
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
    Plant("mark_is_read_relaxed", ENGINE + "wakeup.h",
          "block.mark().load()", "block.mark().load(std::memory_order_relaxed)"),
    Plant("release_is_relaxed", STORE + "task.cc",
          "Vacated(state), std::memory_order_release", "Vacated(state), std::memory_order_relaxed"),
    Plant("reuse_does_not_acquire", STORE + "block.h",
          "- i].load()", "- i].load(std::memory_order_relaxed)"),

    # Stop and destruction.
    Plant("stop_does_not_await_producers", ENGINE + "ending.cc",
          "core.buckets.AwaitHolders();", ""),
    Plant("stop_does_not_ring", ENGINE + "wakeup.cc", "bell_->Dismiss();", ""),
    Plant("stop_does_not_await_the_pass", ENGINE + "ending.cc",
          "core.in_pass(); ++attempt", "false; ++attempt"),
    Plant("ring_holds_no_reference", ENGINE + "admission.cc",
          "core_->wakeup.Ring();", "{\n  Core& core = *core_;\n  core_.reset();\n"
          "  core.wakeup.Ring();\n}"),
    Plant("destructor_waits_for_itself", ENGINE + "ending.cc",
          "const Frame frame(core.frames, Frames::Kind::kDestructor, id);",
          "static_cast<void>(id);"),

    # Order and limits.
    Plant("overdue_timers_get_one_look", ENGINE + "dispatcher.cc",
          "latest_due_ == kNan ? Stage::kRunDue : Stage::kDrainEarlier", "Stage::kRunDue"),
    Plant("quota_is_checked_then_taken", ENGINE + "quota.cc",
          "if (!word.compare_exchange_strong(seen, seen - 1)) continue;", "word.store(seen - 1);"),
    Plant("plain_cancel_keeps_its_place", ENGINE + "ending.cc", "!core.quota.limited() && ", ""),
    Plant("plain_cancel_trusts_its_load", STORE + "task.h",
          "Swap(state, task_state::Vacated(state));",
          "(state_.store(task_state::Vacated(state)), true);"),
    Plant("dropped_queue_loses_its_timers", ENGINE + "shortage.cc",
          "block.task(i).Unqueue();", ""),

    *idle_plants.PLANTS,
    *group_plants.PLANTS,

    # Out of the explorer's sight: below the seam, or in large queues.
    Plant("futex_wakes_nobody", "internal/base/futex_linux.cc",
          "FUTEX_WAKE_PRIVATE, INT_MAX", "FUTEX_WAKE, INT_MAX", "stress"),
    Plant("heap_pops_early", "internal/queue/heap_queue.cc",
          "range == ranges_.end() ? now :", "range == ranges_.end() ? now + 500'000 :", "stress"),

    # Races on the library's own plain data.
    Plant("bucket_unlock_is_relaxed", "internal/base/mutex.h",
          "kUnlocked, std::memory_order_release", "kUnlocked, std::memory_order_relaxed", "tsan"),
]
