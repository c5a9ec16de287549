#!/usr/bin/env python3
"""Runs today's benchmarks on this checkout's library and on that of an earlier commit, in turns.

A ratio is the median over the rounds of the figure now to the figure then. Lower is better.
"""

import argparse
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import rows
from figures import median, number
from results import LINE_TRANSFER, Run, same_placement
from workers import OUR_WORKERS, ROOT, Workers, export

WORSE = 1.1


class Job(NamedTuple):
    case: str
    contender: str
    counters: list[str]
    rounds: int


class Pair(NamedTuple):
    then: Run
    now: Run


def published_counters(case: str, contender: str) -> list[str]:
    """What the tables show of a case."""
    if contender == "model":
        return ["transfers_per_M"]
    if case.startswith("queue/"):
        return ["cpu_ns", "bytes_per_timer"]
    spare = [row._replace(case=f"{row.case}/spare") for row in rows.SPARE]
    every_row = rows.COST + rows.THREADS + rows.LATENESS + rows.MEMORY + rows.SPARE + spare
    return list(dict.fromkeys(row.counter for row in every_row
                              if (row.case, row.ours) == (case, contender)))


def choose_jobs(workers: Workers, pattern: str | None, rounds: int | None) -> list[Job]:
    jobs = []
    for case, repetitions, *contenders in workers.lines("ours", "--list"):
        for contender in (name for name in contenders if name in OUR_WORKERS):
            counters = published_counters(case, contender)
            if re.search(pattern, f"{case}/{contender}") if pattern else counters:
                jobs.append(Job(case, contender, counters or ["cpu_ns"],
                                rounds or min(int(repetitions), 3)))
    return jobs


def measure(job: Job, then: Workers, now: Workers) -> list[Pair]:
    """Empty if either side declines the case."""
    # Memory and the model's counts do not depend on the CPU, so both sides can run at once.
    untimed = all(counter.endswith(("_mb", "transfers_per_M")) for counter in job.counters)
    pairs: list[Pair] = []
    with ThreadPoolExecutor(2 if untimed else 1) as pool:
        while len(pairs) < job.rounds:
            order = -1 if len(pairs) % 2 else 1
            runs = [pool.submit(side.run, job.case, job.contender) for side in (then, now)[::order]]
            pair = Pair(*(run.result() for run in runs[::order]))
            if not all(pair):
                return []
            if same_placement(*(run.get(LINE_TRANSFER) for run in pair)):
                pairs.append(pair)
    return pairs


def print_line(name: str, counter: str, *cells: str) -> None:
    print(f"{name:42} {counter:18}", *(f"{cell:>10}" for cell in cells), flush=True)


def print_job(job: Job, pairs: list[Pair]) -> int:
    """Returns the number of figures that are more than 10% worse."""
    name = f"{job.case}/{job.contender}"
    if not pairs:
        print_line(name, "cannot run on both")
        return 0
    line = median([pair.now[LINE_TRANSFER] for pair in pairs if LINE_TRANSFER in pair.now])
    worse = 0
    for counter in job.counters:
        then, now = (median([run[counter] for run in side]) or 0 for side in zip(*pairs))
        ratio = median([pair.now[counter] / pair.then[counter] for pair in pairs
                        if pair.then[counter] > 0])
        if counter == "work_lost_percent":  # It lies around zero.
            ratio = None
        is_worse = ratio > WORSE if ratio else then == 0 < now
        if counter == "transfers_per_M" and number(now / 1e6) == "0":  # As the table shows it.
            is_worse = False
        worse += is_worse
        print_line(name, counter, number(then), number(now), f"{ratio:.2f}" if ratio else "",
                   number(line), "worse" if is_worse else "")
    return worse


def compare(commit: str, build: Path, pattern: str | None, rounds: int | None) -> None:
    tree = export(commit, build / "compare")
    now = Workers(ROOT, build)
    if not now.compile("ours"):
        sys.exit("this checkout does not build")
    jobs = choose_jobs(now, pattern, rounds)
    if not jobs:
        sys.exit(f"no case matches; `{build}/bench/worker_ours --list` shows them")
    then = Workers(tree, tree / "build", "-DTIMER_THREAD_BUILD_TESTS=OFF",
                   "-DTIMER_THREAD_BUILD_TOOLS=OFF")
    # A worker that uses the library's internals may not build on an earlier commit.
    built = {name for name in {job.contender for job in jobs}
             if now.compile(name) and then.compile(name)}

    print_line("Case and contender", "Counter", commit[:10], "Now", "Ratio", "Line, ns")
    worse = sum(print_job(job, measure(job, then, now) if job.contender in built else [])
                for job in jobs)
    print(f"Figures that are more than {WORSE - 1:.0%} worse: {worse}. Run those again with more "
          "--rounds before you believe them.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/run compare", description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("cases", nargs="?",
                        help="a regular expression for CASE/CONTENDER, such as '^sweep/cores/'. "
                        "The default is every row of ours in the tables, about 5 minutes")
    parser.add_argument("--rounds", type=int, help="for each case; the default is at most 3")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be 1 or more")
    try:
        compare(arguments.commit, arguments.build.resolve(), arguments.cases, arguments.rounds)
    except re.error as error:
        parser.error(f"the regular expression is not valid: {error}")
    except subprocess.CalledProcessError as error:
        sys.exit(f"failed: {' '.join(map(str, error.cmd))}")


if __name__ == "__main__":
    main()
