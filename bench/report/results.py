"""Google Benchmark's JSON, as samples by case, contender and counter."""

import json
import re
import statistics
from collections import defaultdict
from pathlib import Path

COUNTERS = ("_ns", "_us", "_mb", "_per_M", "_per_timer", "_per_connection", "requests", "steps")


class Results:
    def __init__(self, paths: list[Path]) -> None:
        documents = [json.loads(path.read_text()) for path in paths]
        self.cpus: int = documents[0]["context"]["num_cpus"]
        self.setting: dict[str, str] = {
            key.removeprefix("with_"): value for document in reversed(documents)
            for key, value in document["context"].items() if key.startswith("with_")}
        self.oversubscribed: set[str] = set()
        self._samples: dict[tuple[str, str, str], list[float]] = defaultdict(list)
        for run in (run for document in documents for run in document["benchmarks"]):
            if run["run_type"] != "iteration":
                continue
            case, contender = run["run_name"].partition("/iterations:")[0].rsplit("/", 1)
            if run.get("label") == "oversubscribed":
                self.oversubscribed.add(case)
            for counter, value in run.items():
                if counter.endswith(COUNTERS):
                    self._samples[case, contender, counter].append(value)

    def samples(self, case: str, contender: str, counter: str) -> list[float]:
        return self._samples.get((case, contender, counter), [])

    def median(self, case: str, contender: str, counter: str) -> float | None:
        samples = self.samples(case, contender, counter)
        return statistics.median(samples) if samples else None

    def trace(self, case: str, contender: str) -> list[tuple[float, float]]:
        """Seconds and resident MB, in order."""
        times = (re.fullmatch(r"at_(\d+)ms_mb", key[2]) for key in self._samples
                 if key[:2] == (case, contender))
        return sorted(
            (int(time[1]) / 1000, statistics.median(self.samples(case, contender, time[0])))
            for time in times if time)

    def hottest_line(self, case: str) -> tuple[str, float]:
        """The function that last wrote it, and its transfers for each million requests."""
        return next(((counter.split(":")[1], values[0])
                     for (name, _, counter), values in self._samples.items()
                     if name == case and counter.startswith("hottest:")), ("", 0))

    def numbers_after(self, prefix: str) -> list[int]:
        """The numbers that follow `prefix` in the names of cases, in order."""
        tails = {case.partition(prefix)[2] for case, _, _ in self._samples if prefix in case}
        return sorted({int(tail.split("/")[0]) for tail in tails})
