"""The SVG plots of docs/performance.md."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import rows
from results import Results
from tables import number


def bars(axes: Axes, results: Results, case: str, counter: str, title: str) -> None:
    medians = ((results.median(case, name, counter), name) for name in rows.CONTENDERS)
    ranked = sorted(((value, name) for value, name in medians if value), reverse=True)
    colours = {"ours": "#0b6bcb", "compat": "#7db4ea", "brpc": "#d9822b", "floor": "#dddddd"}
    drawn = axes.barh([rows.CONTENDERS[name] for _, name in ranked], [value for value, _ in ranked],
                      color=[colours.get(name, "#999999") for _, name in ranked])
    axes.bar_label(drawn, [number(value) for value, _ in ranked], padding=3)
    axes.set(xscale="log", title=title, xlabel="log scale; lower is better")
    if ranked:
        axes.set_xlim(ranked[-1][0] / 3, ranked[0][0] * 8)


def panels(results: Results, *specs: tuple[str, str, str]) -> Figure:
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    for axes, (case, counter, title) in zip(figure.subplots(1, len(specs)), specs):
        bars(axes, results, case, counter, title)
    return figure


def buckets(results: Results) -> Figure:
    figure = Figure(figsize=(11, 4), layout="constrained")
    for axes, canceller in zip(figure.subplots(1, 2, sharey=True), ("same", "other")):
        threads = results.numbers_after(f"{canceller}/buckets:1/threads:")
        for count in results.numbers_after(f"{canceller}/buckets:"):
            cases = [f"buckets/{canceller}/buckets:{count}/threads:{n}" for n in threads]
            cpu = [results.median(case, "ours", "cpu_ns") for case in cases]
            axes.plot(threads, cpu, marker=".", label=str(count))
        fits = results.cpus if canceller == "same" else results.cpus / 2
        axes.axvspan(fits * 1.2, max(threads, default=1) * 1.2, color="#f0f0f0")
        axes.set(xscale="log", xlabel="producers (grey: more threads than cores)",
                 title=f"Cancelled by {'the same' if canceller == 'same' else 'another'} thread")
        axes.set_xticks(threads, list(map(str, threads)))
        axes.minorticks_off()
    figure.axes[0].set(ylabel="CPU per request, ns", ylim=(0, None))
    figure.axes[1].legend(title="buckets", loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def draw_all(results: Results, directory: Path) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "timer_thread",
                                "axes.spines.top": False, "axes.spines.right": False})
    figures = {
        "rivals": panels(results, ("request/threads:1", "cpu_ns", "CPU per request, ns"),
                         ("memory/churn", "peak_mb", "Peak MB, 30 s timeouts"),
                         ("lateness/storm", "p99_us", "p99 lateness, µs: 1M in 1 s")),
        "lateness": panels(results, ("lateness/idle", "p50_us", "Idle: median, µs"),
                           ("lateness/one_deadline", "p99_us", "1M on one deadline: p99, µs"),
                           ("lateness/busy", "p99_us", "64 busy producers: p99, µs")),
        "buckets": buckets(results),
    }
    directory.mkdir(exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(directory / f"{name}.svg", metadata={"Date": None, "Creator": None})
