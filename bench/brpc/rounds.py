#!/usr/bin/env python3
"""Runs one brpc program, linked with and without timer_thread, in turns.

Prints each sample as a line of JSON, for bench/report/brpc_tables.py.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

WORKLOADS = ("steady", "sleepers", "outage", "busy", "burst", "clock_step")
MEASURES = ("cpu", "p50", "p99", "memory")

# For each column: the timer that the program is linked with, and its flags.
COLUMNS: dict[str, tuple[str, list[str]]] = {
    "stock": ("stock", []),
    "ours": ("ours", []),
    "spare": ("ours", ["-brpc_timer_spare_threads=1"]),  # Only for the workload "busy".
}


def run_once(folder: Path, timer: str, flags: list[str]) -> dict[str, str]:
    command = [str(folder.resolve() / f"brpc_calls_{timer}"), *flags]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        sys.exit(str(error))
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    run = dict(line.split(" ", 1) for line in done.stdout.splitlines())
    if run["timer"] != timer:
        sys.exit(f"{command[0]} ran on the timer '{run['timer']}'")
    if missed := int(run.get("missed_the_burst", "0")):
        print(f"{timer}: {missed} calls were made after the burst", file=sys.stderr)
    return run


def emit(**fields: str | float) -> None:
    print(json.dumps({"table": "brpc", **fields}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="bench/brpc in the build directory")
    parser.add_argument("--rounds", type=int, default=7, help="each takes about 30 s")
    parser.add_argument("--only", choices=WORKLOADS, action="append", help="may be repeated")
    parser.add_argument("--smoke", action="store_true", help="tiny runs, to see that they work")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be 1 or more")
    scale = ["-scale=0.02"] if args.smoke else []

    for number in range(1 if args.smoke else args.rounds):
        for workload in args.only or WORKLOADS:
            columns = [name for name in COLUMNS if name != "spare" or workload == "busy"]
            for column in columns[::-1] if number % 2 else columns:
                timer, flags = COLUMNS[column]
                run = run_once(args.folder, timer, [f"-workload={workload}", *flags, *scale])
                for measure in MEASURES:
                    emit(row=f"{workload}/{measure}", column=column, round=number,
                         value=float(run[measure]))

    revision = run["revision"].replace("\\", "").split("|")
    emit(setting=f"brpc {revision[0]}" + (f" at {revision[2]}" if len(revision) > 2 else ""))


if __name__ == "__main__":
    main()
