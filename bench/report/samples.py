"""Reads the raw samples that the benchmark of a whole framework prints.

Each line is one JSON object: a sample, or a line of text that says what a table was measured on.

    {"table": NAME, "row": TEXT, "column": TEXT, "round": N, "value": X}
    {"table": NAME, "setting": TEXT}
"""

import json
from collections import defaultdict
from pathlib import Path


class Samples:
    """Rows and columns keep the order in which they first appear. What is missing is empty."""

    def __init__(self, path: Path) -> None:
        self._cells: dict[tuple[str, str, str], dict[int, float]] = defaultdict(dict)
        self._settings: dict[str, str] = {}
        for line in path.read_text().splitlines():
            fields = json.loads(line)
            if "setting" in fields:
                self._settings[fields["table"]] = fields["setting"]
            else:
                cell = self._cells[fields["table"], fields["row"], fields["column"]]
                cell[fields["round"]] = fields["value"]

    def setting(self, table: str) -> str:
        return self._settings.get(table, "")

    def rows(self, table: str) -> list[str]:
        return list(dict.fromkeys(row for name, row, _ in self._cells if name == table))

    def columns(self, table: str) -> list[str]:
        return list(dict.fromkeys(column for name, _, column in self._cells if name == table))

    def by_round(self, table: str, row: str, column: str) -> dict[int, float]:
        """For differences and ratios within a round, which a machine's drift affects less."""
        return self._cells.get((table, row, column), {})

    def values(self, table: str, row: str, column: str) -> list[float]:
        return list(self.by_round(table, row, column).values())
