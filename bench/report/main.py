#!/usr/bin/env python3
"""Writes benchmark runs between the markers of the manual and the README, and draws plots."""

import argparse
import re
from pathlib import Path

from frameworks import framework_tables
from plots import draw_all
from results import Results
from tables import all_tables


def fill(page: Path, tables: dict[str, str]) -> None:
    def replace(found: re.Match[str]) -> str:
        if found[2] not in tables:
            print(f"{page}: the table '{found[2]}' was not measured, and stays as it was")
            return found[0]
        return f"{found[1]}\n{tables[found[2]]}\n{found[3]}"

    page.write_text(re.sub(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", replace,
                           page.read_text(), flags=re.DOTALL))
    print(f"{page}: written")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the directory of bench.json. Any bench_*.json is "
                        "pooled with it, and each bench_NAME.jsonl gives the tables of a framework")
    parser.add_argument("--docs", type=Path, default=Path(__file__).parents[2] / "docs",
                        help="the directory of performance.md, beside README.md")
    arguments = parser.parse_args()
    build: Path = arguments.build
    try:
        results = Results.read([build / "bench.json", *sorted(build.glob("bench_*.json"))])
        tables = all_tables(results)
    except (OSError, ValueError, LookupError) as error:
        parser.error(f"this needs a whole run of tools/run bench: {error}")
    for samples in sorted(build.glob("bench_*.jsonl")):
        tables |= framework_tables(samples)

    fill(arguments.docs / "performance.md", tables)
    fill(arguments.docs.parent / "README.md", tables)
    draw_all(results, arguments.docs / "plots")


if __name__ == "__main__":
    main()
