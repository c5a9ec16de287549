"""A bug that `run` plants. It replaces text that occurs exactly once."""

from typing import NamedTuple


class Plant(NamedTuple):
    name: str
    file: str  # Under timer_thread/.
    old: str
    new: str
    check: str = "explorer"  # The one that must catch it.
