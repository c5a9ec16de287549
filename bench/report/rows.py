"""What each figure is called in the docs."""

from typing import NamedTuple


class Row(NamedTuple):
    title: str
    case: str
    counter: str
    brpc_case: str | None = None  # Where the case is about an option of ours.
    our_case: str | None = None  # Where it is about an option of brpc's.


CONTENDERS = {
    "ours": "timer_thread",
    "brpc": "brpc",
    "compat": "our brpc header",
    "std_heap": "std heap",
    "intrusive_heap": "intrusive heap",
    "intrusive_wheel": "intrusive wheel, no lock",
    "folly_wheel": "folly wheel, no lock",
    "libevent": "libevent",
    "grpc": "gRPC",
    "asio": "Asio",
    "folly": "folly timekeeper",
    "timerfd": "timerfd each",
    "floor": "floor",
}

HEADLINE = [
    Row("`Cancel` and `ScheduleAfter(30s, lambda)`, 1,024 in flight, CPU ns", "real/1024",
        "cpu_ns"),
    Row("The same, capturing a `shared_ptr` and two words", "real/shared_ptr_and_words", "cpu_ns",
        "real/1024"),
    Row("The plain lambda, 131k in flight", "real/131k", "cpu_ns"),
    Row("The plain lambda, 1M in flight", "real/1M", "cpu_ns"),
    Row("p99 lateness, 1M timers within a second, µs", "lateness/storm", "p99_us"),
    Row("Resident MB, 30 s after an outage of 2M timers", "memory/outage", "last_mb",
        "memory/outage/wakeup:1"),
]

REAL_CALLS = [
    Row("1,024 in flight", "real/1024", "cpu_ns"),
    Row("Capturing a `shared_ptr`", "real/shared_ptr", "cpu_ns", "real/1024"),
    Row("A `shared_ptr` and two words", "real/shared_ptr_and_words", "cpu_ns", "real/1024"),
    Row("With a `max_pending` of 1M", "real/max_pending", "cpu_ns", "real/1024"),
    Row("With a `max_pending` of 1,200", "real/near_max_pending", "cpu_ns", "real/1024"),
    Row("With an executor", "real/executor", "cpu_ns", "real/1024"),
    Row("With 10 ms timeouts", "real/10ms", "cpu_ns"),
    Row("Another thread cancels (wall time)", "real/hand_off", "wall_ns"),
    Row("131k in flight", "real/131k", "cpu_ns"),
    Row("1M in flight", "real/1M", "cpu_ns"),
]

REQUESTS = [
    Row("1,024 in flight, 1 thread", "request/threads:1", "cpu_ns"),
    Row("2 threads", "request/threads:2", "cpu_ns"),
    Row("64 threads", "request/threads:64", "cpu_ns"),
    Row("3 threads with 4,096 each, 30 s, a 3 ms tick", "request/three_threads", "cpu_ns"),
    Row("Passed as a `Callback`", "request/type_erased", "cpu_ns", "request/threads:1"),
    Row("Paced at 1M a second", "request/paced", "cpu_ns"),
    Row("Another thread cancels (wall time)", "request/hand_off", "wall_ns"),
    Row("131k in flight", "request/131k", "cpu_ns"),
    Row("Descending deadlines", "request/descending", "cpu_ns"),
    Row("Beside a 1 ms tick and a far timer", "request/tick_and_far", "cpu_ns"),
    Row("10 ms timeouts beside 1M far timers", "request/beside_1M", "cpu_ns"),
    Row("Deadlines from 1 ms to 1 h", "request/random_deadlines", "cpu_ns"),
    Row("1% timing out", "request/expiring", "cpu_ns"),
    Row("1M keep-alives of 30 s being reset", "request/keep_alives", "cpu_ns"),
    Row("Threads that live for 300 requests", "request/short_threads", "cpu_ns"),
    Row("Arm 1M for 30 s, then cancel them", "memory/live:1M", "cpu_ns"),
    Row("The same with 10M", "memory/live:10M", "cpu_ns"),
]

