"""The arithmetic and the formatting that all tables share."""

import math
import statistics
from collections.abc import Iterable, Sequence


def median(values: Sequence[float]) -> float | None:
    """None if nothing was measured. The functions below show None as an empty cell."""
    return statistics.median(values) if values else None


def number(value: float | None) -> str:
    """Two significant digits, and at most two decimals."""
    if value is None:
        return ""
    rounded = float(f"{value:.1e}")
    if abs(rounded) < 0.005:
        return "0"
    return f"{rounded:,.{min(max(1 - math.floor(math.log10(abs(rounded))), 0), 2)}f}"


def ratio(numerator: float | None, denominator: float | None) -> str:
    return number(numerator / denominator) if numerator and denominator else ""


def with_spread(values: Sequence[float]) -> str:
    """The median, and half the interquartile range as a share of it: "14 ±3%"."""
    middle = median(values)
    if len(values) < 2 or not middle:
        return number(middle)
    low, _, high = statistics.quantiles(values, n=4, method="inclusive")
    return f"{number(middle)} ±{abs((high - low) / 2 / middle):.0%}"


def markdown(header: Sequence[str], body: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    """The first `text_columns` columns are aligned left, and the others right."""
    rule = ["---"] * text_columns + ["--:"] * (len(header) - text_columns)
    return "".join(f"|{'|'.join(cells)}|\n" for cells in [header, rule, *body])
