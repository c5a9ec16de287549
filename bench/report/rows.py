"""Which figures are published, and what each is called in the docs."""

from typing import NamedTuple


class Row(NamedTuple):
    title: str
    case: str
    counter: str
    # Set if the row is about another way to use our timer. brpc's figure is then from this case.
    beside: str | None = None
    ours: str = "ours"  # The contender in our column.


CONTENDERS = {
    "ours": "timer_thread",
    "brpc": "brpc",
    "std_heap": "std heap",
    "intrusive_heap": "intrusive heap",
    "libevent": "libevent",
    "intrusive_wheel": "intrusive wheel",
    "folly_wheel": "folly wheel",
    "floor": "floor",
}

BUSY = "lateness/busy_cores"
BLOCKED = "lateness/beside_blocked"
EVERY_CORE = "cores/server/4096"

HEADLINE = [
    Row("CPU that a timeout adds to a request, on every core, ns", EVERY_CORE, "cpu_ns"),
    Row("The same on one thread, with 131k in flight", "server/131k", "cpu_ns"),
    Row("CPU to fire a timer, at 100k a second, ns", "firing/100k", "cpu_ns"),
    Row("p90 lateness with every core busy, µs", BUSY, "p90_us"),
    Row("p99 there, with one spare thread, µs", f"{BUSY}/spare", "p99_us", BUSY),
    Row("p99 beside a blocked callback, with one spare thread, µs", f"{BLOCKED}/spare", "p99_us",
        BLOCKED),
    Row("Median lateness of a lone timer, µs", "lateness/lone", "p50_us"),
    Row("CPU for a timeout in a tight loop on every core, ns", "cores/loop/4096", "cpu_ns"),
    Row("The same from 64 threads", "threads/64", "cpu_ns"),
    Row("p99 lateness of 1M timers within a second, µs", "lateness/storm", "p99_us"),
    Row("Resident MB, 30 s after an outage of 2M timers", "memory/outage", "last_mb"),
]

# The panels of the README's plot.
PANELS = [HEADLINE[0], HEADLINE[2], HEADLINE[3], HEADLINE[6]]

COST = [
    Row("In a server, 1,024 in flight", "server/1024", "cpu_ns"),
    Row("↳ our brpc header", "server/1024", "cpu_ns", "server/1024", "compat"),
    Row("↳ the C API", "server/1024/c_api", "cpu_ns", "server/1024"),
    Row("↳ `RescheduleAfter` instead", "server/1024/reschedule", "cpu_ns", "server/1024"),
    Row("↳ capturing a `shared_ptr`", "server/1024/shared_ptr", "cpu_ns", "server/1024"),
    Row("In a server, 131k", "server/131k", "cpu_ns"),
    *(Row(f"Firing, {rate}/s", f"firing/{rate}", "cpu_ns") for rate in ("5k", "30k", "100k")),
    Row("↳ `min_wake_interval` 0", "firing/100k/unspaced", "cpu_ns", "firing/100k"),
    Row("Firing, 300k/s", "firing/300k", "cpu_ns"),
    Row("Tight loop, 1,024", "loop/1024", "cpu_ns"),
    Row("↳ capturing a `shared_ptr`", "loop/1024/shared_ptr", "cpu_ns", "loop/1024"),
    Row("↳ with `max_pending`", "loop/1024/max_pending", "cpu_ns", "loop/1024"),
    Row("Tight loop, 131k", "loop/131k", "cpu_ns"),
    Row("Tight loop, 1M", "loop/1M", "cpu_ns"),
    Row("↳ `IdleTracker::Touch` instead", "idle_tracker", "cpu_ns", "loop/1M", "parts"),
    Row("Arm 1M in fresh memory, then cancel", "memory/live", "cpu_ns"),
]

THREADS = [
    Row("In a server on every core, 4,096 each", EVERY_CORE, "cpu_ns"),
    *(Row(f"Tight loop on every core, {live:,} each", f"cores/loop/{live}", "cpu_ns")
      for live in (1024, 4096, 16384)),
    Row("Tight loop on 64 threads, 1,024 each", "threads/64", "cpu_ns"),
    Row("One thread arms and another cancels, wall time", "threads/hand_off", "wall_ns"),
]

