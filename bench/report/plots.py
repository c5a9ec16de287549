"""The SVG plots of docs/performance.md."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import rows
from results import Results
from tables import number

COLOURS = {"ours": "#0b6bcb", "compat": "#7db4ea", "brpc": "#d9822b", "floor": "#dddddd"}


def bars(axes: Axes, results: Results, case: str, counter: str, title: str) -> None:
    medians = ((results.median(case, name, counter), name) for name in rows.CONTENDERS
               if name != "floor" or case.startswith("lateness"))
    ranked = sorted(((value, name) for value, name in medians if value), reverse=True)
    drawn = axes.barh([rows.CONTENDERS[name] for _, name in ranked], [value for value, _ in ranked],
                      color=[COLOURS.get(name, "#999999") for _, name in ranked])
    axes.bar_label(drawn, [number(value) for value, _ in ranked], padding=3)
    axes.set(xscale="log", title=title, xlabel="log scale; lower is better")
    if ranked:
        axes.set_xlim(ranked[-1][0] / 3, ranked[0][0] * 8)


def panels(results: Results, *specs: tuple[str, str, str]) -> Figure:
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    for axes, (case, counter, title) in zip(figure.subplots(1, len(specs)), specs):
        bars(axes, results, case, counter, title)
    return figure


def outage(results: Results) -> Figure:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    axes = figure.subplots()
    for text, case, contender in rows.OUTAGE:
        if trace := results.trace(case, contender):
            axes.plot(*zip(*trace), label=text, color=COLOURS[contender],
                      linestyle="--" if "wakeup" in case else "-")
    axes.set(title="Resident memory through an outage and after it", xlabel="seconds", ylabel="MB",
             xlim=(0, None), ylim=(0, None))
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return figure


def bucket_lines(axes: Axes, results: Results, canceller: str, counter: str) -> None:
    threads = results.numbers_after(f"{canceller}/buckets:1/threads:")
    for count in results.numbers_after(f"{canceller}/buckets:"):
        cases = [f"buckets/{canceller}/buckets:{count}/threads:{n}" for n in threads]
        axes.plot(threads, [results.median(case, "ours", counter) for case in cases], marker=".",
                  label=str(count))
    fits = results.cpus if canceller == "same" else results.cpus / 2
    axes.axvspan(fits * 1.2, max(threads, default=1) * 1.2, color="#f0f0f0")
    axes.set_xscale("log")
    axes.set_xticks(threads, list(map(str, threads)))
    axes.minorticks_off()


def buckets(results: Results) -> Figure:
    counters = {"cpu_ns": "CPU per request, ns", "wall_ns": "Wall time per request, ns",
                "contended_per_M": "Contended locks per 1M", "wakeups_per_M": "Wake-ups per 1M"}
    figure = Figure(figsize=(11, 9), layout="constrained")
    grid = figure.subplots(len(counters), 2, sharex=True, sharey="row")
    for line, (counter, text) in zip(grid, counters.items()):
        for axes, canceller in zip(line, ("same", "other")):
            bucket_lines(axes, results, canceller, counter)
        line[0].set_yscale("symlog" if counter.endswith("_per_M") else "linear")
        line[0].set(ylabel=text, ylim=(0, None))
    for column, who in enumerate(("the same", "another")):
        grid[0][column].set_title(f"Cancelled by {who} thread")
        grid[-1][column].set_xlabel("producers (grey: more threads than cores)")
    grid[0][1].legend(title="buckets", loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def draw_all(results: Results, directory: Path) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "timer_thread",
                                "axes.spines.top": False, "axes.spines.right": False})
    real_call = panels(results, *((f"real/{size}", "cpu_ns", f"{text} in flight") for size, text in
                                  (("1024", "1,024"), ("131k", "131k"), ("1M", "1M"))))
    real_call.suptitle("CPU for a cancel and a new 30 s timeout, the clock included, in ns")
    figures = {
        "rivals": real_call,
        "outage": outage(results),
        "lateness": panels(results, ("lateness/idle", "p50_us", "Idle: median, µs"),
                           ("lateness/storm", "p99_us", "1M within a second: p99, µs"),
                           ("lateness/one_deadline", "p99_us", "1M on one deadline: p99, µs")),
        "buckets": buckets(results),
    }
    directory.mkdir(exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(directory / f"{name}.svg", metadata={"Date": None, "Creator": None})
