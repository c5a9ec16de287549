"""Google Benchmark's JSON, as samples by case, contender and counter."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import figures

# The counters of one worker process.
Run = dict[str, float]

LINE_TRANSFER = "line_transfer_ns"


def same_placement(one: float | None, other: float | None) -> bool:
    """Whether runs with these two line transfer times can be compared.

    A host may move a virtual machine's CPUs between cores that share a cache and cores that do
    not. That changes the cost of contention severalfold. Runs on one thread have no such time.
    """
    return not one or not other or max(one, other) < 2 * min(one, other)


@dataclass(frozen=True)
class Results:
    cpus: int
    setting: dict[str, str]
    runs: dict[tuple[str, str], list[Run]]  # By case and contender.

    @staticmethod
    def read(paths: list[Path]) -> "Results":
        documents = [json.loads(path.read_text()) for path in paths]
        setting = {key.removeprefix("with_"): value for document in reversed(documents)
                   for key, value in document["context"].items() if key.startswith("with_")}
        runs = defaultdict(list)
        for run in (run for document in documents for run in document["benchmarks"]):
            if run["run_type"] == "iteration":
                case, contender = run["run_name"].partition("/iterations:")[0].rsplit("/", 1)
                runs[case, contender].append(run)
        return Results(documents[0]["context"]["num_cpus"], setting, dict(runs))

    def samples(self, case: str, contender: str, counter: str) -> list[float]:
        return [run[counter] for run in self.runs.get((case, contender), []) if counter in run]

    def median(self, case: str, contender: str, counter: str) -> float | None:
        return figures.median(self.samples(case, contender, counter))

    def require(self, case: str, contender: str, counter: str) -> float:
        median = self.median(case, contender, counter)
        if median is None:
            raise LookupError(f"the run has no {counter} for {case}/{contender}")
        return median

    def numbers_after(self, prefix: str) -> list[int]:
        """The numbers that follow `prefix` in the names of cases, in order."""
        tails = {case.removeprefix(prefix) for case, _ in self.runs if case.startswith(prefix)}
        return sorted({int(tail.split("/")[0]) for tail in tails})

    def line_transfers(self) -> list[float]:
        return [time for key in self.runs for time in self.samples(*key, LINE_TRANSFER)]

    @cached_property
    def placements(self) -> tuple["Results", "Results"]:
        """The runs with the usual placement of the CPUs, and the runs with any other."""
        typical = figures.median(self.line_transfers())

        def select(usual: bool) -> Results:
            return replace(self, runs={
                key: [run for run in runs
                      if same_placement(run.get(LINE_TRANSFER), typical) == usual]
                for key, runs in self.runs.items()})

        return select(usual=True), select(usual=False)

    def comparable(self, keys: Iterable[tuple[str, str]]) -> list["Results"]:
        """Each placement in which all `keys` were run, or else all runs together.

        A key is a case and a contender. One that was not run at all is ignored.
        """
        measured = [key for key in keys if key in self.runs]
        return [placement for placement in self.placements
                if all(placement.runs[key] for key in measured)] or [self]
