#!/usr/bin/env python3
"""Prints the tables for the samples of a framework's benchmark."""

import argparse
import importlib
from pathlib import Path

from samples import Samples


def framework_tables(path: Path) -> dict[str, str]:
    """The tables for bench_NAME.jsonl, which the function `tables` of NAME_tables.py makes.

    Each is Markdown that ends with a newline. Its key is the name of its marker in the docs.
    """
    module = importlib.import_module(f"{path.stem.removeprefix('bench_')}_tables")
    tables: dict[str, str] = module.tables(Samples(path))
    return tables


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, help="bench_NAME.jsonl in the build directory")
    print(*framework_tables(parser.parse_args().samples).values(), sep="\n", end="")


if __name__ == "__main__":
    main()
