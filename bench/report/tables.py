"""The Markdown tables of docs/performance.md and the README."""

import rows
from figures import markdown, number, ratio
from results import Results


def against_rivals(results: Results, unit: str, figures: list[rows.Row]) -> str:
    """Bold marks a rival that beats us in the digits shown."""
    others = [name for name in rows.CONTENDERS if name not in ("ours", "brpc")
              and any(results.samples(row.case, name, row.counter) for row in figures)]

    def cells(row: rows.Row) -> list[str]:
        ours = results.require(row.case, row.ours, row.counter)
        case = row.beside or row.case
        ranked = row.counter != "work_lost_percent"  # It lies around zero.

        def rival(name: str) -> str:
            theirs = results.median(case, name, row.counter)
            if theirs is None or (row.beside and name != "brpc"):
                return ""
            wins = ranked and name != "floor" and theirs < ours and number(theirs) != number(ours)
            return f"**{number(theirs)}**" if wins else number(theirs)

        brpc = results.median(case, "brpc", row.counter) if ranked else None
        return [row.title, number(ours), rival("brpc"), ratio(brpc, ours), *map(rival, others)]

    header = [unit, "timer_thread", "brpc", "Ratio", *(rows.CONTENDERS[name] for name in others)]
    return markdown(header, map(cells, figures))


def headline(results: Results) -> str:
    def cells(row: rows.Row) -> list[str]:
        ours, brpc, *heaps = (results.median(row.case, name, row.counter)
                              for name in ("ours", "brpc", "std_heap", "intrusive_heap"))
        best_heap = min((heap for heap in heaps if heap is not None), default=None)
        return [row.title, number(ours), number(brpc), number(best_heap)]

    header = [" ", "timer_thread", "brpc", "The better locked heap"]
    return markdown(header, map(cells, rows.HEADLINE))


def setting(results: Results) -> str:
    facts = results.setting
    rivals = {"brpc": "brpc", "libevent": "libevent", "folly_wheel": "folly"}
    versions = (f"{name} {facts.get(name, 'of unknown version')}" for who, name in rivals.items()
                if results.samples("server/1024", who, "cpu_ns"))
    return (f"{facts.get('cpu', 'An unnamed processor')}, {results.cpus} CPUs; "
            f"{'; '.join(['Linux ' + facts['linux'], facts['compiler'], *versions])}.\n")


def queues(results: Results) -> str:
    sizes = results.numbers_after("queue/heap/")

    def cells(queue: str) -> list[str]:
        medians = ([results.median(f"queue/{queue}/{size}", "parts", counter) for size in sizes]
                   for counter in ("cpu_ns", "bytes_per_timer"))
        return [rows.QUEUES[queue], *(f"{number(nanos)} ({number(size)})" if nanos else ""
                                      for nanos, size in zip(*medians))]

    header = ["ns (bytes)", *(f"{size:,} timers" for size in sizes)]
    return markdown(header, map(cells, rows.QUEUES))


def model(results: Results) -> str:
    cores = results.numbers_after("model/own/four/cores:")
    return markdown(["Cores", *map(str, cores)], (
        [title, *(number(results.require(f"model/{kind}/cores:{n}", "model", "transfers_per_M")
                         / 1e6) for n in cores)]
        for kind, title in rows.MODEL.items()))


def under_grpc(results: Results) -> str:
    def cells(row: rows.Row) -> list[str]:
        ours, own = (results.require(f"{row.case}/{engine}", "grpc_calls", row.counter)
                     for engine in ("ours", "own"))
        return [row.title, number(ours), number(own), ratio(own, ours)]

    header = [" ", "`GrpcEventEngine`", f"gRPC {results.setting['grpc_calls']}", "Ratio"]
    return markdown(header, map(cells, rows.GRPC))


def all_tables(results: Results) -> dict[str, str]:
    """By the name of the place where each goes. Raises LookupError if a row of ours is missing."""
    tables = {
        "cost": against_rivals(results, "CPU, ns", rows.COST),
        "lateness": against_rivals(results, "µs", rows.LATENESS),
        "memory": against_rivals(results, "MB", rows.MEMORY),
        "threads": against_rivals(results, "CPU, ns", rows.THREADS),
        "model": model(results),
        "queues": queues(results),
        "setting": setting(results),
        "headline": headline(results),
    }
    if "grpc_calls" in results.setting:
        tables["grpc"] = under_grpc(results)
    return tables
