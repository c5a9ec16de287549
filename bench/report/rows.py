"""What each figure is called in the docs, and its target."""

from typing import NamedTuple


class Row(NamedTuple):
    title: str
    case: str
    counter: str
    target: float | None = None  # The least for brpc's figure divided by ours.
    rival_case: str | None = None  # Where the rivals have no such option.


CONTENDERS = {
    "ours": "timer_thread",
    "brpc": "brpc",
    "compat": "our brpc header",
    "std_heap": "std heap",
    "intrusive_heap": "intrusive heap",
    "libevent": "libevent",
    "grpc": "gRPC",
    "asio": "Asio",
    "folly": "folly",
    "timerfd": "timerfd each",
    "floor": "floor",
}

REQUESTS = [
    Row("1,024 in flight, 1 thread", "request/threads:1", "cpu_ns", 4),
    Row("2 threads", "request/threads:2", "cpu_ns", 4),
    Row("64 threads", "request/threads:64", "cpu_ns", 4),
    Row("Passed as a `Callback`", "request/type_erased", "cpu_ns", None, "request/threads:1"),
    Row("With the clock read", "request/with_clock", "cpu_ns"),
    Row("Paced at 1M a second", "request/paced", "cpu_ns", 4),
    Row("Another thread cancels (wall time)", "request/hand_off", "wall_ns", 2.5),
    Row("131k in flight", "request/131k", "cpu_ns", 2),
    Row("Descending deadlines", "request/descending", "cpu_ns", 4),
    Row("Beside a 1 ms tick and a far timer", "request/tick_and_far", "cpu_ns", 4),
    Row("1M in flight", "request/1M", "cpu_ns", 1),
    Row("Deadlines from 1 ms to 1 h", "request/random_deadlines", "cpu_ns", 1),
    Row("1% timing out", "request/expiring", "cpu_ns", 1),
    Row("1M keep-alives of 30 s being reset", "request/keep_alives", "cpu_ns", 1),
    Row("Threads that live for 300 requests", "request/short_threads", "cpu_ns", 1),
    Row("Arm 1M for 30 s, then cancel them", "memory/live:1M", "cpu_ns"),
    Row("The same with 10M", "memory/live:10M", "cpu_ns"),
]

MEMORY = [
    Row("20M requests, 30 s timeouts", "memory/churn", "peak_mb", 100),
    Row("The same beside a tick and a far timer", "memory/tick_and_far", "peak_mb"),
    Row("16 threads in turn arm and cancel 1M", "memory/bursts", "peak_mb", 5),
    Row("The same with 30 s timeouts", "memory/bursts_30s", "peak_mb", 5),
    Row("1M live timers", "memory/live:1M", "peak_mb"),
    Row("10M live timers", "memory/live:10M", "peak_mb"),
]

LATENESS = [
    Row("Idle, median", "lateness/idle", "p50_us", 2),
    Row("The same, spinning for 100 µs", "lateness/spin", "p50_us", 20, "lateness/idle"),
    Row("1M within a second, p99", "lateness/storm", "p99_us", 500),
    Row("The same, a far timer first", "lateness/storm_far_first", "p99_us", 500),
    Row("1M on one deadline, p99", "lateness/one_deadline", "p99_us", 5),
    Row("Beside 64 busy producers, p99", "lateness/busy", "p99_us", 5),
]
