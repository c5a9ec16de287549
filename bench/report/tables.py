"""The Markdown tables of docs/performance.md."""

import math
from collections.abc import Iterable

import rows
from results import Results

QUEUES = ("heap", "tree", "list", "hashed_wheel", "hierarchical_wheel")
IDLE_COUNTERS = {
    "bytes_per_connection": "Bytes for each connection",
    "touch_ns": "`Touch`, ns",
    "cancel_schedule_ns": "`Cancel` and `ScheduleAfter` instead, ns",
    "tick_p50_us": "The median tick, µs",
    "tick_max_us": "The longest tick, µs",
    "touch_all_us": "For scale, touching every connection in order, µs",
}


def number(value: float | None) -> str:
    """Three significant digits."""
    if value is None:
        return "-"
    digits = 2 - math.floor(math.log10(value)) if value > 0 else 0
    return f"{round(value, digits):,.{min(max(digits, 0), 2)}f}"


def with_spread(results: Results, case: str, contender: str, counter: str) -> str:
    samples = results.samples(case, contender, counter)
    median = number(results.median(case, contender, counter))
    return f"{median} ({number(min(samples))}–{number(max(samples))})" if samples else median


def table(header: list[str], body: Iterable[list[str]]) -> str:
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *body]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def title(results: Results, row: rows.Row) -> str:
    return row.title + (" †" if row.case in results.oversubscribed else "")


def against_brpc(results: Results, figures: list[rows.Row]) -> str:
    def cells(row: rows.Row) -> list[str]:
        ours = (row.case, "ours", row.counter)
        brpc = (row.rival_case or row.case, "brpc", row.counter)
        our_median, brpc_median = results.median(*ours), results.median(*brpc)
        ratio = brpc_median / our_median if brpc_median and our_median else None
        target = f"{row.target:g}" if row.target else ""
        if row.target and ratio and ratio < row.target:
            target += ", **missed**"
        spreads = [with_spread(results, *ours), with_spread(results, *brpc)]
        return [title(results, row), *spreads, number(ratio), target]

    return table(["Workload", "timer_thread", "brpc", "Ratio", "Target"], map(cells, figures))


def against_others(results: Results, figures: list[rows.Row]) -> str:
    """Bold marks a rival that beats us."""
    others = [
        name for name in rows.CONTENDERS if name not in ("ours", "brpc")
        and any(results.samples(row.case, name, row.counter) for row in figures)
    ]

    def cell(row: rows.Row, name: str) -> str:
        theirs = results.median(row.case, name, row.counter)
        ours = results.median(row.case, "ours", row.counter)
        wins = name not in ("floor", "compat") and theirs and ours and theirs < ours
        done, wanted = (results.median(row.case, who, "requests") for who in (name, "ours"))
        cut_short = " ‡" if done and wanted and done < wanted else ""
        return (f"**{number(theirs)}**" if wins else number(theirs)) + cut_short

    body = [[title(results, row), *(cell(row, name) for name in others)] for row in figures]
    header = ["Workload", *(rows.CONTENDERS[name] for name in others)]
    return table(header, (line for line in body if set(line[1:]) != {"-"}))


def buckets(results: Results, canceller: str) -> str:
    counts = results.numbers_after(f"{canceller}/buckets:")

    def cells(threads: int) -> list[str]:
        cases = [f"buckets/{canceller}/buckets:{count}/threads:{threads}" for count in counts]
        line = [str(threads) + (" †" if cases[0] in results.oversubscribed else "")]
        for case in cases:
            wall, cpu, contended, wakeups = (
                results.median(case, "ours", counter)
                for counter in ("wall_ns", "cpu_ns", "contended_per_M", "wakeups_per_M"))
            throughput = 1000 / wall if wall else None
            line.append(f"{number(throughput)} / {number(cpu)}<br>"
                        f"{number(contended)} / {number(wakeups)}")
        return line

    threads = results.numbers_after(f"{canceller}/buckets:1/threads:")
    return table(["Producers \\ buckets", *map(str, counts)], map(cells, threads))


def queues(results: Results) -> str:
    counters = ("insert_ns", "cancel_ns", "expire_ns", "bytes_per_timer")
    body = (
        [f"{size:,}, {queue.replace('_', ' ')}"]
        + [number(results.median(f"queue/{queue}/{size}", "parts", c)) for c in counters]
        for size in results.numbers_after("queue/heap/") for queue in QUEUES
        if results.samples(f"queue/{queue}/{size}", "parts", "insert_ns"))
    return table(["Timers, queue", "Insert, ns", "Cancel, ns", "Expire, ns", "Bytes"], body)


def all_tables(results: Results) -> dict[str, str]:
    """By the name of the place where each goes."""
    tables = {f"buckets-{who}": buckets(results, who) for who in ("same", "other")}
    for name, figures in (("requests", rows.REQUESTS), ("memory", rows.MEMORY),
                          ("lateness", rows.LATENESS)):
        tables[name] = against_brpc(results, figures)
        tables[f"{name}-others"] = against_others(results, figures)
    tables["queues"] = queues(results)
    tables["idle"] = table(["1M connections", ""], (
        [text, with_spread(results, "idle_tracker", "parts", counter)]
        for counter, text in IDLE_COUNTERS.items()))
    return tables
