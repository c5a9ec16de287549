"""The tables of bench/asio."""

from figures import markdown, median, number, ratio
from samples import Samples

BARE = "no timeout"

# The title, the row of samples, the row that is subtracted from it, and the row of the ratio.
COST_ROWS = [
    ("An operation with no timeout", BARE, None, None),
    ("`cancel_after` adds", "cancel_after", BARE, "cancel_after"),
    ("`cancel_after` on a timer that is kept adds", "cancel_after, kept timer", BARE,
     "cancel_after"),
    ("`WithTimeout` on an `AsioDriver` adds", "WithTimeout, AsioDriver", BARE, "cancel_after"),
    ("`WithTimeout` on a `TimerThread` adds", "WithTimeout, TimerThread", BARE, "cancel_after"),
    ("A cancelled wait on a `steady_timer` that is kept", "steady_timer", None, "steady_timer"),
    ("A cancelled `AsyncSleepFor` on an `AsioDriver`", "AsyncSleepFor", None, "steady_timer"),
    ("`ScheduleAfter` and `Cancel` on a `TimerThread`", "plain timer", None, "plain timer"),
    ("The same through a `TimerGroup`", "TimerGroup", None, "plain timer"),
]


def cost_table(samples: Samples) -> str:
    """Differences and ratios are taken within a round, since a machine's speed drifts."""
    def costs(row: str, less: str | None, column: str) -> dict[int, float]:
        base = samples.by_round("asio", less, column) if less else {}
        return {turn: value - base.get(turn, 0)
                for turn, value in samples.by_round("asio", row, column).items()}

    columns = samples.columns("asio")
    body = []
    for title, row, less, rival in COST_ROWS:
        cells = [title]
        for column in columns:
            ours = costs(row, less, column)
            theirs = costs(rival, less, column) if rival else {}
            cells += [number(median(list(ours.values()))),
                      number(median([ours[turn] / theirs[turn] for turn in ours if theirs]))]
        body.append(cells)
    header = [cell for column in columns for cell in (f"{column}, ns", "Ratio")]
    return (markdown(["CPU for each request", *header], body)
            + f"\nMedians of the rounds, ratios too; {samples.setting('asio')}.\n")


def rival_table(samples: Samples, table: str, title: str, unit: float = 1) -> str:
    """A line for each scenario. The first rival is Asio's own, and the ratios are to it."""
    rivals = samples.rows(table)
    body = []
    for scenario in samples.columns(table):
        own, *ours = [median([value / unit for value in samples.values(table, rival, scenario)])
                      for rival in rivals]
        body.append([scenario, number(own),
                     *(cell for value in ours for cell in (number(value), ratio(value, own)))])
    return markdown([title, rivals[0], *(cell for name in rivals[1:] for cell in (name, "Ratio"))],
                    body)


def tables(samples: Samples) -> dict[str, str]:
    """One entry, with a table for each part of the benchmark that was run."""
    parts = []
    if samples.rows("asio_lateness"):
        parts.append(rival_table(samples, "asio_lateness", "Median lateness at the handler, ms"))
    if samples.rows("asio_firing"):
        parts.append(rival_table(samples, "asio_firing", "CPU for a read that times out, µs", 1000))
    if samples.rows("asio"):
        parts.append(cost_table(samples))
    return {"asio": "\n".join(parts)}
