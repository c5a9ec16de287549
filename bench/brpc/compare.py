#!/usr/bin/env python3
"""Runs one brpc program, linked with and without timer_thread, in turns. Prints a Markdown table.

Each figure is the median of the rounds, with half of their interquartile range.
"""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

# For each workload: its title, what the CPU is divided by, and what a sample is.
WORKLOADS = {
    "steady": ("Steady echo calls from 32 bthreads", "call", "latency"),
    "sleepers": ("2,000 bthreads sleep 10 to 30 ms", "sleep", "lateness"),
    "outage": ("An outage at 20k calls a second", "call", "lateness"),
    "busy": ("The same, with two spinning threads a core", "call", "lateness"),
    "burst": ("300k calls time out together", "call", "lateness"),
}
TIMERS = ("stock", "ours")

Run = dict[str, str]


def run_once(folder: Path, timer: str, workload: str, flags: list[str]) -> Run:
    command = [str(folder.resolve() / f"brpc_calls_{timer}"), f"-workload={workload}", *flags]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        sys.exit(str(error))
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    run = dict(line.split(" ", 1) for line in done.stdout.splitlines())
    if run["timer"] != timer:
        sys.exit(f"{command[0]} ran on the timer '{run['timer']}'")
    return run


def two_digits(value: float) -> str:
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 10 else f"{rounded:#.2g}"


def cell(values: list[float]) -> str:
    low, median, high = statistics.quantiles(values, n=4, method="inclusive")
    return f"{two_digits(median)} ±{abs((high - low) / 2 / median):.0%}"


def print_rows(workload: str, runs: dict[str, list[Run]]) -> None:
    title, unit, sample = WORKLOADS[workload]
    measures = {
        "cpu": f"Process CPU for each {unit}, µs",
        "p50": f"Median {sample}, µs",
        "p99": f"p99 {sample}, µs",
        "memory": "Peak resident memory, MB",
    }
    for key, measure in measures.items():
        stock, ours = ([float(run[key]) for run in runs[timer]] for timer in TIMERS)
        ratio = two_digits(statistics.median(stock) / statistics.median(ours))
        print(f"| {title} | {measure} | {cell(stock)} | {cell(ours)} | {ratio} |")
        title = ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="bench/brpc in the build directory")
    parser.add_argument("--rounds", type=int, default=7, help="2 or more; each takes about 23 s")
    parser.add_argument("--only", choices=WORKLOADS, action="append", help="may be repeated")
    parser.add_argument("--smoke", action="store_true", help="tiny runs, to see that they work")
    args = parser.parse_args()
    if args.rounds < 2:
        parser.error("--rounds must be 2 or more")
    rounds = 2 if args.smoke else args.rounds
    flags = ["-scale=0.02"] if args.smoke else []

    results: dict[str, dict[str, list[Run]]] = {
        workload: {timer: [] for timer in TIMERS} for workload in args.only or WORKLOADS
    }
    for number in range(rounds):
        for workload, runs in results.items():
            for timer in TIMERS[::-1] if number % 2 else TIMERS:
                run = run_once(args.folder, timer, workload, flags)
                runs[timer].append(run)
                if missed := int(run.get("missed_the_burst", "0")):
                    print(f"{timer}: {missed} calls were made after the burst", file=sys.stderr)

    revision = run["revision"].replace("\\", "").split("|")
    version = revision[0] + (f" at {revision[2]}" if len(revision) > 2 else "")
    print(f"| Workload | Median of {rounds} rounds ± half the interquartile range "
          f"| brpc {version} | The same on ours | brpc's over ours |")
    print("|---|---|--:|--:|--:|")
    for workload, runs in results.items():
        print_rows(workload, runs)


if __name__ == "__main__":
    main()
