"""The tables of a whole brpc program, from the samples of bench/brpc/rounds.py."""

from collections.abc import Iterator
from typing import NamedTuple

from figures import markdown, median, ratio, with_spread
from samples import Samples


class Workload(NamedTuple):
    name: str
    title: str
    unit: str = "call"  # What the CPU time is divided by.
    sample: str = "lateness"
    measures: tuple[str, ...] = ("cpu", "p50", "p99", "memory")
    column: str = "ours"


WORKLOADS = [
    Workload("clock_step", "The wall clock steps back 5 s during 1,000 calls",
             measures=("p50", "p99")),
    Workload("steady", "Steady echo calls from 32 bthreads", sample="latency"),
    Workload("sleepers", "2,000 bthreads sleep 10 to 30 ms", unit="sleep"),
    Workload("outage", "An outage at 20k calls a second"),
    Workload("busy", "The same, with two spinning threads a core"),
    Workload("busy", "The same, and `-brpc_timer_spare_threads=1`", column="spare"),
    Workload("burst", "300k calls time out together"),
]

# For the README: a title, a row, and our column.
HEADLINE = [
    ("Median lateness when the wall clock steps back 5 s, µs", "clock_step/p50", "ours"),
    ("Median lateness in an outage at 20k calls a second, µs", "outage/p50", "ours"),
    ("The same with every core busy", "busy/p50", "ours"),
    ("p99 there, with one spare thread", "busy/p99", "spare"),
    ("p99 lateness when 300k calls time out together, µs", "burst/p99", "ours"),
    ("Peak resident memory in that burst, MB", "burst/memory", "ours"),
    ("Process CPU for each call in steady traffic, µs", "steady/cpu", "ours"),
]


def rows_of(samples: Samples, workload: Workload) -> Iterator[list[str]]:
    labels = {
        "cpu": f"Process CPU for each {workload.unit}, µs",
        "p50": f"Median {workload.sample}, µs",
        "p99": f"p99 {workload.sample}, µs",
        "memory": "Peak resident memory, MB",
    }
    for index, measure in enumerate(workload.measures):
        stock, ours = (samples.values("brpc", f"{workload.name}/{measure}", column)
                       for column in ("stock", workload.column))
        if ours:
            yield [workload.title if index == 0 else "", labels[measure], with_spread(stock),
                   with_spread(ours), ratio(median(stock), median(ours))]


def tables(samples: Samples) -> dict[str, str]:
    rounds = len(samples.values("brpc", samples.rows("brpc")[0], "ours"))
    header = ["Workload", f"Median of {rounds} rounds ± half the interquartile range",
              samples.setting("brpc"), "The same on ours", "brpc's over ours"]
    body = [row for workload in WORKLOADS for row in rows_of(samples, workload)]
    headline = [
        [title, *(with_spread(samples.values("brpc", row, column)) for column in (ours, "stock"))]
        for title, row, ours in HEADLINE if row in samples.rows("brpc")
    ]
    return {
        "brpc": markdown(header, body, text_columns=2),
        "brpc_headline": markdown([" ", "On timer_thread", "Stock"], headline),
    }
