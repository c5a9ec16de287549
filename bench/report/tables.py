"""The Markdown tables of docs/performance.md and the README."""

import math
from collections.abc import Iterable

import rows
from results import Results

QUEUES = ("heap", "tree", "list", "hashed_wheel", "hierarchical_wheel")


def number(value: float | None) -> str:
    """Three significant digits."""
    if value is None:
        return "-"
    digits = 2 - math.floor(math.log10(value)) if value > 0 else 0
    return f"{round(value, digits):,.{min(max(digits, 0), 2)}f}"


def with_spread(results: Results, case: str, contender: str, counter: str) -> str:
    samples = results.samples(case, contender, counter)
    median = number(results.median(case, contender, counter))
    if len(samples) < 2:
        return median
    return f"{median} ({number(min(samples))}–{number(max(samples))})"


def table(header: list[str], body: Iterable[list[str]]) -> str:
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *body]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def title(results: Results, row: rows.Row) -> str:
    return row.title + (" †" if row.case in results.oversubscribed else "")


def cut_short(results: Results, case: str, contender: str, our_case: str) -> str:
    done = results.median(case, contender, "requests")
    wanted = results.median(our_case, "ours", "requests")
    return " ‡" if done and wanted and done < wanted else ""


def against_brpc(results: Results, figures: list[rows.Row]) -> str:
    def cells(row: rows.Row) -> list[str]:
        ours = (row.our_case or row.case, "ours", row.counter)
        brpc = (row.brpc_case or row.case, "brpc", row.counter)
        our_median, brpc_median = results.median(*ours), results.median(*brpc)
        ratio = brpc_median / our_median if brpc_median and our_median else None
        return [title(results, row), with_spread(results, *ours),
                with_spread(results, *brpc) + cut_short(results, brpc[0], "brpc", ours[0]),
                number(ratio)]

    return table(["Workload", "timer_thread", "brpc", "Ratio"], map(cells, figures))


def headline(results: Results) -> str:
    return table(["", "timer_thread", "brpc"], (
        [row.title, number(results.median(row.case, "ours", row.counter)),
         number(results.median(row.brpc_case or row.case, "brpc", row.counter))]
        for row in rows.HEADLINE))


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
        text = f"**{number(theirs)}**" if wins else number(theirs)
        return text + cut_short(results, row.case, name, row.case)

    body = [[title(results, row), *(cell(row, name) for name in others)] for row in figures]
    header = ["Workload", *(rows.CONTENDERS[name] for name in others)]
    return table(header, (line for line in body if set(line[1:]) != {"-"}))


def by_counter(results: Results, contender: str, cases: dict[str, str],
               counters: dict[str, str]) -> str:
    """A row for each case and a column for each counter, with their titles."""
    return table(["Workload", *counters.values()], (
        [text, *(with_spread(results, case, contender, counter) for counter in counters)]
        for case, text in cases.items()))


def outage(results: Results) -> str:
    return table(["Resident MB", "Peak", "30 s after the outage"], (
        [text, *(number(results.median(case, who, counter)) for counter in ("peak_mb", "last_mb"))]
        for text, case, who in rows.OUTAGE))


def setting(results: Results) -> str:
    facts = results.setting
    rivals = {"brpc": "brpc", "folly": "folly", "grpc": "gRPC", "libevent": "libevent",
              "asio": "Asio"}
    return table(["Measured with", ""], [
        ["Processor", f"{facts.get('cpu', 'Not named')}, {results.cpus} CPUs"],
        ["Compiler", facts["compiler"]],
        *([text, facts.get(name, "Version not given")] for name, text in rivals.items()
          if results.samples("real/1024", name, "cpu_ns"))])


def queues(results: Results) -> str:
    counters = ("insert_ns", "cancel_ns", "expire_ns", "bytes_per_timer")
    body = (
        [f"{size:,}, {queue.replace('_', ' ')}"]
        + [number(results.median(f"queue/{queue}/{size}", "parts", c)) for c in counters]
        for size in results.numbers_after("queue/heap/") for queue in QUEUES
        if results.samples(f"queue/{queue}/{size}", "parts", "insert_ns"))
    return table(["Timers, queue", "Insert, ns", "Cancel, ns", "Expire, ns", "Bytes"], body)


def model(results: Results) -> str:
    cores = results.numbers_after("model/own/one/cores:")

    def cells(kind: str, share: str) -> list[str]:
        case = f"model/{kind}/{share}/cores:"
        transfers = (results.median(f"{case}{n}", "model", "transfers_per_M") or 0 for n in cores)
        function, hottest = results.hottest_line(f"{case}128")
        return [rows.MODEL[kind], rows.MODEL_BUCKETS[share], *(f"{t / 1e6:.3f}" for t in transfers),
                f"{hottest / 1e6:.4f}" + (f" `{function}`" if hottest >= 50 else "")]

    header = ["Workload", "Buckets a core", *(f"{n} cores" for n in cores), "Hottest line at 128"]
    body = (cells(kind, share) for kind in rows.MODEL for share in rows.MODEL_BUCKETS)
    return table(header, body)


def under_grpc(results: Results) -> str:
    def cells(row: rows.Row) -> list[str]:
        keys = [(f"{row.case}/{engine}", "grpc_calls", row.counter) for engine in ("ours", "own")]
        ours, own = (results.median(*key) for key in keys)
        return [row.title, *(with_spread(results, *key) for key in keys),
                number(own / ours if own and ours else None)]

    theirs = f"gRPC {results.setting.get('grpc_calls', '')}"
    return table(["Workload", "`GrpcEventEngine`", theirs, "Ratio"], map(cells, rows.GRPC))


def all_tables(results: Results) -> dict[str, str]:
    """By the name of the place where each goes."""
    tables = {"setting": setting(results), "outage": outage(results), "queues": queues(results)}
    for name, figures in (("real", rows.REAL_CALLS), ("requests", rows.REQUESTS),
                          ("memory", rows.MEMORY), ("lateness", rows.LATENESS)):
        tables[name] = against_brpc(results, figures)
        tables[f"{name}-others"] = against_others(results, figures)
    tables["headline"] = headline(results)
    tables["model"] = model(results)
    tables["grpc"] = under_grpc(results)
    tables["asio"] = by_counter(results, "asio_loop", rows.ASIO, {"cpu_ns": "CPU, ns"})
    tables["low-priority"] = by_counter(results, "ours", rows.LOW_PRIORITY, {
        "p50_us": "Median", "p99_us": "p99", "max_us": "The latest"})
    tables["upkeep"] = by_counter(results, "parts", rows.UPKEEP, {
        "steps": "Steps", "p99_us": "p99 step", "max_us": "Longest step",
        "stats_at_peak_us": "`GetStats` at the peak", "stats_after_us": "`GetStats` at the end"})
    tables["idle"] = table(["1M connections", ""], (
        [text, with_spread(results, "idle_tracker", "parts", counter)]
        for counter, text in rows.IDLE_COUNTERS.items()))
    return tables