MEMORY = [
    Row("10M requests, 30 s timeouts", "memory/churn", "peak_mb"),
    *(Row(f"The same, brpc waking every {ms} ms", f"memory/churn/wakeup:{ms}", "peak_mb",
          our_case="memory/churn") for ms in (1, 10, 100)),
    Row("The same beside a 1 ms tick and a far timer", "memory/tick_and_far", "peak_mb"),
    Row("16 threads in turn arm and cancel 1M, 100 ms timeouts", "memory/bursts", "peak_mb"),
    Row("The same with 30 s timeouts", "memory/bursts_30s", "peak_mb"),
    Row("1M live timers", "memory/live:1M", "peak_mb"),
    Row("10M live timers", "memory/live:10M", "peak_mb"),
    Row("131k live under random cancels, brpc waking every 1 ms", "memory/churn:131k", "peak_mb"),
    Row("The same with 1M", "memory/churn:1M", "peak_mb"),
]

# The lines of the plot: a title, a case and a contender.
OUTAGE = [
    ("timer_thread", "memory/outage", "ours"),
    ("brpc", "memory/outage", "brpc"),
    ("brpc, waking every 1 ms", "memory/outage/wakeup:1", "brpc"),
]

LATENESS = [
    Row("Idle, median", "lateness/idle", "p50_us"),
    Row("The same, spinning for 100 µs", "lateness/spin", "p50_us", "lateness/idle"),
    Row("1M within a second, p99", "lateness/storm", "p99_us"),
    Row("The same, a far timer first", "lateness/storm_far_first", "p99_us"),
    Row("1M on one deadline, p99", "lateness/one_deadline", "p99_us"),
    Row("The same through an executor", "lateness/executor", "p99_us"),
    Row("Beside 64 busy producers, p99", "lateness/busy", "p99_us"),
    Row("A 1 ms timer beside 8M far ones, p99", "lateness/scattered", "p99_us"),
    Row("The same, the latest", "lateness/scattered", "max_us"),
]

LOW_PRIORITY = {
    "lateness/low_priority:0": "Every core is busy",
    "lateness/low_priority:1": "The same, and a `SCHED_IDLE` thread calls everything",
}

UPKEEP = {
    "upkeep/cancelled": "10M cancelled",
    "upkeep/moved": "10M moved an hour on",
    "upkeep/one_deadline": "8M cancelled, all on one deadline",
    "upkeep/quiet": "10M cancelled, and 30 s of quiet",
}

MODEL = {
    "own": "Own cancels",
    "max_pending": "The same with `max_pending`",
    "foreign": "The next core cancels",
    "executor": "1 in 1,000 fires, on an executor",
}
MODEL_BUCKETS = {"quarter": "1/4", "one": "1", "four": "4"}

ASIO = {
    "asio/steady_timer": "`steady_timer`",
    "asio/sleep": "`AsyncSleepFor` with a cancellation slot",
    "asio/scheduler": "`ScheduleAfter` and `Cancel` on the `AsioDriver`",
}

GRPC = [
    Row("`RunAfter` and `Cancel`, CPU ns", "grpc/timers", "cpu_ns"),
    Row("A call that succeeds, client and server, CPU ns", "grpc/calls", "cpu_ns"),
    Row("A deadline's median lateness, µs", "grpc/deadline", "p50_us"),
    Row("100k calls time out together, median lateness, µs", "grpc/storm", "p50_us"),
    Row("The same, p99", "grpc/storm", "p99_us"),
]

IDLE_COUNTERS = {
    "bytes_per_connection": "Bytes for each connection",
    "touch_ns": "`Touch`, ns",
    "cancel_schedule_ns": "`Cancel` and `ScheduleAfter` instead, ns",
    "tick_p50_us": "The median tick, µs",
    "tick_max_us": "The longest tick, µs",
    "touch_all_us": "For scale, touching every connection in order, µs",
}
