"""Builds and runs the workers of our library, in this checkout or on an earlier commit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from results import Run

ROOT = Path(__file__).resolve().parents[2]
OUR_WORKERS = ("ours", "compat", "parts", "model")
# It mirrors a header of the library, so each commit needs its own.
SHADOW = "bench/model/shadow"


def git(*arguments: str) -> bytes:
    return subprocess.check_output(["git", "-C", ROOT, *arguments])


def export(commit: str, directory: Path) -> Path:
    """Makes a source tree with the library of `commit` and the benchmarks of this checkout."""
    try:
        tree = directory / git("rev-parse", "-q", "--verify", f"{commit}^{{commit}}").decode()[:12]
    except subprocess.CalledProcessError:
        sys.exit(f"'{commit}' is not a commit of this repository")
    tree.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(tree / "bench", ignore_errors=True)
    # Both steps keep the files' times, so that a second build does only what has changed.
    for paths in ([".", ":!bench"], [SHADOW]):
        archive = git("archive", commit, "--", *paths)
        subprocess.run(["tar", "-x", "-C", tree], input=archive, check=True)

    def skipped(folder: str, names: list[str]) -> list[str]:
        """The commit's own shadow stays. Folders with a CMakeLists.txt are other programs."""
        return [name for name in names if Path(folder, name) == ROOT / SHADOW
                or Path(folder, name, "CMakeLists.txt").exists()]

    shutil.copytree(ROOT / "bench", tree / "bench", ignore=skipped, dirs_exist_ok=True)
    return tree


class Workers:
    """The workers of one source tree."""

    def __init__(self, source: Path, build: Path, *options: str) -> None:
        self._build = build
        subprocess.run(["cmake", "-S", source, "-B", build, "--log-level=WARNING", *options],
                       stdout=sys.stderr, check=True)

    def compile(self, contender: str) -> bool:
        return subprocess.run(["cmake", "--build", self._build, "--parallel", str(os.cpu_count()),
                               "--target", f"worker_{contender}"],
                              stdout=sys.stderr, check=False).returncode == 0

    def lines(self, contender: str, argument: str) -> list[list[str]]:
        worker = self._build / "bench" / f"worker_{contender}"
        output = subprocess.check_output([worker, argument], text=True)
        return [line.split() for line in output.splitlines()]

    def run(self, case: str, contender: str) -> Run:
        """Empty if the worker declines the case."""
        return {counter: float(value) for counter, value in self.lines(contender, case)}
