"""What each figure is called in the docs."""

from typing import NamedTuple


class Row(NamedTuple):
    title: str
    case: str
    counter: str
    # Where the row is about another way to use ours: brpc's figure is then that of this case.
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

HEADLINE = [
    Row("CPU that a timeout adds to a request, ns", "server/1024", "cpu_ns"),
    Row("The same with 131k in flight", "server/131k", "cpu_ns"),
    Row("CPU to fire a timer, at 100k a second, ns", "firing/100k", "cpu_ns"),
    Row("p90 lateness with every core busy, µs", "lateness/busy_cores", "p90_us"),
    Row("Median lateness of a lone timer, µs", "lateness/lone", "p50_us"),
    Row("CPU for a timeout in a tight loop, ns", "loop/1024", "cpu_ns"),
    Row("The same from 64 threads", "threads/64", "cpu_ns"),
    Row("p99 lateness of 1M timers within a second, µs", "lateness/storm", "p99_us"),
    Row("Resident MB, 30 s after an outage of 2M timers", "memory/outage", "last_mb"),
]

# The panels of the README's plot.
PANELS = [HEADLINE[0], *HEADLINE[2:5]]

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

BUSY = "lateness/busy_cores"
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
    Row("Their work lost, %", BUSY, "work_lost_percent"),
    Row("↳ `short_slice` off", f"{BUSY}/long_slice", "work_lost_percent", BUSY),
    Row("Storm of 1M within a second, p99", "lateness/storm", "p99_us"),
    Row("↳ `short_slice` off", "lateness/storm/long_slice", "p99_us", "lateness/storm"),
    Row("1M on one deadline, p99", "lateness/one_deadline", "p99_us"),
    Row("Beside 64 tight loops, p99", "lateness/beside_churn", "p99_us"),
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

THREADS = [
    Row("2 threads", "threads/2", "cpu_ns"),
    Row("64 threads", "threads/64", "cpu_ns"),
    Row("Another thread cancels, wall time", "threads/hand_off", "wall_ns"),
]

MODEL = {
    "own/four": "Own cancels",
    "own/one": "↳ a bucket for each core",
    "own/quarter": "↳ a bucket for four cores",
    "max_pending/four": "With `max_pending`",
    "foreign/four": "The next core cancels",
    "executor/four": "1 in 1,000 fires, on an executor",
}

GRPC = [
    Row("`RunAfter` and `Cancel`, CPU ns", "grpc/timers", "cpu_ns"),
    Row("A successful call, CPU ns", "grpc/calls", "cpu_ns"),
    Row("A deadline's median lateness, µs", "grpc/deadline", "p50_us"),
    Row("20k calls time out together, median, µs", "grpc/storm", "p50_us"),
    Row("The same, p99", "grpc/storm", "p99_us"),
]

QUEUES = {
    "heap": "`kHeap`",
    "tree": "`kTree`",
    "list": "`kList`",
    "hashed_wheel": "`kHashedWheel`",
    "hierarchical_wheel": "`kHierarchicalWheel`",
}
