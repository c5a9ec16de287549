"""The SVG plots of docs/performance.md and the README."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import rows
from figures import number
from results import Results

COLOURS = {"ours": "#0b6bcb", "brpc": "#d9822b", "floor": "#dddddd"}
NOTES = {"intrusive_wheel": " (one thread)", "folly_wheel": " (one thread)", "floor": " (no timer)"}


def bars(axes: Axes, results: Results, row: rows.Row) -> None:
    medians = ((results.median(row.case, name, row.counter), name) for name in rows.CONTENDERS)
    ranked = sorted(((value, name) for value, name in medians if value), reverse=True)
    values = [value for value, _ in ranked]
    drawn = axes.barh([rows.CONTENDERS[name] + NOTES.get(name, "") for _, name in ranked], values,
                      color=[COLOURS.get(name, "#999999") for _, name in ranked])
    axes.bar_label(drawn, list(map(number, values)), padding=3)
    axes.set_title(row.title, loc="left", fontsize="medium", fontweight="bold")
    axes.set(xlim=(0, values[0] * 1.15), xticks=[])
    axes.spines["bottom"].set_visible(False)


def rivals(results: Results) -> Figure:
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    for axes, row in zip(figure.subplots(2, 2).flat, rows.PANELS):
        bars(axes, results, row)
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
                "contended_per_M": "Contended locks per 1M"}
    figure = Figure(figsize=(11, 7), layout="constrained")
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
    directory.mkdir(exist_ok=True)
    for name, figure in (("rivals", rivals(results)), ("buckets", buckets(results))):
        figure.savefig(directory / f"{name}.svg", metadata={"Date": None, "Creator": None})
