#!/usr/bin/env python3
"""Writes a benchmark run between the markers of the manual and the README, and draws plots."""

import argparse
import re
from pathlib import Path

from plots import draw_all
from results import Results
from tables import all_tables


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, nargs="+",
                        help="whole runs of tools/run bench and bench_grpc, and any others")
    parser.add_argument("--docs", type=Path, default=Path(__file__).parents[2] / "docs")
    arguments = parser.parse_args()
    try:
        results = Results(arguments.json)
    except (OSError, ValueError, KeyError) as error:
        parser.error(f"cannot read that as Google Benchmark's JSON: {error!r}")
    sampled = (("real/1024", "ours", "cpu_ns"), ("idle_tracker", "parts", "touch_ns"),
               ("grpc/calls/ours", "grpc_calls", "cpu_ns"))
    if not all(results.samples(*key) for key in sampled):
        parser.error("without whole runs of bench and bench_grpc, some tables would be emptied")

    tables = all_tables(results)
    for page in (arguments.docs / "performance.md", arguments.docs.parent / "README.md"):
        page.write_text(re.sub(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)",
                               lambda found: f"{found[1]}\n{tables[found[2]]}\n{found[3]}",
                               page.read_text(), flags=re.DOTALL))
        print(f"Wrote the tables of {page}. Its prose is yours to check.")
    draw_all(results, arguments.docs / "plots")


if __name__ == "__main__":
    main()
