"""Google Benchmark's JSON, as samples by case, contender and counter."""

import json
from collections import defaultdict
from pathlib import Path

import figures

COUNTERS = ("_ns", "_us", "_mb", "_per_M", "_per_timer", "_percent")


class Results:
    def __init__(self, paths: list[Path]) -> None:
        documents = [json.loads(path.read_text()) for path in paths]
        self.cpus: int = documents[0]["context"]["num_cpus"]
        self.setting: dict[str, str] = {
            key.removeprefix("with_"): value for document in reversed(documents)
            for key, value in document["context"].items() if key.startswith("with_")}
        self._samples: dict[tuple[str, str, str], list[float]] = defaultdict(list)
        for run in (run for document in documents for run in document["benchmarks"]):
            if run["run_type"] != "iteration":
                continue
            case, contender = run["run_name"].partition("/iterations:")[0].rsplit("/", 1)
            for counter, value in run.items():
                if counter.endswith(COUNTERS):
                    self._samples[case, contender, counter].append(value)

    def samples(self, case: str, contender: str, counter: str) -> list[float]:
        return self._samples.get((case, contender, counter), [])

    def median(self, case: str, contender: str, counter: str) -> float | None:
        return figures.median(self.samples(case, contender, counter))

    def require(self, case: str, contender: str, counter: str) -> float:
        median = self.median(case, contender, counter)
        if median is None:
            raise LookupError(f"the run has no {counter} for {case}/{contender}")
        return median

    def numbers_after(self, prefix: str) -> list[int]:
        """The numbers that follow `prefix` in the names of cases, in order."""
        tails = {case.partition(prefix)[2] for case, _, _ in self._samples if prefix in case}
        return sorted({int(tail.split("/")[0]) for tail in tails})
