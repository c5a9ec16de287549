"""The SVG plots of docs/performance.md and the README."""

from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator

import rows
from figures import median, number
from results import Results
from tables import comparable

COLOURS = {"ours": "#0b6bcb", "brpc": "#d9822b", "floor": "#dddddd"}
NOTES = {"intrusive_wheel": " (one thread)", "folly_wheel": " (one thread)", "floor": " (no timer)"}


class Line(NamedTuple):
    label: str
    contender: str
    variant: str  # The end of the case's name.
    colour: str
    style: str = "-"


SWEEP_LINES = [
    Line("Scheduler", "ours", "", COLOURS["ours"]),
    Line("TimerGroup", "ours", "/group", "#7b3fb5"),
    Line("C API", "ours", "/c_api", "#2aa9b8"),
    Line("our brpc header", "compat", "", "#2e8b3d"),
    Line("brpc", "brpc", "", COLOURS["brpc"], "--"),
    Line("intrusive heap", "intrusive_heap", "", "#555555", "--"),
    Line("floor (no timer)", "floor", "", "#aaaaaa", ":"),
]

SWEEP_PANELS = {
    "cores/same": "A thread on each core,\nown cancels",
    "8x/same": "8 threads a core,\nown cancels",
    "cores/any": "A thread on each core,\nany thread cancels",
    "8x/any": "8 threads a core,\nany thread cancels",
}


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
        bars(axes, comparable(results, row)[0], row)
    return figure


def sweep_panel(axes: Axes, results: Results, panel: str, title: str) -> None:
    prefix = f"sweep/{panel}/"
    for line in SWEEP_LINES:
        medians = {size: value for size in results.numbers_after(prefix) if (
            value := results.median(f"{prefix}{size}{line.variant}", line.contender, "cpu_ns"))}
        if medians:
            axes.plot(list(medians), list(medians.values()), line.style, color=line.colour,
                      marker=".", label=line.label)
    axes.set_title(title, loc="left", fontsize="medium")
    axes.set(xscale="log", yscale="log")
    axes.xaxis.set_major_locator(LogLocator(numticks=10))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.minorticks_off()
    axes.tick_params(labelbottom=True)
    axes.grid(color="#eeeeee")


def sweep(results: Results) -> Figure:
    """One thread, and then a row of panels for each placement of the CPUs."""
    usual, other = results.placements
    is_rare = len(other.line_transfers()) <= len(usual.line_transfers()) / 10
    placements = [usual] if is_rare else [usual, other]
    figure = Figure(figsize=(11, 3 + 3 * len(placements)), layout="constrained")
    top, *below = figure.subplots(1 + len(placements), len(SWEEP_PANELS), sharex=True, sharey=True)
    sweep_panel(top[0], results, "one/same", "One thread")
    for unused in top[1:]:
        unused.set_axis_off()
    top[1].legend(*top[0].get_legend_handles_labels(), loc="center", frameon=False)
    for row, placement in zip(below, placements):
        for axes, (panel, title) in zip(row, SWEEP_PANELS.items()):
            sweep_panel(axes, placement, panel, title)
        if line_transfer := median(placement.line_transfers()):
            row[0].set_ylabel(f"Line transfer {number(line_transfer)} ns", fontweight="bold")
    figure.supxlabel("Requests in flight, over all threads", fontsize="medium")
    figure.supylabel("CPU for a request, ns", fontsize="medium")
    return figure


def draw_all(results: Results, directory: Path) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "timer_thread",
                                "axes.spines.top": False, "axes.spines.right": False})
    directory.mkdir(exist_ok=True)
    for name, figure in (("rivals", rivals(results)), ("sweep", sweep(results))):
        figure.savefig(directory / f"{name}.svg", metadata={"Date": None, "Creator": None})
