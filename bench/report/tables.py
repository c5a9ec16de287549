"""The Markdown tables of docs/performance.md and the README."""

import rows
from figures import markdown, median, number, ratio
from results import LINE_TRANSFER, Results


def comparable(results: Results, row: rows.Row) -> list[Results]:
    """The placements of the CPUs in which the row has both our figure and brpc's."""
    return results.comparable([(row.case, row.ours), (row.beside or row.case, "brpc")])


def rivals_of(results: Results, figures: list[rows.Row]) -> list[str]:
    """Those besides brpc that ran in any of the rows."""
    return [name for name in rows.CONTENDERS if name not in ("ours", "brpc")
            and any(results.samples(row.case, name, row.counter) for row in figures)]


def rival_header(rivals: list[str]) -> list[str]:
    return ["timer_thread", "brpc", "Ratio", *(rows.CONTENDERS[name] for name in rivals)]


def rival_cells(results: Results, row: rows.Row, rivals: list[str]) -> list[str]:
    """Bold marks a rival that beats us in the digits shown."""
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
    return [number(ours), rival("brpc"), ratio(brpc, ours), *map(rival, rivals)]


def against_rivals(results: Results, unit: str, figures: list[rows.Row]) -> str:
    rivals = rivals_of(results, figures)
    return markdown([unit, *rival_header(rivals)],
                    ([row.title, *rival_cells(results, row, rivals)] for row in figures))


def threads(results: Results) -> str:
    """A row stands once for each placement of the CPUs in which it was measured."""
    rivals = rivals_of(results, rows.THREADS)
    body = ([row.title if index == 0 else "",
             number(placement.median(row.case, "ours", LINE_TRANSFER)),
             *rival_cells(placement, row, rivals)]
            for row in rows.THREADS for index, placement in enumerate(comparable(results, row)))
    return markdown(["CPU, ns", "Line transfer", *rival_header(rivals)], body)


def spare_threads(results: Results) -> str:
    def cells(row: rows.Row) -> list[str]:
        keys = [(row.case, "ours"), (f"{row.case}/spare", "ours"), (row.case, "brpc")]
        placement = results.comparable(keys)[0]
        alone, spare = (placement.require(*key, row.counter) for key in keys[:2])
        brpc = placement.median(*keys[2], row.counter)
        return [row.title, number(alone), number(spare), ratio(spare, alone), number(brpc),
                ratio(brpc, spare)]

    header = [" ", "No spare", "One spare", "One over none", "brpc", "brpc over one spare"]
    return markdown(header, map(cells, rows.SPARE))


def headline(results: Results) -> str:
    def cells(row: rows.Row) -> list[str]:
        placement = comparable(results, row)[0]
        brpc, *heaps = (placement.median(row.beside or row.case, name, row.counter)
                        for name in ("brpc", "std_heap", "intrusive_heap"))
        best_heap = min((heap for heap in heaps if heap is not None), default=None)
        return [row.title, number(placement.require(row.case, "ours", row.counter)), number(brpc),
                number(best_heap)]

    header = [" ", "timer_thread", "brpc", "The better locked heap"]
    return markdown(header, map(cells, rows.HEADLINE))


def line_transfer_note(results: Results) -> str:
    usual, other = (placement.line_transfers() for placement in results.placements)
    if not usual:
        return ""
    note = f"A cache line took {number(median(usual))} ns between the cores"
    if other:
        share = len(usual) / (len(usual) + len(other))
        note += f" in {share:.0%} of the runs, and {number(median(other))} ns in the rest"
    return note + ".\n"


def setting(results: Results) -> str:
    facts = results.setting
    rivals = {"brpc": "brpc", "libevent": "libevent", "folly_wheel": "folly"}
    versions = (f"{name} {facts.get(name, 'of unknown version')}" for who, name in rivals.items()
                if results.samples("server/1024", who, "cpu_ns"))
    return (f"{facts.get('cpu', 'An unnamed processor')}, {results.cpus} CPUs; "
            f"{'; '.join(['Linux ' + facts['linux'], facts['compiler'], *versions])}.\n"
            + line_transfer_note(results))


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
    cores = results.numbers_after("model/own/cores:")

    def cell(kind: str, count: int) -> str:
        per_million = results.median(f"model/{kind}/cores:{count}", "model", "transfers_per_M")
        return "" if per_million is None else number(per_million / 1e6)

    return markdown(["Cores", *map(str, cores)],
                    ([title, *(cell(kind, count) for count in cores)]
                     for kind, title in rows.MODEL.items()))


def under_grpc(results: Results) -> str:
    def cells(row: rows.Row, variant: str = "") -> list[str]:
        ours, own = (results.require(f"{row.case}/{engine}", "grpc_calls", row.counter)
                     for engine in (f"ours{variant}", "own"))
        return [row.title, number(ours), number(own), ratio(own, ours)]

    header = [" ", "`GrpcEventEngine`", f"gRPC {results.setting['grpc_calls']}", "Ratio"]
    return markdown(header, [*map(cells, rows.GRPC),
                             *(cells(row, "/spare") for row in rows.GRPC_SPARE)])


def all_tables(results: Results) -> dict[str, str]:
    """By the name of the place where each goes. Raises LookupError if a row of ours is missing."""
    tables = {
        "cost": against_rivals(results, "CPU, ns", rows.COST),
        "lateness": against_rivals(results, "µs", rows.LATENESS),
        "memory": against_rivals(results, "MB", rows.MEMORY),
        "threads": threads(results),
        "spare_threads": spare_threads(results),
        "model": model(results),
        "queues": queues(results),
        "setting": setting(results),
        "headline": headline(results),
    }
    if "grpc_calls" in results.setting:
        tables["grpc"] = under_grpc(results)
    return tables