LATENESS = [
    Row("A lone timer, median", "lateness/lone", "p50_us"),
    Row("↳ `spin_before_deadline` 100 µs", "lateness/lone/spin", "p50_us", "lateness/lone"),
    Row("A lone timer's wake-ups", "lateness/lone", "wakeups_per_timer"),
    Row("Firing 100k/s, p99", "firing/100k", "p99_us"),
    Row("↳ `min_wake_interval` 0", "firing/100k/unspaced", "p99_us", "firing/100k"),
    Row("Busy cores, median", BUSY, "p50_us"),
    Row("Busy cores, p90", BUSY, "p90_us"),
    Row("↳ `short_slice` off", f"{BUSY}/long_slice", "p90_us", BUSY),
    Row("Busy cores, p99", BUSY, "p99_us"),
    Row("Work that the busy threads lose, %", BUSY, "work_lost_percent"),
    Row("↳ `short_slice` off", f"{BUSY}/long_slice", "work_lost_percent", BUSY),
    Row("Storm of 1M within a second, p99", "lateness/storm", "p99_us"),
    Row("↳ `short_slice` off", "lateness/storm/long_slice", "p99_us", "lateness/storm"),
    Row("1M on one deadline, p99", "lateness/one_deadline", "p99_us"),
    Row("Beside 64 tight loops, p99", "lateness/beside_churn", "p99_us"),
]

# Each of these cases has a variant CASE/spare.
SPARE = [
    Row("p99 µs: 700 a second, 8 busy threads a core", BUSY, "p99_us"),
    Row("p99 µs: 20k a second, 2 busy threads a core", "lateness/busy_dense", "p99_us"),
    Row("p99 µs: 3k a second, armed by 4 busy threads a core", "lateness/busy_arming", "p99_us"),
    Row("p99 µs: beside a callback that blocks for 200 ms", BLOCKED, "p99_us"),
    *(Row(f"CPU ns for each firing, at {rate} a second", f"firing/{rate}", "cpu_ns")
      for rate in ("5k", "30k", "100k")),
    Row("CPU ns for a cancelled timeout, in a server", EVERY_CORE, "cpu_ns"),
    Row("CPU ns for a cancelled timeout, in a tight loop", "cores/loop/4096", "cpu_ns"),
    Row("Wake-ups in the second after the last firing", "idle", "wakeups_per_s"),
]

MEMORY = [
    Row("1M live timers", "memory/live", "peak_mb"),
    Row("↳ `IdleTracker` instead", "idle_tracker", "peak_mb", "memory/live", "parts"),
    Row("Random cancels, 1,024 in flight", "memory/churn:1024", "peak_mb"),
    Row("Random cancels, 131k", "memory/churn:131k", "peak_mb"),
    Row("Random cancels, 1M", "memory/churn:1M", "peak_mb"),
    Row("An outage of 2M timers", "memory/outage", "peak_mb"),
    Row("30 s after it", "memory/outage", "last_mb"),
    Row("30 s after 2M, of which a scattered 1% survive", "memory/survivors", "last_mb"),
]

MODEL = {
    "own": "Own cancels",
    "own/4096": "↳ 4,096 in flight on each core",
    "own/16384": "↳ 16,384 in flight on each core",
    "own/bucket_each": "↳ one bucket for each core",
    "own/bucket_for_four": "↳ one bucket for four cores",
    "max_pending": "With `max_pending`",
    "foreign": "The next core cancels",
    "executor": "1 in 1,000 fires, on an executor",
}

GRPC = [
    Row("`RunAfter` and `Cancel`, CPU ns", "grpc/timers", "cpu_ns"),
    Row("A successful call, CPU ns", "grpc/calls", "cpu_ns"),
    Row("A deadline's median lateness, µs", "grpc/deadline", "p50_us"),
    Row("The same with two spinning threads a core", "grpc/busy", "p50_us"),
    Row("p99 there", "grpc/busy", "p99_us"),
    Row("20k calls time out together, median, µs", "grpc/storm", "p50_us"),
    Row("The same, p99", "grpc/storm", "p99_us"),
]
GRPC_SPARE = [
    Row("Median lateness on busy cores with one spare thread, µs", "grpc/busy", "p50_us"),
    Row("The same, p99", "grpc/busy", "p99_us"),
]

QUEUES = {
    "heap": "`kHeap`",
    "tree": "`kTree`",
    "list": "`kList`",
    "hashed_wheel": "`kHashedWheel`",
    "hierarchical_wheel": "`kHierarchicalWheel`",
}
