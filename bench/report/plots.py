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


def sweep_line(axes: Axes, results: Results, prefix: str, line: Line) -> None:
    def points(placement: Results) -> tuple[list[int], list[float]]:
        medians = {size: value for size in results.numbers_after(prefix) if (
            value := placement.median(f"{prefix}{size}{line.variant}", line.contender, "cpu_ns"))}
        return list(medians), list(medians.values())

    usual, other = map(points, results.placements)
    if usual[0] or other[0]:
        axes.plot(*usual, line.style, color=line.colour, marker=".", label=line.label)
        axes.plot(*other, "x", color=line.colour, markersize=4)


def sweep(results: Results) -> Figure:
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    grid = figure.subplot_mosaic([["one/same", "cores/same", "8x/same"],
                                  ["legend", "cores/any", "8x/any"]], sharex=True, sharey=True)
    legend = grid.pop("legend")
    threads = {"one": "One thread", "cores": "A thread on each core", "8x": "8 threads a core"}
    cancellers = {"same": "own cancels", "any": "any thread cancels"}
    for panel, axes in grid.items():
        for line in SWEEP_LINES:
            sweep_line(axes, results, f"sweep/{panel}/", line)
        count, canceller = panel.split("/")
        axes.set_title(f"{threads[count]}, {cancellers[canceller]}", loc="left", fontsize="medium")
        axes.set(xscale="log", yscale="log", xlabel="Requests in flight, in all")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.minorticks_off()
        axes.tick_params(labelbottom=True, labelleft=True)
        axes.grid(color="#eeeeee")
    for panel in ("one/same", "cores/any"):
        grid[panel].set_ylabel("CPU for a request, ns")

    handles, labels = grid["one/same"].get_legend_handles_labels()
    usual, other = (number(median(placement.line_transfers())) for placement in results.placements)
    if other:
        handles += legend.plot([], [], "x", color="black", markersize=4)
        labels.append(f"line transfer {other} ns, not {usual}")
    legend.legend(handles, labels, loc="center", frameon=False)
    legend.set_axis_off()
    return figure


def draw_all(results: Results, directory: Path) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "timer_thread",
                                "axes.spines.top": False, "axes.spines.right": False})
    directory.mkdir(exist_ok=True)
    for name, figure in (("rivals", rivals(results)), ("sweep", sweep(results))):
        figure.savefig(directory / f"{name}.svg", metadata={"Date": None, "Creator": None})
